"""What the extractor would find, worked out from the tape's geometry with no picture."""

import cmath
import math

import numba
import numpy as np

from sim2real import Array, Part, Sensor, World
from sim2real.rigs.car.camera.line import (
    FEATURES,
    LONGEST_GAP,
    MOST_POINTS,
    SHARPEST,
    features_of,
    step_length,
)
from sim2real.rigs.car.camera.mounting import AHEAD, FURTHEST, Mounting
from sim2real.rigs.car.sim.ground import Ground

KEPT = 18  # ticks for which a frame may be on its way
NOTHING = np.array([np.nan] * 6 + [0.0])
# Each feature's noise, for each m of the offset's. Far things are the less sure.
NOISE = np.array([1, 4, 3, 1, 20, 3, 0])
FALSE_LOW, FALSE_HIGH = (-0.15, -0.8, 0.2, -0.1, -2.4, 0.2, 0.7), (0.15, 0.8, 0.6, 0.1, 2.4, 0.6, 1)
HEIGHT_ERROR = 5  # as a fraction, for each rad of `camera_error`
FAILS_WITHIN = 12.0  # s, in those training episodes in which it fails


class CameraModel(Part):
    """Frames are taken at ticks, and arrive `camera_delay` later. Only a camera policy gets any."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.seen = np.full((world.count, len(FEATURES)), np.nan)
        self._taken = np.full(world.count, np.nan)  # s, of the frame in `seen`
        self._on_way = np.zeros((world.count, KEPT, len(FEATURES)))
        self._on_way_taken = np.full((world.count, KEPT), np.inf)
        self._errors = np.zeros((world.count, 4))  # of the believed pitch, yaw, height and delay
        self._due, self._stalled_until, self._lasts = np.zeros((3, world.count))  # s
        self._is_covered, self._ticks = np.zeros(world.count, bool), 0

    @property
    def age(self) -> Array:
        return self.world.time - self._taken + self._errors[:, 3]

    def reset(self, rows: Array) -> None:
        world, rng, count = self.world, self.world.rng, len(rows)
        if not world.settings.camera:
            return
        self.seen[rows], self._taken[rows], self._on_way_taken[rows] = np.nan, np.nan, np.inf
        self._due[rows] = self._stalled_until[rows] = 0
        self._errors[rows] = world.values["camera_error"][rows, None] * rng.uniform(
            -1, 1, (count, 4)
        )
        self._is_covered[rows] = rng.random(count) < 0.5  # when it fails; or else it stalls
        fails = world.scenario.training & (rng.random(count) < world.settings.camera_failures)
        sooner = rng.uniform(0, FAILS_WITHIN, count)
        self._lasts[rows] = np.where(fails, sooner, world.values["camera_lasts"][rows])

    def update(self, seconds: Array) -> None:
        world, values, now = self.world, self.world.values, self.world.time
        if not world.settings.camera:
            return
        stall, length = world.rng.random((2, world.count))
        begins = stall < values["camera_stall_rate"] * seconds
        self._stalled_until[begins] = (now + length * values["stall_time"])[begins]
        has_failed, is_due = now > self._lasts, world.running & (now >= self._due)
        self._due = np.where(
            is_due, np.maximum(self._due + 1 / values["camera_rate"], now), self._due
        )
        rows = np.flatnonzero(
            is_due & (now >= self._stalled_until) & ~(has_failed & ~self._is_covered)
        )

        slot = self._ticks = (self._ticks + 1) % KEPT
        self._on_way_taken[:, slot] = np.inf
        self._on_way_taken[rows, slot] = now[rows]
        self._on_way[rows, slot] = np.where(has_failed[rows, None], NOTHING, self._noisy_look(rows))
        has_come = self._on_way_taken <= (now - values["camera_delay"] + 1e-9)[:, None]
        newest = np.where(has_come, self._on_way_taken, -1).argmax(axis=1)
        rows = np.flatnonzero(has_come.any(axis=1))
        self.seen[rows] = self._on_way[rows, newest[rows]]
        self._taken[rows] = self._on_way_taken[rows, newest[rows]]

    def look(self, rows: Array) -> Array:
        """The features from where each car now stands, with no noise."""
        world, mounting = self.world, Mounting.of(self.world.values)
        near, far = mounting.span()
        columns = (
            *(world.position("x"), world.position("y"), world.position("yaw")),
            *(mounting.height, mounting.pitch, mounting.focal, near, far),
            *(step_length(world.values["tape_width"], far - near), *self._errors.T[:3]),
        )
        return _look(*world.part(Ground).geometry.tape, rows, np.column_stack(columns))

    def _noisy_look(self, rows: Array) -> Array:
        values, rng, found = self.world.values, self.world.rng, self.look(rows)
        if not self.world.randomised:
            return found
        found += NOISE * values["camera_noise"][rows, None] * rng.standard_normal(found.shape)
        is_false = rng.random(len(rows)) < values["camera_false_lines"][rows]
        found[is_false] = rng.uniform(FALSE_LOW, FALSE_HIGH, (is_false.sum(), len(FEATURES)))
        found[rng.random(len(rows)) < values["camera_dropouts"][rows]] = NOTHING
        return found


def _feature(index: int, unit: str) -> Sensor:
    return Sensor(lambda world: world.part(CameraModel).seen[:, index], unit)


UNITS = "m", "rad", "m", "m", "rad", "m", "share"
SENSORS = {
    **{f"camera_{name}": _feature(n, UNITS[n]) for n, name in enumerate(FEATURES)},
    "camera_age": Sensor(lambda world: world.part(CameraModel).age, "s"),
}


@numba.njit(cache=True)
def _look(tape: Array, sizes: Array, rows: Array, worlds: Array) -> Array:
    found = np.empty((len(rows), len(FEATURES)))
    pieces, points = (
        np.empty((tape.shape[1], 2), np.complex128),
        np.empty(MOST_POINTS, np.complex128),
    )
    for index, row in enumerate(rows):
        x, y, yaw, height, pitch, focal, near, far, step = worlds[row, :9]
        pitch_error, yaw_error, height_error = worlds[row, 9:]
        to_car, count = cmath.rect(1.0, -yaw), 0
        # The view is |y| < half_width + widening · (x − AHEAD), between `near` and `far`.
        widening, half_width = math.cos(pitch) / (2 * focal), height * math.sin(pitch) / (2 * focal)
        for x0, y0, x1, y1 in tape[row, : sizes[row]]:
            start, end = complex(x0 - x, y0 - y) * to_car, complex(x1 - x, y1 - y) * to_car
            low, high = _within_view(start, end, near, far, half_width, widening)
            if low < high:
                pieces[count] = start + low * (end - start), start + high * (end - start)
                count += 1
        walked = points[: _walk(pieces[:count], near, step, points)]
        for n, point in enumerate(walked):  # as a camera that is measured a little wrongly sees it
            distance = point.real - AHEAD
            slip = pitch_error * (height**2 + distance**2) / height
            stretch = (1 + HEIGHT_ERROR * height_error) * (1 + slip / max(distance, height))
            walked[n] = AHEAD + (point - AHEAD) * cmath.rect(stretch, yaw_error)
        found[index] = features_of(walked)
    return found


@numba.njit(cache=True)
def _within_view(
    start: complex, end: complex, near: float, far: float, half_width: float, widening: float
) -> tuple[float, float]:
    """The fractions of the way from `start` to `end` at which it enters and leaves."""
    low, high = 0.0, 1.0
    at_centre = half_width - widening * AHEAD
    sides = (
        (1.0, 0.0, -near),
        (-1.0, 0.0, far),
        (widening, 1.0, at_centre),
        (widening, -1.0, at_centre),
    )
    for per_x, per_y, constant in sides:
        before = per_x * start.real + per_y * start.imag + constant
        after = per_x * end.real + per_y * end.imag + constant
        if before < 0 and after < 0:
            return 1.0, 0.0
        if before < 0:
            low = max(low, before / (before - after))
        elif after < 0:
            high = min(high, before / (before - after))
    return low, high


@numba.njit(cache=True)
def _walk(pieces: Array, near: float, step: float, points: Array) -> int:
    """Fills `points`, and returns how many there are."""
    here, heading = complex(2 * FURTHEST), 1 + 0j
    for start, end in pieces:
        point = start + min(max(((near - start) / (end - start)).real, 0), 1) * (end - start)
        here = point if abs(point - near) < abs(here - near) else here
    points[0] = here
    for count in range(1, MOST_POINTS):
        onward = _straightest(pieces, here, heading, step, SHARPEST)
        for steps in range(2, LONGEST_GAP + 1):
            if onward == here and count > 2:
                onward = _straightest(pieces, here, heading, steps * step, 0.5 / steps)
        if onward == here:
            return count
        heading, here = onward - here, onward
        points[count] = here
    return MOST_POINTS


@numba.njit(cache=True)
def _straightest(
    pieces: Array, here: complex, heading: complex, radius: float, sharpest: float
) -> complex:
    """Of the points where tape crosses a circle about `here`. `here` itself if there is none."""
    best, least = here, sharpest
    for start, end in pieces:
        length = abs(end - start)
        along = (end - start) / length
        centre = (here - start) / along
        if abs(centre.imag) < radius:
            half_chord = math.sqrt(radius**2 - centre.imag**2)
            for distance in centre.real - half_chord, centre.real + half_chord:
                if 0 <= distance <= length:
                    point = start + distance * along
                    turn = abs(cmath.phase((point - here) / heading))
                    if turn < least:
                        best, least = point, turn
    return best
