"""The launch arguments, which `sim2real run` and the launch files share."""

import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from sim2real.core.errors import UserError

KINDS = ("sim", "real", "replay", "train")
RUNNING = ("sim", "real", "replay")
DRIVEN = ("sim", "real")


def _argument(default: Any, kinds: tuple[str, ...], meaning: str) -> Any:
    return field(default=default, metadata={"kinds": kinds, "meaning": meaning})


@dataclass(frozen=True)
class Arguments:
    """Every rig's arguments. Its tasks and its experiments may add their own."""

    params: Path | None = _argument(
        None, KINDS, "Params file, or shipped; a real rig's default is what setup saved"
    )
    policy: str | None = _argument(
        None,
        RUNNING,
        "A policy, controller or name; none for your own node; board to watch a student",
    )
    record: Path | None = _argument(None, RUNNING, "A bag to write")
    duration: float | None = _argument(None, RUNNING, "Seconds of running, then a clean exit")
    armed: bool | None = _argument(None, DRIVEN, "Arm at the start; true only in simulation")
    port: str | None = _argument(None, ("real",), "A device, ble://NAME, socket://HOST:PORT or sim")
    wiring: str | None = _argument(None, ("real",), "Corrections that doctor named, with commas")
    calibration: Path | None = _argument(
        None, ("real",), "LeRobot's JSON for a servo bus; by default, the one that the servos match"
    )
    seed: int = _argument(0, (*DRIVEN, "train"), "Seed of the simulation or the training")
    randomise: bool = _argument(False, DRIVEN, "Draw the simulated rig from the params' ranges")
    viewer: bool | Literal["web"] = _argument(
        False, RUNNING, "web serves the live page; true shows MuJoCo's viewer on a simulated rig"
    )
    pace: float = _argument(1.0, RUNNING, "Simulated seconds per second; 0 for flat out")
    experiment: str | None = _argument(None, DRIVEN, "An experiment to run in place of the policy")
    camera: str | None = _argument(None, DRIVEN, "An MJPEG stream's URL, or sim to render one")
    pictures: bool = _argument(False, DRIVEN, "Record the camera's pictures too")
    bag: Path | None = _argument(None, ("replay",), "The bag whose sensors are replayed")
    out: Path | None = _argument(None, ("train",), "The folder to train into")
    algo: str | None = _argument(None, ("train",), "The algorithm; the rig's best by default")
    steps: int | None = _argument(None, ("train",), "Steps to train for")
    rig: str | None = _argument(None, KINDS, "A rig's name or folder, if the graph names none")
    namespace: str = _argument("", KINDS, "Moves every topic and service under this name")
    network: bool = _argument(False, KINDS, "Let other machines see, arm and stop the rig")


def argument_help_for(kind: str) -> dict[str, str]:
    usable = [each for each in fields(Arguments) if kind in each.metadata["kinds"]]
    return {each.name: each.metadata["meaning"] for each in usable}


def split_words(words: list[str]) -> dict[str, str]:
    for word in words:
        if ":=" not in word:
            raise UserError(f"expected name:=value, not {word!r}")
    return dict(word.split(":=", 1) for word in words)


def checked_namespace(given: str) -> str:
    """As a prefix for a topic's name: empty, or like /red."""
    name = given.strip("/")
    if name and not re.fullmatch(r"[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise UserError(f"a namespace is made of letters, digits and _, like red2; not {given!r}")
    return f"/{name}" if name else ""
