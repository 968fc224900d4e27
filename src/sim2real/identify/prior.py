"""The unknowns' priors, and the coordinates in which the solver works.

An unknown's value v has the coordinate

    z = (asinh(v / knee) − asinh(guess / knee)) / spread

so its guess is at 0, and its likely range is about ±1. Well above the knee that is a logarithm,
which suits a gain or a mass. Well below it, it is a straight line, which suits an offset.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals

TAILS = 3.0  # degrees of freedom of Student's t: a first guess is usually near, but may be far off
KNEE = 0.1  # of the top of a range that starts at 0
EFFECT_SPREADS = 5  # that span all that is plausible of an optional effect
WITHIN_GROUP = 0.3  # of the likely range: how much the members of a group usually differ


@dataclass(frozen=True)
class Unknown:
    """One number that a fit estimates.

    Attributes:
        guess: Where the search starts, and where it stays if the data say nothing.
        low, high: The bounds of the search.
        resolution: It counts as identified if half its 95% interval is less than this.
        likely: Its prior range. With none, any value within the bounds is about as likely. A range
            of no width makes it an optional effect, which is absent unless the data need it.
        trusted: Whether its prior is Gaussian, so that any other unknown moves far before it does.
        group: Unknowns of one group, such as the gains of similar motors, are probably alike.
    """

    guess: float
    low: float
    high: float
    resolution: float
    likely: tuple[float, float] | None = None
    trusted: bool = False
    group: str | None = None

    @classmethod
    def of(cls, prior: Params, name: str, resolution: float, guess: float | None = None) -> Self:
        """The parameter `name` of `prior`, searched over its whole plausible range."""
        return cls(prior[name] if guess is None else guess, *prior.plausible(name), resolution)

    @classmethod
    def near(cls, prior: Params, name: str, share: float = 1.0) -> Self:
        """A parameter whose range is its prior. It is identified within `share` of that range."""
        likely, plausible = prior.parameters[name].range, prior.plausible(name)
        low, high = min(plausible[0], likely[0]), max(plausible[1], likely[1])
        width = likely[1] - likely[0] or 2 * (high - low) / EFFECT_SPREADS
        return cls(prior[name], low, high, share * width / 2, likely)

    @property
    def is_optional(self) -> bool:
        return self.likely is not None and self.likely[0] == self.likely[1]

    @property
    def scale(self) -> tuple[float, float, float]:
        """The knee and the spread of its coordinate, and its resolution as a distance in that."""
        knee = 10 * (self.high - self.low)  # so high that the coordinate is a straight line
        if self.likely and self.low > 0:
            knee = self.low / 10
        elif self.likely and self.low == 0 and not self.is_optional:
            knee = KNEE * self.likely[1]
        ends = self.likely if self.likely and not self.is_optional else (self.low, self.high)
        spreads = EFFECT_SPREADS if self.is_optional else 2
        spread = np.ptp(np.arcsinh(np.divide(ends, knee))) / spreads
        return knee, spread, self.resolution / (np.ptp(ends) / spreads)


class Prior:
    """A point has a coordinate for each unknown, and then one for the centre of each group.

    The prior is a product of independent terms r = B·z. A term is z itself for an unknown of no
    group and for a group's centre. For a member it is (z − centre) / WITHIN_GROUP.
    """

    def __init__(self, unknowns: Mapping[str, Unknown]) -> None:
        self.unknowns, self.names, each = unknowns, list(unknowns), list(unknowns.values())
        table = np.reshape([(u.guess, u.low, u.high, *u.scale) for u in each], (-1, 6))
        guess, self._low, self._high, self._knee, self._spread, self.resolutions = table.T
        self._guess = np.clip(guess, self._low, self._high)
        self._origin = np.arcsinh(self._guess / self._knee)
        groups = list(dict.fromkeys(unknown.group for unknown in each if unknown.group))
        self._members = np.array(
            [[unknown.group == group for unknown in each] for group in groups], bool
        ).reshape(len(groups), len(each))
        self.size = len(each) + len(groups)
        self._terms = np.eye(self.size)
        for group, member in np.argwhere(self._members):
            self._terms[member, [member, len(each) + group]] = 1 / WITHIN_GROUP, -1 / WITHIN_GROUP
        trusted = np.array([unknown.trusted for unknown in each], bool)
        self._is_gaussian = np.r_[trusted, (self._members & trusted).any(axis=1)]
        self.bounds = np.array([self._point_of(self._low), self._point_of(self._high)])

    def values(self, points: Array) -> Signals:
        """Each unknown's value at a point, or at each of trial × coordinate points."""
        own = points[..., : len(self.names)]
        values = self._knee * np.sinh(self._origin + self._spread * own)
        is_lowest = own <= self.bounds[0, : len(self.names)] + 1e-12  # or 0 would be 1e-18
        values = np.where(is_lowest, self._low, values)
        values = np.where(own == 0, self._guess, np.clip(values, self._low, self._high))
        return dict(zip(self.names, np.moveaxis(values, -1, 0), strict=True))

    def moved(self, point: Array, values: Mapping[str, float]) -> Array:
        """`point` with these values. A group's centre goes to the median of those that it has."""
        own = self._point_of(np.array([values.get(name, 0.0) for name in self.names]))
        given, count = self.among(values), len(self.names)
        for group in np.flatnonzero(given[count:]):
            own[count + group] = np.median(own[:count][self._members[group] & given[:count]])
        return np.clip(np.where(given, own, point), *self.bounds)

    def among(self, names: Collection[str]) -> Array:
        """Which coordinates move if these unknowns do."""
        own = np.array([name in names for name in self.names], bool)
        return np.r_[own, (self._members & own).any(axis=1)]

    def penalty(self, points: Array) -> Array:
        """−2·log of the density: Σ (ν + 1)·log(1 + r²/ν), or r² for a Gaussian term."""
        squares = np.square(points @ self._terms.T)
        heavy = (TAILS + 1) * np.log1p(squares / TAILS)
        return np.where(self._is_gaussian, squares, heavy).sum(axis=-1)

    def precision(self, point: Array) -> Array:
        """The precision of the zero-mean Gaussian that has this prior's gradient at `point`."""
        weights = (TAILS + 1) / (TAILS + np.square(self._terms @ point))
        return self._terms.T @ (np.where(self._is_gaussian, 1, weights)[:, None] * self._terms)

    def _point_of(self, values: Array) -> Array:
        own = (np.arcsinh(values / self._knee) - self._origin) / self._spread
        return np.r_[own, [own[members].mean() for members in self._members]]
