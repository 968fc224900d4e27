"""Inverse kinematics of one leg, for finding a stance."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from sim2real.core.signals import Array
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.legged.anatomy import Anatomy, Leg, Pose
from sim2real.robots.wheels import UP

MARGIN = 0.05  # of a joint's range, kept free at each end
BEND = 0.8  # rad by which a knee is bent each way, to start a search
PREFERENCE = 0.2  # rad further from the model's pose that a knee goes to point the usual way
AS_GOOD = 0.02  # leg lengths by which two searches may differ in their misses
STIFFNESS = 0.01  # the weight of keeping each joint as it was, in leg lengths per rad


def _usable_range(joint: Joint) -> tuple[float, float]:
    low, high = joint.span(1 - 2 * MARGIN)
    least, most = joint.command_range if joint.drive == "position" else (low, high)
    return max(low, least), min(high, most)


class Reached(NamedTuple):
    pose: dict[str, float]  # of the leg's joints
    miss: float  # m


class Foot:
    """Moves a point of a foot. Places are forward, left and up from the base, in m.

    Args:
        anatomy: The robot. Its pose is changed.
        pose: From which the leg is to stray least.
        leg: The foot's.
        point: In the foot's frame.
        turn: The rotation from `pose` that the foot is to have, or None for any.

    Attributes:
        start: Where the point is in `pose`.
        length: From the hip to the point, by way of the joints.
    """

    def __init__(
        self, anatomy: Anatomy, pose: Pose, leg: Leg, point: Array, turn: Array | None
    ) -> None:
        self._anatomy, self._pose, self._point = anatomy, pose, point
        self._body, self._names = anatomy.data.body(leg.foot), [joint.name for joint in leg.joints]
        self._own = self._angles(pose)
        low, high = np.array([_usable_range(joint) for joint in leg.joints]).T
        self._bounds = np.minimum(low, self._own), np.maximum(high, self._own)
        self.start = self._placed(self._own)
        self._rotation = None if turn is None else (turn @ self._body.xmat.reshape(3, 3)).ravel()
        joints = [anatomy.data.joint(name) for name in self._names]
        anchors = np.array([joint.xanchor for joint in joints])
        self.length = float(np.linalg.norm(np.diff([*anchors, self.start], axis=0), axis=1).sum())
        self._hip = anchors[0]
        self._swing = anchors[np.argmax([abs(joint.xaxis[1]) > 0.5 for joint in joints])]
        from_ends = [np.linalg.norm(anchors - end, axis=1) for end in (self._hip, self.start)]
        self._knee = int(np.min(from_ends, axis=0).argmax())

    def under_hip(self) -> Array:
        """The place at the hip's height that is in line with the joint that swings the leg."""
        return np.array([self._swing[0], self.start[1], self._hip[2]])

    def outwards(self, share: float) -> Array:
        """The place at the hip's height that is this share of the length out along the leg."""
        way = (self.start - self._hip) * [1, 1, 0]
        return self._hip + share * self.length * way / max(np.linalg.norm(way), 0.1 * self.length)

    def deepest(self, place: Array) -> float:
        """How far below a place the point can get."""
        pose = self.bend(place - self.length * UP, UP).pose
        return float(place[2] - self._placed(self._angles(pose))[2])

    def reach(self, target: Array, seed: Pose | None = None) -> Reached:
        """The nearest that the point gets to `target`, in a search that starts from `seed`."""
        low, high = self._bounds
        start = np.clip(self._angles(seed or self._pose), low + 1e-3, high - 1e-3)
        # The unknown is the change, as scipy sizes its first step by a first guess that is not 0.
        found = least_squares(
            lambda change: self._residuals(start + change, target),
            np.zeros(len(start)),
            bounds=(low - start, high - start),
            ftol=1e-5,
            max_nfev=40,
        )
        miss = self.length * float(np.linalg.norm(found.fun[: -len(start)]))
        return Reached(self._named(start + found.x), miss)

    def bend(self, target: Array, way: Array) -> Reached:
        """As `reach`, with the knee pointing that `way` unless its range or shape is against it."""
        bent = BEND * np.eye(len(self._own))[self._knee]
        seeds = self._own + bent, self._own - bent, np.mean(self._bounds, axis=0)
        found = [self.reach(target, self._named(seed)) for seed in seeds]
        most = min(each.miss for each in found) + AS_GOOD * self.length

        def awkwardness(reached: Reached) -> float:
            point = self._placed(angles := self._angles(reached.pose))
            knee = self._anatomy.data.joint(self._names[self._knee]).xanchor
            is_usual = (knee - (self._hip + point) / 2) @ way > 0
            return float(np.linalg.norm(angles - self._own) - PREFERENCE * is_usual)

        return min((each for each in found if each.miss <= most), key=awkwardness)

    def _residuals(self, angles: Array, target: Array) -> Array:
        error = (self._placed(angles) - target) / self.length
        askew = [] if self._rotation is None else self._body.xmat - self._rotation
        return np.concatenate([error, askew, STIFFNESS * (angles - self._own)])

    def _placed(self, angles: Array) -> Array:
        self._anatomy.hang({**self._pose, **self._named(angles)})
        return self._body.xpos + self._body.xmat.reshape(3, 3) @ self._point

    def _angles(self, pose: Pose) -> Array:
        return np.array([pose[name] for name in self._names])

    def _named(self, angles: Array) -> dict[str, float]:
        return dict(zip(self._names, angles.tolist(), strict=True))
