"""Steady yaw rates and the delay, from how the gyro answers commands that are held."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sim2real import Array, Run
from sim2real.rigs.car.hardware import VOLTS_PER_COUNT
from sim2real.rigs.car.identify.gyro import SETTLING, heading_of, in_force

FEWEST_STEADY = 10  # readings
LEAST_TURN = 0.1  # rad/s: a smaller rate, or change in one, is too small to time
LEAD = 0.3  # s before a command shows applied, from which its effect is looked for
FEWEST_STEPS = 3
RISE_TIMES = np.arange(0.002, 0.2, 0.002)  # s
DELAYS = np.arange(0, 1, 0.001)  # s
RESOLUTION = 0.01  # s between the board's samples


@dataclass(frozen=True)
class Hold:
    """One command, in force for long enough that the car's turning became steady."""

    left: float  # PWM
    right: float
    start: int  # the first reading that shows it applied
    end: int  # and the first that does not
    yaw_rate: float  # rad/s
    volts: float  # of the battery, under load


@dataclass(frozen=True)
class Reaction:
    delay: float  # s from a reading until the motors act on its command
    uncertainty: float  # s either way
    rise_time: float  # s: the time constant with which the yaw rate then follows


def holds(run: Run) -> list[Hold]:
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
            found.append(
                Hold(left, right, start, end, float(run["yaw_rate"][steady].mean()), volts)
            )
    return found


def reaction(run: Run) -> Reaction | None:
    """From changes in a spin's speed; None if there were too few.

    A time t after a command's reading, the heading has gained on its old course by

        change in yaw rate · (u − rise_time · (1 − exp(−u / rise_time))),  u = max(t − delay, 0)

    So the motors' own slowness is not taken for delay. The steps share a rise time, but each has
    its own delay, as a link's varies. Starts and stops are no use, since stiction reshapes them.
    """
    steps = [_misfits(run, *pair) for pair in pairwise(holds(run)) if _is_step(*pair)]
    misfits = np.array([each for each in steps if np.isfinite(each).all()])
    if len(misfits) < FEWEST_STEPS:
        return None
    rise = misfits.min(axis=2).sum(axis=0).argmin()
    delays = DELAYS[misfits[:, rise].argmin(axis=1)]
    uncertainty = RESOLUTION + 2 * delays.std() / np.sqrt(len(delays))
    return Reaction(float(np.median(delays)), float(uncertainty), float(RISE_TIMES[rise]))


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
