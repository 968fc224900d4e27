"""Each world's course as flat arrays, and compiled look-ups of where a car is on it."""

import numba
import numpy as np

from sim2real import Array
from sim2real.rigs.car.sim.course import Course

SEARCH = 0.4  # m along the route, either way, within which the car is looked for


class CourseGeometry:
    """Holds up to `segments` pieces of route and of tape for each of `count` worlds."""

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

    def tape_under_spots(
        self, rows: Array, middle: Array, yaw: Array, pitch: Array, radius: Array, width: Array
    ) -> Array:
        """The fraction of the left, centre and right IR spots that lies on tape, in `rows`.

        Args:
            rows: The worlds to look at. The other arguments have an entry for every world.
            middle: The centre spot's x and y (m).
            yaw: The car's heading (rad).
            pitch: The distance (m) between two spots.
            radius: A spot's radius (m).
            width: The tape's width (m).
        """
        return _tape_under_spots(*self.tape, rows, middle, yaw, pitch, radius, width)

    def locate(self, points: Array, near: Array) -> tuple[Array, Array]:
        """How far along the route, searching about `near`, and how far left of it points are."""
        return _locate(self._route, self._sizes[:, 0], points, near)

    def route_at(self, along: Array) -> Array:
        """x, y and heading of the route at several distances along it in each world."""
        return _route_at(self._route, self._sizes[:, 0], along)

    def pursuit_point(self, along: Array, centre: Array, radius: Array) -> Array:
        """Where the route first leaves a circle about `centre`, from a `radius` before `along`.

        If it does not within `SEARCH`, this is the route's point at `along`.
        """
        return _pursuit_point(self._route, self._sizes[:, 0], along, centre, radius)


@numba.njit(cache=True, inline="always")
def _project(x: float, y: float, x0: float, y0: float, x1: float, y1: float) -> tuple[float, float]:
    """The fraction along a segment of its nearest point, and the squared distance to that."""
    dx, dy = x1 - x0, y1 - y0
    fraction = min(1.0, max(0.0, ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy + 1e-18)))
    return fraction, (x - x0 - fraction * dx) ** 2 + (y - y0 - fraction * dy) ** 2


@numba.vectorize(cache=True)
def covered(distance: float, radius: float, half_width: float) -> float:
    """The fraction of a round spot that lies on tape whose middle is `distance` away."""
    area = 0.0  # of the unit circle, between the tape's edges
    for sign in 1, -1:
        edge = (sign * half_width - distance) / radius
        if edge >= 1:
            area += sign * np.pi
        elif edge > -1:
            area += sign * (np.arccos(-edge) + edge * np.sqrt(1 - edge * edge))
    return area / np.pi


@numba.njit(cache=True)
def _tape_under_spots(
    tape: Array,
    sizes: Array,
    rows: Array,
    middle: Array,
    yaw: Array,
    pitch: Array,
    radius: Array,
    width: Array,
) -> Array:
    cover = np.zeros((len(rows), 3))
    for index, row in enumerate(rows):
        x, y = middle[row, 0], middle[row, 1]
        left_x, left_y = -np.sin(yaw[row]) * pitch[row], np.cos(yaw[row]) * pitch[row]
        reach = pitch[row] + radius[row] + width[row] / 2
        for segment in range(sizes[row]):
            x0, y0, x1, y1 = tape[row, segment]
            if _project(x, y, x0, y0, x1, y1)[1] > reach**2:
                continue
            for spot, side in enumerate((1, 0, -1)):
                _, squared = _project(x + side * left_x, y + side * left_y, x0, y0, x1, y1)
                share = covered(np.sqrt(squared), radius[row], width[row] / 2)
                cover[index, spot] = max(cover[index, spot], share)
    return cover


@numba.njit(cache=True)
def _pursuit_point(route: Array, sizes: Array, along: Array, centre: Array, radius: Array) -> Array:
    points = np.empty((len(along), 2))
    for row in range(len(along)):
        last = sizes[row] - 2
        for segment in range(last + 1):
            x0, y0, start = route[row, segment]
            x1, y1, end = route[row, segment + 1]
            if end < along[row] - radius[row] and segment < last:
                continue
            if start > along[row] + SEARCH:
                break
            dx, dy = (x1 - x0) / (end - start), (y1 - y0) / (end - start)
            x, y = centre[row, 0] - x0, centre[row, 1] - y0
            half_chord_squared = radius[row] ** 2 - (x * dy - y * dx) ** 2
            leaves = x * dx + y * dy + np.sqrt(max(half_chord_squared, 0))
            is_within = leaves >= 0 and (leaves <= end - start or segment == last)
            if half_chord_squared > 0 and is_within and start + leaves >= along[row] - radius[row]:
                points[row] = x0 + leaves * dx, y0 + leaves * dy
                break
            if start <= along[row] or segment == 0:
                points[row] = x0 + (along[row] - start) * dx, y0 + (along[row] - start) * dy
    return points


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
