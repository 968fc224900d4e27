"""What a robot's legs do near its stance, as matrices that are cheap to use in every tick."""

from functools import cached_property
from itertools import product

import mujoco
import numpy as np

from sim2real.core.signals import Array
from sim2real.core.units import GRAVITY
from sim2real.robots.legged.robot import LeggedRobot

ITERATIONS = 12  # of the inverse kinematics
DAMPING = 0.08  # of those, in leg lengths: a leg that is nearly straight must not be flung


def with_squares(x: Array, y: Array, z: Array) -> Array:
    """The terms of a quadratic in the feet's offsets, which are each world × leg."""
    return np.concatenate([x, y, z, x * x, y * y, z * z, x * y, x * z, y * z], axis=1)


class LegKinematics:
    """Joints are in the order of the legs. Offsets from the stance are forward, left and up.

    Args:
        reach: The largest step of a foot along each axis, in m.

    Attributes:
        feet: Where each foot's point is when the robot stands, as leg × 3.
        jacobians: How fast each foot moves for each joint's speed, as leg × 3 × joint.
        treading: The same for the foot's lowest point, which differs as a round foot rolls.
        own_weight: The torques that hold the legs themselves up.
        carrying: The torques with which each leg carries its share of the robot, as leg × joint.
        rolling: How far forward each wheel rolls for a radian of its joint, in m.
        shifting: How far each joint moves the centre of mass ahead of the feet, in m/rad.
        rise: How much taller it must walk than it stands, for its knees to have room to bend, in m.
        inertia: The whole robot's in roll, pitch and yaw, about its centre of mass, in kg·m².
    """

    def __init__(self, robot: LeggedRobot, reach: Array) -> None:
        self._robot, self._reach, model = robot, reach, robot.model
        self._data = data = mujoco.MjData(model)
        joints = [joint for leg in robot.legs for joint in leg.joints]
        self._addresses = [model.joint(joint.name).qposadr[0] for joint in joints]
        self._dofs = [model.joint(joint.name).dofadr[0] for joint in joints]
        self._ranges = np.transpose([joint.span(1) for joint in joints])
        self._stance = robot.standing_qpos[self._addresses]

        self.feet, self._soles, jacobians = self._posed(self._stance)
        self.jacobians = jacobians[:, :3]
        down = np.outer([leg.radius for leg in robot.legs], [0, 0, -1])[..., None]
        self.treading = self.jacobians + np.cross(jacobians[:, 3:], down, axis=1)
        mujoco.mj_forward(model, data)
        self.own_weight = data.qfrc_bias[self._dofs].copy()
        base, centre = model.body(robot.base).id, np.zeros((3, model.nv))
        mujoco.mj_jacSubtreeCom(model, data, centre, base)
        self.shifting = centre[0, self._dofs] - self.jacobians[:, 0].mean(axis=0)
        self.inertia = data.crb[base, :3].copy()
        self.carrying = -self._shares()[:, None] * robot.mass * GRAVITY * self.jacobians[:, 2]
        wheels = [(leg.radius, leg.wheel.name) for leg in robot.legs if leg.wheel]
        self.rolling = np.array([radius * data.joint(name).xaxis[1] for radius, name in wheels])
        self.rise = float(np.clip(reach[2] - self._room(), 0, reach[2] / 2))

    @cached_property
    def inverse(self) -> Array:
        """Takes `with_squares` of the feet's offsets to the joints' offsets. By a fit to a grid."""
        grid = product((-1, -0.5, 0, 0.5, 1), (-1, 0, 1), (0, 0.5, 1))
        offsets = self._reach * np.array([*grid]) - [0, 0, self.rise]
        angles = np.array([self.solve(offset) for offset in offsets])
        by_term = np.linalg.lstsq(with_squares(*np.hsplit(offsets, 3)), angles)[0]
        legs = self._robot.legs
        owners = np.repeat(np.eye(len(legs)), [len(leg.joints) for leg in legs], axis=1)
        return (by_term[:, None] * owners).reshape(-1, len(self._stance))

    @cached_property
    def tipping(self) -> Array:
        """The joints' offsets that press flat soles down by 1 rad, at the front and at the left."""
        jacobians, still = self._posed(self._stance)[2], np.zeros(3)
        return np.array(
            [self._step(jacobians, np.r_[still, turn]) for turn in ([0, 1, 0], [-1, 0, 0])]
        )

    def nudge(self, forward: Array, left: Array, up: Array) -> Array:
        """The joints' offsets for small offsets of the feet, which are each world × leg."""
        return np.concatenate([forward, left, up], axis=1) @ self.inverse[: 3 * len(self.feet)]

    def solve(self, offset: Array) -> Array:
        """The joints' offsets that move every foot by `offset`, and keep flat soles level."""
        angles = self._stance
        for _ in range(ITERATIONS):
            feet, soles, jacobians = self._posed(angles)
            turns = np.cross(soles, self._soles, axis=1).sum(axis=2) / 2
            errors = np.hstack([self.feet + offset - feet, turns])
            angles = np.clip(angles + self._step(jacobians, errors), *self._ranges)
        return angles - self._stance

    def _step(self, jacobians: Array, errors: Array) -> Array:
        """By damped least squares, for a move of each foot and a turn of each flat one."""
        length = self._robot.leg_length
        weights = np.array([[1] * 3 + [leg.is_flat * length / 2] * 3 for leg in self._robot.legs])
        jacobian = (jacobians * weights[..., None]).reshape(weights.size, -1)
        normal = jacobian.T @ jacobian + (DAMPING * length) ** 2 * np.eye(len(self._stance))
        return np.linalg.solve(normal, jacobian.T @ (errors * weights).ravel())

    def _room(self) -> float:
        """About how far the feet can be drawn up before a joint meets its limit, in m."""
        little = 0.01 * self._robot.leg_length
        rates = self.solve(np.array([0, 0, little])) / little
        ahead = np.where(rates > 0, *self._ranges[::-1]) - self._stance
        return float((np.abs(ahead) / (np.abs(rates) + 1e-9)).min())

    def _shares(self) -> Array:
        """Of the weight on each foot: as even as balance allows."""
        places = np.array([leg.place for leg in self._robot.legs])[:, :2]
        if len(places) <= 2:
            return np.full(len(places), 1 / len(places))
        balance = np.vstack([np.ones(len(places)), places.T])
        return np.linalg.lstsq(balance, [1, 0, 0])[0]

    def _posed(self, angles: Array) -> tuple[Array, Array, Array]:
        """Each foot's point, its rotation matrix, and its Jacobian of 6 × joint."""
        model, data, legs = self._robot.model, self._data, self._robot.legs
        data.qpos[:] = self._robot.standing_qpos
        data.qpos[self._addresses] = angles
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        bodies = [model.body(leg.foot).id for leg in legs]
        rotations = data.xmat[bodies].reshape(-1, 3, 3)
        points = np.array([leg.point_in(data) for leg in legs])
        jacobians = np.zeros((len(legs), 6, model.nv))
        for body, point, jacobian in zip(bodies, points, jacobians, strict=True):
            mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], point, body)
        return points, rotations, jacobians[..., self._dofs]
