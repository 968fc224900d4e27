"""Which topic carries which joint. Joints are keyed by the robot driver's names for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sim2real.robots.jointed.joints import Joint


@dataclass(frozen=True)
class ControllerTopic:
    topic: str
    is_trajectory: bool
    joints: Mapping[str, Joint]  # in the controller's order


@dataclass(frozen=True)
class JointTopics:
    states: str
    target: str
    joints: Mapping[str, Joint]
    safe: Mapping[str, float]  # the commands that stop the velocity and torque drives
    controllers: Sequence[ControllerTopic]
