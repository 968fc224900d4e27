"""Finds the rows in which a position sensor did not answer, and −1, 0 or 65535 was logged."""

import math
from itertools import pairwise

import numpy as np
import scipy

from sim2real.core.signals import Array
from sim2real.data.logs.log import Log
from sim2real.data.logs.table import FEWEST_ROWS
from sim2real.rig.columns import Column

SUDDEN = 5  # a step that is this many times those around it is a jump
FAST = 0.05  # of the fastest plausible speed, below which no step is a jump
SHORTEST_TICK = 0.02  # s; in less, noise alone may be fast
BRIEF = 0.25  # s. A joint that stays longer at a reachable position may really be there
EDGE = 3  # rows at either end, where there is only one jump to go by
LISTED = 10  # lines, in a message


def leave_out_failed_reads(log: Log) -> None:
    failed, headings, start = np.zeros(len(log.lines), bool), [], slice(log.measured)
    for each in log.logged.values():
        found = _failed_reads(log.seconds[start], each.values[start], each.column)
        if 0 < found.mean() < 0.5:  # more are a sign of another unit or zero
            failed[start] |= found
            headings.append(each.heading)
    if lines := log.lines[failed].tolist():
        listed = ", ".join(map(str, lines[:LISTED])) + (", …" if len(lines) > LISTED else "")
        log.warn(
            f"left out {len(lines)} row(s) in which {' or '.join(headings)} jumps to a value and "
            f"straight back, as when a sensor fails to answer: {log.table.line}(s) {listed}"
        )
        log.keep(~failed)


def _failed_reads(seconds: Array, values: Array, column: Column) -> Array:
    """True in the rows that hold a constant which the column jumps to and back from."""
    failed = np.zeros(len(values), bool)
    if math.isinf(column.fastest) or len(values) < FEWEST_ROWS:
        return failed
    steps = np.diff(values)
    if column.turns:  # a wrap is no jump
        wrapped = np.diff(np.unwrap(values))
        steps = np.where(np.abs(steps) < 1.1 * math.tau, wrapped, steps)
    sizes, ticks = np.abs(steps), np.diff(seconds)
    least = FAST * column.fastest * np.maximum(ticks, max(np.median(ticks), SHORTEST_TICK))
    low, high = column.travel or (-column.most, column.most)
    usual = scipy.ndimage.median_filter(sizes, 11, mode="mirror")
    is_jump = sizes > np.maximum(np.minimum(least, (high - low) / 4), SUDDEN * usual)
    for start, end in pairwise([0, *np.flatnonzero(is_jump) + 1, len(values)]):
        if np.ptp(values[start:end]) or end - start == len(values):
            continue
        if start == 0:
            failed[:end] = end <= EDGE and sizes[end - 1] > SUDDEN * sizes[end]
        elif end == len(values):
            failed[start:] = end - start <= EDGE and sizes[start - 1] > SUDDEN * sizes[start - 2]
        else:
            apart = values[end] - values[start - 1]
            apart = math.remainder(apart, math.tau) if column.turns else apart
            returns = abs(apart) < min(sizes[start - 1], sizes[end - 1]) / 2
            is_brief = seconds[end] - seconds[start] <= BRIEF
            failed[start:end] = (returns and is_brief) or _is_far_out(values[start], low, high)
    # Where reads often fail, their jumps are not sudden, but their value is known by now.
    codes = [value for value in np.unique(values[failed]) if _is_far_out(value, low, high)]
    return failed | np.isin(values, codes)


def _is_far_out(value: float, low: float, high: float) -> bool:
    return abs(value - np.clip(value, low, high)) > (high - low) / 4
