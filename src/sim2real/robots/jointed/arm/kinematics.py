"""Forward and inverse kinematics of an arm's tip, on the guard's geometry, in compiled code.

An exported controller gets a copy of these functions, and runs them as plain Python. A pose has an
entry for each driven joint, as its encoder reads it. Poses and points have a row for each world.
"""

from typing import NamedTuple

import numpy as np

from sim2real.core.signals import Array
from sim2real.robots.jointed.guard.distances import Geometry, jit, measure, track

DAMPING = 0.2  # times the reach and the tip's error, which keeps a stretched arm steady
LEAST_DAMPING = 1e-5  # times the reach squared
LARGEST_STEP = 0.3  # rad
CLEARANCE_WEIGHT = 10.0  # of a squared lack of clearance, beside the tip's squared error
NEARBY = 0.1  # of the reach: a target that has moved less is followed in the same posture
TRAVEL_COST = 0.01  # of the reach: how much nearer a seed must be, for each rad more of travel


class Chain(NamedTuple):
    """What the kinematics know of an arm. "Angles" are those that `geometry` takes.

    Attributes:
        offsets, coupling: The angles are offsets + pose @ coupling.
        leaders: Which of the angles each driven joint is.
        hand: Which of the angles carries the tip.
        points: The tip, and a point further up the gripper, with the model in its own pose.
        low, high: Each driven joint's limits.
        scales: How much of each driven joint counts as 1 rad; 0 if it is not to be moved.
        clearances: The gap, in m, that each pair of shapes must keep.
        uncertainties: By how much each angle may be off, as pair × angle. It widens those gaps.
        reach: How far the tip can get from the first joint, in m.
    """

    geometry: Geometry
    offsets: Array
    coupling: Array
    leaders: Array
    hand: int
    points: Array
    low: Array
    high: Array
    scales: Array
    clearances: Array
    uncertainties: Array
    reach: float


@jit
def tips_at(chain: Chain, poses: Array) -> Array:
    """Forward kinematics: the tip's position, in m."""
    tips = np.empty((len(poses), 3))
    for world in range(len(poses)):
        angles = _angles(chain, poses[world])
        tips[world] = track(chain.geometry, angles, chain.hand, chain.points[:1])[0][0]
    return tips


@jit
def refined(chain: Chain, poses: Array, targets: Array, upright: float, active: Array) -> Array:
    """The poses after one Levenberg-Marquardt step of inverse kinematics.

    It minimises the tip's squared error plus any lack of clearance, within the joints' limits.

    Args:
        upright: The weight of the gripper's pointing straight down, beside the tip's error.
        active: The worlds to work on.
    """
    poses, (pairs, joints) = poses.copy(), chain.geometry.sides.shape
    gaps, slopes = np.empty(pairs), np.empty((pairs, joints))
    cutoffs = chain.clearances + chain.reach * chain.uncertainties.sum(axis=1) / 2
    length = np.sqrt(np.sum((chain.points[1] - chain.points[0]) ** 2))
    for world in np.flatnonzero(active):
        pose, angles = poses[world], _angles(chain, poses[world])
        places, motions = track(chain.geometry, angles, chain.hand, chain.points)
        error = targets[world] - places[0]
        damping = DAMPING * np.sqrt(np.sum(error**2)) + LEAST_DAMPING * chain.reach
        normal, pull = damping * chain.reach * np.eye(len(pose)), np.zeros(len(pose))
        for axis in range(3):
            row = (chain.coupling * motions[0, axis]).sum(axis=1) * chain.scales
            _add_row(normal, pull, row, error[axis], 1.0)
            if upright:
                row = (chain.coupling * motions[1, axis]).sum(axis=1) * chain.scales - row
                tilt = length * (axis == 2) - (places[1, axis] - places[0, axis])
                _add_row(normal, pull, row, tilt, upright)
        measure(chain.geometry, angles, cutoffs, gaps, slopes)
        for pair in np.flatnonzero(gaps < np.inf):
            doubt = np.sum(np.abs(slopes[pair]) * chain.uncertainties[pair])
            margin = chain.clearances[pair] + doubt
            if gaps[pair] < margin:
                row = slopes[pair][chain.leaders] * chain.scales
                _add_row(normal, pull, row, margin - gaps[pair], CLEARANCE_WEIGHT)

        if not np.isfinite(pull).all():  # a reading is missing, and the robot is about to stop
            continue
        step = np.linalg.solve(normal, pull)
        is_blocked = np.where(step > 0, pose >= chain.high, pose <= chain.low)
        if is_blocked.any():
            step = np.linalg.solve(normal + np.diag(1e6 * is_blocked), pull)
        step /= max(np.abs(step).max() / LARGEST_STEP, 1.0)
        moved = np.minimum(np.maximum(pose + step * chain.scales, chain.low), chain.high)
        poses[world] = np.where(chain.scales > 0, moved, pose)
    return poses


def seeded(
    chain: Chain, seeds: Array, aims: Array, poses: Array, targets: Array, active: Array
) -> Array:
    """Where inverse kinematics should start from: `aims`, or a seed that is clearly better.

    A start is good if its tip is near the target, and the arm need not move far to get there.

    Args:
        seeds: Each row holds a tip's position, and then a clear pose that puts it there.
        poses: Where the arm is.
        active: The worlds whose targets are new.
    """
    aims, is_moved = aims.copy(), chain.scales > 0
    for world in np.flatnonzero(active):
        own = aims[world : world + 1]
        tips = np.vstack([tips_at(chain, own), seeds[:, :3]])
        starts = np.vstack([own, np.where(is_moved, seeds[:, 3:], own)])
        travel = np.abs(starts - poses[world])[:, is_moved] / chain.scales[is_moved]
        distances = np.linalg.norm(tips - targets[world], axis=1)
        if distances[0] > NEARBY * chain.reach:
            costs = distances + TRAVEL_COST * chain.reach * travel.sum(axis=1)
            aims[world] = starts[costs.argmin()]
    return aims


@jit
def _angles(chain: Chain, pose: Array) -> Array:
    return chain.offsets + (chain.coupling.T * pose).sum(axis=1)


@jit
def _add_row(normal: Array, pull: Array, row: Array, error: float, weight: float) -> None:
    """Add weight · (row · step − error)² to a least-squares problem's normal equations."""
    for joint in range(len(row)):
        pull[joint] += weight * row[joint] * error
        for other in range(len(row)):
            normal[joint, other] += weight * row[joint] * row[other]
