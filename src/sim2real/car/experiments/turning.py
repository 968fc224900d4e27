"""Yaw rate, with the tape as a protractor: the sensors cross it twice in each turn."""

import math
from typing import Any

import numpy as np

from sim2real.arrays import Array
from sim2real.bags.recording import Recording
from sim2real.car.control import CarSettings, sees_line
from sim2real.car.experiments.base import (
    ON_STRAIGHT_TAPE,
    REST,
    STOP,
    CarExperiment,
    hold,
    segments,
    volts,
)
from sim2real.car.hardware import RATE
from sim2real.car.topics import TOPICS, Raw
from sim2real.errors import UserError
from sim2real.hardware.experiment import Script
from sim2real.params import Params

CLEAR = 5  # readings without tape that show that a crossing is over
PATIENCE = 25.0  # s to wait for a crossing


def leaving_ticks(on_tape: Array) -> Array:
    """The last reading of each crossing."""
    seen = np.flatnonzero(on_tape)
    return seen[np.diff(seen, append=len(on_tape)) > CLEAR]


def turn_rates(recording: Recording) -> Array:
    """Rows of left PWM, right PWM, NaN, yaw rate and volts, for commands held a whole turn."""
    ir, raw = recording[TOPICS.sensors["ir"]], recording[TOPICS.raw]
    all_on_tape = sees_line({"ir": ir.held_at(raw.stamps)})
    rows, start = [], 0
    for (left, right), readings in segments(recording):
        on_tape, start = all_on_tape[start : start + len(readings)], start + len(readings)
        times = readings[leaving_ticks(on_tape), Raw.BOARD_TIME]
        if left != right and len(times) >= 3:
            rate = math.copysign(math.tau / (times[2] - times[0]), right - left)
            rows.append([left, right, math.nan, rate, volts(readings)])
        elif left != right and on_tape.all() and len(on_tape) >= PATIENCE * RATE / 2:
            rows.append([left, right, math.nan, 0.0, volts(readings)])
    return np.array(rows)


class Circle(CarExperiment):
    placement = f"{ON_STRAIGHT_TAPE} It will drive small circles, one way and then the other."
    default_pwm: tuple[int, ...] = (45, 0, 0, 45, 80, 0, 0, 80)

    def __init__(self, params: Params, settings: CarSettings, pwm: str | None) -> None:
        super().__init__(params, settings, pwm)
        self.pairs = self._pairs()

    def _pairs(self) -> list[tuple[int, int]]:
        if len(self.pwm) % 2:
            raise UserError("pwm must be pairs of left and right, such as pwm:=45,0,0,45")
        return list(zip(self.pwm[::2], self.pwm[1::2], strict=True))

    def script(self) -> Script:
        for pair in self.pairs:
            on_tape, left = [], leaving_ticks(np.empty(0))
            # From leaving the tape to leaving it for the third time is one whole turn.
            while len(left) < 3 and len(on_tape) - max(left, default=0) < PATIENCE * RATE:
                on_tape.append(sees_line({"ir": (yield pair)["ir"][None]})[0])
                left = leaving_ticks(np.array(on_tape))
            yield from hold(STOP, REST)

    def motions(self, recording: Recording) -> Array:
        if not len(rows := turn_rates(recording)):
            raise UserError(
                f"{recording.path}: the car made no whole turn across the tape. Start it on the "
                "tape, clear the space around it, and calibrate with the floor experiment first"
            )
        return rows

    def analyse(self, recording: Recording) -> dict[str, Any]:
        rates = {(int(row[0]), int(row[1])): float(row[3]) for row in self.motions(recording)}
        predicted = {pair: self.predicted(*pair)["yaw_rate"] for pair in rates}
        runs = [
            {"pwm": pair, "yaw_rate": rates.get(pair), "predicted": predicted.get(pair)}
            for pair in dict.fromkeys([*self.pairs, *rates])
        ]
        return {**_summary(rates), "runs": runs, "predicted": _summary(predicted)}


class Turn(Circle):
    placement = f"{ON_STRAIGHT_TAPE} It will spin on the spot, one way and then the other."
    default_pwm = (45, 60, 80)

    def _pairs(self) -> list[tuple[int, int]]:
        return [(-pwm * (-1) ** k, pwm * (-1) ** k) for k, pwm in enumerate(self.pwm)]


def _summary(rates: dict[tuple[int, int], float]) -> dict[str, Any]:
    """The first yaw rate, and how much harder the left side turns the car than the right."""
    first = next(iter(rates))
    summary: dict[str, Any] = {"pwm": first, "yaw_rate": rates[first]}
    differences = [
        2 * (abs(rate) - abs(mirror)) / (abs(rate) + abs(mirror))
        for (left, right), rate in rates.items()
        if abs(left) > abs(right) and (mirror := rates.get((right, left)))
    ]
    return summary | ({"speed_difference": float(np.mean(differences))} if differences else {})
