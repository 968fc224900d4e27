"""The commands that a robot acted on, given the `cmd_vel` messages in its log."""

import math

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.robots.wheeled.logs.columns import FULL, TWIST
from sim2real.robots.wheeled.twist import TwistDrive

USUAL_TIMEOUTS = (0.1, 0.25, 0.5, 1.0, 2.0, 3.0, 5.0)  # s
SILENCE = 0.6  # s without a message, in which a robot could be seen to stop
SLOWING, STOPPED = 0.8, 0.25  # of its fastest motion in a silence
LEAST_ASKED = 0.05  # of a full command, below which a robot may well not move
OFTEN = 0.05  # of the messages
SAMPLING = 0.05  # s, over which a tracker's speed is taken
ARM = 0.2  # m, at which a turn is weighed against a speed


def commands_of(drive: TwistDrive, log: Signals, raw: Signals, warnings: list[str]) -> Signals:
    """Each message stands until the next, or until the robot's time-out stops it."""
    seconds, rows = log["time"], np.flatnonzero(np.isfinite(log[TWIST[0]] + log[TWIST[1]]))
    if not len(rows):
        return {}
    times, asked = seconds[rows], drive.commands(*(log[name][rows] for name in TWIST))
    sizes = np.abs([each for name, each in asked.items() if name != "steering"]).max(axis=0)
    if sizes.max() > FULL:
        warnings.append(
            f"cmd_vel asks for up to {sizes.max() * drive.top_speed:.2f} m/s of a wheel, but the "
            f"rig's top_speed is {drive.top_speed:g}. Raise that in rig.py, and fit again"
        )
    if np.mean(np.abs(asked.get("steering", 0)) * (sizes > LEAST_ASKED) >= 1) > OFTEN:
        warnings.append(
            f"cmd_vel often asks for more than the steering_limit of {drive.steering_limit:g} "
            "rad. If the robot can steer further, raise that in rig.py, and fit again"
        )
    timeout = drive.timeout or _shown_timeout(seconds, raw, times, sizes)
    if not drive.timeout and math.isfinite(timeout):
        warnings.append(
            f"the robot stops when cmd_vel falls silent, so a time-out of {timeout:g} s is "
            "assumed. Give the true one as the `timeout` of TwistDrive, in rig.py"
        )
    newest = np.searchsorted(times, seconds, side="right") - 1
    is_heard = (newest >= 0) & (seconds - times[newest] < timeout)
    return {name: np.where(is_heard, each[newest], 0.0) for name, each in asked.items()}


def _shown_timeout(seconds: Array, raw: Signals, times: Array, sizes: Array) -> float:
    """The usual time-out after which the robot stops by itself; infinite if it never does."""
    grid = np.arange(0, seconds[-1], SAMPLING)
    motion, ends = _motion(seconds, raw, grid), np.append(times[1:], seconds[-1])
    is_silence = (ends - times > SILENCE) & (sizes > LEAST_ASKED)
    stops, goes_on = [], []  # s into each silence
    for start, end in zip(times[is_silence], ends[is_silence], strict=True):
        within = (start <= grid) & (grid < end)
        if np.isnan(moved := motion[within]).any():
            continue
        if moved[-1] < STOPPED * moved.max():
            stops.append(grid[within][moved > SLOWING * moved.max()][-1] + SAMPLING - start)
        else:
            goes_on.append(end - start)
    # A robot that also drove on through longer silences was stopped by a wall or a hand.
    if not stops or len(stops) <= np.sum(goes_on > np.median(stops) + 2 * SILENCE):
        return math.inf
    return max((each for each in USUAL_TIMEOUTS if each <= np.median(stops)), default=math.inf)


def _motion(seconds: Array, raw: Signals, grid: Array) -> Array:
    """How much the robot moves at each time of `grid`, in no exact unit. NaN if it is not known."""
    total = np.zeros(len(grid))
    for name, values in raw.items():
        known = np.isfinite(values)
        values = np.interp(grid, seconds[known], values[known], right=np.nan)
        speed = np.gradient(values, SAMPLING) if name in ("x", "y", "yaw") else values
        total += np.abs(speed) * (ARM if name.startswith("yaw") else 1)
    return total
