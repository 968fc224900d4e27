"""Random courses for training, harder as the difficulty λ goes from 0.2 to 1."""

import cmath
import math
import random
from itertools import pairwise
from typing import Any

import numpy as np

from sim2real import Array
from sim2real.rigs.car.hardware import NOSE
from sim2real.rigs.car.sim.course import Box, Branch, Course, CourseFile, Gap, lay_out

MOST_SEGMENTS = 128
CLEARANCE = 0.25  # m between parts of the line that are not neighbours
BRANCH_CLEARANCE = 0.13  # m, a little more than the sensors sweep
BOX_APPROACH = 0.9  # m along the line, within which a stop for a box completes the course
STEP = 0.05  # m between the points at which clearances are checked


def generate_course(seed: int, level: float, stop_distance: float, hairpins: float = 0) -> Course:
    """`hairpins` is the chance of a course with short legs and only the sharpest turns."""
    rng = random.Random(seed)
    is_sharp = hairpins > 0 and rng.random() < hairpins
    closed = rng.random() < 0.15 and not is_sharp
    points = _loop(rng) if closed else _path(rng, level, is_sharp)
    if rng.random() < 0.5:  # the mirror image, so left and right are equally likely
        points = [point.conjugate() for point in points]
    radii = [0.0 if rng.random() < 0.75 else rng.uniform(0.08, 0.5) for _ in points]
    plain = CourseFile(points=[(p.real, p.imag) for p in points], closed=closed, radius=radii)
    course = lay_out(plain)

    straights = [(start, end) for start, end in pairwise(course.along) if end - start > 0.45]
    gaps, branches, boxes = [], [], []
    for start, end in straights:
        at, chance = rng.uniform(start + 0.25, end - 0.15), rng.random() / level
        if chance < 0.25:
            gaps.append(Gap(at=at, length=rng.uniform(0.02, 0.06)))
        elif chance < 0.75:
            angle = rng.choice([-1, 1]) * rng.uniform(60, 120)
            branch = Branch(at=at, angle=angle, crossing=chance < 0.5)
            branches += [branch] * _is_clear(branch, course, start, end)
    roomy = [(start, end) for start, end in straights if end - start > stop_distance + 0.15]
    if roomy and not closed and rng.random() < 0.7 * level:
        start, end = roomy[-1]
        at = rng.uniform(start + stop_distance + 0.1, end - 0.01)
        box = Box(at=at, width=rng.uniform(0.1, 0.3))
        # Heard from an earlier leg, a box would hold the car there, through no fault of its own.
        earlier = _points(course, np.arange(0, at - BOX_APPROACH, STEP))
        room = np.abs(earlier - _points(course, at)).min(initial=np.inf)
        boxes += [box] * bool(room > stop_distance + NOSE + box.width)
    if not (gaps or branches or boxes):
        return course
    return lay_out(plain.model_copy(update={"gaps": gaps, "branches": branches, "boxes": boxes}))


def _points(course: Course, along: Array | float) -> Any:
    """Points of the route, as x + iy."""
    return np.interp(along, course.along, course.route @ [1, 1j])


def _is_clear(branch: Branch, course: Course, start: float, end: float) -> bool:
    """Whether a branch keeps away from all but its own leg. If not, it could pass for the line."""
    first, root, last = _points(course, np.array([start, branch.at, end]))
    arm = cmath.rect(branch.length, cmath.phase(last - first) + math.radians(branch.angle))
    tape = root + arm * np.linspace(-branch.crossing, 1, 7)
    along = np.arange(0, course.length, STEP)
    others = _points(course, along[(along < start) | (along > end)])
    return bool(np.abs(others[:, None] - tape).min(initial=np.inf) > BRANCH_CLEARANCE)


def _path(rng: random.Random, level: float, is_sharp: bool) -> list[complex]:
    sharpest = math.radians(120 + 35 * level)
    gentlest, longest = (0.7 * sharpest, 0.8) if is_sharp else (math.radians(10), 1.2)
    points, heading = [0j, complex(rng.triangular(0.4, longest, 0.4))], 0.0
    legs = rng.randint(3, 6)
    for _ in range(4 * legs):
        turn = rng.choice([-1, 1]) * rng.triangular(
            gentlest, sharpest, (0.75 + 0.1 * is_sharp) * sharpest
        )
        end = points[-1] + cmath.rect(rng.triangular(0.4, longest, 0.4), heading + turn)
        samples = [points[-1] + (end - points[-1]) * k / 6 for k in range(1, 7)]
        if all(_distance(p, a, b) > CLEARANCE for a, b in pairwise(points[:-1]) for p in samples):
            points.append(end)
            heading += turn
        if len(points) > legs:
            break
    return points


def _loop(rng: random.Random) -> list[complex]:
    """A star-shaped polygon, which cannot cross itself."""
    corners, size = rng.randint(4, 7), rng.uniform(0.6, 1.0)
    return [
        cmath.rect(size * rng.uniform(0.6, 1.2), math.tau * (k + rng.uniform(-0.2, 0.2)) / corners)
        for k in range(corners)
    ]


def _distance(point: complex, start: complex, end: complex) -> float:
    fraction = min(1.0, max(0.0, ((point - start) / (end - start)).real))
    return abs(point - start - fraction * (end - start))
