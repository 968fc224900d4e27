"""A compiled firmware that holds a student, and the label in it that identifies the student."""

import re
from dataclasses import dataclass
from pathlib import Path

from sim2real.core.errors import UserError
from sim2real.deploy.avr.toolchain import read_hex

LABEL = re.compile(rb"sim2real student ([0-9A-F]{8}) (\w+) (\w+) \[([\w,]*)\]\0")


@dataclass(frozen=True)
class Image:
    code: bytes
    student: str  # its id
    rig: str
    variant: str
    wiring: tuple[str, ...]  # the corrections that are compiled in


def label(student: str, rig: str, variant: str, wiring: list[str]) -> str:
    return f"sim2real student {student} {rig} {variant} [{','.join(wiring)}]"


def read_image(path: Path, rig: str) -> Image:
    code = read_hex(path)
    if not (found := LABEL.search(code)):
        raise UserError(
            f"{path} holds no policy; make one that does with "
            f"`sim2real firmware {rig} --policy shipped --out FILE.hex`"
        )
    student, own, variant, wiring = (each.decode() for each in found.groups())
    if own != rig:
        raise UserError(f"{path} is firmware for the {own}, not the {rig}")
    return Image(code, student, rig, variant, tuple(filter(None, wiring.split(","))))
