"""A wheeled robot's readings, from the messages of its sensors."""

import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from sim2real.core.angles import Turns, yaw_of
from sim2real.core.signals import Sample
from sim2real.deploy.ros.robot.wiring import NOT_MEASURED
from sim2real.robots.speeds import SpeedCheck

WHEEL_SCALE = 10.0  # a wheel turns about this many times as fast as an arm's joint


def from_odometry(message: Any, seconds: float) -> Sample:
    """Its pose is no measurement, but the sum of these."""
    twist = message.twist.twist
    return {"speed": twist.linear.x, "yaw_rate": twist.angular.z}


def from_imu(message: Any, seconds: float) -> Sample:
    is_measured = message.angular_velocity_covariance[0] != NOT_MEASURED
    return {"yaw_rate": message.angular_velocity.z if is_measured else math.nan}


def from_pose(message: Any, seconds: float) -> Sample:
    if hasattr(message, "transform"):
        place, q = message.transform.translation, message.transform.rotation
    else:
        pose = getattr(message.pose, "pose", message.pose)  # with a covariance, or without
        place, q = pose.position, pose.orientation
    if not (q.w or q.x or q.y or q.z):  # no rotation at all, so nothing was seen
        return dict.fromkeys(("x", "y", "yaw"), math.nan)
    return {"x": place.x, "y": place.y, "yaw": float(yaw_of(q.w, q.x, q.y, q.z))}


class WheelDecoder:
    """Each side's mean speed, from joint states. A message may hold only some of the wheels.

    Args:
        joints: The driver's names for the wheels of each reading.
        warnings: Is told when a wheel's speed disagrees with its position.
    """

    def __init__(self, joints: Mapping[str, Sequence[str]], warnings: list[str]) -> None:
        self._joints, self._warnings = joints, warnings
        names = [name for side in joints.values() for name in side]
        self._checks = {name: SpeedCheck(name, "rad", WHEEL_SCALE) for name in names}
        self._turns = {name: Turns() for name in names}
        self._speeds: Sample = {}
        self._heard: set[str] = set()

    def __call__(self, message: Any, seconds: float) -> Sample:
        columns = zip_longest(message.position, message.velocity, fillvalue=math.nan)
        for name, (position, velocity) in zip(message.name, columns, strict=False):
            if name in self._checks:
                self._speeds[name] = self._speed(name, seconds, position, velocity)
        self._heard |= set(message.name)
        if absent := [name for name in self._checks if name not in self._speeds]:
            raise LookupError(f"lacks {', '.join(absent)}; it has {', '.join(sorted(self._heard))}")
        return {
            reading: sum(self._speeds[name] for name in side) / len(side)
            for reading, side in self._joints.items()
            if set(side) & set(message.name)
        }

    def _speed(self, name: str, seconds: float, position: float, velocity: float) -> float:
        if not math.isfinite(position):
            return velocity
        if abs(position) <= math.tau:  # it may be one that wraps
            position = self._turns[name].unwrapped(position)
        else:
            self._turns[name] = Turns()
        was_sound = not (check := self._checks[name]).fault
        speed = check.speed(seconds, position, velocity)
        if was_sound and check.fault:
            self._warnings.append(check.fault)
        return speed
