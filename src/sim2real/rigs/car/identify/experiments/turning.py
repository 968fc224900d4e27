"""Yaw rate, with the tape as a protractor: the sensors cross it twice in each turn."""

import math
from typing import Any

import numpy as np

from sim2real import Array, Params, Recording, Rig, Script, UserError
from sim2real.rigs.car.control.calibration import IR, ON_TAPE, ir_of
from sim2real.rigs.car.identify.experiments.base import (
    ON_STRAIGHT_TAPE,
    REST,
    STOP,
    CarExperiment,
    Motion,
    command_spans,
)
from sim2real.rigs.car.topics import IR_TOPIC

CLEAR = 5  # readings without tape that show that a crossing is over
PATIENCE = 40.0  # s to wait for a whole turn


def whole_turn(ir: Array) -> tuple[int, int] | None:
    """The readings at which the sensors leave the tape for the first time, and a turn later."""
    tape = ir > ON_TAPE
    seen = np.flatnonzero(tape.any(axis=1))
    entries = seen[np.diff(seen, prepend=-CLEAR - 1) > CLEAR]
    exits = seen[np.diff(seen, append=len(tape)) > CLEAR]
    leaning = tape[:, 0].astype(int) - tape[:, 2]  # 1 with only the left sensor on it, −1 the right
    crossings = 0
    for entered, left in zip(entries[1:], exits[1:], strict=False):
        # On a wide circle the sensors go over and come back without ever clearing the tape.
        came_back = leaning[entered] == leaning[left] != 0
        crossings += 2 if came_back else 1
        if crossings >= 2:
            return exits[0], left
    return None


def turn_rates(recording: Recording) -> list[Motion]:
    """For each command that was held for a whole turn, or that never took the car off the tape."""
    raw, motions = recording[recording.rig.topics.raw], []
    for span in command_spans(recording):
        if span.left == span.right or span.seconds < 1:
            continue
        # The reading that ended the script's wait is the next spell's first.
        rows = (raw.stamps > span.stamps[0]) & (np.roll(raw.stamps, 1) <= span.stamps[-1])
        ir = ir_of(recording[IR_TOPIC].held_at(raw.stamps[rows]))
        if turn := whole_turn(ir):
            seconds = np.ptp(raw["board_time"][rows][list(turn)])
            yaw_rate = math.copysign(math.tau / seconds, span.right - span.left)
        elif (ir > ON_TAPE).any(axis=1).all() and span.seconds >= PATIENCE / 2:
            yaw_rate = 0.0
        else:
            continue
        motions.append(Motion(span.left, span.right, math.nan, yaw_rate, span.volts))
    return motions


class Circle(CarExperiment):
    placement = f"{ON_STRAIGHT_TAPE} It will drive small circles, one way and then the other."
    default_pwm: tuple[int, ...] = (45, 0, 0, 45, 80, 0, 0, 80)

    def __init__(self, rig: Rig, params: Params, argument: str | None = None) -> None:
        super().__init__(rig, params, argument)
        self.pairs = self._pairs()

    def _pairs(self) -> list[tuple[int, int]]:
        if len(self.pwm) % 2:
            raise UserError("pwm must be pairs of left and right, such as pwm:=45,0,0,45")
        return list(zip(self.pwm[::2], self.pwm[1::2], strict=True))

    def script(self) -> Script:
        for left, right in self.pairs:
            ir = []
            for _ in self.ticks(PATIENCE):
                readings = self.calibrated((yield {"left": left, "right": right}))
                ir.append([readings[name] for name in IR])
                if whole_turn(np.array(ir)):
                    break
            yield from self.hold(STOP, REST)

    def motions(self, recording: Recording) -> list[Motion]:
        self.refuse_disturbed(recording)
        if not (motions := turn_rates(recording)):
            raise UserError(
                f"{recording.path}: the car made no whole turn across the tape. Start it on the "
                "tape, clear the space around it, and calibrate with the floor experiment first"
            )
        return motions

    def analyse(self, recording: Recording) -> dict[str, Any]:
        rates = {(int(m.left), int(m.right)): m.yaw_rate for m in self.motions(recording)}
        predicted = {pair: self.predicted(*pair)["yaw_rate"] for pair in rates}
        runs = [
            {"pwm": pair, "yaw_rate": rates.get(pair), "predicted": predicted.get(pair)}
            for pair in dict.fromkeys([*self.pairs, *rates])
        ]
        warnings = [
            f"at PWM {pair} the car made no whole turn across the tape, so that has no yaw rate. "
            "Put it back on the tape, and repeat the experiment with that one alone"
            for pair in self.pairs
            if pair not in rates
        ]
        found = {**summary(rates), "runs": runs}
        return found | {"predicted": summary(predicted), "warnings": warnings}


class Turn(Circle):
    placement = f"{ON_STRAIGHT_TAPE} It will spin on the spot, one way and then the other."
    default_pwm = (45, 60, 80)

    def _pairs(self) -> list[tuple[int, int]]:
        return [(-pwm * (-1) ** k, pwm * (-1) ** k) for k, pwm in enumerate(self.pwm)]


def summary(rates: dict[tuple[int, int], float]) -> dict[str, Any]:
    """The first yaw rate, and how much harder the left side turns the car than the right."""
    first = next(iter(rates))
    found: dict[str, Any] = {"pwm": first, "yaw_rate": rates[first]}
    differences = [
        2 * (abs(rate) - abs(mirror)) / (abs(rate) + abs(mirror))
        for (left, right), rate in rates.items()
        if abs(left) > abs(right) and (mirror := rates.get((right, left)))
    ]
    return found | ({"speed_difference": float(np.mean(differences))} if differences else {})
