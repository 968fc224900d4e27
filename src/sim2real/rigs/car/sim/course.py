"""A course: the line to follow, the tape on the floor, and boxes. Users write one as YAML."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field

from sim2real import CONFIG, Array, CourseLine, Strict, UserError, read_yaml, validated

FOLDER = CONFIG / "car" / "courses"
LEAD_IN = 0.3  # m of tape behind the start of an open course, for the car to stand on


class Gap(Strict):
    at: float  # along the line
    length: float = Field(gt=0, le=1)


class Branch(Strict):
    """Tape that is not to be followed: to one side, or with `crossing` to both."""

    at: float
    angle: float = 90  # degrees to the left
    length: float = Field(0.3, gt=0, le=10)
    crossing: bool = False


class Box(Strict):
    at: float  # its near face
    width: float = Field(0.15, gt=0, le=0.6)


class CourseFile(CourseLine):
    """The content of a course file."""

    gaps: list[Gap] = Field([], max_length=100)
    branches: list[Branch] = Field([], max_length=100)
    boxes: list[Box] = Field([], max_length=16)


@dataclass
class Course:
    route: Array  # points (m) from start to finish; a closed course ends where it starts
    along: Array  # m along the route at each point
    tape: Array  # segments as x0, y0, x1, y1
    boxes: Array  # x, y, yaw, width
    blocked_at: float  # m along the route of the first box's face; inf if there is none

    @property
    def length(self) -> float:
        return float(self.along[-1])


def lay_out(layout: CourseFile) -> Course:
    route, along = layout.route()
    marks: list[Gap | Branch | Box] = [*layout.gaps, *layout.branches, *layout.boxes]
    for mark in marks:
        if not 0 < mark.at < along[-1]:
            kind = type(mark).__name__.lower()
            raise UserError(f"a {kind} at {mark.at:g} m is not on the {along[-1]:.2f} m line")

    def point(at: Array | float) -> Array:
        return np.array([np.interp(at, along, route[:, 0]), np.interp(at, along, route[:, 1])]).T

    def direction(at: float, turn: float = 0) -> tuple[float, Array]:
        index = np.searchsorted(along, at, side="right") - 1
        dx, dy = route[index + 1] - route[index]
        angle = math.atan2(dy, dx) + turn
        return angle, np.array([math.cos(angle), math.sin(angle)])

    cuts = np.union1d(along, [[gap.at, gap.at + gap.length] for gap in layout.gaps] or along)
    ends, middles = point(cuts), (cuts[1:] + cuts[:-1]) / 2
    taped = np.ones(len(middles), bool)
    for gap in layout.gaps:
        taped &= (middles < gap.at) | (middles > gap.at + gap.length)
    tape = [np.hstack([ends[:-1], ends[1:]])[taped]]
    if not layout.closed:
        tape.append(np.append(route[0] - LEAD_IN * direction(0)[1], route[0]))
    for branch in layout.branches:
        root = point(branch.at)
        arm = branch.length * direction(branch.at, math.radians(branch.angle))[1]
        tape.append(np.append(root - arm * branch.crossing, root + arm))
    boxes = []
    for box in layout.boxes:
        angle, forward = direction(box.at)
        boxes.append([*(point(box.at) + forward * box.width / 2), angle, box.width])
    blocked_at = min((box.at for box in layout.boxes), default=math.inf)
    return Course(route, along, np.vstack(tape), np.reshape(boxes, (-1, 4)), blocked_at)


def load_course(name: str) -> Course:
    """A named course, or a user's file."""
    names = sorted(path.stem for path in FOLDER.glob("*.yaml"))
    path = FOLDER / f"{name}.yaml" if name in names else Path(name)
    if not path.exists():
        raise UserError(f"no course {name!r}; give a file or one of: {', '.join(names)}")
    return lay_out(validated(CourseFile, read_yaml(path), path))
