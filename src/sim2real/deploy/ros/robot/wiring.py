"""Which topic carries which joint. Joints are keyed by the robot driver's names for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol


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
class JointTopics:
    states: str
    joints: Mapping[str, JointInfo]
    safe: Mapping[str, float]  # the commands that stop the velocity and torque drives
    controllers: Sequence[ControllerTopic]
