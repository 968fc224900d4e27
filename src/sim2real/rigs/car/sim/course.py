"""A course: the line to follow, the tape on the floor, and boxes. Users write one as YAML."""

import math
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from sim2real import CONFIG, Array, Strict, UserError, read_yaml, validated

FOLDER = CONFIG / "car" / "courses"
ARC_STEP = math.radians(15)
LEAD_IN = 0.3  # m of tape behind the start of an open course, for the car to stand on

WIDEST = 30.0  # m across a course: more than any floor, and less than any course typed in cm
FURTHEST = 100.0  # m from the origin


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


class CourseFile(Strict):
    """The content of a course file."""

    points: list[tuple[float, float]] = Field(min_length=2, max_length=1000)
    closed: bool = False
    radius: float | list[float] = 0  # m, of the fillet at every point or at each
    gaps: list[Gap] = Field([], max_length=100)
    branches: list[Branch] = Field([], max_length=100)
    boxes: list[Box] = Field([], max_length=16)

    @field_validator("points")
    @classmethod
    def _fit_on_a_floor(cls, points: list[tuple[float, float]]) -> list[tuple[float, float]]:
        if (across := np.ptp(points, axis=0).max()) > WIDEST:
            raise ValueError(
                f"the course is {across:g} m across, and the limit is {WIDEST:g} m. "
                "Lengths are in metres: if these are cm, divide them by 100"
            )
        if np.abs(points).max() > FURTHEST:
            raise ValueError(f"the course must lie within {FURTHEST:g} m of the origin")
        return points

    @model_validator(mode="after")
    def _is_a_line(self) -> Self:
        if any(math.dist(a, b) < 1e-3 for a, b in pairwise(self.points)):
            raise ValueError("two points in a row are the same")
        if self.closed and len(set(self.points)) < 3:
            raise ValueError("a closed course needs three points")
        if isinstance(self.radius, list) and len(self.radius) != len(self.points):
            raise ValueError("radius must be one number, or one for each point")
        if np.min(self.radius) < 0:
            raise ValueError("radius must not be negative")
        return self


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
    route = np.array(_filleted(layout))
    along = np.append(0, np.cumsum(np.hypot(*np.diff(route, axis=0).T)))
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


def _filleted(layout: CourseFile) -> list[tuple[float, float]]:
    """The route's points, with each corner rounded as far as its legs allow."""
    points = [complex(*point) for point in layout.points]
    radii = layout.radius if isinstance(layout.radius, list) else [layout.radius] * len(points)
    if layout.closed:
        if abs(points[0] - points[-1]) < 1e-3:
            points, radii = points[:-1], radii[:-1]
        # Start halfway along the first side, so that the first point is a corner like the rest.
        start = (points[0] + points[1]) / 2
        points, radii = [start, *points[1:], points[0], start], [0, *radii[1:], radii[0], 0]
    route = [points[0]]
    for before, corner, after, radius in zip(
        points, points[1:], points[2:], radii[1:], strict=False
    ):
        entering, leaving = corner - before, after - corner
        turn = float(np.angle(leaving / entering))
        if radius == 0 or not 1e-3 < abs(turn) < math.pi - 1e-3:
            route.append(corner)
            continue
        slope = math.tan(abs(turn) / 2)
        setback = min(radius * slope, 0.49 * abs(entering), 0.49 * abs(leaving))
        forward = entering / abs(entering)
        spoke = -1j * math.copysign(setback / slope, turn) * forward
        centre = corner - setback * forward - spoke
        steps = math.ceil(abs(turn) / ARC_STEP)
        route += [centre + spoke * math.e ** (1j * turn * k / steps) for k in range(steps + 1)]
    return [(point.real, point.imag) for point in [*route, points[-1]]]
