"""Finds a value of one parameter beyond which a policy's score is very different."""

from dataclasses import dataclass

import numpy as np

from sim2real.core.signals import Array, Signals

STEEP = 0.25  # of the size of a high score: the least step that is a cliff
FEWEST_BEYOND = 8  # episodes on either side
SHUFFLES = 100  # of the scores, none of which may show so clear a step


@dataclass(frozen=True)
class Cliff:
    """The mean score is `below` where `parameter` is under `edge`, and `above` where it is over.

    Attributes:
        values, scores: Those of each episode in which it was found.
    """

    parameter: str
    edge: float
    below: float
    above: float
    values: Array
    scores: Array


def find_cliff(robots: Signals, scores: Array) -> Cliff | None:
    """The one step that explains most of the scores' variance, if it is steep and is not chance.

    Args:
        robots: Each episode's parameters.
        scores: Each episode's score.
    """
    is_scored = np.isfinite(scores)
    scores, count = scores[is_scored].astype(float), int(is_scored.sum())
    if count < 2 * FEWEST_BEYOND or not np.ptp(scores):
        return None
    sizes = np.arange(FEWEST_BEYOND, count - FEWEST_BEYOND + 1)  # of the lower side
    rng, deviations = np.random.default_rng(0), scores - scores.mean()
    tried = np.array([deviations, *(rng.permutation(deviations) for _ in range(SHUFFLES))])
    best, by_chance, cliff = 0.0, 0.0, None
    for name, drawn in robots.items():
        order = np.argsort(values := drawn[is_scored])
        values, ordered = values[order], scores[order]
        # The variance that a step after each of `sizes` episodes explains, but for a constant.
        explained = np.cumsum(tried[:, order], axis=1)[:, sizes - 1] ** 2 / sizes / (count - sizes)
        explained *= values[sizes] > values[sizes - 1]
        by_chance = max(by_chance, explained[1:].max())
        if explained[0].max() > best:
            best, size = explained[0].max(), sizes[explained[0].argmax()]
            below, above = float(ordered[:size].mean()), float(ordered[size:].mean())
            edge = float(values[size - 1 : size + 1].mean())
            cliff = Cliff(name, edge, below, above, values, ordered)
    if not cliff or best <= by_chance * (1 + 1e-9):
        return None
    high = max(np.quantile(np.abs(scores), 0.95), abs(cliff.above), abs(cliff.below))
    return cliff if abs(cliff.above - cliff.below) >= STEEP * high else None
