"""Figures over episodes, with their 95% intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from sim2real.core.signals import Array


@dataclass(frozen=True)
class Statistic:
    value: float
    interval: tuple[float, float] | None = None
    is_mean: bool = True  # only a mean has an interval
    runs: int | None = None  # that it is a share of, if each gave yes or no

    def as_json(self, name: str) -> dict[str, Any]:
        interval = {f"{name}_interval": self.interval and list(self.interval)}
        return {name: self.value} | (interval if self.is_mean else {})


def proportion(values: Array) -> Statistic:
    """A mean within 0 to 1, with an interval that stays there.

    That is Wilson's where each episode gives yes or no, and Student's where each gives a share.
    """
    if values.dtype != bool:
        return mean(values, most=1)
    test = scipy.stats.binomtest(int(values.sum()), len(values))
    low, high = np.clip(test.proportion_ci(method="wilson"), 0, 1).tolist()
    return Statistic(float(values.mean()), (low, high), runs=len(values))


def mean(values: Array, most: float = np.inf) -> Statistic:
    """A mean with Student's interval, which one value cannot give.

    The interval ends at `most`, and at 0 for a magnitude such as a speed.
    """
    centre = float(np.mean(values))
    if len(values) < 2 or not np.isfinite(centre):
        return Statistic(centre)
    half = float(scipy.stats.t.ppf(0.975, len(values) - 1) * scipy.stats.sem(values))
    least = 0.0 if values.min() >= 0 else -np.inf
    return Statistic(centre, (max(centre - half, least), min(centre + half, most)))
