"""Checks each logged speed against its position, and derives speeds from positions."""

from enum import Enum

import numpy as np

from sim2real.core.signals import Array

WINDOW = 0.2  # s over which the two are compared, in which noise in either averages out
LAGS = (0.0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, -0.02)  # s by which a filtered speed may be late
MISMATCH = 0.4  # of a joint's motion: a speed that misses it by more is wrong
SLOW = {"rad/s": 0.1, "m/s": 0.01}  # a speed's bias, or a motion too slow for it to show
NEW_ZEROS = 2  # the largest steps of a position, which are ignored as possible re-zeroing
FEWEST_LEVELS = 10  # distinct values that show a speed to be a real measurement


class Fault(Enum):
    DEAD_SPEED = "{speed} never changes though {position} moves, so it is left out"
    DEAD_POSITION = "{position} never changes though {speed} shows motion, so it is left out"
    WRONG_SPEED = (
        "{speed} is not the speed at which {position} changes, so it is replaced by that. "
        "Check how the driver reads its sign and its unit"
    )


def speed_fault(seconds: Array, position: Array, speed: Array, unit: str) -> Fault | None:
    """What is wrong, if anything. `position` is unwrapped, and `speed` is in `unit`."""
    ticks, steps = np.diff(seconds), np.diff(position)
    tick = float(np.quantile(ticks, 0.75))
    rows = min(max(round(WINDOW / ticks.mean()), 4), len(ticks) // 2)
    usable = ticks < max(3 * tick, WINDOW / 2)
    usable[np.argsort(np.abs(steps))[-NEW_ZEROS:]] = False

    def size(steps: Array) -> float:
        """The RMS of how far they go in a window."""
        path = np.cumsum(steps * usable)
        return float(np.sqrt(np.mean((path[rows:] - path[:-rows]) ** 2)))

    slow, moved = SLOW.get(unit, 0) * rows * ticks.mean(), size(steps)
    noise = 2 * float(np.median(np.abs(np.diff(steps))))
    if not np.ptp(speed) and moved > max(slow / 10, 2 * noise):
        is_steady = size(steps - speed[0] * ticks) < MISMATCH * moved
        return None if is_steady else Fault.DEAD_SPEED
    halfway = seconds[1:] - ticks / 2
    misses = (size(steps - ticks * np.interp(halfway + lag, seconds, speed)) for lag in LAGS)
    if any(miss <= MISMATCH * moved + slow + noise for miss in misses):
        return None
    if not np.ptp(position) and len(np.unique(speed)) > FEWEST_LEVELS:
        return Fault.DEAD_POSITION
    return Fault.WRONG_SPEED if np.ptp(speed) else Fault.DEAD_SPEED


def derived_speed(seconds: Array, position: Array, lag: float = 0) -> Array:
    """The rate of change of `position`, delayed by `lag` (s). It is NaN where that is."""
    known = np.isfinite(position)
    times = seconds[known]
    if len(times) < 2:
        return 0 * position
    # Stamps may come in bursts, and a step over a tick that is too short is no real speed.
    spans = np.gradient(times)
    speed = np.gradient(position[known]) / np.maximum(spans, np.median(spans) / 2)
    return np.where(known, np.interp(seconds - lag, times, speed), np.nan)
