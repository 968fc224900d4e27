"""Turns a tracked blob into the car's position, heading and length in each frame.

Wheels do not slide sideways, so a car of any shape points the way that its axle travels. Optical
flow carries that heading through stops and spins. A long, symmetric outline gives a finer heading,
which is used if it agrees with the travel.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d, percentile_filter

from sim2real import Array
from sim2real.rigs.car.hardware import NOSE, PLATE_HEIGHT
from sim2real.rigs.car.tracking.clip import Clip

HEIGHT, HEIGHT_SIGMA = PLATE_HEIGHT / (2 * NOSE), 0.07  # lengths, of what shows of a car
STEEPEST_OUTLINE = 0.6  # slant, beyond which the car's sides spoil its outline
AGREEMENT = np.radians(4)  # between the outline's axis and the travel
STEADY_LENGTH = 0.05  # of it, beyond which an outline has lost or gained a part
# Standard deviations in one frame, in sizes and rad, about as large as on rendered clips. Those of
# optical flow have a constant part, and parts that grow with the speed and the turn.
CENTRE_SIGMA, MIDDLE_SIGMA, AXIS_SIGMA = 0.04, 0.006, 0.008
STEP_SIGMA, TURN_SIGMA, ROLL_SIGMA = (0.001, 0.03, 0.04), (0.002, 0.01, 0.08), (0.002, 0.06, 0.08)
UNTRACKED_SIGMA = 0.15  # where optical flow failed
CREEP = 0.045  # of the distance tracked by flow alone: a drift that does not average out
SLOWEST_ROLL = 0.004  # sizes a frame, that show a direction
GAINS = 1, 1.08, 1.16, 1.25  # on the turns, since features on a round rim or the tape show none
AXLES = np.linspace(-0.4, 0.4, 9)  # sizes that the centre may be ahead of the point it turns about
OUTLIER = 2.0  # standard deviations, at which a measurement counts for half
FAINT = 1e-9  # a weight that only keeps the equations solvable


@dataclass(frozen=True)
class Poses:
    clip: Clip
    frames: Array  # from `track_blob`
    places: Array  # of the silhouette's centre, which its height shifts
    slants: Array  # how far that is, for each unit of height
    position_sigmas: Array  # sizes
    ways: Array  # unit vectors to its front, or at first to either end
    angle_sigmas: Array
    lengths: Array
    travel: float  # sizes forwards over the floor; 0 if the floor does not show it
    width: float | None  # lengths; None unless its outline is clear enough to give its heading

    @property
    def indices(self) -> Array:
        return self.frames["index"]

    @property
    def progress(self) -> Array:
        """How many lengths it has gone forwards, by each frame."""
        steps = np.diff(self.places, prepend=self.places[0])
        return np.cumsum((steps / self.ways / self.lengths).real)

    def on_the_floor(self, height: float) -> "Poses":
        """Corrected for being `height` lengths nearer the camera than the floor is."""
        lengths = self.lengths / (1 + height * self.lengths / self.clip.heights(self.indices))
        return replace(self, places=self.places - height * lengths * self.slants, lengths=lengths)


def find_poses(clip: Clip, frames: Array) -> Poses:
    sizes, tracked = frames["size"], np.isfinite(frames["step"])
    steps = np.where(tracked, frames["step"], np.diff(frames["place"], prepend=frames["place"][0]))
    turns = np.nan_to_num(frames["turn"])
    step_sigmas, turn_sigmas = (
        np.where(tracked, _flow_sigmas(parts, steps / sizes, turns), UNTRACKED_SIGMA)
        for parts in (STEP_SIGMA, TURN_SIGMA)
    )
    same_floor = np.diff(clip.scenes[frames["index"]], prepend=-1) == 0
    slants = clip.slants(frames["index"], frames["place"])
    # The features are above the floor, so they also shift as the camera moves past them.
    sways = np.diff(slants, prepend=slants[0])
    rolls = np.where(tracked & same_floor, steps / sizes - HEIGHT * sways, 0)
    fits = _headings_by_travel(rolls, HEIGHT_SIGMA * np.abs(sways), turns, turn_sigmas)
    _, angles, angle_sigmas = min(fits, key=lambda each: each[0])

    axes = np.where(np.abs(slants) < STEEPEST_OUTLINE, frames["axis"], np.nan)
    outlined = _outline_holds(axes, frames["centre"], angles, angle_sigmas)
    seen = np.isfinite(axes)
    if outlined:
        measurements, spun = np.full(len(frames), np.nan), np.cumsum(turns)
        measurements[seen] = spun[seen] + np.unwrap(np.angle(axes[seen]) - spun[seen], period=np.pi)
        angles, angle_sigmas = _smoothed(turns, turn_sigmas, measurements, AXIS_SIGMA)
    ways = np.exp(1j * angles)

    spans = np.abs(axes) if outlined else _spans(frames["hull"], ways, slants)
    lengths = _steady(clip, frames["index"], spans, 70 if outlined else 50)  # outlines lose parts
    centres, centre_sigmas = frames["centre"], np.full(len(frames), CENTRE_SIGMA)
    if outlined:
        whole = seen & (np.abs(spans / lengths - 1) < STEADY_LENGTH)
        centres = np.where(whole, frames["middle"], centres)
        centre_sigmas = np.where(whole, MIDDLE_SIGMA, 3 * CENTRE_SIGMA)
    places, sigmas = _smoothed(steps, step_sigmas * sizes, centres, centre_sigmas * sizes)

    if outlined:  # a car with no features shows its travel by its outline alone
        rolls = np.where(same_floor, np.diff(places, prepend=places[0]) / sizes - HEIGHT * sways, 0)
    travel = float(np.sum(rolls / ways).real)
    creep = CREEP * _distance_from_detection(frames, places / sizes.mean(), angles)
    sigmas, widths = np.hypot(sigmas / sizes, creep), _spans(frames["hull"], 1j * ways, slants)
    width = float(np.nanmedian(widths / lengths)) if outlined else None
    slants = clip.slants(frames["index"], places)
    return Poses(clip, frames, places, slants, sigmas, ways, angle_sigmas, lengths, travel, width)


def _distance_from_detection(frames: Array, places: Array, angles: Array) -> Array:
    """How far, in sizes, its nose has moved since or until the nearest clear detection."""
    seen, each = np.flatnonzero(np.isfinite(frames["centre"])), np.arange(len(frames))
    nearest = seen[np.clip(np.searchsorted(seen, each) - [[1], [0]], 0, len(seen) - 1)]
    return np.min(np.abs(places - places[nearest]) + np.abs(angles - angles[nearest]) / 2, axis=0)


def _flow_sigmas(parts: tuple[float, float, float], steps: Array, turns: Array) -> Array:
    return parts[0] + parts[1] * np.abs(steps) + parts[2] * np.abs(turns)


def _headings_by_travel(
    rolls: Array, sway_sigmas: Array, seen_turns: Array, turn_sigmas: Array
) -> Iterator[tuple[float, Array, Array]]:
    """For each gain and place of the axle: the misfit, the headings θ and their sigmas.

    They follow from roll = (forwards + i·axle·turn)·exp(iθ), in sizes.
    """
    for gain in GAINS:
        turns, prior = gain * seen_turns, ((gain - 1) / 0.15) ** 2
        spun = np.cumsum(turns)
        own = rolls * np.exp(-1j * (spun - turns / 2))
        # A first guess of what the summed turns lack. Squares take no notice of reversing.
        squares = gaussian_filter1d(gaussian_filter1d(own, 2) ** 2, 12)
        moving = np.abs(squares) > 0.05 * np.abs(squares).max()
        if not moving.any():
            yield prior, spun, np.full(len(turns), np.inf)
            continue
        halves = np.unwrap(np.angle(squares[moving])) / 2
        guess = np.interp(np.arange(len(turns)), np.flatnonzero(moving), halves)
        own *= np.exp(-1j * guess)
        forwards = np.where(np.abs(own.real) > SLOWEST_ROLL, own.real, np.nan)
        sigmas = (_flow_sigmas(ROLL_SIGMA, own, turns) + 3 * sway_sigmas) / np.abs(forwards)
        for axle in AXLES:
            measurements = spun + guess + np.arctan((own.imag - axle * turns) / forwards)
            angles, angle_sigmas = _smoothed(turns, turn_sigmas, measurements, sigmas)
            misfit = np.nansum(np.log1p(((measurements - angles) / sigmas) ** 2))
            strain = np.sum(((np.diff(angles) - turns[1:]) / turn_sigmas[1:]) ** 2)
            yield misfit + strain + (axle / 0.2) ** 2 + prior, angles, angle_sigmas


def _outline_holds(axes: Array, centres: Array, angles: Array, angle_sigmas: Array) -> bool:
    seen = np.isfinite(axes)
    if seen.sum() < max(2, np.isfinite(centres).sum() / 2):
        return False
    checked = seen & (angle_sigmas < AGREEMENT)
    misses = np.abs(np.angle(axes[checked] ** 2 * np.exp(-2j * angles[checked]))) / 2
    return not checked.any() or bool(np.median(misses) < AGREEMENT)


def _spans(hulls: Array, ways: Array, slants: Array) -> Array:
    """Along the heading, less what the car's own ends add to that when seen at a slant."""
    spans = [
        np.nan if hull is None else np.ptp((hull / way).real)
        for hull, way in zip(hulls, ways, strict=True)
    ]
    return spans / (1 + 0.3 * np.maximum(np.abs((slants / ways).real) - 0.25, 0))


def _steady(clip: Clip, indices: Array, spans: Array, percentile: float) -> Array:
    """A running percentile of the lengths. Its window is short if the floor gives no scale."""
    seconds, seen = clip.seconds[indices], np.isfinite(spans)
    reach = (5 if clip.shows_floor(indices) else 0.5) * len(seconds) / np.ptp(seconds)
    size = min(int(reach), 2 * seen.sum() - 1) | 1
    steady = percentile_filter(spans[seen], percentile, size, mode="reflect")
    return np.interp(seconds, seconds[seen], steady)


def _smoothed(
    steps: Array, step_sigmas: Array, measurements: Array, sigmas: Array | float
) -> tuple[Array, Array]:
    """The path x and its standard deviation, from steps that drift and noisy measurements.

    It fits x[i] − x[i − 1] = steps[i] and x[i] = measurements[i]. A measurement may be NaN, and the
    first step is ignored.
    """
    path, links = np.cumsum(steps), 1 / step_sigmas[1:] ** 2
    gaps = np.nan_to_num(measurements - path)
    weights = stated = np.where(np.isfinite(measurements), 1 / sigmas**2, 0) + FAINT
    for _ in range(4):
        diagonal = weights + np.append(links, 0) + np.append(0, links)
        drift = solveh_banded([np.append(0, -links), diagonal * (1 + 1e-13)], weights * gaps)
        weights = stated / (1 + stated * np.abs(gaps - drift) ** 2 / OUTLIER**2)
    known = weights + _passed_on(weights, links) + _passed_on(weights[::-1], links[::-1])[::-1]
    return path + drift, known**-0.5


def _passed_on(weights: Array, links: Array) -> Array:
    """The weight that each point has from those before it."""
    passed = [0.0]
    for weight, link in zip(weights[:-1].tolist(), links.tolist(), strict=True):
        passed.append(1 / (1 / (passed[-1] + weight) + 1 / link))
    return np.array(passed)
