"""Yaw rates, the faster side and the delay, by the shield's gyro and with no tape."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from sim2real import Array, Estimate, Recording, Run, Script, UserError
from sim2real.rigs.car.hardware import VOLTS_PER_COUNT
from sim2real.rigs.car.identify.experiments.base import REST, STOP, CarExperiment, Motion
from sim2real.rigs.car.identify.experiments.turning import summary
from sim2real.rigs.car.identify.gyro import SETTLING, bias_of, heading_of, in_force
from sim2real.rigs.car.identify.replay import run_of

MOVE = 1.2  # s
STEPS = (2 / 3, 1, 2 / 3, 1)  # shares of the fastest spin, through which it goes to show the delay
# A move and its reverse may differ by this share of their mean, and these rad/s more.
UNEVEN_FRACTION, UNEVEN_RATE = 0.25, 0.1
NO_GYRO = (
    "no gyro answers. If the car's firmware is older than this program, flash it with `sim2real "
    "firmware car --flash PORT`; or else use the experiments turn and circle, which need tape"
)
FEWEST_STEADY = 10  # readings
LEAST_TURN = 0.1  # rad/s: a smaller rate, or change in one, is too small to time
LEAD = 0.3  # s before a command shows applied, from which its effect is looked for
FEWEST_STEPS = 3
RISE_TIMES = np.arange(0.002, 0.2, 0.002)  # s
DELAYS = np.arange(0, 1, 0.001)  # s
RESOLUTION = 0.01  # s between the board's samples

Pair = tuple[int, int]  # left and right PWM


@dataclass(frozen=True)
class Hold:
    """One command, in force for long enough that the car's turning became steady."""

    left: float  # PWM
    right: float
    start: int  # the first reading that shows it applied
    end: int  # and the first that does not
    yaw_rate: float  # rad/s
    volts: float  # of the battery, under load


class Gyro(CarExperiment):
    placement = (
        "Stand the car on the floor that it will drive on, with nothing within 0.8 m, and let go "
        "of it. It will spin and pivot, each time there and back."
    )
    default_pwm = (45, 60, 80)

    @property
    def pairs(self) -> list[Pair]:
        """At each PWM a spin, and then each side alone."""
        levels = dict.fromkeys(abs(pwm) for pwm in self.pwm)
        return [pair for pwm in levels for pair in ((-pwm, pwm), (pwm, 0), (0, pwm))]

    def script(self) -> Script:
        if np.isnan((yield from self.hold(STOP, REST))["gyro"]).all():
            raise UserError(NO_GYRO)
        fastest = max(map(abs, self.pwm))
        for left, right in self.pairs:
            fractions = (1, *STEPS) if (left, right) == (-fastest, fastest) else (1,)
            for sign in 1, -1:  # which brings the car back, and cancels what is left of the bias
                for fraction in fractions:
                    pwm = round(sign * fraction * left), round(sign * fraction * right)
                    yield from self.hold(pwm, MOVE)
                yield from self.hold(STOP, REST)

    def motions(self, recording: Recording) -> list[Motion]:
        return [_motion(pair, ways) for pair, ways in self._moves(recording).items()]

    def estimates(self, recording: Recording) -> dict[str, Estimate]:
        delay, _ = _reaction(self._run(recording))
        return {"delay": delay} if delay else {}

    def analyse(self, recording: Recording) -> dict[str, Any]:
        run, moves = self._run(recording), self._moves(recording)
        rates = {pair: _motion(pair, ways).yaw_rate for pair, ways in moves.items()}
        predicted = {pair: self.predicted(*pair)["yaw_rate"] for pair in rates}
        delay, rise_time = _reaction(run)
        warnings = [
            f"the gyro missed the move at PWM {pair}: a weak battery can restart it"
            for pair in self.pairs
            if pair not in rates
        ]
        warnings += [
            f"at PWM {pair} the car turned at {ways[0].yaw_rate:.2f} rad/s, but back at "
            f"{ways[-1].yaw_rate:.2f}: see that no cable holds it, and that the floor is even"
            for pair, ways in moves.items()
            if _is_uneven(ways)
        ]
        warnings += [] if delay else ["the spins were too few or too slow to time the delay"]
        return {
            **summary(rates),
            "delay": delay.value if delay else None,
            "rise_time": rise_time,
            "bias": bias_of(run.seconds, run.signals),
            "runs": [
                {"pwm": pair, "yaw_rate": rates[pair], "predicted": predicted[pair]}
                for pair in rates
            ],
            "predicted": summary(predicted) | {"delay": self.params["delay"]},
            "warnings": warnings,
        }

    def _run(self, recording: Recording) -> Run:
        self.refuse_disturbed(recording)
        if np.isnan((run := run_of(recording))["yaw_rate"]).all():
            raise UserError(f"{recording.path}: {NO_GYRO}")
        return run

    def _moves(self, recording: Recording) -> dict[Pair, list[Hold]]:
        """Each move from rest with its reverse, under the one that goes forwards or spins left."""
        moves, to_the_left = defaultdict(list), 0.0
        for before, hold in pairwise(_holds(self._run(recording))):
            if before.left == before.right == 0 and hold.left != hold.right:
                sign = math.copysign(1, hold.left + hold.right or hold.right)
                moves[int(sign * hold.left), int(sign * hold.right)].append(hold)
                to_the_left += hold.yaw_rate * math.copysign(1, hold.right - hold.left)
        if all(abs(hold.yaw_rate) < LEAST_TURN for ways in moves.values() for hold in ways):
            raise UserError(
                f"{recording.path}: the gyro saw no turning. Switch the battery on and charge it, "
                "put the car on the floor, and try a higher pwm:="
            )
        if to_the_left < 0:
            raise UserError(
                f"{recording.path}: the car turned the wrong way: run `sim2real doctor car "
                "armed:=true`"
            )
        return moves


def _motion(pair: Pair, ways: list[Hold]) -> Motion:
    rates = [hold.yaw_rate * (1 if (hold.left, hold.right) == pair else -1) for hold in ways]
    volts = np.mean([hold.volts for hold in ways])
    return Motion(*pair, math.nan, float(np.mean(rates)), float(volts))


def _is_uneven(ways: list[Hold]) -> bool:
    sizes = np.abs([hold.yaw_rate for hold in ways])
    return bool(np.ptp(sizes) > UNEVEN_FRACTION * sizes.mean() + UNEVEN_RATE)


def _holds(run: Run) -> list[Hold]:
    """Every one that the gyro measured, stops included."""
    pwm, found = in_force(run.seconds, run.signals), []
    changes = np.flatnonzero(np.diff(pwm, axis=0).any(axis=1)) + 1
    for start, end in pairwise([0, *changes.tolist(), len(pwm)]):
        rows = np.arange(start, end)
        steady = rows[run.seconds[rows] > run.seconds[start] + SETTLING]
        steady = steady[np.isfinite(run["yaw_rate"][steady])]
        if len(steady) >= FEWEST_STEADY:
            left, right = pwm[start].tolist()
            volts = float(np.median(run["battery"][steady]) * VOLTS_PER_COUNT)
            yaw_rate = float(run["yaw_rate"][steady].mean())
            found.append(Hold(left, right, start, end, yaw_rate, volts))
    return found


def _reaction(run: Run) -> tuple[Estimate, float] | tuple[None, None]:
    """The delay, and the motors' time constant (s), if a spin's speed changed often enough.

    A time t after a command's reading, the heading has gained on its old course by

        change in yaw rate · (u − rise_time · (1 − exp(−u / rise_time))),  u = max(t − delay, 0)

    So the motors' own slowness is not taken for delay. The steps share a rise time, but each has
    its own delay, as a link's varies. Starts and stops are no use, since stiction reshapes them.
    """
    steps = [_misfits(run, *pair) for pair in pairwise(_holds(run)) if _is_step(*pair)]
    misfits = np.array([each for each in steps if np.isfinite(each).all()])
    if len(misfits) < FEWEST_STEPS:
        return None, None
    rise = misfits.min(axis=2).sum(axis=0).argmin()
    delays = DELAYS[misfits[:, rise].argmin(axis=1)]
    uncertainty = RESOLUTION + 2 * delays.std() / np.sqrt(len(delays))
    delay = Estimate.within(float(np.median(delays)), float(uncertainty), run.name)
    return delay, float(RISE_TIMES[rise])


def _is_step(before: Hold, after: Hold) -> bool:
    spins = before.left == -before.right and after.left == -after.right
    rates = np.abs([before.yaw_rate, after.yaw_rate, after.yaw_rate - before.yaw_rate])
    same_way = before.left * after.left > 0
    return spins and same_way and before.end == after.start and bool(rates.min() > LEAST_TURN)


def _misfits(run: Run, before: Hold, after: Hold) -> Array:
    """The variance (rad²) of the heading that is left unexplained, as rise time × delay."""
    shown = run.seconds[after.start]
    rows = (run.seconds > shown - LEAD) & (run.seconds < shown + SETTLING)
    since_sent = run.seconds[rows] - (shown - run["command_age"][after.start])
    gained = heading_of(run.seconds[rows], run["yaw_rate"][rows] - before.yaw_rate)
    acting, rise_time = np.maximum(since_sent - DELAYS[:, None], 0), RISE_TIMES[:, None, None]
    response = acting - rise_time * (1 - np.exp(-acting / rise_time))
    return np.var(gained - (after.yaw_rate - before.yaw_rate) * response, axis=2)
