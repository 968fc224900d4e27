"""Statistics of a run's signals, and estimates of the signals that were not logged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.identify.replay import Replay
from sim2real.identify.residuals import WindowResiduals
from sim2real.identify.run import BREAK, FEWEST_IN_WINDOW, FEWEST_READINGS, Run
from sim2real.identify.stage import Stage
from sim2real.rig.topics import BOARD_TIME
from sim2real.rig.world import evaluate

SMOOTHING = 0.004  # s, over which positions are averaged before a speed is taken from them
MEDIAN_SIZE = 0.6745  # of Gaussian noise, in standard deviations
LEAST_NOISE = 2e-5
REGULAR = 0.5  # the fraction of a slow sensor's changes that must be one period apart
MISSED = 3.5  # periods without a sample that make a dropout
# The number and length (s) of the windows in which a sensor is tested.
PROBES, PROBE_SECONDS = 8, 0.3


def noise(runs: Sequence[Run], name: str) -> float:
    """A signal's noise, or the error of its rounding if that is more. Sudden moves do not count."""
    changes = np.abs(np.concatenate([np.diff(run[name]) for run in runs if run.has(name)]))
    rounding = changes[changes > 0].min() / np.sqrt(12) if (changes > 0).any() else 0
    usual = np.nanmedian(np.abs(_roughness(runs, name))) / MEDIAN_SIZE
    return float(max(usual, rounding, LEAST_NOISE))


def roughness(runs: Sequence[Run], name: str) -> float:
    """The RMS of all that is not smooth in a signal, such as the steps of a slow sensor."""
    spread = max(np.nanstd(run[name]) for run in runs if run.has(name))
    return float(max(np.nanstd(_roughness(runs, name)), 1e-4 * spread, LEAST_NOISE))


def motion(runs: Sequence[Run], name: str, window: float) -> float:
    """The RMS change of a signal from the start of a window."""
    spans = [
        run.state(name)[slice(*span)]
        for run in runs
        for span in run.spans(window, run.logged([name]))
    ]
    return float(np.sqrt(np.mean([np.mean(np.square(each - each[0])) for each in spans] or 0)))


def robot_sensors(runs: Sequence[Run], params: Params) -> list[str]:
    """The sensors that measure the robot, as opposed to the task's goals or the time.

    A sensor that is a function is tried in some windows, then in the same worlds with the windows
    in reverse order. It measures the robot if that changes it more than two like worlds differ.
    """
    sensors = {name: each for name, each in runs[0].rig.sensors.items() if name != BOARD_TIME}
    functions = {name: each for name, each in sensors.items() if callable(each.source)}
    windows = [(run, span) for run in runs if run.commands for span in run.spans(PROBE_SECONDS)]
    if not (functions and windows):
        return [name for name in sensors if name not in functions]
    windows, twice = windows[:: max(len(windows) // PROBES, 1)], {BOARD_TIME: np.zeros((2, 1))}
    first, second = (
        Replay(params, each).simulate(functions, starts=twice, strict=False)
        for each in (windows, windows[::-1])
    )

    def apart(one: Array, other: Array) -> float:
        return float(np.abs(one - other)[:, :FEWEST_IN_WINDOW].sum())

    return [
        name
        for name in sensors
        if name not in functions
        or apart(first[name][0], second[name][0]) > apart(*first[name]) + LEAST_NOISE
    ]


def without_repeats(run: Run, params: Params) -> Run:
    """Leaves only the true samples of a sensor that is slower than its log, blank or repeated.

    Its stand-in joins those samples, except across a dropout.
    """
    signals, assumed = dict(run.signals), dict(run.assumed)
    for name in (name for name in run.rig.sensors if run.has(name)):
        rows = np.flatnonzero(np.isfinite(run[name]))
        period = evaluate(run.rig.sensors[name].period, params.nominal(1))[0]
        tick = np.median(np.diff(run.seconds[rows])) if len(rows) > 1 else np.inf
        rows = rows[_is_sample(run[name][rows], round(period / tick))]
        if len(rows) < len(run.seconds):
            signals[name] = np.full(len(run.seconds), np.nan)
            signals[name][rows] = run[name][rows]
            is_place = run.rig.sensors[name].unit in ("m", "rad")
            assumed[name] = _joined(run.seconds, rows, run[name][rows], is_place)
    return replace(run, signals=signals, assumed=assumed)


def longest_gap(times: Array) -> float:
    """The most seconds between a sensor's samples that are not yet a dropout."""
    return max(BREAK, MISSED * float(np.median(np.diff(times)))) if len(times) > 1 else BREAK


def _is_sample(values: Array, period: float) -> Array:
    """False where a value is only held, which shows by changes that come at a steady period.

    If there are too few changes to show that, the sensor's own `period` is taken, in rows.
    """
    fresh, rows = np.flatnonzero(np.diff(values, prepend=np.nan)), np.arange(len(values))
    if len(gaps := np.diff(fresh)) >= FEWEST_READINGS:
        period = np.quantile(gaps, 0.25)  # rows; a reading may also equal the one before
        period *= np.mean(np.abs(gaps - period) <= max(period / 4, 1)) > REGULAR
    if period < 2:
        return rows >= 0
    since = rows - np.repeat(fresh, np.diff(fresh, append=len(rows)))
    return (since == 0) | (since > 1.5 * period) & (since % round(period) == 0)


def _joined(seconds: Array, rows: Array, samples: Array, is_place: bool) -> Array:
    """Straight lines between samples. After the last, a place moves on and anything else holds."""
    times = seconds[rows]
    joined, gap = np.interp(seconds, times, samples), longest_gap(times)
    if is_place and len(rows) > 1:
        speed = (samples[-1] - samples[-2]) / (times[-1] - times[-2])
        joined += speed * np.maximum(seconds - times[-1], 0)
    edges = np.r_[seconds[0], times, seconds[-1]]
    is_lost = np.diff(edges)[np.searchsorted(times, seconds)] > gap
    is_lost[rows] = False
    return np.where(is_lost, np.nan, joined)


def with_speeds(run: Run) -> Run:
    """`run` with a stand-in for each joint's speed that it lacks, from that joint's position."""
    sensors, assumed = run.rig.sensors, dict(run.assumed)
    logged = {
        each.source: name for name, each in sensors.items() if run.has(name) and not each.over
    }
    for name, sensor in sensors.items():
        source = sensor.source
        if isinstance(source, str) and (sensor.over or source.endswith(".velocity")):
            position = logged.get(source.replace(".velocity", ".position"))
            if position and not run.has(name):
                assumed[name] = speed_of(run.seconds, run.state(position))
    return replace(run, assumed=assumed)


def with_estimates(runs: Sequence[Run], stage: Stage, params: Params) -> list[Run]:
    """The runs with the unlogged start signals that best explain the logged ones."""
    estimated = []
    for run in runs:
        unlogged = [name for name in stage.starts if not run.has(name) and name not in run.assumed]
        whole = replace(run, hidden=False)
        if unlogged and (windows := stage.windows([whole], seconds=run.seconds[-1] + 1)):
            replay = stage.replay(windows, params)
            problem = replace(stage, unknowns={}).problem(windows, params)
            starts = stage.start_states(replay, WindowResiduals(problem, {}, 4).starts[None])
            sensors = {name: run.rig.sensors[name] for name in unlogged}
            read = replay.simulate(sensors, starts=starts, strict=False)
            assumed = {name: np.full(len(run.seconds), np.nan) for name in unlogged}
            for name, values in assumed.items():
                for (_, (start, end)), trace in zip(windows, read[name][0], strict=True):
                    values[start:end] = trace[: end - start]
            run = replace(run, assumed=run.assumed | assumed)
        estimated.append(run)
    return estimated


def speed_of(seconds: Array, position: Array) -> Array:
    width = SMOOTHING / np.median(np.diff(seconds))  # samples
    # Times are averaged too, so that a steady speed comes out right however uneven they are.
    times, places = scipy.ndimage.gaussian_filter1d([seconds, position], width, mode="nearest")
    return np.gradient(places, times)


def _roughness(runs: Sequence[Run], name: str) -> Array:
    """The residual of a parabola through each four readings, scaled to match their noise.

    It is the third divided difference, so uneven times do not pass for noise.
    """
    parts = []
    for run in (run for run in runs if run.has(name)):
        known = np.isfinite(run[name])
        times, values = (sliding_window_view(each[known], 4) for each in (run.seconds, run[name]))
        weights = 1 / np.prod(times[:, :, None] - times[:, None] + np.eye(4), axis=2)
        parts.append(np.sum(weights * values, axis=1) / np.linalg.norm(weights, axis=1))
    return np.concatenate(parts)
