"""The part of the data that a fit does not see, and its error there before and after."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sim2real.core.figures import Figure
from sim2real.core.sheets import Sheet
from sim2real.core.signals import Array, rms
from sim2real.identify.channel import Channel
from sim2real.identify.run import FEWEST_IN_WINDOW, Run

ONE_IN = 5  # stretches of a run is held out
SHORTEST_STRETCH = 4.0  # s, unless the run is so short that it has only one
MOST_STRETCHES = 4  # of a run
MOST_HELD_OUT = 0.5  # the largest fraction of a signal's motion that may be held out
RELATIVE = "of the motion"
POOR = 0.35  # of a signal's motion: an error that means something is not modelled
WORSE = 1.5  # times a signal's error before the fit


def split(runs: Sequence[Run], signals: Collection[str]) -> tuple[list[Run], list[Run]]:
    """Hold out a fifth of each run. Returns the runs to fit, and the runs to check on.

    The two differ only in their `hidden` readings. Every run is split, because runs show different
    things. Of the five ways to take every fifth stretch, it takes the one that holds out nearest to
    a fifth of each signal's motion.

    Args:
        runs: The data.
        signals: The names of the signals that will be predicted.
    """
    motions = [np.array([_motion(run, name) for name in signals]) for run in runs]
    totals = np.maximum(sum(each.sum(axis=1) for each in motions), 1e-12)
    fitted, held_out = [], []
    for run, motion in zip(runs, motions, strict=True):
        count = np.clip(run.seconds[-1] // (ONE_IN * SHORTEST_STRETCH), 1, MOST_STRETCHES)
        rows = np.arange(len(run.seconds))
        choices = (rows * ONE_IN * count // len(rows)) % ONE_IN == np.arange(ONE_IN)[:, None]
        fractions = choices @ motion.T / totals
        misses = np.abs(fractions - motion.sum(axis=1) / totals / ONE_IN).sum(axis=1)
        held = choices[np.argmin(misses + 100 * (fractions > MOST_HELD_OUT).any(axis=1))]
        held = held & (held.sum() >= FEWEST_IN_WINDOW)
        fitted.append(replace(run, hidden=run.hidden | held))
        held_out.append(replace(run, hidden=run.hidden | ~held))
    return fitted, held_out


@dataclass(frozen=True, repr=False)
class HeldOut:
    """The held-out signals, as predicted by the first guesses and by the fitted params.

    If all signals have one unit, the error is their RMS in it. If not, it is the geometric
    mean of each signal's RMS error over its motion, so that a halving counts the same in each.
    """

    channels_before: Mapping[str, Channel]
    channels_after: Mapping[str, Channel]
    runs: Sequence[Run] = ()

    def __repr__(self) -> str:
        return f"HeldOut(before={self.before:.3g}, after={self.after:.3g}, unit={self.unit!r})"

    @property
    def before(self) -> float:
        return self._error(self.channels_before)

    @property
    def after(self) -> float:
        return self._error(self.channels_after)

    @property
    def unit(self) -> str:
        units = {each.unit for each in self.channels_before.values()}
        return units.pop() if len(units) == 1 else RELATIVE

    @property
    def is_worse(self) -> bool:
        return self.after > self.before

    @property
    def unexplained(self) -> float:
        """The largest error of any signal after the fit, as a fraction of its motion."""
        return max(e.rms / max(e.motion, e.tolerance) for e in self.channels_after.values())

    @property
    def sentence(self) -> str:
        before, after = map(self.shown, (self.before, self.after))
        change = f"is {after}" if before == after else f"went from {before} to {after}"
        basis = " of the signals' motion" if self.unit == RELATIVE else ""
        return f"On held-out data, the RMS error {change}{basis}."

    def shown(self, error: float) -> str:
        return f"{100 * error:.3g}%" if self.unit == RELATIVE else f"{error:.3g} {self.unit}"

    def misses(self) -> list[str]:
        """A sentence for each signal that is predicted too poorly to train on."""
        misses = []
        for name, each in self.channels_after.items():
            before = self.channels_before[name].rms
            allowed = min(POOR * each.motion, WORSE * before)
            if each.rms > max(allowed, each.tolerance):
                misses.append(
                    f"the held-out error in {name} is {each.rms:.2g} {each.unit}, but it moves by "
                    f"{each.motion:.2g}; with the first guesses the error was {before:.2g}"
                )
        return misses

    def described(self) -> dict[str, Any]:
        signals = {
            name: {"before": self.channels_before[name].rms, "after": each.rms, "unit": each.unit}
            for name, each in self.channels_after.items()
        }
        seconds = [run.shown_seconds[-1] for run in self.runs]
        return {
            "before": self.before,
            "after": self.after,
            "unit": self.unit,
            "signals": signals,
            "seconds": float(sum(seconds)),
            "runs": [run.name for run, each in zip(self.runs, seconds, strict=True) if each],
            "whole_runs": False,  # stretches of each run are held out
        }

    def sheet(self) -> Sheet:
        rows = [
            [name, each.unit, self.channels_before[name].rms, each.rms, each.motion]
            for name, each in self.channels_after.items()
        ]
        header = ["signal", "unit", "before the fit", "after the fit", "signal's motion"]
        return Sheet("RMS error on held-out data", header, rows)

    def figures(self) -> list[Figure]:
        return [
            each.figure(f"{name}, held out", before=self.channels_before[name])
            for name, each in self.channels_after.items()
        ]

    def _error(self, channels: Mapping[str, Channel]) -> float:
        errors = np.array([each.rms for each in channels.values()])
        if self.unit != RELATIVE:
            return rms(errors)
        scales = [max(each.motion, each.tolerance) for each in self.channels_before.values()]
        return float(np.exp(np.mean(np.log(np.maximum(errors / scales, 1e-4)))))


def _motion(run: Run, name: str) -> Array:
    """A signal's squared change around each reading. Squaring makes noise count for little."""
    signal, apart = run.state(name), max(round(0.1 / np.median(run.ticks)), 1)
    changes = np.nan_to_num(signal[apart:] - signal[:-apart])
    return np.pad(np.square(changes), (0, len(signal) - len(changes))) * np.logical_not(run.hidden)
