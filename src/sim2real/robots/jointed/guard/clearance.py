"""Holds back the part of each tick's step that would bring the robot too near to something.

A pair of shapes has a floor, which is the least gap that it may be brought to. Joints that close
the gap may, together, spend a fraction of what is left above the floor in each tick. So the robot
slows as it comes near, and its sag and its lag show in the readings before they can do harm. Joints
that open the gap are counted only once they have moved, since they may be slower than the others.
"""

from typing import NamedTuple

import numpy as np

from sim2real.core.signals import Array
from sim2real.robots.jointed.guard.distances import PRECISION, Geometry, jit, measure

GRAZE = 0.001  # m by which shapes that are already too near may come nearer, as they part
GRAZE_SHARE = 0.2  # of their gap or overlap, likewise
CRAWL = 0.05  # of what may be spent in a tick, that is allowed even if a floor is near
NEAREST = 0.02  # m within which a pair is always watched
CHECKS = 3  # of a step, after which the robot is held instead


class Margins(NamedTuple):
    """The first two have an entry for each pair, the last three for each joint, and one for both.

    Attributes:
        clearances: The least gap, in m, if the joints are exactly where they read.
        zones: The gap, in m, beyond which the robot is not slowed however fast it goes.
        uncertainties: By how much a joint's true place may differ from its reading.
        levers: The most, in m, that a unit of it changes a gap.
        ticks: Over how many ticks the room that is left is spent.
        retreats: For a motor, which holds no place by itself, its largest step away from a floor.
    """

    clearances: Array
    zones: Array
    uncertainties: Array
    levers: Array
    ticks: Array
    retreats: Array


@jit
def keep_clear(
    geometry: Geometry,
    margins: Margins,
    poses: Array,
    coasts: Array,
    aims: Array,
    steps: Array,
    floors: Array,
) -> None:
    """Shorten `steps` and renew `floors`. Each argument has a row for each world.

    Args:
        poses: The joints' measured angles.
        coasts: How far they would go on at their present speeds before a command could stop them.
        aims: From `poses` to where they were last sent.
        steps: From there to where they are now asked to go.
        floors: Each pair's. At the start of a run they are −∞.
    """
    pairs, joints = geometry.sides.shape
    gaps, slopes = np.empty((3, pairs)), np.empty((3, pairs, joints))
    cutoffs, place, zero = np.empty(pairs), np.empty(joints), np.zeros(joints)
    uncertainties = np.zeros(joints)  # the largest of any pair
    for pair in range(pairs):
        uncertainties = np.maximum(uncertainties, margins.uncertainties[pair])
    for world in range(len(poses)):
        pose, aim, step, floor = poses[world], aims[world], steps[world], floors[world]
        coast, sweep, reach = coasts[world], 0.0, 0.0
        for joint in range(joints):
            sweep += margins.levers[joint] * abs(step[joint])
            ahead = max(abs(coast[joint]), abs(aim[joint]))
            reach += margins.levers[joint] * (ahead + uncertainties[joint])
        for pair in range(pairs):
            # Within half a sweep, or a step could jump a link.
            cutoffs[pair] = max(min(reach + sweep, margins.zones[pair]), sweep / 2, NEAREST)
        measure(geometry, pose, cutoffs, gaps[0], slopes[0])
        _place(place, geometry.coupling, pose, aim, zero)
        measure(geometry, place, cutoffs, gaps[1], slopes[1])

        for pair in range(pairs):
            nearer = 0 if gaps[0, pair] < gaps[1, pair] else 1
            gap, margin = gaps[nearer, pair], margins.clearances[pair]
            if gap == np.inf:
                floor[pair] = margin
                continue
            for joint in range(joints):
                margin += abs(slopes[nearer, pair, joint]) * margins.uncertainties[pair, joint]
            # A robot that starts too near may stay there, but keeps whatever it then gains.
            floor[pair] = min(margin, max(floor[pair], gap - GRAZE - GRAZE_SHARE * abs(gap)))
            if gaps[0, pair] < np.inf:
                slope, room = slopes[0, pair], gaps[0, pair] - floor[pair]
                coming = _coming(slope, aim, coast, step)
                _hold_back(step, slope, margins.ticks, max(room - coming, CRAWL * room))
            if gaps[1, pair] < np.inf:
                _hold_back(step, slopes[1, pair], margins.ticks, gaps[1, pair] - floor[pair])

        # Slopes tell of the nearest points only, and only of small steps.
        for pair in range(pairs):
            is_within_reach = min(gaps[1, pair], cutoffs[pair]) - sweep < floor[pair]
            least = min(floor[pair], gaps[1, pair] - 2 * PRECISION)
            cutoffs[pair] = least if is_within_reach else -np.inf
        for check in range(CHECKS):
            _place(place, geometry.coupling, pose, aim, step)
            measure(geometry, place, cutoffs, gaps[2], slopes[2])
            is_clear = True
            for pair in range(pairs):
                if gaps[2, pair] < np.inf:
                    is_clear = False
                    _hold_back(step, slopes[2, pair], margins.ticks, 0.0)
            if is_clear:
                break
            if check == CHECKS - 1:
                step.fill(0.0)

        for pair in range(pairs):
            if gaps[0, pair] < floor[pair]:
                _retreat(step, slopes[0, pair], margins, floor[pair] - gaps[0, pair])


@jit
def _place(place: Array, coupling: Array, pose: Array, aim: Array, step: Array) -> None:
    for joint in range(len(pose)):
        place[joint] = pose[joint]
        for leader in range(len(pose)):
            place[joint] += coupling[joint, leader] * (aim[leader] + step[leader])


@jit
def _coming(slope: Array, aim: Array, coast: Array, step: Array) -> float:
    """By how much a gap may yet shrink with no further step, if no joint that opens it moves."""
    coming = 0.0
    for joint in range(len(step)):
        drift = -slope[joint] * coast[joint]
        if slope[joint] * step[joint] < 0:  # one that swings away now may swing back as far
            drift = abs(drift)
        coming += max(drift, -slope[joint] * aim[joint], 0.0)
    return coming


@jit
def _hold_back(step: Array, slope: Array, ticks: Array, room: float) -> None:
    """Shorten the joints' steps that close a gap, as little as makes them fit its room."""
    for _ in step:  # each pass but the last brings a joint to rest
        excess, squares = -max(room, 0.0), 0.0
        for joint in range(len(step)):
            if slope[joint] * step[joint] < 0:
                excess -= slope[joint] * ticks[joint] * step[joint]
                squares += (slope[joint] * ticks[joint]) ** 2
        if excess < 1e-6:
            return
        for joint in range(len(step)):
            if slope[joint] * step[joint] < 0:
                shorter = step[joint] + excess * slope[joint] * ticks[joint] / squares
                step[joint] = shorter if shorter * step[joint] > 0 else 0.0


@jit
def _retreat(step: Array, slope: Array, margins: Margins, lack: float) -> None:
    """A velocity or torque drive that is held back still sinks, so it is turned away."""
    squares = margins.levers.max() ** 2 / 100  # so that a joint that barely helps barely moves
    for joint in range(len(step)):
        squares += slope[joint] ** 2 * (margins.retreats[joint] > 0)
    for joint in range(len(step)):
        most = margins.retreats[joint]
        step[joint] += min(max(lack * slope[joint] / squares / 4, -most), most)
