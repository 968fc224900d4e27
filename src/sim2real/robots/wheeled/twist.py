"""How a wheeled robot's commands and a `cmd_vel` stand for each other."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sim2real.core.errors import UserError
from sim2real.core.signals import Array, Signals
from sim2real.robots.wheeled.kinds import Kind


def twist_fields(kind: Kind) -> tuple[str, ...]:
    """The fields of `TwistDrive` that this kind needs. Parameters of those names give defaults."""
    return ("top_speed", *(("wheelbase", "steering_limit") if kind == "ackermann" else ("track",)))


@dataclass(frozen=True, kw_only=True)
class TwistDrive:
    """A feature of a wheeled rig. Its logs and its driver both convert `cmd_vel` by this.

    With a speed v and a yaw rate ω,

        left, right = (v ∓ ω · track / 2) / top_speed
        throttle = v / top_speed,  steering = atan(ω · wheelbase / v) / steering_limit

    These numbers are never fitted, so a log means the same whatever a fit finds. The robot's
    own speed control is then a part of its drivetrain.

    Attributes:
        top_speed: The speed (m/s) that a command of 1 asks for.
        track: The distance (m) between the sides, of a robot that takes `left` and `right`.
        wheelbase: That between the axles, of one that takes `throttle` and `steering`.
        steering_limit: The angle (rad) that a `steering` of 1 asks for, to the left.
        timeout: Seconds without a `cmd_vel` after which the robot stops by itself, if known.
    """

    top_speed: float
    track: float | None = None
    wheelbase: float | None = None
    steering_limit: float = 0.5
    timeout: float | None = None

    def __post_init__(self) -> None:
        if (self.track is None) == (self.wheelbase is None):
            raise UserError("TwistDrive needs either a track, or for a steered robot a wheelbase")
        for name, value in vars(self).items():
            if value is not None and not value > 0:
                raise UserError(f"TwistDrive: {name} must be above 0, not {value}")

    @property
    def names(self) -> tuple[str, str]:
        """Those of the robot's two commands."""
        return ("left", "right") if self.track else ("throttle", "steering")

    def commands(self, speed: ArrayLike, yaw_rate: ArrayLike) -> Signals:
        """The commands that ask for a speed (m/s) and a yaw rate (rad/s). They may pass ±1."""
        speed, yaw_rate = np.asarray(speed, float), np.asarray(yaw_rate, float)
        if self.track:
            turning = yaw_rate * self.track / 2
            return {
                "left": (speed - turning) / self.top_speed,
                "right": (speed + turning) / self.top_speed,
            }
        angle = np.arctan2(np.where(speed < 0, -yaw_rate, yaw_rate) * self.wheelbase, np.abs(speed))
        steering = np.clip(angle / self.steering_limit, -1, 1)
        return {"throttle": speed / self.top_speed, "steering": steering}

    def twist(self, commands: Mapping[str, ArrayLike]) -> tuple[Array, Array]:
        """The speed (m/s) and the yaw rate (rad/s) that these commands ask for."""
        first, second = (np.asarray(commands[name], float) for name in self.names)
        if self.track:
            left, right = first * self.top_speed, second * self.top_speed
            return (left + right) / 2, (right - left) / self.track
        speed = first * self.top_speed
        return speed, speed * np.tan(second * self.steering_limit) / self.wheelbase
