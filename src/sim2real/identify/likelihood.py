"""How likely the simulator finds the scores of some real runs.

Each simulated robot repeats all the runs, keeping its parameters as the real robot did. If the
simulator is right, the real robot is just one more of them, and its rank among them is a p-value.
That assumes nothing of a score's distribution, so it holds for yes or no and for a capped time.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real.core.signals import Array

LEVEL = 0.05  # the most that the chance of any false alarm may be, over all the runs
MODEL_ERROR = 0.02  # of a score's size: no model is more exact, so so much is forgiven


@dataclass(frozen=True)
class Likelihood:
    """Each p-value allows for all the others, so any that is at most `LEVEL` is an alarm.

    Attributes:
        as_extreme: For each run, the fraction of its episodes that lie as far out on its side.
        runs: For each run, the p-value of its score.
        groups: For each group, that of its runs' being higher or lower together.
        together: That of all runs' being higher, lower or more scattered than simulated ones.
    """

    as_extreme: list[float]
    runs: list[float]
    groups: dict[Hashable, float]
    together: float

    @property
    def p_value(self) -> float:
        return min(*self.runs, *self.groups.values(), self.together)


def likelihood(
    real: Sequence[float], simulated: Sequence[Array], groups: Sequence[Hashable]
) -> Likelihood:
    """Test real runs against their simulations.

    Args:
        real: Each run's score.
        simulated: Each run's episodes, with one for each simulated robot, in the same order.
        groups: For each run, what it shares with its repeats, such as its policy.
    """
    # Robot × run, with the real robot first.
    scores = np.column_stack([_column(*each) for each in zip(real, simulated, strict=True)])
    below, above = _count_at_most(scores), _count_at_most(-scores)
    ranks, names = below - above, list(dict.fromkeys(groups))
    members = np.array([[group == name for name in names] for group in groups])
    # Each question gives robot × test, in which lower is more unusual.
    questions = [
        _usualness(scores),
        _usualness(ranks @ members),
        _usualness(ranks.sum(axis=1, keepdims=True)),
        np.log(np.minimum(below, above)).sum(axis=1, keepdims=True),
    ]
    # Westfall and Young's correction: a test is compared with each robot's most unusual one.
    worst = [np.sort(each.min(axis=1)) for each in questions]
    places = [np.searchsorted(w, each, "right") for w, each in zip(worst, questions, strict=True)]
    worst_of_all = np.sort(np.hstack(places).min(axis=1))
    of_runs, of_groups, bias, scatter = (
        (np.searchsorted(worst_of_all, each[0], "right") / len(scores)).tolist() for each in places
    )
    as_extreme = (np.minimum(below, above)[0] - 1) / (len(scores) - 1)
    by_group = dict(zip(names, of_groups, strict=True))
    return Likelihood(as_extreme.tolist(), of_runs, by_group, min(bias + scatter))


def _column(real: float, episodes: Array) -> Array:
    """The real score, less what is forgiven, and then the simulated ones."""
    scores = np.r_[real, episodes]
    # An episode may have no score, as for the time of something that never happened.
    is_missing, size = np.isnan(scores), np.abs(scores[np.isfinite(scores)]).max()
    scores[is_missing] = np.resize(episodes[~is_missing[1:]], is_missing.sum())
    scores = np.nan_to_num(scores, posinf=2 * size + 1, neginf=-2 * size - 1)
    if episodes.dtype != bool:
        usual = np.median(scores[1:])
        forgiven = MODEL_ERROR * max(abs(real), abs(usual))
        scores[0] = np.clip(usual, real - forgiven, real + forgiven)
    return scores


def _count_at_most(values: Array) -> Array:
    """For each entry, how many of its column are no greater."""
    return np.column_stack([np.searchsorted(np.sort(each), each, "right") for each in values.T])


def _usualness(values: Array) -> Array:
    """How many of its column lie as far out as each entry. Its distance breaks ties."""
    distances = np.abs(values - values.mean(axis=0))
    distances /= np.linalg.norm(distances, axis=0) + 1e-12
    return np.minimum(_count_at_most(values), _count_at_most(-values)) - distances
