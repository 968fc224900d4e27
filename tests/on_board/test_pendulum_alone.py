"""The pendulum's compiled firmware with the shipped student, in the emulator."""

import math
import struct

import pytest

from sim2real import Board, Connection, build_firmware
from sim2real.core.signals import batch_of_one
from sim2real.deploy.avr.board import EncoderFault
from sim2real.deploy.drivers.student import StudentState
from sim2real.deploy.students import building
from sim2real.deploy.students.step import Runner, trace_step
from sim2real.rigs.pendulum import protocol, student_driver
from support.pendulums import Cable, accelerating, arm, connected, hold
from support.stands import DISABLE, LED, Pendulum
from support.students import bench_with_student, shipped_step, untrained


def own_stop(word):
    words = [reason and reason.word for reason in shipped_step("pendulum").reasons]
    return StudentState.STOPPED + words.index(word)


@pytest.mark.parametrize("degrees", [90, -80])
def test_the_gesture_starts_it_after_3_s_of_blinking(degrees):
    rig = Pendulum()
    assert not (rig.move(1.2) or rig.hold_level(2.3, degrees)) and rig.board.level(LED)
    assert not rig.let_go(3.0) and rig.blinks > 10
    assert rig.move(0.15)


SCENES = {
    "a free swing from upright": lambda rig: rig.turn_to(179) | rig.let_go(6),
    "a short hold": lambda rig: rig.hold_level(1.5) | rig.let_go(4),
    "a rig that falls over and is stood up": lambda rig: (
        rig.turn_to(90) | rig.move(7) | rig.let_go(4)
    ),
    "a hand that stays": lambda rig: rig.hold_level(2.3) | rig.hold_level(3.5, 45),
}


@pytest.mark.parametrize("scene", SCENES)
def test_nothing_else_starts_it(scene):
    rig = Pendulum()
    assert not (rig.move(1.2) or SCENES[scene](rig))


def test_power_while_it_is_held_level_does_not_make_hanging_a_gesture():
    rig = Pendulum(degrees=90)
    assert not (rig.move(1.2) or rig.turn_to(0) or rig.move(2.5))
    assert not (rig.turn_to(40) or rig.let_go(3.6))  # a bump
    assert rig.state() == StudentState.NOT_HANGING


def test_a_host_starts_it_only_with_the_whole_key_at_rest_and_with_a_sound_encoder():
    rig = Pendulum()
    rig.move(1.1)
    for wrong in b"\xa7", b"\xa7Go!?", b"Go!!":
        rig.board.write(wrong)
        assert rig.state() == StudentState.WAITING
    rig.turn_to(10)
    rig.board.write(protocol.START_STUDENT)
    assert rig.state() == StudentState.WAITING
    rig.board.wires.magnet = 0
    rig.move(1.1)
    rig.board.write(protocol.START_STUDENT)
    assert not rig.move(3.2) and rig.state() == StudentState.BAD_SENSOR


CAUSES = {
    "reset": (lambda board: board.reset(), StudentState.WAITING),
    "hang": (lambda board: board.hang(), StudentState.WAITING),
    "host": (lambda board: board.write(protocol.DISENGAGE), StudentState.BY_HOST),
    "encoder": (
        lambda b: setattr(b.wires, "fault", EncoderFault.UNPLUGGED),
        StudentState.BAD_SENSOR,
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_lets_go_for_good(cause):
    rig, (befall, state) = Pendulum().start(), CAUSES[cause]
    rig.move(0.2)
    befall(rig.board)
    rig.move(0.1)
    steps, rig.board.wires.fault = rig.board.wires.steps, EncoderFault.NONE
    assert not rig.move(0.5) and rig.board.wires.steps == steps and rig.state() == state


def test_it_stops_when_a_host_that_watches_falls_silent_and_else_needs_none():
    rig = Pendulum().start()
    assert rig.move(1.2) and rig.state() == StudentState.DRIVING
    assert rig.move(0.9) and rig.moves
    rig.move(0.15)
    assert not rig.moves and rig.state() == StudentState.HOST_LOST


@pytest.mark.long
def test_a_student_that_drives_outwards_stays_within_the_limit_and_gives_up(pendulum):
    student = untrained(pendulum, "frames=1", weights=1, bias=2**20)
    build = building.build(trace_step(student), "steps1600", [])
    rig, furthest = Pendulum(build=build).start(), 0
    for _ in range(39):
        assert rig.move(0.5)
        furthest = max(furthest, rig.board.wires.steps * 360 / 1600)
    rig.move(0.6)
    assert 100 < furthest < 127 and not rig.moves and rig.state() == own_stop("stuck")


@pytest.mark.long
def test_a_step_is_short_and_disturbs_neither_the_pulses_nor_the_samples():
    bench, plain = bench_with_student("pendulum"), Board(build_firmware("pendulum"))
    bench.start_students()
    plain.run(0.1)
    plain.write(protocol.ENGAGE)
    wires = bench.board.wires
    for each in wires, plain.wires:
        each.longest_sample_gap = each.longest_wait = 0  # forget the boot
    for tick in range(150):
        bench.advance(0.02)
        plain.write(protocol.SET_ACCELERATION + struct.pack("<f", 100 * math.cos(tick / 3)))
        plain.run(0.02)
    assert 20_000 < wires.longest_step < 16e6 / 50 / 4
    assert 0 < wires.longest_wait <= plain.wires.longest_wait + 16 * 2  # µs
    assert wires.shortest_pulse >= 16 * 1.9 and wires.longest_sample_gap < 16 * 2500
    assert bench.result()["scores"]["catch_time"] < 2 and bench.board.spare_ram() > 512


@pytest.mark.parametrize("wiring", [(), pytest.param(("reverse_encoder",), marks=pytest.mark.long)])
def test_a_host_watches_the_very_bits_of_the_python_student(pendulum, monkeypatch, wiring):
    bench = bench_with_student("pendulum", wiring=wiring)
    monkeypatch.setattr(student_driver, "time", Cable(bench, monkeypatch))
    host = student_driver.PendulumStudentDriver(Connection(pendulum, None, "cable", wiring))
    host.connect()
    raw = host.read()
    while host.state != StudentState.DRIVING:
        host.prepare(raw)
        raw = host.read()
    runner = Runner(shipped_step("pendulum"))
    for _ in range(150):
        commands, _ = runner(batch_of_one(raw))
        assert {name: each[0] for name, each in commands.items()} == host.command
        raw = host.read()
    assert math.cos(raw["pendulum"]) < -0.98 and host.rate == 50
    host.close()
    bench.advance(0.006)  # a request waits for the step to end
    assert bench.board.level(DISABLE)


def test_a_host_takes_over(pendulum, monkeypatch):
    bench = bench_with_student("pendulum", friction_scale=10)
    bench.start_students()
    bench.advance(0.04)
    assert bench.board.level(DISABLE) is False
    Cable(bench, monkeypatch)
    host = connected(pendulum)
    assert bench.board.level(DISABLE)
    bench.plant.world.position("pendulum")[:] = bench.plant.world.velocity("pendulum")[:] = 0
    readings = hold(arm(host), accelerating(10), 11)
    assert readings["arm_speed"][-1] == pytest.approx(2, abs=0.3)
