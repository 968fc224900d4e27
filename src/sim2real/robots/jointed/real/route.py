"""A tour of poses that stays free of collisions, although the joints' zeros are uncertain."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.robots.jointed.guard.guarded import GuardedRobot

MOST_CORNERS = 256  # which is all of them for up to eight joints
INSIDE = 24  # errors that are tried within the box, beside its corners
AROUND_WAYPOINT = 150  # poses that are tried within the room that a waypoint needs
FIRST_STRIDE = 0.1  # of the margins, out of a pose that touches. Strides then double.
GRAZE = 0.001  # m by which shapes that touch may come closer on the way out
GRAZE_SHARE = 0.1  # of an overlap, whose depth means less the deeper it is
IMPOSSIBLE = 0.025  # m of overlap, which the slack of convex hulls does not explain
FEW = 6  # errors that are tried first
TRIES = 6000  # poses, for all the waypoints
TRIES_OUT = 2000  # for the way out, each of which costs more
CHOICES = 8  # random poses that each try picks from


@dataclass(frozen=True)
class Bounds:
    """An entry for each driven joint, in the robot's own readings.

    Attributes:
        low, high: Between which a waypoint may be.
        zero_offset: The joint's reading minus the model's angle for the same pose.
        margin: By how much its true place may differ from the planned one.
        amplitude: How far from a waypoint it is moved.
    """

    low: Array
    high: Array
    zero_offset: Array
    margin: Array
    amplitude: Array


class Router:
    """A pose counts as free if it is so with each joint off by its margin, either way."""

    def __init__(self, guarded: GuardedRobot, bounds: Bounds, rng: np.random.Generator) -> None:
        self._collisions, self._bounds, self._rng = guarded.collisions, bounds, rng
        count = len(bounds.margin)
        if 2**count <= MOST_CORNERS:
            self._corners = rng.permutation(list(product((-1.0, 1.0), repeat=count)))
        else:
            self._corners = rng.choice((-1.0, 1.0), (MOST_CORNERS, count))
        inside = rng.uniform(-1, 1, (INSIDE, count))
        self._errors = bounds.margin * np.vstack([np.zeros(count), self._corners, inside])
        self._obstacles = np.zeros(len(self._collisions.clearances))  # how often each pair was met

    def way_out(self, start: Array) -> Array:
        """A free pose that a straight line from `start` leads to safely; `start`, if it is one."""
        at_start = self._intrusions(start + self._errors)
        if not at_start.any():
            return start
        if at_start.max(axis=1).min() > IMPOSSIBLE:
            pair = int(at_start[0].argmax())
            raise UserError(
                f"in the model, the robot's pose puts {self._collisions.describe(pair)} "
                f"{100 * at_start[0, pair]:.0f} cm into each other, so the model cannot tell what "
                "is safe. Check each joint's zero and direction, and `table` in rig.py"
            )
        for (pose,) in self._poses(1)[:TRIES_OUT]:
            # Most joints would only make things worse, so some are left where they are.
            goal = start + (pose - start) * np.maximum(self._rng.uniform(-1, 1, len(start)), 0)
            if self._is_free(goal, self._errors) and self._leads_out(start, goal, at_start):
                return goal
        raise self._no_way()

    def waypoints(self, start: Array, count: int) -> list[Array]:
        """Straight lines are free from `start` to the first, on in turn, and back to the first."""
        waypoints: list[Array] = []
        for tries, choices in enumerate(self._poses(CHOICES)):
            # In a tight place the most novel pose is seldom free, so later tries take any.
            is_late = tries > TRIES // 2
            pose = choices[0] if is_late else self._most_novel(choices, [start, *waypoints])
            ends = waypoints[-1:] or [start]
            if len(waypoints) == count - 1:
                ends += waypoints[:1]
            if not self._is_free(pose, self._bounds.amplitude * self._corners):
                continue  # a quick first check
            if all(self._is_line_free(end, pose) for end in ends) and self.has_room(pose):
                waypoints.append(pose)
            if len(waypoints) == count:
                return waypoints
        raise self._no_way()

    def _poses(self, choices: int) -> Array:
        bounds = self._bounds
        return self._rng.uniform(bounds.low, bounds.high, (TRIES, choices, len(bounds.low)))

    def _most_novel(self, choices: Array, visited: list[Array]) -> Array:
        """The one that takes most joints far from anywhere that they have been."""
        distances = np.abs(choices[:, None] - visited).min(axis=1) / self._bounds.amplitude
        return choices[np.sqrt(distances).sum(axis=1).argmax()]

    def _no_way(self) -> UserError:
        obstacle = self._collisions.describe(int(self._obstacles.argmax()))
        return UserError(
            f"no motion from this pose keeps {obstacle} apart, with a margin for the joints' "
            "zeros. Move the robot to a more open pose, and check any `table` or `stance` in rig.py"
        )

    def _intrusions(self, poses: Array) -> Array:
        found = self._collisions.intrusions(poses - self._bounds.zero_offset)
        self._obstacles += found.any(axis=0)
        return found

    def _is_free(self, pose: Array, offsets: Array) -> bool:
        """Most poses that fail do so at one of the first few offsets."""
        return not any(self._intrusions(pose + some).any() for some in np.split(offsets, [FEW]))

    def has_room(self, waypoint: Array) -> bool:
        """Whether the whole box around it is free, so that a joint that lags cannot collide."""
        within = np.clip(self._rng.uniform(-2, 2, (AROUND_WAYPOINT, len(waypoint))), -1, 1)
        reach = self._bounds.amplitude + self._bounds.margin
        return self._is_free(waypoint, reach * np.vstack([self._corners, within]))

    def _is_line_free(self, first: Array, second: Array) -> bool:
        poses = list(self._along(first, second, stride=1))
        return all(self._is_free(pose, self._errors) for pose in self._rng.permutation(poses))

    def _leads_out(self, start: Array, goal: Array, at_start: Array) -> bool:
        """A robot at rest often touches itself or the table, or may do so for all we know.

        So, whichever error is the true one, whatever is too close may only move apart.
        """
        least = at_start
        for pose in self._along(start, goal, FIRST_STRIDE):
            found = self._intrusions(pose + self._errors)
            if (found > least * (1 + GRAZE_SHARE) + GRAZE).any():
                return False
            least = np.minimum(found, least)
        return True

    def _along(self, start: Array, goal: Array, stride: float) -> Iterator[Array]:
        """Poses on the line, at most one margin apart, so that their boxes overlap by half."""
        length, done = float(np.max(np.abs(goal - start) / self._bounds.margin)), 0.0
        while done < length:
            done, stride = min(done + stride, length), min(2 * stride, 1)
            yield start + (goal - start) * done / length
