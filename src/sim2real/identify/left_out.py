"""How well a fit predicts the scores of policies that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from sim2real.core.figures import Figure, Line
from sim2real.core.sheets import Sheet, with_unit
from sim2real.core.signals import Array

RESAMPLES = 1000
# The mean error of a good fit is at most this multiple of what chance alone would give, plus this
# fraction of the largest score.
OF_CHANCE, OF_SCORE = 1.5, 0.1


@dataclass(frozen=True)
class LeftOutPolicy:
    """One policy's mean score: in its real runs, with the first guesses, and with the fit.

    Attributes:
        chance: The mean error of so few real runs, if the fitted simulator were right.
    """

    name: str
    runs: int
    real: float
    before: float
    after: float
    chance: float

    @classmethod
    def of(cls, name: str, runs: Sequence[tuple[float, Array, Array]]) -> "LeftOutPolicy":
        """Each run is its real score, and those of its simulated episodes before and after."""
        real, before, after = np.mean([[np.mean(each) for each in run] for run in runs], axis=0)
        rng = np.random.default_rng(0)
        repeats = np.mean([rng.choice(run[2], RESAMPLES) for run in runs], axis=0)
        chance = np.abs(repeats - after).mean()
        return cls(name, len(runs), float(real), float(before), float(after), float(chance))


@dataclass(frozen=True)
class LeftOut:
    """The mean absolute error of the policies' main `score`, each from a fit that left it out."""

    policies: Sequence[LeftOutPolicy]
    score: str
    unit: str

    @property
    def before(self) -> float:
        return float(np.mean([abs(each.before - each.real) for each in self.policies]))

    @property
    def after(self) -> float:
        return float(np.mean([abs(each.after - each.real) for each in self.policies]))

    @property
    def chance(self) -> float:
        return float(np.mean([each.chance for each in self.policies]))

    @property
    def rank_correlation(self) -> float | None:
        """Spearman's, of predicted and real scores. None if there is too little to rank."""
        real, after = np.transpose([(each.real, each.after) for each in self.policies])
        if len(real) < 3 or not (np.ptp(real) and np.ptp(after)):
            return None
        return float(scipy.stats.spearmanr(real, after).statistic)

    @property
    def sentence(self) -> str:
        policies = f"{len(self.policies)} left-out polic{'ies' if self.policies[1:] else 'y'}"
        return (
            f"On {policies}, the mean error in {self.score} "
            f"went from {self.shown(self.before)} to {self.shown(self.after)}; so few real runs "
            f"would give {self.shown(self.chance)} by chance alone."
        )

    def shown(self, error: float) -> str:
        return f"{error:.3g} {self.unit}".strip()

    def misses(self) -> list[str]:
        """A sentence, if the scores are predicted too poorly to train on."""
        largest = max(max(abs(each.real), abs(each.after)) for each in self.policies)
        if self.after <= OF_CHANCE * self.chance + OF_SCORE * largest:
            return []
        worst = max(self.policies, key=lambda each: abs(each.after - each.real))
        return [
            f"it mispredicts the policies, most of all {worst.name}, whose "
            f"{self.score} was {self.shown(worst.real)} and not {self.shown(worst.after)}"
        ]

    def described(self) -> dict[str, Any]:
        return {
            "before": self.before,
            "after": self.after,
            "unit": self.unit,
            "score": self.score,
            "chance": self.chance,
            "rank_correlation": self.rank_correlation,
            "policies": {
                each.name: {key: getattr(each, key) for key in ("runs", "real", "before", "after")}
                for each in self.policies
            },
        }

    def sheet(self) -> Sheet:
        rows = [[p.name, p.runs, p.real, p.before, p.after] for p in self.policies]
        header = ["policy", "runs", "real", "before the fit", "after the fit"]
        return Sheet(f"Mean {with_unit(self.score, self.unit)} of left-out policies", header, rows)

    def figures(self) -> list[Figure]:
        scores = np.transpose([(each.real, each.before, each.after) for each in self.policies])
        ends, label = np.array([scores.min(), scores.max()]), with_unit(self.score, self.unit)
        lines = [
            Line("", ends, ends, "k:"),
            Line("first guesses", scores[0], scores[1], "C7x"),
            Line("fitted without that policy", scores[0], scores[2], "C0o"),
        ]
        title = "Each policy's mean score"
        return [Figure(title, f"real {label}", f"predicted {label}", lines, to_scale=True)]
