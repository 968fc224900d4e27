"""Where a real legged robot's base went, for pictures of it. It drifts."""

import math

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.core.params import Params
from sim2real.core.signals import Array, Sample
from sim2real.rig.topics import BOARD_TIME
from sim2real.robots.legged.anatomy import Leg
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.robots.legged.sim.imu import DOWN, GYRO

# In leg lengths.
PLANTED = 0.02  # above the lowest foot, within which another is taken to be on the floor too
LOWEST = 0.3  # that the base is drawn, as when it lies on its side
STILL = 0.1  # rad/s, below which a gyro may show only its bias
LONGEST_TICK = 0.5  # s, beyond which the robot's motion is not known


class LegOdometer:
    """The gyro gives the heading and gravity the tilt. The lowest feet are taken not to slip."""

    def __init__(self, robot: LeggedRobot, params: Params) -> None:
        self._robot, self._data = robot, mujoco.MjData(robot.model)
        self._offsets = {j: params[f"{j.name}.zero"] - j.home for j in robot.joints}
        self._names = [f"{robot.free_joint}.{n}" for n in ("x", "y", "z", "qw", "qx", "qy", "qz")]
        self._turned = Rotation.from_matrix(robot.axes)  # from the base's frame to the world's
        self._place, self._time = np.zeros(2), math.nan

    def __call__(self, raw: Sample) -> Sample:
        """Nothing, if a reading is not a number."""
        robot, data = self._robot, self._data
        gyro, down = (np.array([raw[name] for name in names]) for names in (GYRO, DOWN))
        pose = [raw[joint.position] - offset for joint, offset in self._offsets.items()]
        if not (np.isfinite([*gyro, *down, *pose]).all() and down.any()):
            return {}
        seconds, self._time = raw[BOARD_TIME] - self._time, raw[BOARD_TIME]
        is_next = 0 < seconds < LONGEST_TICK
        before = data.xpos.copy(), data.xmat.reshape(-1, 3, 3).copy()

        turns = is_next and np.linalg.norm(gyro) > STILL
        turned = self._turned * Rotation.from_rotvec(gyro * (seconds if turns else 0))
        self._turned = Rotation.align_vectors([0, 0, -1], turned.apply(down))[0] * turned
        quaternion = self._turned.as_quat(scalar_first=True)
        data.joint(robot.free_joint).qpos = 0, 0, 0, *quaternion
        for joint, position in zip(self._offsets, pose, strict=True):
            data.joint(joint.name).qpos = position
        mujoco.mj_kinematics(robot.model, data)

        heights, moves = zip(*(self._sole(leg, *before) for leg in robot.legs), strict=True)
        if is_next:
            is_planted = np.array(heights) < min(heights) + PLANTED * robot.leg_length
            self._place -= np.array(moves)[is_planted, :2].mean(axis=0)
        height = max(-min(heights), LOWEST * robot.leg_length)
        return dict(zip(self._names, map(float, [*self._place, height, *quaternion]), strict=True))

    def _sole(self, leg: Leg, places: Array, rotations: Array) -> tuple[float, Array]:
        """The height of a foot's lowest point above the base, and how far that point has moved."""
        foot = self._data.body(leg.foot)
        rotation = foot.xmat.reshape(3, 3)
        lowest = leg.point - leg.radius * rotation[2]  # in the foot's frame
        now = foot.xpos + rotation @ lowest
        return now[2], now - places[foot.id] - rotations[foot.id] @ lowest
