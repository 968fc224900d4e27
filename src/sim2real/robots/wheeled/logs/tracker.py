"""Blanks the rows in which a tracker lost the robot: its pose froze, or it jumped."""

import numpy as np
import scipy

from sim2real.core.angles import wrap_angle
from sim2real.core.signals import Array, Signals
from sim2real.identify.signals import longest_gap

ARM = 0.25  # m, at which a turn is weighed against a distance
LEAST_STEP = 0.003  # m. After a smaller one, a pose that repeats may be of a robot at rest
LEAST_JUMP = 0.06  # m
LATE_STAMP = 0.05  # s, by which a pose may be stamped wrongly without being a jump
HARDEST = 30.0  # m/s², with which a step may differ from its neighbours
NOISES = 10  # times the usual difference from its neighbours, that makes a step a jump
BRIEF, LONGEST_MISTAKE = 0.5, 5.0  # s between two jumps: any two, and two that cancel


def without_faults(seconds: Array, pose: Signals, warnings: list[str]) -> Signals:
    """The pose, with NaN where it is not a new and true measurement.

    Args:
        seconds: The time of each row.
        pose: Any of x, y and an unwrapped yaw, with NaN in blank rows.
        warnings: Receives a sentence about what was left out.
    """
    scales = np.array([ARM if name == "yaw" else 1.0 for name in pose])
    places = np.column_stack(list(pose.values())) * scales
    rows = np.flatnonzero(np.isfinite(places).all(axis=1))
    if len(rows) < 3:  # or its parts are on separate rows
        return pose
    is_yaw = scales != 1

    def steps(rows: Array) -> Array:
        found = np.diff(places[rows], axis=0)
        return np.where(is_yaw, _wrapped(found), found)

    left_out = np.zeros(len(seconds), bool)
    left_out[rows[_frozen(np.linalg.norm(steps(rows), axis=1))]] = True
    rows, jumped = rows[~left_out[rows]], []
    for mend in _between_jumps, _after_jumps:
        if len(rows) > 2:
            jumps = _jumps(seconds[rows], steps(rows))
            is_wrong = mend(seconds[rows], jumps, is_yaw)
            jumped += [seconds[rows[at]] for at in jumps]
            left_out[rows[is_wrong]], rows = True, rows[~is_wrong]
    if jumped:
        warnings.append(
            f"the tracked pose jumps {len(set(jumped))} time(s), first at {min(jumped):.2f} s. "
            "It is left out there"
        )
    gaps = np.diff(seconds[rows])
    if (is_lost := gaps > longest_gap(seconds[rows])).any():
        warnings.append(
            f"the tracker has no pose for {gaps[is_lost].sum():.1f} s in all, first at "
            f"{seconds[rows[is_lost.argmax()]]:.2f} s. Those times are left out"
        )
    cleaned = {name: np.where(left_out, np.nan, values) for name, values in pose.items()}
    if "yaw" in cleaned and len(rows):  # a jump may have passed for a turn
        yaw = np.unwrap(cleaned["yaw"][rows])
        cleaned["yaw"][rows] = yaw + cleaned["yaw"][rows[-1]] - yaw[-1]
    return cleaned


def _wrapped(turns: Array) -> Array:
    return ARM * wrap_angle(turns / ARM)


def _frozen(steps: Array) -> Array:
    """True for each sample that only repeats the one before, although the robot moves."""
    is_frozen, moves = np.zeros(len(steps) + 1, bool), np.flatnonzero(steps)
    sizes = np.r_[0, steps[moves], np.inf, np.inf]
    before, after, next_one = sizes[:-2], sizes[1:-1], sizes[2:]
    # A robot comes to rest by ever smaller steps, and leaves it by ever larger ones.
    is_stale = (after > LEAST_STEP) & ((before > LEAST_STEP) | (after > 2 * next_one))
    if len(moves) > 1 and moves[1] - moves[0] >= moves[0]:  # the first is held as the rest are
        is_stale[0] = is_stale[1]
    is_frozen[1:] = (steps == 0) & is_stale[np.cumsum(steps != 0)]
    return is_frozen


def _jumps(times: Array, steps: Array) -> dict[int, Array]:
    """By the sample that follows it, how far each jump differs from the motion around it."""
    ticks = np.diff(times)[:, None]
    velocity = scipy.ndimage.median_filter(steps / ticks, (11, 1), mode="mirror")
    surprises = steps - velocity * ticks
    sizes, speeds = np.linalg.norm(surprises, axis=1), np.linalg.norm(velocity, axis=1)
    allowed = LEAST_JUMP + speeds * LATE_STAMP + HARDEST * ticks[:, 0] ** 2 / 2
    found = np.flatnonzero(sizes > np.maximum(allowed, NOISES * np.median(sizes)))
    return {int(at) + 1: surprises[at] for at in found}


def _between_jumps(times: Array, jumps: dict[int, Array], is_yaw: Array) -> Array:
    """True where the tracker followed something else for a while, such as a reflection."""
    is_wrong, starts = np.zeros(len(times), bool), list(jumps)
    while len(starts) > 1:
        start, end = starts.pop(0), starts[0]
        both, lasts = jumps[start] + jumps[end], times[end] - times[start]
        left = np.linalg.norm(np.where(is_yaw, _wrapped(both), both))
        returns = left < np.linalg.norm(jumps[start]) / 2
        is_wrong[start:end] = lasts < (LONGEST_MISTAKE if returns else BRIEF)
        if returns and is_wrong[start]:
            starts.pop(0)
    return is_wrong


def _after_jumps(times: Array, jumps: dict[int, Array], is_yaw: Array) -> Array:
    """True for long enough after each lasting jump that no window of a fit spans it."""
    is_wrong = np.zeros(len(times), bool)
    for at in jumps:
        is_wrong |= (times[at] <= times) & (times <= times[at] + longest_gap(times))
    return is_wrong
