"""Finds reversed motors, swapped sides or IR sensors and the wrong firmware, from small moves."""

import math
from typing import Any

import numpy as np

from sim2real import Array, Recording, Sample, Script, UserError
from sim2real.rigs.car import hardware
from sim2real.rigs.car.control.calibration import IR, ON_TAPE, ir_of
from sim2real.rigs.car.identify.experiments.base import (
    REST,
    STOP,
    CarExperiment,
    CommandSpan,
    command_spans,
)
from sim2real.rigs.car.identify.experiments.floor import spin_levels
from sim2real.rigs.car.identify.experiments.wall import standing_range

PULSE = 0.48  # s
STRAIGHT = 0.06  # m between the ranges after a pulse each way, which shows a straight move
WADDLE = 0.015  # m that a pulse on each side in turn must move the car
TOKEN = 1  # PWM that sets a side's direction pin, and is too little to turn its wheels
LEAST_DIFFERENCE = 0.06  # of calibrated IR, between a sensor on pale tape and one on the floor
SPIN_TIME = 7.0  # s: enough for half a turn, back onto the tape
LOW_BATTERY = 7.0  # V
FAULTS = {
    "reverse_left": "the left command turns its wheels backwards",
    "reverse_right": "the right command turns its wheels backwards",
    "swap_sides": "the left and right motors are swapped",
    "swap_ir": "the left and right IR sensors are swapped",
}
OTHER_SHIELD = (
    "the firmware is for the other motor shield: each side takes its direction from the other "
    "side's command, which no wiring:= cures. The default firmware does that on a DRV8835 shield: "
    "run `sim2real firmware car --variant drv8835 --flash PORT` (or --variant tb6612, if drv8835 "
    "is what you flashed), and check again with wiring:=none"
)
NEVER_STRAIGHT = (
    "the car never drove straight: check both motor plugs and the battery. If no wheel turned at "
    "all, it may have the drv8835 firmware, which never enables a TB6612 shield: run "
    "`sim2real firmware car --variant tb6612 --flash PORT`"
)


def check_reading(reading: Sample) -> list[str]:
    problems = []
    if (volts := reading["battery"] * hardware.VOLTS_PER_COUNT) < LOW_BATTERY:
        problems.append(f"the battery is at {volts:.1f} V: switch it on, or charge it")
    if all(reading[name] > hardware.LIFTED_COUNTS for name in IR):
        problems.append("no IR sensor sees a floor: put the car down, or check the sensors' cable")
    return problems


class CarWiringCheck(CarExperiment):
    placement = (
        "Point the car at a wall about 1 m away, along a straight piece of tape, with the tape "
        "under its LEFT IR sensor and not the right one. It will shuffle, then spin."
    )
    default_pwm = (60,)

    def script(self) -> Script:
        pwm = self.pwm[0]
        raw = yield from self.hold(STOP, REST)
        left, _, right = np.median(ir_of(self.rig.readings(raw, self.params)), axis=0)
        if abs(left - right) < LEAST_DIFFERENCE:
            raise self._misplaced()
        if not standing_range(raw) > self.settings.stop_distance + 0.2:
            raise UserError(f"the wall is too near, or gives no echo. {self.placement}")
        for other in 1, -1:
            ranges = []
            for sign in 1, -1, -1, 1:  # out, back, out the other way, and back
                yield from self.hold((sign * pwm, sign * other * pwm), PULSE)
                ranges.append(standing_range((yield from self.hold(STOP, REST))))
            # A spin changes the range alike both ways; only a straight move tells them apart.
            if abs(advance := ranges[2] - ranges[0]) > STRAIGHT:
                forward = int(math.copysign(1, advance))
                yield from self._waddle(forward, other * forward)
                yield from self.hold((-forward * pwm, other * forward * pwm), SPIN_TIME)
                return
        raise UserError(NEVER_STRAIGHT)

    def _waddle(self, left: int, right: int) -> Script:
        """Step forwards with each side in turn, and back; `left` and `right` are forward's signs.

        The idle side is told to go the other way. If the shield crosses the direction pins, the
        car then steps backwards first. Equal moves cannot tell that shield from swapped plugs.
        """
        pwm = abs(self.pwm[0])
        steps = [(left * pwm, -right * TOKEN), (-left * TOKEN, right * pwm)]
        for sign in 1, -1:
            for step in steps[::sign]:
                yield from self.hold((sign * step[0], sign * step[1]), PULSE)
            yield from self.hold(STOP, REST)

    def analyse(self, recording: Recording) -> dict[str, Any]:
        self.refuse_disturbed(recording)
        held = command_spans(recording)
        if self._waddled(held) < 0:
            return {"faults": {}, "problems": [OTHER_SHIELD], "predicted": {}}
        spin = [span for span in held if span.moves][-1]
        # The floor may not be calibrated yet, so the spin itself says what tape looks like.
        floor, tape = (level[1] for level in spin_levels(spin.raw))
        threshold = floor + ON_TAPE * (tape - floor)
        on_left, _, swap_ir = np.median(ir_of(held[0].raw)[-5:], axis=0) > threshold
        if on_left == swap_ir:
            raise self._misplaced()
        turned_left = self._left_met_tape_first(ir_of(spin.raw) > threshold) != swap_ir
        found = {
            "reverse_left": spin.left > 0,
            "reverse_right": spin.right < 0,
            "swap_sides": not turned_left,
            "swap_ir": swap_ir,
        }
        return {"faults": {word: FAULTS[word] for word in found if found[word]}, "predicted": {}}

    def cure(self, wiring: list[str], faults: list[str]) -> list[str]:
        """A reversal belongs to a plug, which is the other side's if the sides are swapped."""
        other = {"reverse_left": "reverse_right", "reverse_right": "reverse_left"}
        if "swap_sides" in wiring:
            faults = [other.get(fault, fault) for fault in faults]
        return super().cure(wiring, faults)

    def _waddled(self, held: list[CommandSpan]) -> float:
        """How far (m) the first two unequal moves took the car towards the wall."""
        unequal = [i for i, span in enumerate(held) if abs(span.left) != abs(span.right)]
        advance = math.nan
        if unequal:
            before, after = held[unequal[0] - 1].raw, held[unequal[1] + 1].raw
            advance = standing_range(before) - standing_range(after)
        if not abs(advance) > WADDLE:
            raise UserError(
                "driving each side in turn did not move the car, or the wall's echo was lost: "
                f"charge the battery and repeat the check. {self.placement}"
            )
        return advance

    def _left_met_tape_first(self, on_tape: Array) -> bool:
        """As it does in a spin to the left, once the sensors have left the tape they started on."""
        clear = np.flatnonzero(~on_tape.any(axis=1))
        clear = clear[clear > REST / hardware.TICK]
        met = on_tape[clear[0] :] if clear.size else on_tape[:0]
        if not (met[:, 0].any() and met[:, 2].any()):
            raise UserError(f"the spinning car did not cross the tape. {self.placement}")
        return bool(met[:, 0].argmax() < met[:, 2].argmax())

    def _misplaced(self) -> UserError:
        return UserError(f"the tape is not under just one outer sensor. {self.placement}")
