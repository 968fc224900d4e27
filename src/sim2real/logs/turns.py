"""Unwraps angles that a log keeps within one turn, and the targets that go with them."""

import math
from itertools import pairwise

import numpy as np

from sim2real.core.signals import Array

ROUNDING = 0.02  # rad, by which a wrapped angle may span more than a turn


def is_within_a_turn(angles: Array) -> bool:
    return bool(np.nanmax(angles) - np.nanmin(angles) <= math.tau + ROUNDING)


def unwrapped(angles: Array, middle: float, is_rezeroed: bool) -> Array:
    """If the log's own count of turns means nothing, it starts within half a turn of `middle`."""
    steps = np.diff(angles, prepend=angles[0])
    jumps = math.tau * np.round(steps / math.tau)
    is_wrapped = is_within_a_turn(angles)
    if not is_wrapped:  # a wheel may really turn far in a pause, but a new zero is whole turns off
        jumps[np.abs(steps - jumps) > 1] = 0
    angles = angles - np.cumsum(jumps)
    if is_rezeroed or (is_wrapped and jumps.any()):
        angles -= math.tau * np.round((angles[0] - middle) / math.tau)
    return angles


def in_the_turn_of(targets: Array, positions: Array) -> Array:
    """Targets, each moved by whole turns to where its joint went.

    A jump of a target may be a wrap or a long step, and only the joint shows which. `positions`
    are unwrapped. They may end early, and a jump after their end is a wrap if any before it was.
    """
    jumps = np.flatnonzero(np.abs(np.diff(targets)) > math.pi) + 1
    moved, turns, wraps = targets.copy(), 0.0, False
    for start, end in pairwise([0, *jumps, len(targets)]):
        misses = positions[start:end] - targets[start : min(end, len(positions))]
        step = targets[start] - targets[start - 1] if start else 0
        if (misses := misses[np.isfinite(misses)]).size:
            before, turns = turns, np.round(np.median(misses[len(misses) // 2 :]) / math.tau)
            wraps |= bool(start and turns != before)
        elif wraps or abs(step) > math.tau - 1:
            turns -= np.round(step / math.tau)
        moved[start:end] += math.tau * turns
    return moved
