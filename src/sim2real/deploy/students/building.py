"""Compiles a student into its rig's firmware, and checks in the emulator that it fits."""

import json
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sim2real.core.errors import UserError
from sim2real.deploy.avr import toolchain
from sim2real.deploy.avr.board import CLOCK
from sim2real.deploy.avr.image import label, read_image
from sim2real.deploy.avr.toolchain import CHIP_FLASH, CHIP_RAM
from sim2real.deploy.drivers.hardware import hardware_of
from sim2real.deploy.drivers.student import StudentState
from sim2real.deploy.students import lockstep
from sim2real.deploy.students.c_code import filled, student_files
from sim2real.deploy.students.step import LoweredStep
from sim2real.rig.scenario import Scenario

FLASH_ROOM = CHIP_FLASH - 2048  # bytes beside the larger of the two bootloaders
# The deepest call may meet the deepest interrupts at a moment that the trial did not have.
STACK_MARGIN = 128  # bytes
TICK_SHARE = 0.25  # that a step may take
TRIAL_BOARDS, TRIAL_SECONDS = 3, 2.0
SMALLER = "Make it smaller, as with --set layers=24,16, or use --source for a larger board"


@dataclass(frozen=True)
class Build:
    hex: Path
    flash_bytes: int
    ram_bytes: int  # variables and stack
    stack_bytes: int
    step_cycles: int  # the most that one step took, with the interrupts that came meanwhile
    tick_cycles: int


def build(step: LoweredStep, variant: str | None, wiring: list[str]) -> Build:
    student, rig = step.student, step.student.rig
    if (weights := student.network.weight_count) > FLASH_ROOM:
        raise _misfit(f"its weights alone take {weights:,} bytes of flash, of {FLASH_ROOM:,}")
    variant = toolchain.checked_variant(rig.name, variant)
    corrections = (
        f"const bool WIRING_{word.upper()} = {str(word in wiring).lower()};"
        for word in hardware_of(rig).wiring
    )
    header = filled(
        "board.h",
        standings=", ".join(f"{each.name} = {each.value}" for each in StudentState),
        wiring="\n".join(corrections),
        label=json.dumps(label(student.id, rig.name, variant, wiring)),
    )
    elf = toolchain.build_firmware(rig.name, variant, student_files(step) | {"board.h": header})
    flash, variables = toolchain.sizes_of(elf)
    if flash > FLASH_ROOM:
        raise _misfit(f"it takes {flash:,} bytes of flash, of {FLASH_ROOM:,}")

    image = read_image(elf.with_suffix(".hex"), rig.name)
    scenario = Scenario(course=rig.courses.default, judged=False)
    bench = lockstep.started(rig, image, student.trained_on, TRIAL_BOARDS, scenario)
    for _ in islice(lockstep.slices(bench), round(TRIAL_SECONDS / bench.slice)):
        pass
    ram = CHIP_RAM - min(board.spare_ram() for board in bench.boards)
    if ram + STACK_MARGIN > CHIP_RAM:
        raise _misfit(f"it takes {ram:,} bytes of RAM or more, of {CHIP_RAM - STACK_MARGIN:,}")
    cycles = max(board.wires.longest_step for board in bench.boards)
    tick = round(CLOCK / student.settings.rate)
    if not cycles:
        raise UserError("the student did not start in the emulator, so it could not be timed")
    if cycles >= TICK_SHARE * tick:
        raise _misfit(
            f"a step takes {cycles:,} cycles, of {TICK_SHARE * tick:,.0f} in a quarter of a tick"
        )
    return Build(elf.with_suffix(".hex"), flash, ram, ram - variables, cycles, tick)


def _misfit(why: str) -> UserError:
    return UserError(f"the student does not fit the ATmega328P: {why}. {SMALLER}")
