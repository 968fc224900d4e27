"""LeRobot's calibration file: reading it, finding it, and checking it against the servos."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Field, RootModel

from sim2real.core.errors import UserError
from sim2real.core.files import Strict, parse_json, read_bytes, validated, write_atomically
from sim2real.deploy.drivers.servos.families import Registers


class ServoCalibration(Strict):
    """One servo's entry. Positions are in counts, as the servo reports them.

    Attributes:
        id: Its address on the bus.
        drive_mode: Odd if it is reversed. A Dynamixel stores this, and reverses itself.
        homing_offset: The servo stores this, and applies it to its positions.
        range_min, range_max: The servo stores these as its angle limits.
        stops: The joint's two ends, if `setup` measured them. LeRobot makes those the limits.
    """

    id: int = Field(ge=0, le=252)
    drive_mode: int = Field(ge=0, le=255)
    homing_offset: int
    range_min: int
    range_max: int
    stops: tuple[int, int] | None = None

    @classmethod
    def of(cls, servo: int, registers: Registers, stops: tuple[int, int]) -> Self:
        """The entry for a servo as it is set now."""
        return cls(id=servo, stops=stops, **({"drive_mode": 0} | _stored(registers)))

    @property
    def travel(self) -> tuple[int, int]:
        return self.stops or (self.range_min, self.range_max)

    def disagreements(self, registers: Registers) -> Iterator[str]:
        written = self.model_dump() | {"drive_mode": self.drive_mode % 2}
        for name, stored in _stored(registers).items():
            if written[name] != stored:
                yield f"{name} is {written[name]} in the file and {stored} in the servo"


def _stored(registers: Registers) -> Registers:
    """What a servo stores of its calibration, by the file's names."""
    stored = {"homing_offset": registers["homing_offset"]}
    stored |= {"range_min": registers["min_limit"], "range_max": registers["max_limit"]}
    if "drive_mode" in registers:
        stored["drive_mode"] = registers["drive_mode"] % 2  # its other bits are not directions
    return stored


@dataclass(frozen=True)
class Calibration:
    """A calibration file, with its entries by the names of their joints."""

    path: Path
    servos: Mapping[str, ServoCalibration]

    @classmethod
    def read(cls, path: Path) -> Self:
        content = parse_json(read_bytes(path, megabytes=1), path)
        if isinstance(content, dict) and "motor_names" in content:
            raise UserError(
                f"{path} is in the format of LeRobot before June 2025: run `lerobot-calibrate` "
                "again, or leave it out and let `sim2real setup` calibrate"
            )
        return cls(path, validated(RootModel[dict[str, ServoCalibration]], content, path).root)

    def check(self) -> None:
        """Call it on one robot's entries alone, since a file may also hold those of another bus."""
        for name, entry in self.servos.items():
            if entry.travel[0] >= entry.travel[1]:
                raise UserError(f"{self.path}: {name} has no range; calibrate it again")
            if len(names := [each for each, servo in self.ids.items() if servo == entry.id]) > 1:
                raise UserError(f"{self.path} gives {' and '.join(names)} the same id, {entry.id}")

    def save(self) -> None:
        content = {name: each.model_dump(exclude_none=True) for name, each in self.servos.items()}
        write_atomically(self.path, json.dumps(content, indent=4) + "\n")

    @property
    def ids(self) -> dict[str, int]:
        return {name: each.id for name, each in self.servos.items()}

    def disagreements(self, registers: Mapping[int, Registers]) -> list[str]:
        """How it differs from what the servos, by their ids, have stored."""
        return [
            f"{name}'s {difference}"
            for name, each in self.servos.items()
            if each.id in registers
            for difference in each.disagreements(registers[each.id])
        ]


def lerobot_folder() -> Path:
    """Where LeRobot keeps calibrations. Each of these variables overrides the one before it."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    steps = {"HF_HOME": "huggingface", "HF_LEROBOT_HOME": "lerobot"}
    for variable, name in (steps | {"HF_LEROBOT_CALIBRATION": "calibration"}).items():
        folder = Path(os.environ.get(variable) or folder / name)
    return folder.expanduser()


def lerobot_files(kind: str) -> list[Path]:
    """Those of LeRobot's `robots` or `teleoperators`, of any type, the newest first."""
    paths = filter(Path.is_file, lerobot_folder().glob(f"{kind}/*/*.json"))
    return sorted(paths, key=lambda path: -path.stat().st_mtime)
