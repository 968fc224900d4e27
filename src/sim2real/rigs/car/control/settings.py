"""The car's settings, which a policy file carries."""

import math
from typing import Self

from pydantic import Field

from sim2real import Params, Settings, UserError
from sim2real.rigs.car.control.calibration import ir_levels
from sim2real.rigs.car.control.commands import OLDEST_COMMAND
from sim2real.rigs.car.hardware import (
    BLIND_ZONE,
    FULL_PWM,
    PING_PERIOD,
    RATE,
    REFERENCE_VOLTS,
    TRACK,
    WATCHDOG,
    WHEEL_RADIUS,
    speed_per_count,
)


class CarSettings(Settings):
    rate: float = Field(RATE, ge=RATE, le=RATE, description="Hz; the firmware fixes it")
    pwm_cap: int = Field(95, ge=1, le=FULL_PWM, description="The largest PWM that is ever sent")
    dead_zone: int | None = Field(
        None,
        ge=0,
        le=FULL_PWM,
        description="The PWM of the smallest action; by default the stiction, and 0 turns it off",
    )
    full_drive: int | None = Field(
        None, ge=1, le=FULL_PWM, description="The PWM of the largest action; by default the cap"
    )
    kick: int = Field(0, ge=0, le=FULL_PWM, description="The least PWM that a side is started with")
    side_trim: float = Field(
        0.0,
        ge=-1,
        le=1,
        description="The fraction by which the left side is faster; it gets that much less PWM",
    )
    extras: bool = Field(
        False,
        description="Also observe running means of the IR readings, and how far it has searched",
    )
    gyro: bool = Field(False, description="Also observe the yaw rate and the angles turned")
    full_turn_rate: float | None = Field(
        None,
        gt=0,
        description="The yaw rate (rad/s) that is expected of a spin at full drive, until the "
        "gyro measures it; by default from the middle of the params' range",
    )
    camera: bool = Field(False, description="Also observe the line that the camera sees")
    full_speed_age: float = Field(
        OLDEST_COMMAND,
        gt=0,
        description="Delay (s) beyond which forward drive shrinks, or the car overruns corners",
    )
    stop_distance: float = Field(
        0.0, ge=0, description="Range (m) at which it stops; never less than the params call for"
    )
    lost_after: float = Field(6.0, gt=0, description="Seconds without the line before it disarms")
    failure_penalty: float = Field(40.0, ge=0, description="The penalty for a failed episode")
    caution: float = Field(
        0.0, ge=0, description="Added to the failure penalty gradually, over the whole of training"
    )
    weave_penalty: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The largest fraction of the progress reward that is lost for pointing away "
        "from the line",
    )
    overrun_penalty: float = Field(
        0.0, ge=0, description="The penalty for straying as far from the line as is allowed"
    )
    hairpins: float = Field(
        0.0, ge=0, le=1, description="The fraction of training courses that have only sharp corners"
    )
    gyro_failures: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The fraction of training episodes in which the gyro is absent or stops "
        "answering",
    )
    camera_failures: float = Field(
        0.0, ge=0, le=1, description="The fraction of training episodes in which the camera fails"
    )
    curriculum: float = Field(
        0.6,
        gt=0,
        le=1,
        description="The fraction of training over which the courses and the link get harder",
    )

    @property
    def drive_range(self) -> tuple[int, int]:
        """The PWM of the largest action, and of the smallest."""
        return self.full_drive or self.pwm_cap, self.dead_zone or 0

    def completed(self, params: Params) -> Self:
        floor, tape = ir_levels(params)
        if (tape <= floor).any():
            raise UserError("each ir_tape must be above its ir_floor: tape reads high")
        dead_zone = math.ceil(params["stiction"]) if self.dead_zone is None else self.dead_zone
        if dead_zone >= self.pwm_cap:
            raise UserError(f"pwm_cap must be above the dead zone of {dead_zone}")
        if self.full_drive and dead_zone >= self.full_drive:
            raise UserError(f"full_drive must be above the dead zone of {dead_zone}")
        distance = max(self.stop_distance, stop_distance(params, self.pwm_cap))
        derived = {"dead_zone": dead_zone, "stop_distance": distance}
        if self.gyro and not self.full_turn_rate:
            spin_ratio = (params.lowest["spin_ratio"] + params.highest["spin_ratio"]) / 2
            speed = self.drive_range[0] * speed_per_count(params)
            derived["full_turn_rate"] = round(min(spin_ratio, 1) * 2 * speed / TRACK, 3)
        return self.model_copy(update=derived)


def stop_distance(params: Params, pwm_cap: int) -> float:
    """The range (m) from which the fastest car on the slowest link halts clear of the blind zone.

    At worst the stop is never delivered, and the firmware's watchdog ends the run.
    """
    worst = params.highest
    duty = pwm_cap / FULL_PWM * worst["battery"] / REFERENCE_VOLTS
    speed = duty * worst["no_load_speed"] * WHEEL_RADIUS
    return round(BLIND_ZONE + speed * (PING_PERIOD + worst["delay"] + WATCHDOG), 3)
