"""What ros2_control's trajectory controller sends to the joints, given the messages that it got.

Each message replaces the last. The controller starts from the measured state, and joins the points
by a line, a cubic or a quintic, as they give positions, velocities too, or accelerations as well.
At each tick it sends the point for the next.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from sim2real.core.signals import Array


@dataclass(frozen=True)
class Trajectory:
    joints: Sequence[str]
    stamp: float  # s, when it starts; 0 for on arrival
    times: Array  # s from its start, of each point
    points: Array  # point × derivative × joint

    @classmethod
    def of(cls, message: Any) -> Self | None:
        """None for one that the controller refuses, or that gives no positions."""
        joints, points = message.joint_names, message.points
        times = np.array([seconds_of(point.time_from_start) for point in points])
        derivatives = []
        for field in "positions", "velocities", "accelerations":
            lists = [getattr(point, field) for point in points]
            if {len(each) for each in lists} != {len(joints)}:
                break
            derivatives.append(lists)
        if not (joints and derivatives) or (np.diff(times) <= 0).any():
            return None
        return cls(joints, seconds_of(message.header.stamp), times, np.stack(derivatives, axis=1))

    def at(self, seconds: Array, arrival: float, state: Array) -> Array:
        """Positions, time × joint. Times are from its start; `state` is derivative × joint."""
        positions = _between(self.times, self.points, seconds)
        if (early := seconds < self.times[0]).any() and arrival < self.times[0]:
            shared = min(len(state), self.points.shape[1])
            ends = np.array([state[:shared], self.points[0, :shared]])
            positions[early] = _between(np.array([arrival, self.times[0]]), ends, seconds[early])
        return positions


def seconds_of(time: Any) -> float:
    return time.sec + time.nanosec / 1e9


def targets(
    trajectories: Sequence[Trajectory], first_rows: Array, clock: Array, states: Mapping[str, Array]
) -> dict[str, Array]:
    """Each joint's target at each row, with NaN where the one before stands.

    Args:
        first_rows: The row at which each trajectory arrived.
        clock: The time of each row, as the trajectories' stamps count it.
        states: Each joint's measured position and velocity, row × 2, with NaN if unknown.
    """
    found: dict[str, Array] = defaultdict(lambda: np.full(len(clock), np.nan))
    tick = float(np.median(np.diff(clock)))
    ends = [*first_rows[1:], len(clock)]
    for each, first, end in zip(trajectories, first_rows, ends, strict=True):
        if first == end:
            continue
        start = each.stamp or clock[first]
        state = np.array([states[joint][first] for joint in each.joints]).T
        state = state[:1] if np.isnan(state[1]).any() else state
        positions = each.at(clock[first:end] + tick - start, clock[first] - start, state)
        for joint, values in zip(each.joints, positions.T, strict=True):
            found[joint][first:end] = values
    return found


def _between(times: Array, points: Array, seconds: Array) -> Array:
    """The lowest polynomial that has the given derivatives at both ends of each segment."""
    if len(times) == 1:
        return np.tile(points[0, 0], (len(seconds), 1))
    return scipy.interpolate.BPoly.from_derivatives(times, points)(
        np.clip(seconds, times[0], times[-1])
    )
