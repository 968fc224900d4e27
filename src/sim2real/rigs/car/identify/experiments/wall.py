"""Speed, dead zone, reaction time and stopping distance, with the ultrasonic as a speedometer."""

import math
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from sim2real import Array, Recording, Script, Signals, UserError, hold_from_rest
from sim2real.rigs.car.hardware import TICK
from sim2real.rigs.car.identify.experiments.base import (
    REST,
    STOP,
    CarExperiment,
    CommandSpan,
    Motion,
    command_spans,
)
from sim2real.rigs.car.sim.physics import SETTLING_TIME, truth

FIRST_PWM, PWM_STEP, STEP_TIME = 16, 2, 0.8  # the staircase that finds the dead zone; s
MOVED = 0.02  # m: well above the sensor's noise
RUN = 0.5  # m
LEAST_RUN = 0.1  # m that give a speed
CLEARANCE = 0.1  # m kept from the safety stop's distance
LONGEST_RUN = 15.0  # s
LONGEST_SILENCE = 0.3  # s without an echo, after which a run ends
FEWEST_ECHOES = 5  # of a run
SPEED_ERROR = 0.02  # m/s
REPEAT = "check that it faces a flat wall squarely, and repeat"


@dataclass
class Approach:
    """One forward run. If the car stood still, its speed is 0."""

    pwm: int
    volts: float
    speed: float = 0.0  # m/s
    reaction_time: float | None = None  # s
    stopping_distance: float | None = None  # m


def echoes(raw: Signals) -> tuple[Array, Array]:
    """The time (s) and range (m) of each ping that had an echo."""
    heard = (raw["new_ping"] > 0) & (raw["range_mm"] > 0)
    return raw["board_time"][heard], raw["range_mm"][heard] / 1000


def standing_range(raw: Signals) -> float:
    """The median of the last few echoes; NaN if there were none."""
    ranges = echoes(raw)[1][-5:]
    return float(np.median(ranges)) if len(ranges) else math.nan


class Wall(CarExperiment):
    placement = (
        "Point the car squarely at a flat wall 1.2 to 2 m away, with 0.3 m clear behind it. "
        "It will drive towards the wall and back a few times."
    )
    default_pwm = (50, 90)

    def script(self) -> Script:
        start = standing_range((yield from self.hold(STOP, REST)))
        nearest = self.settings.stop_distance + CLEARANCE
        if not start > nearest + 2 * LEAST_RUN:
            seen = "there is no echo" if math.isnan(start) else f"the wall is {start:.2f} m away"
            raise UserError(f"{seen}. {self.placement}")
        for least in range(FIRST_PWM, self.settings.pwm_cap + 1, PWM_STEP):
            ranges = echoes((yield from self.hold((least, least), STEP_TIME)))[1]
            if len(ranges) > 2 and start - np.median(ranges[-3:]) > MOVED:
                break
            if len(ranges) > 2 and np.median(ranges[-3:]) - start > 5 * MOVED:
                raise UserError("the car drove backwards: run `sim2real doctor car armed:=true`")
        else:
            raise UserError(
                "the car did not move: switch its battery on and charge it, and then run "
                "`sim2real doctor car armed:=true`"
            )
        end = max(start - RUN, nearest)
        yield from self._drive(least, max(start - 2 * LEAST_RUN, end))
        for pwm in map(abs, self.pwm):
            yield from self._drive(-max(pwm, least + 10), start - LEAST_RUN)
            yield from self._drive(pwm, end)

    def _drive(self, pwm: int, target: float) -> Script:
        """Drive until the range passes `target` or the echo is gone, then come to rest."""
        silent = 0.0
        for _ in self.ticks(LONGEST_RUN):
            distance = self.calibrated((yield {"left": pwm, "right": pwm}))["range"]
            silent = 0 if math.isfinite(distance) else silent + TICK
            if silent > LONGEST_SILENCE or (not silent and (target - distance) * pwm >= 0):
                break
        yield from self.hold(STOP, REST)

    def motions(self, recording: Recording) -> list[Motion]:
        runs = self._runs(recording)
        still = [run for run in runs if not run.speed][-1:]
        moving = [run for run in runs if run.speed]
        return [Motion(run.pwm, run.pwm, run.speed, math.nan, run.volts) for run in still + moving]

    def analyse(self, recording: Recording) -> dict[str, Any]:
        runs = self._runs(recording)
        moving = [
            {**asdict(run), "predicted": self.predicted(run.pwm, run.pwm)["speed"]}
            for run in runs
            if run.speed
        ]
        last = moving[-1]
        reaction = self.params["delay"] + self._rise_time(last["pwm"])
        return {
            **{key: last[key] for key in ("pwm", "speed", "reaction_time", "stopping_distance")},
            "dead_zone": max((run.pwm for run in runs if not run.speed), default=None),
            "runs": moving,
            "warnings": self._warnings(runs),
            "predicted": {
                "speed": last["predicted"],
                "reaction_time": reaction,
                "stopping_distance": reaction * last["predicted"],
                "dead_zone": math.floor(self.params["stiction"]),
            },
        }

    def _warnings(self, runs: list[Approach]) -> list[str]:
        """Warn of runs that a lost echo, or an echo from something else, has spoilt."""
        speeds = dict(sorted((run.pwm, run.speed) for run in runs))
        missing = [pwm for pwm in map(abs, self.pwm) if pwm not in speeds]
        return [f"the run at PWM {pwm} gave no speed: {REPEAT}" for pwm in missing] + [
            f"the car seemed slower at PWM {higher} than at {lower}: {REPEAT}"
            for lower, higher in pairwise(speeds)
            if speeds[higher] < speeds[lower] - SPEED_ERROR
        ]

    def _rise_time(self, pwm: float) -> float:
        """How far (s) the simulated car lags one that starts at full speed."""
        command = dict.fromkeys(("left", "right"), np.array([pwm], float))
        world = hold_from_rest(self.rig, self.params.nominal(1), command, SETTLING_TIME)
        state = truth(world)
        return float(world.time[0] - state["x"][0] / max(state["speed"][0], 1e-9))

    def _runs(self, recording: Recording) -> list[Approach]:
        self.refuse_disturbed(recording)
        found = command_spans(recording)
        neighbours = zip(found, found[1:], [*found[2:], None], strict=False)
        runs = [run for three in neighbours if (run := _approach(*three))]
        if not any(run.speed for run in runs):
            raise UserError(f"{recording.path} holds no run towards a wall. {self.placement}")
        return runs


def _approach(before: CommandSpan, span: CommandSpan, after: CommandSpan | None) -> Approach | None:
    """The result of one forward span, if it clearly moved the car or clearly did not."""
    times, ranges = echoes(span.raw)
    if span.left != span.right or span.left <= 0 or len(ranges) < FEWEST_ECHOES:
        return None
    start = standing_range(before.raw)
    travel = start - np.median(ranges[-3:])
    run = Approach(int(span.left), span.volts)
    if not travel > LEAST_RUN:
        return run if travel <= MOVED else None

    # Past the first quarter of the way, however long that took, the speed is steady:
    # range = intercept − speed · (time since the command).
    steady = times >= times[np.argmax(start - ranges > travel / 4)]
    line = scipy.stats.theilslopes(ranges[steady], times[steady] - span.began, method="joint")
    run.speed = float(-line.slope)
    if not before.moves:
        run.reaction_time = float((line.intercept - start) / run.speed)
    if after and not after.moves:
        when_told = line.intercept - run.speed * (after.began - span.began)
        run.stopping_distance = float(when_told - standing_range(after.raw))
    return run
