"""Finds the student that a name, a binary or a recorded run refers to."""

from pathlib import Path

from sim2real.control.loading import SHIPPED
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.data.bags.recording import Recording
from sim2real.deploy.students.student import (
    SUFFIX,
    Student,
    path_beside,
    read_student,
    shipped_path,
)
from sim2real.rig.declaration import Rig
from sim2real.rig.on_board import params_on_board


def ready_student(rig: Rig, choice: str) -> Student | None:
    """The student that `choice` names, or None if it names a policy that is not one yet."""
    if choice == SHIPPED:
        return read_student(shipped_path(rig), rig) if shipped_path(rig).exists() else None
    path = path_beside(Path(choice)) if Path(choice).suffix == ".hex" else Path(choice)
    return read_student(path, rig) if path.suffix == ".json" else None


def student_with_id(rig: Rig, wanted: str, image: Path | None = None) -> Student | None:
    """The student with this id: that beside the binary `image`, or else a shipped one.

    An earlier release's counts too, since a board may still hold it.
    """
    paths = [path_beside(image)] if image else []
    paths += shipped_path(rig), *rig.folder.glob(f"earlier/*{SUFFIX}")
    found = (read_student(path, rig) for path in paths if path.exists())
    return next((student for student in found if student.id == wanted), None)


def params_of_run(recording: Recording, params: Params) -> Params:
    return params_on_board(recording.rig, params) if recording.student_id else params


def driver_of(recording: Recording, choice: str) -> Student:
    student = ready_student(recording.rig, choice)
    if choice == SHIPPED and recording.student_id:
        student = student_with_id(recording.rig, recording.student_id)
    if not student or student.id != recording.student_id:
        raise UserError(
            f"{choice} did not drive {recording.path}: the student {recording.student_id} did, on "
            "board. Give the case that student's .hex or .student.json file as its `policy`"
        )
    return student
