"""Names the topics of a robot's own ROS 2 driver, and checks them against the rig."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.signals import Sample
from sim2real.deploy.drivers.converted import to_robot
from sim2real.deploy.drivers.driver import Driver
from sim2real.deploy.drivers.hardware import Connection
from sim2real.deploy.graph.ros_environment import check_ros
from sim2real.deploy.ros.robot.wiring import (
    ControllerTopic,
    JointInfo,
    RobotTopics,
    check_timeout,
    resolved,
)
from sim2real.rig.conventions import conventions_of
from sim2real.rig.declaration import Rig
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.joints import Joint


@dataclass(frozen=True, kw_only=True)
class RosTopics:
    """The `driver` of a `RealRobot`. Joints go by the names that the robot's driver uses.

    Attributes:
        forward: Each forward controller's topic (Float64MultiArray), with its joints in the
            order of its own `joints` parameter. The message has no names, so the order is all.
        trajectory: Each trajectory controller's topic (JointTrajectory), with its joints.
        states: The JointState topic.
        renamed: The model's name for each joint that the driver calls something else.
        safe: The command that stops a velocity- or torque-driven joint: one for all, or by joint.
        timeout: Seconds without a command after which the robot's driver stops such joints.
    """

    forward: Mapping[str, Sequence[str]] = field(default_factory=dict)
    trajectory: Mapping[str, Sequence[str]] = field(default_factory=dict)
    states: str = "/joint_states"
    renamed: Mapping[str, str] = field(default_factory=dict)
    safe: float | Mapping[str, float] | None = None
    timeout: float | None = None

    def __call__(self, connection: Connection) -> Driver:
        wiring = self.wiring(connection)
        check_ros()
        from sim2real.deploy.ros.robot.driver import RobotDriver

        return RobotDriver(connection, wiring)

    def wiring(self, connection: Connection) -> RobotTopics:
        rig, guarded = connection.rig, GuardedRobot.of(connection.rig)
        robot = guarded.robot
        joints = self._by_their_names(robot.joints)
        controllers = [
            ControllerTopic(resolved(topic, connection), is_trajectory, _driven(names, joints))
            for is_trajectory, topics in ((False, self.forward), (True, self.trajectory))
            for topic, names in _topics_of(topics)
        ]
        _check_commands(rig, controllers, guarded.uncommanded)
        _check_sensors(rig, guarded)
        safe = self._safe_commands(connection, controllers)
        return RobotTopics(resolved(self.states, connection), joints, safe, controllers)

    def _by_their_names(self, joints: Sequence[Joint]) -> dict[str, Joint]:
        if fault := unknown_name(self.renamed.values(), [each.name for each in joints], "joint"):
            raise UserError(f"RosTopics: renamed maps the driver's names to the model's: {fault}")
        theirs = {ours: name for name, ours in self.renamed.items()}
        named = {theirs.get(joint.name, joint.name): joint for joint in joints}
        if len(named) < len(joints) or len(theirs) < len(self.renamed):
            raise UserError("RosTopics: renamed must leave each joint one name of its own")
        return named

    def _safe_commands(self, connection: Connection, controllers: list[ControllerTopic]) -> Sample:
        """A servo that hears no more stays where it is. Any other motor keeps going."""
        rig = connection.rig
        motors: dict[str, JointInfo] = {}
        for controller in controllers:
            own = {name: j for name, j in controller.joints.items() if j.drive != "position"}
            if own and controller.is_trajectory:
                raise UserError(
                    f"{controller.topic} takes positions, but the model does not drive "
                    f"{', '.join(own)} by position: use a forward controller"
                )
            motors |= own
        if not motors:
            return {}
        safe = self.safe if isinstance(self.safe, Mapping) else dict.fromkeys(motors, self.safe)
        if self.timeout is None or any(safe.get(name) is None for name in motors):
            raise UserError(
                f"{', '.join(motors)}: driven by velocity or torque, and a forward controller "
                "keeps its last command for ever, even if this computer dies. Give the robot's "
                "driver a time-out of its own. Then declare it, and the command that stops each "
                "joint, as in RosTopics(..., safe=0.0, timeout=0.2)"
            )
        check_timeout(self.timeout, connection)
        numbers = {
            n: each.safe for n, each in rig.commands.items() if not isinstance(each.safe, str)
        }
        own_safes = to_robot(numbers, conventions_of(rig).conversions(rig))
        for name, joint in motors.items():
            if not math.isclose(safe[name] or 0, own_safe := own_safes[joint.command]):
                raise UserError(
                    f"RosTopics says that {safe[name]} stops {name}, but the rig's command "
                    f"{joint.command} has safe={own_safe}, which training uses: make them agree, "
                    "with ROBOT.commands(..., safe={...})"
                )
        return {joint.command: own_safes[joint.command] for joint in motors.values()}


def _topics_of(given: Mapping[str, Sequence[str]]) -> list[tuple[str, Sequence[str]]]:
    if not isinstance(given, Mapping) or not all(
        isinstance(names, list | tuple) and names for names in given.values()
    ):
        raise UserError(
            'RosTopics: give each topic a list of its joints, as in {"/topic": ["first", "second"]}'
        )
    return list(given.items())


def _driven(names: Sequence[str], joints: Mapping[str, Joint]) -> dict[str, Joint]:
    if fault := unknown_name(names, [name for name in joints if joints[name].actuator], "joint"):
        raise UserError(
            f"RosTopics: {fault}. If the driver's names differ from the model's, add "
            'renamed={"DRIVER_NAME": "MODEL_NAME"}'
        )
    if len(set(names)) < len(names):
        raise UserError(f"RosTopics: a joint is listed twice in {list(names)}")
    return {name: joints[name] for name in names}


def _check_commands(
    rig: Rig, controllers: list[ControllerTopic], uncommanded: Sequence[str]
) -> None:
    counts = Counter(joint.command for each in controllers for joint in each.joints.values())
    for name in *rig.commands, *counts:
        if name not in rig.commands:
            raise UserError(f"RosTopics: the rig has no command {name}")
        joint = name.removesuffix(".command")
        if joint in uncommanded and counts[name]:
            raise UserError(f"RosTopics: {joint} is uncommanded, so leave it out of the topics")
        if joint not in uncommanded and counts[name] != 1:
            cure = f". To send it nothing, write RealRobot(..., uncommanded=[{joint!r}])"
            raise UserError(
                f"RosTopics: {name} must go to one controller, not {counts[name]}"
                + cure * (not counts[name])
            )


def _check_sensors(rig: Rig, guarded: GuardedRobot) -> None:
    known = {name for j in guarded.robot.joints for name in (j.position, j.velocity, j.target)}
    known |= set(guarded.other_readings)
    if others := [name for name in rig.sensors if name not in known]:
        raise UserError(
            f"RosTopics reads each joint's position and velocity, but the rig also senses "
            f"{', '.join(others)}: that needs a Driver of your own (docs/driver-api.md)"
        )
