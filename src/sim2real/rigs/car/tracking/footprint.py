"""Where the car stands, which is not where its silhouette is.

Its height shifts that away from the camera, and a hard shadow shifts it away from the lamp. Its
steering depends on neither, so the part of the offset that follows their directions is removed.
And a car does not slide sideways: it drifts across the tape only as its heading takes it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.integrate import cumulative_trapezoid

from sim2real import Array
from sim2real.rigs.car.tracking import line
from sim2real.rigs.car.tracking.poses import HEIGHT, HEIGHT_SIGMA, Poses
from sim2real.rigs.car.tracking.tape_map import TapeMap

# In car lengths. Sigmas are standard deviations.
SHADOW_SIGMA = 0.05
WANDER = 0.05  # of the true offset, from one length of travel to the next
STRIDE = 0.2  # between the frames that are compared
PERIOD = 0.075  # s between the frames in which the slip is measured
FEWEST = 15  # frames in a stretch
STRETCH, WORTH = 4.0, 8  # s, and its number of independent frames, as errors are correlated
KNOCK = 8  # times the usual slip in a frame, from which the car was pushed aside
LEAST_SLIP, USUAL_SLIP = 0.0005, 0.001  # lengths, that an outline seems to have
HEADING_SIGMA = 0.004  # rad, of a stretch's mean
HEIGHTS = np.linspace(0, 2 * HEIGHT, 61)
KIT_SIGMA = 0.045  # of the height that the kit's car seems to have, through an unknown lens
KIT_ODDS = 2  # before the clip is seen
STEEP = 0.3  # a mean slant beyond which errors of perspective pass for slip, and cost centimetres


def find_footprint(poses: Poses, tape_map: TapeMap) -> tuple[Poses, float]:
    """Its poses on the floor, and how many lengths its offsets may still be out."""
    # Only an outline gives a fine heading that is not itself taken from the travel.
    shows_height = poses.width and np.abs(poses.slants).mean() < STEEP
    footprint = poses.on_the_floor(_height_by_slip(poses, tape_map) if shows_height else HEIGHT)
    places, lengths = footprint.places, footprint.lengths
    travel = np.cumsum(np.abs(np.diff(places, prepend=places[0])) / lengths)
    chosen = np.unique(travel // STRIDE, return_index=True)[1]
    seen = tape_map.line_poses(footprint, chosen)
    on_line = (np.abs(seen["offset"]) < 0.4) & (np.abs(seen["heading"]) < 0.5)
    chosen, seen = chosen[on_line], seen[on_line]
    # The shift for one standard deviation each of height, and of shadow both ways.
    shadow = np.full(len(places), 0 if poses.width else SHADOW_SIGMA)
    shifts = np.column_stack([HEIGHT_SIGMA * poses.slants, shadow, 1j * shadow])
    sideways = (shifts[chosen] * (np.exp(1j * seen["heading"]) / poses.ways[chosen])[:, None]).imag
    if not len(chosen):
        return footprint, float(np.linalg.norm(shifts, axis=1).mean())
    # A steady offset may be real, so only changes count.
    changes, worth = sideways - sideways.mean(axis=0), STRIDE / WANDER**2
    covariance = np.linalg.inv(np.eye(3) + worth * changes.T @ changes)
    amounts = covariance @ (worth * changes.T @ seen["offset"])
    bias = np.sqrt(np.mean(np.sum(sideways @ covariance * sideways, axis=1)))
    if not poses.width:
        # No car follows a line from far beside it, so that much is put down to its shape.
        aside = abs(np.median(seen["offset"] - sideways @ amounts))
        bias = max(bias, aside) if aside > 2 * WANDER else bias
    return replace(footprint, places=places - lengths * (shifts @ amounts)), float(bias)


def stretches(
    seconds: Array, progress: Array, line_poses: Array, length: float
) -> Iterator[tuple[Array, Array, Array]]:
    """For about each `length` seconds with no corner: the frames, their offsets and some terms.

    The offsets are the centre's, and a sum of the terms explains them. Those are the drift for
    each unit of `progress` along the tape, that from a bend or an error in the heading, and 1.
    """
    known, heading = np.flatnonzero(np.isfinite(line_poses["offset"])), line_poses["heading"]
    for leg in np.split(known, np.flatnonzero(np.abs(np.diff(heading[known])) > line.SHARP) + 1):
        if len(leg) < FEWEST:
            continue
        count = min(round(np.ptp(seconds[leg]) / length), len(leg) // FEWEST)
        for within in np.array_split(leg, max(count, 1)):
            gone, lean = progress[within] - progress[within[0]], np.sin(heading[within])
            terms = cumulative_trapezoid(lean, gone, initial=0), gone, np.ones(len(gone))
            yield within, line_poses["offset"][within] - line.SENSOR * lean, np.column_stack(terms)


def _height_by_slip(poses: Poses, tape_map: TapeMap) -> float:
    """The height (lengths) at which the car slips least, if that is clearly not the kit's."""
    seconds, as_the_kit = poses.clip.seconds[poses.indices], poses.on_the_floor(HEIGHT)
    # With no floor to go by, it travels about a length a second.
    progress = as_the_kit.progress if poses.clip.shows_floor(poses.indices) else seconds
    chosen = np.unique(seconds // PERIOD, return_index=True)[1]
    line_poses = tape_map.line_poses(as_the_kit, chosen)
    slants = ((poses.slants / poses.ways)[chosen] * np.exp(1j * line_poses["heading"])).imag
    residuals = np.zeros(len(HEIGHTS))
    for within, offsets, terms in stretches(seconds[chosen], progress[chosen], line_poses, STRETCH):
        count = len(within)
        # It may turn about a point other than its centre, and be knocked aside.
        terms = np.column_stack([terms, np.sin(line_poses["heading"][within])])
        jumps = np.abs(np.diff(_residual(terms, offsets)))
        knocks = np.flatnonzero(jumps > KNOCK * np.median(jumps))
        terms = np.column_stack([terms, np.arange(count)[:, None] > knocks])
        # A last row says that the steady drift is probably small.
        prior = np.eye(1, terms.shape[1], 1) * np.sqrt(count / WORTH) * USUAL_SLIP / HEADING_SIGMA
        tried = offsets[:, None] - np.outer(slants[within], HEIGHTS - HEIGHT)
        slips = _residual(np.vstack([terms, prior]), np.vstack([tried, 0 * HEIGHTS]))
        residuals += WORTH / 2 * np.log(np.sum(slips**2, axis=0) / count + LEAST_SLIP**2)
    likelihood = np.exp(residuals.min() - residuals)
    kit = np.exp(-(((HEIGHTS - HEIGHT) / KIT_SIGMA) ** 2) / 2)
    differs = likelihood.mean() > KIT_ODDS * np.average(likelihood, weights=kit)
    return float(HEIGHTS[residuals.argmin()]) if differs else HEIGHT


def _residual(terms: Array, values: Array) -> Array:
    return values - terms @ np.linalg.lstsq(terms, values)[0]
