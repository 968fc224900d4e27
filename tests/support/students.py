"""Students for tests: untrained ones of any rig, the shipped ones compiled, and their C."""

import subprocess
from functools import cache

import numpy as np

from sim2real import Board, Scenario, find_rig
from sim2real.control.adapter import PolicyAdapter
from sim2real.deploy.avr.image import read_image
from sim2real.deploy.drivers.hardware import hardware_of
from sim2real.deploy.students.building import build
from sim2real.deploy.students.c_code import student_files
from sim2real.deploy.students.finding import ready_student
from sim2real.deploy.students.network import InputScaling, IntegerNetwork, Layer
from sim2real.deploy.students.step import trace_step
from sim2real.deploy.students.student import Content, Student
from sim2real.rig.on_board import params_on_board, rig_on_board

# Answers each tick's readings with its commands, what it keeps, and its stop.
HARNESS = """
#include "student.h"
#ifdef __AVR__
#include <avr/io.h>
static int get(void) { while (!(UCSR0A & _BV(RXC0))); return UDR0; }
static void put(char byte) { while (!(UCSR0A & _BV(UDRE0))); UDR0 = byte; }
#else
#include <stdio.h>
#define get getchar
#define put putchar
#endif
static struct { float commands[STUDENT_COMMANDS]; student_state state; float stop; } out;
int main(void) {
#ifdef __AVR__
  UBRR0 = 0; UCSR0B = _BV(RXEN0) | _BV(TXEN0);
#endif
  for (;;) {
    float readings[STUDENT_READINGS];
    int restarts = get();
    if (restarts < 0) return 0;
    for (unsigned i = 0; i < sizeof readings; i++) ((char *)readings)[i] = get();
    if (restarts) student_reset(&out.state);
    out.stop = student_step(&out.state, readings, out.commands);
    for (unsigned i = 0; i < sizeof out; i++) put(((char *)&out)[i]);
  }
}
"""


def untrained(rig, *overrides, width=8, weights=None, bias=0):
    """With random weights, or else all of them as `weights` says."""
    own, rng = rig_on_board(rig), np.random.default_rng(0)
    params = params_on_board(rig, rig.params(overrides=overrides))
    settings = own.settings(params)
    layout, actions = PolicyAdapter(own, params, settings).layout, len(rig.action_names)
    layers = [
        Layer(
            weights=(np.full(shape, weights) if weights else rng.integers(-60, 61, shape)).tolist(),
            biases=[bias] * shape[0],
        )
        for shape in ((width, layout.size), (actions, width))
    ]
    inputs = [
        InputScaling(place=n, exponent=11, low=-32767, high=32767) for n in range(layout.size)
    ]
    content = Content(
        rig=rig.name,
        made_from="a test",
        settings=settings.model_dump(),
        observation=layout.described(),
        params=params.model_dump(mode="json", exclude_none=True),
        network=IntegerNetwork(inputs=inputs, layers=layers, scales=[3e-3] * actions),
    )
    return Student(content, rig, "a test")


@cache
def shipped_step(name):
    student = ready_student(find_rig(name), "shipped")
    return trace_step(student)


@cache
def shipped_build(name, variant=None, wiring=()):
    return build(shipped_step(name), variant, list(wiring))


def bench_with_student(name, course=None, variant=None, wiring=(), **truth):
    student = shipped_step(name).student
    image = read_image(shipped_build(name, variant, wiring).hex, name)
    scenario = Scenario(randomise=False, course=course, threads=1)
    make = hardware_of(student.rig).bench
    return make(student.rig, student.trained_on.fixing(**truth), scenario, variant, image)


def run_c(step, ticks, folder, on_avr):
    """`ticks` are pairs of whether to reset first, and the readings. Returns tick × result."""
    for name, text in (student_files(step) | {"main.c": HARNESS}).items():
        (folder / name).write_text(text)
    messages = [bytes([restarts]) + np.float32(row).tobytes() for restarts, row in ticks]
    size = 4 * (len(step.commands) + len(step.kept) + 1)

    def shell(command, given=b""):
        return subprocess.run(
            command.split(), cwd=folder, input=given, check=True, stdout=-1
        ).stdout

    if on_avr:
        shell("avr-gcc -mmcu=atmega328p -Os -flto -Wall -Werror main.c student.c -o avr.elf")
        shell("avr-objcopy -O binary avr.elf avr.bin")
        board, output = Board((folder / "avr.bin").read_bytes()), b""
        board.run(0.01)
        for count, message in enumerate(messages, 1):
            board.write(message)
            while len(output) < count * size:
                board.run(0.002)
                output += board.read()
    else:
        strict = "-std=c99 -pedantic -Wall -Wextra -Werror"
        shell(f"cc {strict} -c student.c")
        checked = "-fsanitize=undefined,float-cast-overflow -fno-sanitize-recover"
        shell(f"cc -O3 -march=native {checked} main.c student.c -o host")
        output = shell("./host", b"".join(messages))
    return np.frombuffer(output, np.float32).reshape(len(ticks), -1)
