"""Bus servos' encoder counts as joint angles, and LeRobot's calibration file for them."""

import math
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, RootModel, model_validator

from sim2real.core.files import Strict, parse_json, read_bytes, validated

COUNTS_PER_TURN = 4096  # of Feetech STS and Dynamixel X servos
COUNT = math.tau / (COUNTS_PER_TURN - 1)  # rad. LeRobot divides a turn by the largest count


class ServoCalibration(Strict):
    """One servo's entry in LeRobot's calibration file.

    Attributes:
        id: Its address on the bus.
        drive_mode: 1 if it is mounted in reverse. LeRobot's angles ignore this, and so do ours.
        homing_offset: Counts. The servo stores this, and applies it to the positions it reports.
        range_min, range_max: The positions (counts) that it reports at the joint's two stops.
    """

    id: int = Field(ge=0, le=253)
    drive_mode: Literal[0, 1]
    homing_offset: int
    range_min: int
    range_max: int

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.range_min >= self.range_max:
            raise ValueError("range_min must be below range_max; calibrate this joint again")
        return self

    def angle(self, counts: float) -> float:
        """A reported position, in rad from the middle of the range."""
        return COUNT * (counts - (self.range_min + self.range_max) / 2)

    def counts(self, angle: float) -> int:
        """The goal position for an angle (rad), kept within the range."""
        counts = round(angle / COUNT + (self.range_min + self.range_max) / 2)
        return min(max(counts, self.range_min), self.range_max)


def read_calibration(path: Path) -> dict[str, ServoCalibration]:
    """Each servo's calibration, by the name of its joint, from LeRobot's JSON."""
    content = parse_json(read_bytes(path, megabytes=1), path)
    return validated(RootModel[dict[str, ServoCalibration]], content, path).root
