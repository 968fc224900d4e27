"""Statistics of how a robot moved, which do not depend on when each disturbance came."""

from collections.abc import Sequence

import numpy as np

from sim2real.core.signals import Array
from sim2real.identify.run import Run
from sim2real.rig.specs.robot import RobotSpec
from sim2real.rig.topics import BOARD_TIME

OCTAVES = 6  # the slowest has a period of about 80 ticks
FEWEST_DIFFERENCES = 3  # from which an amplitude is taken
SAME_RATE = 0.25  # a log whose rows are within this fraction of a tick has one for each tick


def sensors_of(rig: RobotSpec) -> list[str]:
    """Those that are described, which is all but the clock. The commands follow them."""
    return [name for name in rig.sensors if name != BOARD_TIME]


def described(rig: RobotSpec, traces: Sequence[Array]) -> Array:
    """Each signal's mean, and then its amplitude in each octave, as run × signal × statistic.

    Args:
        traces: For each sensor and then each command, tick × run, with NaN after a run's end.
    """
    angles = [n for n, name in enumerate(sensors_of(rig)) if rig.sensors[name].unit == "rad"]
    statistics = []
    for index, trace in enumerate(traces):
        if index in angles and (np.abs(np.diff(trace, axis=0)) > np.pi).any():
            trace = np.unwrap(trace, axis=0)
        statistics.append([mean_of_known(trace), *_amplitudes(trace)])
    return np.array(statistics, float).transpose(2, 0, 1)


def of_run(run: Run, rate: float) -> Array:
    """`described` for a real run whose policy ticked at `rate`. NaN where it cannot tell."""
    ticks = np.arange(len(run.seconds))
    if abs(run.ticks.mean() * rate - 1) > SAME_RATE:
        times = np.arange(0, run.seconds[-1], 1 / rate)
        ticks = np.rint(np.interp(times, run.seconds, ticks)).astype(int)
    sensors = sensors_of(run.rig)
    assert run.commands is not None
    logged = [run[name] for name in sensors] + [run.commands[name] for name in run.rig.commands]
    filled = [run.state(name) for name in sensors] + logged[len(sensors) :]
    traces = [np.where(run.skipped, np.nan, each)[ticks, None] for each in filled]
    statistics = described(run.rig, traces)[0]
    for each, samples in zip(statistics, logged, strict=True):
        # A signal says nothing of what is faster than its samples.
        apart = len(ticks) / max(np.isfinite(samples).sum(), 1e-9)
        each[1:][2.0 ** np.arange(OCTAVES) < apart / (1 + SAME_RATE)] = np.nan
    return statistics


def mean_of_known(values: Array, fewest: int = 1) -> Array:
    """Along the first axis, leaving out NaN. It is NaN where too few are left."""
    count = np.isfinite(values).sum(axis=0)
    return np.where(count >= fewest, np.nansum(values, axis=0) / np.maximum(count, 1), np.nan)


def _amplitudes(trace: Array) -> list[Array]:
    """The RMS second difference of the means of 1, 2, 4 … ticks, which a steady drift leaves 0."""
    amplitudes = []
    for _ in range(OCTAVES):
        squares = np.square(np.diff(trace, 2, axis=0))
        amplitudes.append(np.sqrt(mean_of_known(squares, FEWEST_DIFFERENCES)))
        trace = (trace[:-1:2] + trace[1::2]) / 2
    return amplitudes
