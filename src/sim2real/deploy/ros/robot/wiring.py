"""Which topic carries what. Joints are keyed by the robot driver's names for them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sim2real.core.errors import UserError
from sim2real.core.signals import Sample
from sim2real.deploy.drivers.hardware import Connection
from sim2real.rig.mobile import Mobile

TOPIC = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)
TWISTS = ("geometry_msgs/msg/TwistStamped", "geometry_msgs/msg/Twist")
NUMBERS = tuple(f"std_msgs/msg/{kind}" for kind in ("Float64", "Float32", "Int32", "Int16"))
ARRAYS = tuple(f"{kind}MultiArray" for kind in NUMBERS)
NOT_MEASURED = -1  # as the first entry of a covariance in an Imu message

# Takes a message and its time (s), and gives the readings that it holds. It raises a `LookupError`
# that says what the topic lacks, if it cannot yet give any.
Decoder = Callable[[Any, float], Sample]


class JointInfo(Protocol):
    """What the ROS driver must know of a joint: the model's names for it, and how it is moved."""

    @property
    def name(self) -> str: ...
    @property
    def position(self) -> str: ...
    @property
    def velocity(self) -> str: ...
    @property
    def command(self) -> str: ...
    @property
    def drive(self) -> str | None: ...
    @property
    def is_determined(self) -> bool: ...


@dataclass(frozen=True)
class ControllerTopic:
    topic: str
    is_trajectory: bool
    joints: Mapping[str, JointInfo]  # in the controller's order


@dataclass(frozen=True)
class SensorTopic:
    """A topic of readings that do not set the pace, such as an IMU's.

    Attributes:
        types: The message types that it may have. The publisher's is used.
        readings: Those that it gives.
        decoder: Makes a decoder for a new link. It is given a list to add its warnings to.
        good_for: Seconds after which a reading is stale.
        is_needed: Whether the robot stops when one is stale. Otherwise that reading is NaN.
        has_robot_clock: Whether its stamps are by the clock that commands must be stamped by.
    """

    topic: str
    types: Sequence[str]
    readings: Sequence[str]
    decoder: Callable[[list[str]], Decoder]
    good_for: float
    is_needed: bool = True
    has_robot_clock: bool = False


@dataclass(frozen=True)
class MotorTopic:
    """A topic of commands for motors, whose listener stops them if no command comes.

    Attributes:
        types: The message types that it may have. The listener's is used.
        values: The message's numbers for a command. A twist's are its speed and its yaw rate.
        timeout: Seconds after which the listener is declared to stop them.
    """

    topic: str
    types: Sequence[str]
    values: Callable[[Sample], Sequence[float]]
    timeout: float


@dataclass(frozen=True)
class RobotTopics:
    """Joint states set the pace of the readings. With no `joints`, this computer's clock does."""

    states: str
    joints: Mapping[str, JointInfo]
    safe: Mapping[str, float]  # the commands that stop the velocity and torque drives
    controllers: Sequence[ControllerTopic | MotorTopic]
    sensors: Sequence[SensorTopic] = ()


def resolved(topic: str, connection: Connection) -> str:
    """The full name of one of the robot's own topics, which must not be one of the graph's."""
    if not (isinstance(topic, str) and TOPIC.fullmatch(topic)):
        raise UserError(f"{topic!r} is not a topic's name")
    rig, name = connection.rig, f"/{topic.lstrip('/')}"
    ours = [*rig.topics.all, rig.topics.cmd_vel, rig.topics.target, rig.topics.supplied]
    odometry = [f"/{rig.name}/odom", f"/{rig.name}/joint_states"] if rig.feature(Mobile) else []
    if name in (*(each.name for each in ours), *odometry):
        raise UserError(
            f"{name} is a topic of sim2real's own for a rig called {rig.name}, so it cannot be the "
            f"robot's too. If the robot's topics are all under /{rig.name}, leave that out of "
            f"their names in rig.py, and add namespace:={rig.name}"
        )
    return connection.namespace + name


def check_timeout(timeout: float, connection: Connection) -> None:
    """The time-out that the robot's driver is declared to have, in s."""
    shortest, longest = 2 / connection.settings.rate, connection.rig.disarm_after
    if not shortest <= timeout <= longest:
        raise UserError(
            f"the driver's timeout must be from {shortest:g} s (two ticks) to "
            f"{longest:g} s (the rig's disarm_after), not {timeout:g}"
        )
