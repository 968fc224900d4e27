"""Finds which way each joint of a leg turns, by asking where the foot went."""

from collections.abc import Callable

import numpy as np

from sim2real.core.signals import Array
from sim2real.deploy.drivers.direction_check import Ask
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.real.nudges import Nudges
from sim2real.robots.legged.robot import LeggedRobot

WAYS = ("forward", "back"), ("left", "right"), ("up", "down")  # along the robot's axes
VIEWS = "the front", "the robot's own left", "above"
SHORT_LEVER = 0.3  # of the leg's length. With less, the foot hardly moves.


class LegNudges(Nudges):
    """A leg is light and may rest on the floor, so its sag shows nothing."""

    _robot: LeggedRobot

    def run(self, ask: Ask | None, say: Callable[[str], None]) -> None:
        say("Its feet should hang free, with its legs about as they are when it stands.")
        super().run(ask, say)

    def _possible_signs(self, sags: dict[int, float]) -> list[Array]:
        return []

    def _risk(self, pose: Array) -> float:
        return 0.0

    def _question(self, joint: Joint, signs: Array) -> tuple[str, tuple[str, ...]]:
        """In the stance: while directions are unknown, the readings do not tell the pose."""
        robot = self._robot
        data = robot.posed(robot.stance)
        to_robot = robot.axes @ data.body(robot.base).xmat.reshape(3, 3).T
        own = data.joint(joint.name)
        axis = to_robot @ own.xaxis
        for leg in robot.legs:
            lever = to_robot @ (leg.point_in(data) - own.xanchor)
            motion = axis if joint.is_slide else np.cross(axis, lever)
            if joint == leg.wheel:
                return _along(f"Did the top of {joint.name} first go", np.cross(axis, [0, 0, 1]))
            if joint in leg.joints and np.linalg.norm(motion) > SHORT_LEVER * robot.leg_length:
                return _along(
                    f"From the robot's view, did the foot of {joint.name} first go", motion
                )
        line = int(np.argmax(abs(axis)))
        ways = ("anticlockwise", "clockwise")[:: 1 if axis[line] > 0 else -1]
        return f"Seen from {VIEWS[line]}, which way did {joint.name} first turn?", ways


def _along(question: str, motion: Array) -> tuple[str, tuple[str, ...]]:
    line = int(np.argmax(abs(motion)))
    return f"{question} {' or '.join(WAYS[line])}?", WAYS[line][:: 1 if motion[line] > 0 else -1]
