"""Random courses for training, harder as the difficulty λ goes from 0.2 to 1."""

import cmath
import math
import random
from itertools import pairwise

from sim2real.rigs.car.sim.course import Box, Branch, Course, CourseFile, Gap, lay_out

MOST_SEGMENTS = 128
CLEARANCE = 0.25  # m between parts of the line that are not neighbours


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
        elif chance < 0.6:
            angle = rng.choice([-1, 1]) * rng.uniform(60, 120)
            branches.append(Branch(at=at, angle=angle, crossing=chance < 0.42))
    roomy = [(start, end) for start, end in straights if end - start > stop_distance + 0.15]
    if roomy and not closed and rng.random() < 0.5 * level:
        start, end = roomy[-1]
        at = rng.uniform(start + stop_distance + 0.1, end - 0.01)
        boxes.append(Box(at=at, width=rng.uniform(0.1, 0.3)))
    if not (gaps or branches or boxes):
        return course
    return lay_out(plain.model_copy(update={"gaps": gaps, "branches": branches, "boxes": boxes}))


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
