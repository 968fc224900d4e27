"""A robust smoother of odometry, which drifts, and noisy absolute measurements."""

import numpy as np
from scipy.linalg import solveh_banded

from sim2real import Array

OUTLIER = 2.0  # standard deviations, at which a measurement counts for half
FAINT = 1e-9  # a weight that only keeps the equations solvable


def smoothed(
    steps: Array, step_sigmas: Array, measurements: Array, fix_sigmas: Array
) -> tuple[Array, Array]:
    """The path x and its standard deviation, from its steps and measurements of it.

    It fits x[i] − x[i − 1] = steps[i] and x[i] = measurements[i]. A measurement may be NaN, and the
    first step is ignored.
    """
    path, links = np.cumsum(steps), 1 / step_sigmas[1:] ** 2
    gaps = np.nan_to_num(measurements - path)
    weights = stated = np.where(np.isfinite(measurements), 1 / fix_sigmas**2, 0) + FAINT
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
