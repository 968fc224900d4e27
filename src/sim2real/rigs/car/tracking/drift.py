"""A car does not slide sideways: it drifts across the tape only as its heading takes it."""

from collections.abc import Iterator

import numpy as np
from scipy.integrate import cumulative_trapezoid

from sim2real import Array
from sim2real.rigs.car.tracking import line
from sim2real.rigs.car.tracking.poses import HEIGHT

FEWEST = 15  # frames in a stretch
STRETCH, WORTH = 4.0, 8  # s, and its number of independent frames, as errors are correlated
KNOCK = 8  # times the usual slip in a frame, from which the car was pushed aside
# In car lengths. Sigmas are standard deviations.
LEAST_SLIP, USUAL_SLIP = 0.0005, 0.001  # that an outline seems to have
HEADING_SIGMA = 0.004  # rad, of a stretch's mean
HEIGHTS = np.linspace(0, 2 * HEIGHT, 61)
KIT_SIGMA = 0.045  # of the height that the kit's car seems to have, through an unknown lens
KIT_ODDS = 2  # before the clip is seen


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


def height_by_slip(seconds: Array, progress: Array, line_poses: Array, slants: Array) -> float:
    """The height (lengths) at which the car slips least, if that is clearly not the kit's.

    The `line_poses` are for the kit's height, and `slants` are the view's, across the tape.
    """
    residuals = np.zeros(len(HEIGHTS))
    for within, offsets, terms in stretches(seconds, progress, line_poses, STRETCH):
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
    as_the_kit = np.average(
        likelihood, weights=np.exp(-(((HEIGHTS - HEIGHT) / KIT_SIGMA) ** 2) / 2)
    )
    return (
        float(HEIGHTS[residuals.argmin()]) if likelihood.mean() > KIT_ODDS * as_the_kit else HEIGHT
    )


def _residual(terms: Array, values: Array) -> Array:
    return values - terms @ np.linalg.lstsq(terms, values)[0]
