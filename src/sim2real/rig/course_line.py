"""The line of a course file: points on the floor, joined by straights and rounded corners."""

import math
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from sim2real.core.files import Strict
from sim2real.core.signals import Array

ARC_STEP = math.radians(15)
WIDEST = 30.0  # m across a course: more than any floor, and less than any course typed in cm
FURTHEST = 100.0  # m from the origin


class CourseLine(Strict):
    """What every course file holds. A rig whose courses have more subclasses it.

    Attributes:
        points: The corners, as x and y in m.
        closed: Whether it is a loop, which then starts halfway along its first side.
        radius: Of the arc that rounds every corner, or each, in m.
    """

    points: list[tuple[float, float]] = Field(min_length=2, max_length=1000)
    closed: bool = False
    radius: float | list[float] = 0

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

    def route(self, arc_step: float = ARC_STEP) -> tuple[Array, Array]:
        """Points from start to finish, as point × (x, y), and how far along the line each is.

        Args:
            arc_step: The most that the line turns from one point of an arc to the next, in rad.
        """
        points = np.array(_filleted(self, arc_step))
        return points, np.append(0, np.cumsum(np.hypot(*np.diff(points, axis=0).T)))


def _filleted(layout: CourseLine, arc_step: float) -> list[tuple[float, float]]:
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
        steps = math.ceil(abs(turn) / arc_step)
        route += [centre + spoke * math.e ** (1j * turn * k / steps) for k in range(steps + 1)]
    return [(point.real, point.imag) for point in [*route, points[-1]]]
