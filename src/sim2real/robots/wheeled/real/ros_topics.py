"""Names the topics of a wheeled robot's own ROS 2 driver, and checks them against the rig."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.signals import Sample
from sim2real.deploy.drivers.converted import to_robot
from sim2real.deploy.drivers.driver import Driver
from sim2real.deploy.drivers.hardware import Connection
from sim2real.deploy.graph.ros_environment import check_ros
from sim2real.deploy.ros.robot.wiring import (
    ARRAYS,
    NUMBERS,
    TWISTS,
    MotorTopic,
    RobotTopics,
    SensorTopic,
    check_timeout,
    resolved,
)
from sim2real.rig.conventions import conventions_of
from sim2real.rig.declaration import Rig
from sim2real.robots.wheeled.kinds import POSE, WHEELS
from sim2real.robots.wheeled.real.messages import WheelDecoder, from_imu, from_odometry, from_pose
from sim2real.robots.wheeled.twist import TwistDrive

ODOMETRY, IMU, STATES = "nav_msgs/msg/Odometry", "sensor_msgs/msg/Imu", "sensor_msgs/msg/JointState"
POSES = (
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
    ODOMETRY,
)


@dataclass(frozen=True, kw_only=True)
class WheeledTopics:
    """The `driver` of a wheeled robot that has a ROS 2 driver. Message types are found out.

    Attributes:
        cmd_vel: The robot's Twist or TwistStamped topic. The rig's `TwistDrive` converts to it.
        commands: In place of that, topics that take the commands as they are: each with its
            commands' names, in order. Their messages are std_msgs numbers, or arrays of them.
        timeout: Seconds without a command after which the robot's driver stops the motors.
        odometry: Gives `speed`, and `yaw_rate` if there is no `imu`.
        imu: Gives `yaw_rate`.
        left_wheels, right_wheels: The joints whose speeds are `left.velocity` and `right.velocity`.
        states: The JointState topic that has those joints.
        pose: A tracker's or a localiser's topic, which gives `x`, `y` and `yaw`.
    """

    cmd_vel: str | None = None
    commands: Mapping[str, Sequence[str]] = field(default_factory=dict)
    timeout: float | None = None
    odometry: str | None = None
    imu: str | None = None
    left_wheels: Sequence[str] = ()
    right_wheels: Sequence[str] = ()
    states: str = "/joint_states"
    pose: str | None = None

    def __call__(self, connection: Connection) -> Driver:
        wiring = self.wiring(connection)
        check_ros()
        from sim2real.deploy.ros.robot.driver import RobotDriver

        return RobotDriver(connection, wiring)

    def wiring(self, connection: Connection) -> RobotTopics:
        rig = connection.rig
        if not isinstance(self.timeout, int | float):
            raise UserError(
                "a robot that keeps its last command drives on if this computer dies. Give its "
                "driver a time-out, such as diff_drive_controller's cmd_vel_timeout. Then declare "
                "it, in seconds, as in WheeledTopics(..., timeout=0.5)"
            )
        check_timeout(self.timeout, connection)
        motors, sensors = self._motors(rig, self.timeout), self._sensors(rig)
        return RobotTopics(
            states="",
            joints={},
            safe=to_robot(dict.fromkeys(rig.commands, 0.0), conventions_of(rig).conversions(rig)),
            controllers=[replace(each, topic=resolved(each.topic, connection)) for each in motors],
            sensors=[replace(each, topic=resolved(each.topic, connection)) for each in sensors],
        )

    def _motors(self, rig: Rig, timeout: float) -> list[MotorTopic]:
        if bool(self.cmd_vel) == bool(self.commands):
            raise UserError('WheeledTopics needs either cmd_vel="/TOPIC" or commands={...}')
        if self.cmd_vel:
            if not (drive := rig.feature(TwistDrive)):
                raise UserError("WheeledTopics: cmd_vel needs a TwistDrive in the rig's features")
            return [MotorTopic(self.cmd_vel, TWISTS, partial(_twist, drive), timeout)]
        if not (isinstance(self.commands, Mapping) and all(map(_is_list, self.commands.values()))):
            raise UserError(f'WheeledTopics: write commands={{"/TOPIC": {list(rig.commands)}}}')
        listed = [name for names in self.commands.values() for name in names]
        if fault := unknown_name(listed, rig.commands, "command"):
            raise UserError(f"WheeledTopics: {fault}")
        if unsent := [name for name in rig.commands if name not in listed]:
            raise UserError(f"WheeledTopics: no topic takes the command {unsent[0]}")
        return [
            MotorTopic(topic, _types_for(names, rig), partial(_listed, names), timeout)
            for topic, names in self.commands.items()
        ]

    def _sensors(self, rig: Rig) -> list[SensorTopic]:
        sensors, sensor = [], partial(SensorTopic, good_for=rig.stale_after)
        if self.odometry:
            moves = ["speed"] if self.imu else ["speed", "yaw_rate"]
            odometry = sensor(self.odometry, [ODOMETRY], moves, lambda _: from_odometry)
            sensors.append(replace(odometry, has_robot_clock=True))
        if self.imu:
            sensors.append(sensor(self.imu, [IMU], ["yaw_rate"], lambda _: from_imu))
        if any(sides := (self.left_wheels, self.right_wheels)):
            if not all(map(_is_list, sides)):
                raise UserError('WheeledTopics: give left_wheels=["JOINT"] and right_wheels=[...]')
            wheels = partial(WheelDecoder, dict(zip(WHEELS, sides, strict=True)))
            sensors.append(sensor(self.states, [STATES], WHEELS, wheels))
        if self.pose:  # a task that needs it stops the robot when it is NaN, and others drive on
            pose = sensor(self.pose, POSES, POSE, lambda _: from_pose)
            sensors.append(replace(pose, good_for=rig.supplied_timeout, is_needed=False))
        return sensors


def _types_for(names: Sequence[str], rig: Rig) -> list[str]:
    """Whole numbers need a scale, since within ±1 they would leave only stop and full speed."""
    is_scaled = conventions_of(rig).scales.keys() >= set(names)
    types = ARRAYS if len(names) > 1 else NUMBERS + ARRAYS
    return [kind for kind in types if is_scaled or "Float" in kind]


def _is_list(names: object) -> bool:
    return isinstance(names, list | tuple) and bool(names)


def _twist(drive: TwistDrive, command: Sample) -> list[float]:
    return [*map(float, drive.twist(command))]


def _listed(names: Sequence[str], command: Sample) -> list[float]:
    return [command[name] for name in names]
