"""Topics of standard message types, each of which carries one sample of named signals.

Messages are filled and read by attribute, so the same code serves rclpy's classes and a bag's.
"""

import math
from abc import ABC, abstractmethod
from array import array
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sim2real.core.signals import Sample

NANOSECONDS = 10**9
STATUS_TYPE = "diagnostic_msgs/msg/DiagnosticStatus"
BOARD_TIME = "board_time"  # the raw reading that every rig has: its own clock, in s
ARMED = "armed"  # on the raw topic: 1 while the source obeys commands
# The goals that make a velocity, in the robot's own frame: m/s, m/s and rad/s to the left.
FORWARD, LEFT, TURN = VELOCITY_GOALS = "asked.forward", "asked.left", "asked.turn"


def points_among(names: Collection[str]) -> dict[str, list[str]]:
    """Each point's coordinates: `NAME.x` and `NAME.y`, and `NAME.z` if it is there."""
    points = [name.removesuffix(".x") for name in names if name.endswith(".x")]
    return {
        point: [name for axis in "xyz" if (name := f"{point}.{axis}") in names]
        for point in points
        if f"{point}.y" in names
    }


@dataclass(frozen=True)
class Topic(ABC):
    name: str
    signals: tuple[str, ...]
    frame: str = "base_link"
    type: ClassVar[str]
    value_type: ClassVar[Any] = float

    def write(self, message: Any, stamp: int, sample: Mapping[str, Any]) -> Any:
        """Fill `message`. The stamp (ns) is that of the reading which the sample comes from."""
        set_stamp(message.header.stamp, stamp)
        message.header.frame_id = self.frame
        self.fill(message, {name: self.value_type(sample[name]) for name in self.signals})
        return message

    @abstractmethod
    def read(self, message: Any) -> Sample:
        """Each of `signals`, in their order, with NaN for one that the message lacks."""

    @abstractmethod
    def fill(self, message: Any, sample: Sample) -> None: ...


@dataclass(frozen=True)
class Named(Topic):
    """Named numbers. JointState is the one standard message that has names and a stamp."""

    field: str = "position"
    labels: tuple[str, ...] | None = None  # the names in the message, if not the signals' own
    type = "sensor_msgs/msg/JointState"

    def read(self, message: Any) -> Sample:
        values = dict(zip(message.name, getattr(message, self.field), strict=False))
        pairs = zip(self.signals, self.labels or self.signals, strict=True)
        return {name: float(values.get(label, math.nan)) for name, label in pairs}

    def fill(self, message: Any, sample: Sample) -> None:
        message.name = list(self.labels or self.signals)
        setattr(message, self.field, list(sample.values()))


class Values(Topic):
    """Named numbers, of which a message may hold any. So `read` gives those that it does hold."""

    type = "sensor_msgs/msg/JointState"

    def write(self, message: Any, stamp: int, sample: Mapping[str, float]) -> Any:
        set_stamp(message.header.stamp, stamp)
        self.fill(message, dict(sample))
        return message

    def read(self, message: Any) -> Sample:
        given = dict(zip(message.name, map(float, message.position), strict=False))
        return dict.fromkeys(message.name, math.nan) | given

    def fill(self, message: Any, sample: Sample) -> None:
        message.name, message.position = list(sample), [*map(float, sample.values())]


class Joints(Topic):
    """Joint states, from the signals `JOINT` and `JOINT_speed`."""

    type = "sensor_msgs/msg/JointState"

    @classmethod
    def of(cls, name: str, joints: Sequence[str]) -> Self:
        return cls(name, (*joints, *(f"{joint}_speed" for joint in joints)))

    def read(self, message: Any) -> Sample:
        values = dict(zip(message.name, message.position, strict=False))
        values |= zip([f"{name}_speed" for name in message.name], message.velocity, strict=False)
        return {name: float(values.get(name, math.nan)) for name in self.signals}

    def fill(self, message: Any, sample: Sample) -> None:
        message.name = joints = list(self.signals[: len(self.signals) // 2])
        message.position = [sample[joint] for joint in joints]
        message.velocity = [sample[f"{joint}_speed"] for joint in joints]


class Twist(Topic):
    """A motion over the floor, as the velocity goals. The message has no stamp."""

    type = "geometry_msgs/msg/Twist"

    def write(self, message: Any, stamp: int, sample: Mapping[str, float]) -> Any:
        self.fill(message, dict(sample))
        return message

    def read(self, message: Any) -> Sample:
        return {FORWARD: message.linear.x, LEFT: message.linear.y, TURN: message.angular.z}

    def fill(self, message: Any, sample: Sample) -> None:
        message.linear.x, message.linear.y = sample[FORWARD], sample[LEFT]
        message.angular.z = sample[TURN]


class Pictures(Topic):
    """Its one signal, `jpeg`, is bytes in place of a number."""

    type = "sensor_msgs/msg/CompressedImage"
    value_type = bytes

    def read(self, message: Any) -> dict[str, Any]:
        return {"jpeg": bytes(message.data)}

    def fill(self, message: Any, sample: dict[str, Any]) -> None:
        message.format, message.data = "jpeg", array("B", sample["jpeg"])


@dataclass(frozen=True)
class Topics:
    """A rig's topics, which are the same in simulation, in replay and on hardware."""

    rig: str
    raw: Topic
    sensors: Mapping[str, Topic]  # calibrated readings, each published by a node of its own
    requested: Topic
    command: Topic
    truth: Topic
    added_later: tuple[Topic, ...]  # to a bag, by other commands
    raw_extras: tuple[Topic, ...]  # some raw readings again, in types that ROS's tools know

    @property
    def readings(self) -> dict[str, Topic]:
        return {"raw": self.raw, **self.sensors}

    @property
    def status(self) -> str:
        """Events such as arming and stops, kept for late subscribers."""
        return f"/{self.rig}/status"

    @property
    def cmd_vel(self) -> Topic:
        return Twist(f"/{self.rig}/cmd_vel", VELOCITY_GOALS)

    @property
    def target(self) -> Topic:
        """New values for any of the task's goals."""
        return Values(f"/{self.rig}/target", ())

    @property
    def supplied(self) -> Topic:
        """New values for any of the task's supplied readings."""
        return Values(f"/{self.rig}/supplied", ())

    @property
    def pictures(self) -> Topic:
        return Pictures(f"/{self.rig}/camera/image/compressed", ("jpeg",), "camera")

    @property
    def all(self) -> list[Topic]:
        return [*self.readings.values(), *self.raw_extras, self.requested, self.command, self.truth]


def set_stamp(time: Any, stamp: int) -> None:
    time.sec, time.nanosec = divmod(int(stamp), NANOSECONDS)


def stamp_of(message: Any) -> int:
    return int(message.header.stamp.sec) * NANOSECONDS + int(message.header.stamp.nanosec)
