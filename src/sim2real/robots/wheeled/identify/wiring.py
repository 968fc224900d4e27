"""Finds reversed or swapped signals in logs before a fit, which would take minutes to fail."""

from collections.abc import Sequence

import numpy as np
import scipy

from sim2real.core.signals import Array, Signals
from sim2real.identify.conventions import described
from sim2real.identify.finding import Mistake
from sim2real.identify.run import Run
from sim2real.robots.wheeled.kinds import SIDES, WHEELS
from sim2real.robots.wheeled.real.odometer import distances_and_turns
from sim2real.robots.wheeled.real.signs import Fault, as_conventions, corrected, likeliest_faults

TICK, RESPONSE = 0.1, 0.2  # s between the samples that are compared, and that a robot lags by
AVERAGED = 5  # samples
VARIED = 0.04  # the standard deviation of a command whose effect can be seen
DISAGREES, AGREES = 0.3, 0.6  # correlations between a reading and what was commanded


def miswiring(runs: Sequence[Run]) -> Mistake | None:
    """The fewest faults with which every reading follows the commands, if some does not."""
    names = [n for n in ("speed", "yaw", "yaw_rate", *WHEELS) if all(run.has(n) for run in runs)]
    parts = [_sampled(run, names) for run in runs]
    signals = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if min(_correlations(signals, ()), default=1) > DISAGREES:
        return None
    best, *rivals = likeliest_faults(
        list(signals), lambda faults: sum(1 - each for each in _correlations(signals, faults))
    )
    if min(_correlations(signals, best), default=0) < AGREES:
        return None
    mistake, *others = (described([as_conventions(each)], runs[0].rig) for each in (best, *rivals))
    alternatives = "".join(f" Or else: {each.statement}" for each in others[:2])
    return Mistake(mistake.cause, mistake.statement + alternatives, mistake.declaration)


def _sampled(run: Run, names: Sequence[str]) -> Signals:
    """The commands and these readings on one slow clock. `yaw` becomes its own rate."""
    times, sampled = np.arange(0, max(run.seconds[-1] - RESPONSE, 2 * TICK), TICK), {}
    for name, values in {**(run.commands or {}), **{name: run[name] for name in names}}.items():
        known = np.isfinite(values)
        values = np.interp(times + RESPONSE * (name in names), run.seconds[known], values[known])
        values = np.gradient(np.unwrap(values), TICK) if name == "yaw" else values
        sampled[name] = scipy.ndimage.uniform_filter1d(values, AVERAGED)
    return sampled


def _correlations(signals: Signals, faults: Sequence[Fault]) -> list[float]:
    """Of each sensor's speed and turning with those commanded, once these faults are undone."""
    named = corrected(signals, faults)
    if "throttle" in named:
        commanded = named["throttle"], named["throttle"] * named["steering"]
    else:
        commanded = (named["left"] + named["right"]) / 2, (named["right"] - named["left"]) / 2
    motions = zip(commanded, distances_and_turns(named, 1), strict=True)
    pairs = [(sent, seen) for sent, sensed in motions for seen in sensed.values()]
    for side, wheel in zip(SIDES, WHEELS, strict=True):
        pairs += [(named.get(side, commanded[0]), named[wheel])] if wheel in named else []
    return [_correlation(sent, seen) for sent, seen in pairs if np.std(sent) > VARIED]


def _correlation(sent: Array, seen: Array | float) -> float:
    return float(np.corrcoef(sent, seen)[0, 1]) if np.ptp(seen) else 0.0
