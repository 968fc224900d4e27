"""A course as tables of evenly spaced knots, and where on it a robot is.

The tables hold the course's own line, and a racing line that cuts its corners. Distances along
either are those of the course's own.

A controller and the simulator use the same look-ups, which are plain numpy so that they can be
exported. Every array's first axis is the world.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.rig.course_line import CourseLine

KNOTS_PER_CORRIDOR = 2
ARC_STEP = math.radians(3)
# In knots:
BEHIND, AHEAD = 5, 64  # how far the tables go on beyond each end: round a loop, or on the spot
BEND = 4  # either way, over which a radius is measured, since a robot may cut a corner
NEARBY = np.arange(-2, 10)  # where a robot is looked for, from where it last was
PROBES = slice(BEHIND, -AHEAD, 3)  # and where, if it is not there
SMOOTHING = 5  # over which each iteration smooths the racing line

ITERATIONS = 25
RACING_ROOM = 0.4  # the share of the corridor that the racing line may use
CENTRE, RACING = "", "racing."  # how the names of each line's tables begin
STRAIGHT = 1e3  # m of radius


def tabulate(line: CourseLine, corridor: float) -> Signals:
    """The arrays of a `Route`, for one world.

    Args:
        line: The course.
        corridor: How far a robot may be from it, in m.
    """
    points, along = line.route(ARC_STEP)
    length = along[-1]
    count = math.ceil(KNOTS_PER_CORRIDOR * length / corridor)
    spacing = length / count
    knots = np.interp(spacing * np.arange(count + 1), along, points @ [1, 1j])
    racing = _racing_line(knots, line.closed, RACING_ROOM * corridor)
    tables: Signals = {}
    for prefix, each in (CENTRE, knots), (RACING, racing):
        tables |= {prefix + name: table for name, table in _tables(each, line.closed).items()}
    del tables[f"{RACING}cos"], tables[f"{RACING}sin"]
    whole = {"spacing": spacing, "length": length, "closed": line.closed}
    return {name: np.array([values]) for name, values in (tables | whole).items()}


def _tables(knots: Array, closed: bool) -> Signals:
    """Of a line through these knots, which are x + iy."""
    count = len(knots) - 1

    def beyond(steps: int) -> Array:
        index = np.arange(-BEHIND, count + AHEAD + 1) + steps
        return index % count if closed else np.clip(index, 0, count)

    legs = np.diff(knots)
    before, after = (legs[-1], legs[0]) if closed else (legs[0], legs[-1])
    chords = np.append(before, legs) + np.append(legs, after)
    heading = np.exp(1j * np.angle(chords))
    turns = np.abs(np.angle(heading[beyond(BEND)] / heading[beyond(-BEND)]))
    arc = sum(np.abs(chords[beyond(steps)]) for steps in range(1 - BEND, BEND, 2))
    radius = np.minimum(arc / np.maximum(turns, 1e-9), STRAIGHT)
    if not closed:
        radius[BEHIND + count :] = 0  # so that a speed profile ends at rest
    at, heading = knots[beyond(0)], heading[beyond(0)]
    tables = {"x": at.real, "y": at.imag, "cos": heading.real, "sin": heading.imag}
    return {name: table.round(5) for name, table in (tables | {"radius": radius}).items()}


def _racing_line(knots: Array, closed: bool, room: float) -> Array:
    """The knots, each moved by up to `room` so that the line bends least.

    ADMM minimises the squared second differences, which an FFT solves for on a loop. An open line
    is made one by its reflection, which also keeps its ends in place.
    """
    chord = np.linspace(knots[0], knots[-1], len(knots))
    loop = knots - chord
    loop = loop[:-1] if closed else np.append(loop, -loop[-2:0:-1])
    bending = (2 - 2 * np.cos(math.tau * np.fft.fftfreq(len(loop)))) ** 2
    passed = 1 / (1 + SMOOTHING**4 * bending)
    moved = dual = np.zeros_like(loop)
    for _ in range(ITERATIONS):
        wanted = np.fft.ifft(passed * np.fft.fft(loop + moved - dual)) - loop + dual
        moved = wanted * room / np.maximum(np.abs(wanted), room)
        dual = wanted - moved
    return knots + np.resize(moved, len(knots))


class Place(NamedTuple):
    """Where a robot is on its course. Lengths are in m."""

    along: Array
    offset: Array  # to the left of the line
    distance: Array  # from the line, which beyond an end is more than the offset
    facing: Array  # the cosine of the angle from the line's heading to the robot's
    veering: Array  # and its sine


@dataclass(frozen=True)
class Route:
    """Looks things up in the arrays that `tabulate` makes."""

    arrays: Signals

    def remaining(self, along: Array) -> Array:
        """The way to the finish, in m. A loop has none."""
        return np.where(self.arrays["closed"], STRAIGHT, self.arrays["length"] - along)

    def points(self, along: Array, line: str = CENTRE) -> tuple[Array, Array]:
        """A line's x and y at these distances along it, which are world × point."""
        knots = along / self.arrays["spacing"][:, None]
        before = np.clip(np.floor(knots), 0, self.arrays["x"].shape[1] - BEHIND - 2)
        share, index = np.minimum(knots - before, 1), self._index(before)
        x, y = (
            (1 - share) * self._at(name, index) + share * self._at(name, index + 1)
            for name in (f"{line}x", f"{line}y")
        )
        return x, y

    def radii_ahead(self, along: Array, line: str) -> tuple[Array, Array]:
        """How far ahead each of the next knots is, and a line's radius there, as world × knot."""
        spacing = self.arrays["spacing"][:, None]
        last, ahead = np.floor(along[:, None] / spacing), np.arange(AHEAD)
        distances = (last * spacing - along[:, None]) + ahead * spacing
        return distances, self._at(f"{line}radius", self._index(last) + ahead)

    def locate(self, x: Array, y: Array, yaw: Array, near: Array) -> Place:
        """The nearest place about `near`, so that a course may cross itself."""
        arrays, spacing = self.arrays, self.arrays["spacing"]
        last = np.floor(near / spacing)
        index = self._index(last[:, None]) + NEARBY
        knot_x, knot_y = self._at("x", index), self._at("y", index)
        squares = (x[:, None] - knot_x) ** 2 + (y[:, None] - knot_y) ** 2
        knot = last + int(NEARBY[0]) + (-squares).argmax(axis=1)
        index = self._index(knot[:, None])
        knot_x, knot_y, cos, sin = (self._at(n, index)[:, 0] for n in ("x", "y", "cos", "sin"))
        ahead = (x - knot_x) * cos + (y - knot_y) * sin
        offset = (y - knot_y) * cos - (x - knot_x) * sin
        start, end = np.where(
            arrays["closed"], [[-math.inf], [math.inf]], [0 * spacing, arrays["length"]]
        )
        at_knot = np.clip(knot * spacing, start, end)
        along = np.clip(at_knot + np.clip(ahead, -spacing, spacing), start, end)
        return Place(
            along=np.where(arrays["closed"], along % arrays["length"], along),
            offset=offset,
            distance=np.hypot(offset, at_knot + ahead - along),
            facing=np.cos(yaw) * cos + np.sin(yaw) * sin,
            veering=np.sin(yaw) * cos - np.cos(yaw) * sin,
        )

    def search(self, x: Array, y: Array, yaw: Array) -> Place:
        """The nearest place anywhere. Of two that are near, it takes the one that heads alike."""
        knot_x, knot_y, cos, sin = (self.arrays[n][:, PROBES] for n in ("x", "y", "cos", "sin"))
        step = PROBES.step * self.arrays["spacing"]
        facing = np.cos(yaw)[:, None] * cos + np.sin(yaw)[:, None] * sin
        squares = (x[:, None] - knot_x) ** 2 + (y[:, None] - knot_y) ** 2
        best = (facing * step[:, None] ** 2 - squares).argmax(axis=1)
        return self.locate(x, y, yaw, np.minimum(best * step, self.arrays["length"]))

    def _index(self, knots: Array) -> Array:
        return (knots + BEHIND).astype(int)

    def _at(self, name: str, index: Array) -> Array:
        table = self.arrays[name]  # an exported controller gives it this name
        return np.take_along_axis(table, index, axis=1)
