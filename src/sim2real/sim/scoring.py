"""Each episode's scores, kept up tick by tick."""

from collections.abc import Mapping

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.rig.checks import one_each
from sim2real.rig.terms import Score
from sim2real.rig.world import World


class Tally:
    """One score in every world, over the ticks at which it has a value."""

    def __init__(self, score: Score, world: World) -> None:
        self._score, self._world = score, world
        self._ticks, self._sum, self._squares = np.zeros((3, world.count))
        self._kept = np.full(world.count, np.nan)  # the last value, or the largest
        self._is_flag = False

    def reset(self, rows: Array) -> None:
        self._ticks[rows] = self._sum[rows] = self._squares[rows] = 0
        self._kept[rows] = np.nan

    def add(self, counted: Array) -> None:
        value = one_each(self._score.value(self._world), self._world.count, "a score")
        self._is_flag = value.dtype == bool
        if self._score.during == "end":
            self._kept = np.where(counted, value, self._kept)
        elif self._score.during == "max":
            self._kept = np.where(counted, np.fmax(self._kept, value), self._kept)
        else:
            counted = counted & ~np.isnan(value)
            value = np.where(counted, value, 0.0)
            self._ticks += counted
            self._sum += value
            self._squares += value**2

    def result(self, full_length: Array) -> Array:
        during, world = self._score.during, self._world
        if during in ("end", "max"):
            return self._kept == 1 if self._is_flag else self._kept.copy()
        ticks = np.where(self._ticks > 0, self._ticks, np.nan)
        mean, mean_square = self._sum / ticks, self._squares / ticks
        if during == "share":
            cut_short = world.failed & np.isfinite(full_length)
            return mean * np.where(cut_short, world.time / full_length, 1)
        if during == "std":  # of fewer than two values, 0
            return np.sqrt(np.fmax(mean_square - mean**2, 0))
        return np.sqrt(mean_square) if during == "rms" else mean


class Scoring:
    def __init__(self, world: World, scores: Mapping[str, Score]) -> None:
        self._tallies = {name: Tally(score, world) for name, score in scores.items()}

    def reset(self, rows: Array) -> None:
        for tally in self._tallies.values():
            tally.reset(rows)

    def add(self, counted: Array) -> None:
        for tally in self._tallies.values():
            tally.add(counted)

    def results(self, full_length: Array) -> Signals:
        return {name: tally.result(full_length) for name, tally in self._tallies.items()}
