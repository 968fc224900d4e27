"""The courses of the task `path`: the user's files, a few named ones, and random ones."""

import cmath
import math
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import field_validator

from sim2real.core.errors import UserError
from sim2real.core.files import read_yaml, validated
from sim2real.rig.course_line import CourseLine

# Lengths are in corridors, so that these suit a robot of any size.
NAMED: dict[str, tuple[list[tuple[float, float]], Any, bool]] = {  # points, radius, closed
    "circuit": (
        [(-14, 0), (14, 0), (14, 20), (4, 20), (2, 9), (-7, 9), (-14, 20), (-23, 12)],
        [6, 7, 4, 4, 4, 4, 4, 6],
        True,
    ),
    "oval": ([(-12, 0), (12, 0), (12, 12), (-12, 12)], 5.5, True),
    "eight": (
        [(-8, 0), (8, 0), (18, 0), (18, -15), (3, -15), (3, 15), (-12, 15), (-12, 0)],
        6,
        True,
    ),
    "slalom": ([(0, 0), (8, 0), (15, 6), (25, -4), (35, 6), (45, -4), (51, 0), (60, 0)], 5, False),
}
SHORTEST_OPEN, SHORTEST_LOOP = 2, 8
WIDEST_RADIUS, LONGEST_STRAIGHT = 16, 25
# Powers that skew a random course's radii and straights towards 0. A policy that has seen only
# twisty courses has seldom braked from its top speed, and spins when it must.
TWISTY, FAST, TWISTY_SHARE = (3, 3), (1.5, 1), 0.4
CUT = 0.5  # the share of the corridor that a random corner may force a robot to use


class PathFile(CourseLine):
    """A course file. Its gaps and branches are for robots that look at the line."""

    gaps: list[Any] = []
    branches: list[Any] = []
    boxes: list[Any] = []

    @field_validator("boxes")
    @classmethod
    def _has_none(cls, boxes: list[Any]) -> list[Any]:
        if boxes:
            raise ValueError("the task path does not look for obstacles, so it would hit them")
        return boxes


def load_line(name: str, corridor: float) -> CourseLine:
    """A named course, at the scale of the `corridor` (m), or else the file of this `name`."""
    if name in NAMED:
        points, radius, closed = NAMED[name]
        scaled = {"points": np.multiply(points, corridor), "radius": np.multiply(radius, corridor)}
        return CourseLine.model_construct(
            closed=closed, **{k: v.tolist() for k, v in scaled.items()}
        )
    if not (path := Path(name).expanduser()).exists():
        raise UserError(f"no course {name!r}; give a file or one of: {', '.join(NAMED)}")
    line = validated(PathFile, read_yaml(path), path)
    least = corridor * (SHORTEST_LOOP if line.closed else SHORTEST_OPEN)
    if (length := line.route()[1][-1]) < least:
        raise UserError(
            f"{path} is {length:.2g} m long, and this robot needs {least:.2g} m or more"
        )
    return line


def random_line(
    rng: np.random.Generator, corridor: float, turning_radius: float, length: float
) -> CourseLine:
    """An open course of straights and corners, which may cross itself.

    Args:
        rng: The source of chance.
        corridor: How far a robot may be from the line, in m.
        turning_radius: The least that the robot can drive, in m. Every corner allows for it.
        length: About how long the course is to be, in m.
    """
    points, radii, heading, setback, laid = [0j], [0.0], rng.uniform(-math.pi, math.pi), 0.0, 0.0
    tighter, shorter = TWISTY if rng.random() < TWISTY_SHARE else FAST
    while laid < length:
        turn = rng.uniform(math.radians(15), math.radians(150))
        tightest = max(turning_radius - CUT * corridor / (1 - math.cos(turn / 2)), 0)
        radius = tightest + corridor * WIDEST_RADIUS * rng.random() ** tighter
        straight = corridor * LONGEST_STRAIGHT * rng.random() ** shorter
        # Each leg has room for the robot's own arcs, where the line's are tighter.
        following = max(radius, turning_radius, corridor) * math.tan(turn / 2)
        leg = max(setback + straight + following, 2.05 * max(setback, following))
        points.append(points[-1] + cmath.rect(leg, heading))
        radii.append(radius)
        heading, setback, laid = heading + rng.choice([-turn, turn]), following, laid + leg
    return CourseLine.model_construct(points=[(p.real, p.imag) for p in points], radius=radii)
