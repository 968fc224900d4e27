"""Each world's course as flat arrays, and the geometry that is asked of it every tick."""

import numba
import numpy as np

from sim2real import Array
from sim2real.rigs.car.course import Course

SEARCH = 0.4  # m along the route, either way, within which the car is looked for


class Floor:
    def __init__(self, count: int, segments: int) -> None:
        self._route = np.zeros((count, segments + 1, 3))  # x, y, distance along
        self._tape = np.zeros((count, segments, 4))
        self._sizes = np.zeros((count, 2), int)

    def lay(self, row: int, course: Course) -> None:
        points, segments = self._sizes[row] = len(course.route), len(course.tape)
        self._route[row, :points, :2], self._route[row, :points, 2] = course.route, course.along
        self._tape[row, :segments] = course.tape

    @property
    def tape(self) -> tuple[Array, Array]:
        """Each world's segments as x0, y0, x1, y1, and how many of them it has."""
        return self._tape, self._sizes[:, 1]

    def distance_to_tape(self, rows: Array, points: Array) -> Array:
        """From several points in each of `rows` to the middle of the nearest tape (m)."""
        return _distance_to_tape(self._tape, self._sizes[:, 1], rows, points)

    def locate(self, points: Array, near: Array) -> tuple[Array, Array]:
        """How far along the route, searching about `near`, and how far left of it points are."""
        return _locate(self._route, self._sizes[:, 0], points, near)

    def route_at(self, along: Array) -> Array:
        """x, y and heading of the route at several distances along it in each world."""
        return _route_at(self._route, self._sizes[:, 0], along)


def covered(distance: Array, radius: Array, half_width: Array) -> Array:
    """The fraction of a round spot that lies on tape whose middle is `distance` away."""

    def area_below(chord: Array) -> Array:
        y = np.clip(chord / radius, -1, 1)
        return np.arccos(-y) + y * np.sqrt(1 - y * y)

    return (area_below(half_width - distance) - area_below(-half_width - distance)) / np.pi


@numba.njit(cache=True, inline="always")
def _project(x: float, y: float, x0: float, y0: float, x1: float, y1: float) -> tuple[float, float]:
    """The fraction along a segment of its nearest point, and the squared distance to that."""
    dx, dy = x1 - x0, y1 - y0
    fraction = min(1.0, max(0.0, ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy + 1e-18)))
    return fraction, (x - x0 - fraction * dx) ** 2 + (y - y0 - fraction * dy) ** 2


@numba.njit(cache=True)
def _distance_to_tape(tape: Array, sizes: Array, rows: Array, points: Array) -> Array:
    squared = np.full(points.shape[:2], np.inf)
    for i, row in enumerate(rows):
        for segment in range(sizes[row]):
            x0, y0, x1, y1 = tape[row, segment]
            for j in range(points.shape[1]):
                _, candidate = _project(points[i, j, 0], points[i, j, 1], x0, y0, x1, y1)
                squared[i, j] = min(squared[i, j], candidate)
    return np.sqrt(squared)


@numba.njit(cache=True)
def _locate(route: Array, sizes: Array, points: Array, near: Array) -> tuple[Array, Array]:
    along, offset = near.copy(), np.zeros(len(near))
    for row in range(len(near)):
        x, y = points[row]
        nearest = np.inf
        for segment in range(sizes[row] - 1):
            x0, y0, start = route[row, segment]
            x1, y1, end = route[row, segment + 1]
            if end < near[row] - SEARCH or start > near[row] + SEARCH:
                continue
            fraction, squared = _project(x, y, x0, y0, x1, y1)
            if squared < nearest:
                nearest, along[row] = squared, start + fraction * (end - start)
                side = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
                offset[row] = np.copysign(np.sqrt(squared), side)
    return along, offset


@numba.njit(cache=True)
def _route_at(route: Array, sizes: Array, along: Array) -> Array:
    found = np.empty((*along.shape, 3))
    for row in range(len(along)):
        x0 = y0 = x1 = y1 = start = end = heading = 0.0
        for j in range(along.shape[1]):
            if not start < along[row, j] <= end:  # neighbours mostly share a segment
                segment = np.searchsorted(route[row, 1 : sizes[row] - 1, 2], along[row, j])
                x0, y0, start = route[row, segment]
                x1, y1, end = route[row, segment + 1]
                heading = np.arctan2(y1 - y0, x1 - x0)
            fraction = (along[row, j] - start) / (end - start)
            found[row, j, 0] = x0 + fraction * (x1 - x0)
            found[row, j, 1] = y0 + fraction * (y1 - y0)
            found[row, j, 2] = heading
    return found
