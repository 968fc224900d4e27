"""What the guard and the stops of a legged robot know of how it stands."""

import math
from collections.abc import Sequence

import numpy as np

from sim2real.control.safety import Reason
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, as_columns
from sim2real.rig.memory import Memory
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.robots.legged.sim.imu import DOWN

TIPPED = math.radians(50)  # from upright
LENGTH_ERROR = 0.25  # by which the length of the gravity vector may differ from 1
NEAR = 0.3  # rad from the stance, within which a joint counts as standing
BLOCKED = 0.5  # rad by which a joint may miss its command, beside what the robot's weight explains

HAS_TIPPED = Reason(
    "tipped",
    f"the robot leans by over {math.degrees(TIPPED):.0f}°: set it upright before you arm it. If "
    "it is upright, check how its IMU is mounted",
)
BAD_IMU = Reason(
    "bad_imu", "gravity.x, .y and .z are not a vector of length 1: check the IMU and its units"
)


class Posture:
    """Arrays are world × servo.

    Attributes:
        stance: As the robot's own joints read it.
        scales: How much of each joint's unit counts as a radian.
    """

    def __init__(self, robot: LeggedRobot, servos: Sequence[Joint], params: Params) -> None:
        self.names = [joint.name for joint in servos]
        self.commands = [joint.command for joint in servos]
        self._positions = [joint.position for joint in servos]
        stance = robot.stance_as_read(params)
        self.stance = np.array([stance[joint] for joint in servos])
        self.scales = np.array([joint.scale for joint in servos])
        self._down = -robot.axes[2]
        sags = [robot.sag(joint, params) for joint in servos]
        self._blocked = BLOCKED * self.scales + sags

    def pose(self, readings: Signals) -> Array:
        return as_columns(readings, self._positions)

    def stacked(self, commands: Signals) -> Array:
        return as_columns(commands, self.commands)

    def named(self, commands: Array) -> Signals:
        return {name: commands[:, index] for index, name in enumerate(self.commands)}

    def distance(self, pose: Array) -> Array:
        """Of the joint that is furthest from the stance, in rad."""
        return (abs(pose - self.stance) / self.scales).max(axis=1)

    def attitude(self, readings: Signals) -> tuple[Array, Array]:
        """Where the gravity vector is of unit length, and where it then shows the robot tipped."""
        down = as_columns(readings, DOWN)
        length = np.sqrt((down * down).sum(axis=1))
        is_sound = abs(length - 1) < LENGTH_ERROR
        return is_sound, is_sound & (down @ self._down < math.cos(TIPPED) * length)

    def blocked_for(self, memory: Memory, key: str, pose: Array, commands: Array) -> Array:
        """For how many ticks each joint has been far from its command, as counted under `key`."""
        is_far = abs(commands - pose) > self._blocked
        memory[key] = ticks = (memory.recent(key, len(self.commands)) + 1) * is_far
        return ticks
