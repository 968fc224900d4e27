"""Figures over episodes, with their 95% intervals."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from sim2real.core.signals import Array

# These few formulas are written out because scipy.stats takes most of a second to import.
Z = 1.959963984540054  # standard deviations that hold 95% of a normal distribution


@dataclass(frozen=True)
class Statistic:
    value: float
    interval: tuple[float, float] | None = None
    is_mean: bool = True  # only a mean has an interval
    runs: int | None = None  # that it is a fraction of, if each gave yes or no

    def as_json(self, name: str) -> dict[str, Any]:
        interval = {f"{name}_interval": self.interval and list(self.interval)}
        return {name: self.value} | (interval if self.is_mean else {})


def proportion(values: Array) -> Statistic:
    """A mean within 0 to 1, with an interval that stays there.

    That is Wilson's where each episode gives yes or no, and Student's where each gives a fraction.
    """
    if values.dtype != bool:
        return mean(values, most=1)
    fraction, pull = float(values.mean()), Z**2 / len(values)
    centre = (fraction + pull / 2) / (1 + pull)
    half = math.sqrt(pull * fraction * (1 - fraction) + pull**2 / 4) / (1 + pull)
    interval = centre - half if fraction > 0 else 0.0, centre + half if fraction < 1 else 1.0
    return Statistic(fraction, interval, runs=len(values))


def mean(values: Array, most: float = np.inf) -> Statistic:
    """A mean with Student's interval, which one value cannot give.

    The interval ends at `most`, and at 0 for a magnitude such as a speed.
    """
    centre = float(np.mean(values))
    if len(values) < 2 or not np.isfinite(centre):
        return Statistic(centre)
    half = half_width(values)
    least = 0.0 if values.min() >= 0 else -np.inf
    return Statistic(centre, (max(centre - half, least), min(centre + half, most)))


def standard_error(values: Array) -> float:
    return float(np.std(values, ddof=1) / math.sqrt(len(values)))


def half_width(values: Array) -> float:
    """Of Student's 95% interval on the mean."""
    return float(scipy.special.stdtrit(len(values) - 1, 0.975)) * standard_error(values)
