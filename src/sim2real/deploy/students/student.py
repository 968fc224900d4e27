"""The student file: a network with all that it was trained with, as JSON."""

import hashlib
from pathlib import Path
from typing import Any

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.policy import Policy
from sim2real.core.errors import UserError
from sim2real.core.files import (
    Strict,
    check_format,
    parse_json,
    read_bytes,
    validated,
    write_atomically,
)
from sim2real.core.params import Params, checked
from sim2real.core.signals import Array
from sim2real.deploy.students.network import IntegerNetwork
from sim2real.rig.declaration import Rig
from sim2real.rig.on_board import params_on_board, rig_on_board

FORMAT = 1
SUFFIX = ".student.json"


class Content(Strict):
    format: int = FORMAT
    rig: str
    task: str | None = None  # the name of the rig's task; None if the file does not say
    made_from: str
    settings: dict[str, Any]
    observation: dict[str, list[str]]
    params: dict[str, Any]  # that it was trained on, with the board's timing
    scores: dict[str, dict[str, Any]] = {}  # the student's and the teacher's, as `eval` gives them
    network: IntegerNetwork


class Student(Policy):
    """An integer network for a microcontroller. Its `rig` is the rig as it is on board."""

    trained_on: Params

    def __init__(self, content: Content, rig: Rig, origin: object) -> None:
        if content.rig != rig.name:
            raise UserError(f"{origin} is a student for the {content.rig}, not the {rig.name}")
        if content.task not in (None, rig.task):
            address = (rig.robot_address or rig.name) + (f":{content.task}" if content.task else "")
            raise UserError(f"{origin} is a student for another task; name the rig as {address}")
        self.content, self.network, self.rig = content, content.network, rig_on_board(rig)
        self.trained_on = checked(content.params, rig.reference, f"{origin} (its params)")
        self.settings = self.rig.settings(self.trained_on, content.settings)
        layout = PolicyAdapter(self.rig, self.trained_on, self.settings).layout
        fits = content.observation == layout.described() and max(self.network.places) < layout.size
        if not fits or len(self.network.scales) != len(rig.action_names):
            raise UserError(f"{origin} was made for other observations or actions than this rig's")

    @property
    def id(self) -> str:
        """Eight hex digits, which a board reports to identify its student."""
        return hashlib.sha256(self.network.model_dump_json().encode()).hexdigest()[:8].upper()

    def for_params(self, params: Params) -> "Student":
        """The same network, with another rig's calibration and limits."""
        on_board = params_on_board(self.rig, params).model_dump(mode="json", exclude_none=True)
        content = self.content.model_copy(update={"params": on_board})
        return Student(content, self.rig, "the student")

    def for_rig(self, rig: Rig) -> "Student":
        """The same network in another control step, such as one that follows another course."""
        return Student(self.content, rig, "the student")

    def act(self, observation: Array) -> Array:
        return self.network(observation[:, self.network.places])

    def save(self, path: Path) -> None:
        write_atomically(path, self.content.model_dump_json() + "\n")


def read_student(path: Path, rig: Rig) -> Student:
    content = parse_json(read_bytes(path, megabytes=16), path)
    check_format(content, FORMAT, "student", path)
    return Student(validated(Content, content, path), rig, path)


def shipped_path(rig: Rig) -> Path:
    return rig.folder / f"policy{SUFFIX}"


def path_beside(image: Path) -> Path:
    return image.with_suffix(SUFFIX)
