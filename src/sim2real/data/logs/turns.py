"""Unwraps angles that a log keeps within one turn, and the targets that go with them."""

import math
from itertools import pairwise

import numpy as np

from sim2real.core.signals import Array
from sim2real.data.logs.log import Log
from sim2real.rig.columns import Column

ROUNDING = 0.02  # rad, by which a wrapped angle may span more than a turn
NEAR = 1.0  # rad. A step this near to a whole number of turns is a wrap
PAST_A_STOP = 0.3  # rad, by which a joint may seem to pass the end of its travel


def unwrap_angles(log: Log) -> None:
    """Unwrap those of the log's `columns` that are angles. Readings may end early, as NaN."""
    columns, wrapped = log.columns, dict(log.columns)
    for name, each in log.logged.items():
        if each.column.turns:
            columns[name], known = wrapped[name].copy(), np.isfinite(wrapped[name])
            columns[name][known] = _angles(wrapped[name][known], each.column, bool(each.zero))
    for name, each in log.logged.items():
        joint, values = each.column.target_of or "", wrapped[name]
        if joint in log.logged and log.logged[joint].column.turns:
            wraps = not np.array_equal(columns[joint], wrapped[joint], equal_nan=True)
            if wraps or (is_within_a_turn(values) and not _is_in_travel(values, each.column)):
                columns[name] = _targets(values, columns[joint], wraps)


def is_within_a_turn(angles: Array) -> bool:
    return bool(np.nanmax(angles) - np.nanmin(angles) <= math.tau + ROUNDING)


def _is_in_travel(angles: Array, column: Column) -> bool:
    if not column.travel:
        return False
    return not (np.abs(angles - np.clip(angles, *column.travel)) > PAST_A_STOP).any()


def _angles(angles: Array, column: Column, is_rezeroed: bool) -> Array:
    steps = np.diff(angles, prepend=angles[0])
    jumps = math.tau * np.round(steps / math.tau)
    is_wrapped = is_within_a_turn(angles)
    if column.travel or not is_wrapped:  # it may really go far in a pause
        jumps[np.abs(steps - jumps) > NEAR] = 0
    angles = angles - np.cumsum(jumps)
    if column.travel:
        turned = angles - math.tau * np.round((angles.mean() - np.mean(column.travel)) / math.tau)
        is_better = _is_in_travel(turned, column) and not _is_in_travel(angles, column)
        return turned if is_better and is_wrapped and abs(angles[0]) < 2 * math.tau else angles
    if is_rezeroed or (is_wrapped and jumps.any()):  # the log's own count of turns means nothing
        angles -= math.tau * np.round((angles[0] - column.first_turn) / math.tau)
    return angles


def _targets(targets: Array, positions: Array, wraps: bool) -> Array:
    """Targets, each moved by whole turns to where its joint went.

    A jump of a target may be a wrap or a long step, and only the joint shows which.

    Args:
        wraps: Whether the log wrapped the positions, which makes it likely of the targets.
    """
    jumps = np.flatnonzero(np.abs(np.diff(targets)) > math.pi) + 1
    moved, turns = targets.copy(), 0
    for start, end in pairwise([0, *jumps, len(targets)]):
        misses = positions[start:end] - targets[start:end]
        if (misses := misses[np.isfinite(misses)]).size:
            miss = float(np.median(misses[len(misses) // 2 :]))
            has_arrived = abs(math.remainder(miss, math.tau)) < NEAR
            turns = round(miss / math.tau) if wraps or has_arrived else 0
        elif start:  # the positions have ended
            step = targets[start] - targets[start - 1]
            turns -= round(step / math.tau) if wraps or abs(step) > math.tau - NEAR else 0
        moved[start:end] += math.tau * turns
    return moved
