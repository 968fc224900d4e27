"""A wheeled robot's measured path from above, with the simulator's prediction beside it."""

from collections.abc import Sequence

import numpy as np
import scipy

from sim2real.core.figures import Figure, Line
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.identify.fitting import Fitting
from sim2real.identify.run import Run, Span
from sim2real.robots.wheeled.kinds import READINGS, WHEELS

OPEN_LOOP = 2.0  # s, of each prediction
PREDICTIONS = 6  # in a figure; more would hide each other
MOST_RUNS = 4


def path_figures(fitting: Fitting, runs: Sequence[Run], params: Params) -> list[Figure]:
    """A map of the stretch of each run in which the robot goes furthest, without hidden rows.

    Without a tracker, both paths are dead-reckoned, from the measured and the simulated readings.
    """
    figures = []
    for run in fitting.with_starts([run for run in runs if run.commands][:MOST_RUNS], params):
        names = [name for name in READINGS if run.has(name)]
        readings = {name: _filled(run.seconds, run.state(name)) for name in names}
        spans = run.spans(OPEN_LOOP, run.logged(names))
        if spans and (path := _path(run.seconds, readings, params)) is not None:
            predicted = {}
            for start, end in _furthest(path, spans):
                read = fitting.readings_in(run, (start, end), params)
                read = {name: read[name][: end - start] for name in names}
                predicted[start, end] = _path(run.seconds[start:end], read, params, path[:, start])
            figures.append(_figure(run, path, predicted))
    return figures


def _path(
    seconds: Array, readings: Signals, params: Params, start: Array | None = None
) -> Array | None:
    """x, y and yaw as rows, or None if these readings do not tell them.

    Args:
        start: The pose from which dead reckoning begins.
    """
    if "x" in readings:
        return np.array([readings["x"], readings["y"], 0 * seconds])
    speed, yaw_rate = readings.get("speed"), readings.get("yaw_rate")
    if all(name in readings for name in WHEELS):
        left, right = (params["wheel_radius"] * readings[name] for name in WHEELS)
        speed = (left + right) / 2 if speed is None else speed
        yaw_rate = (right - left) / params["track"] if yaw_rate is None else yaw_rate
    if speed is None or (yaw_rate is None and "yaw" not in readings):
        return None

    def integral(rate: Array) -> Array:
        return scipy.integrate.cumulative_trapezoid(rate, seconds, initial=0)

    x, y, heading = (0, 0, 0) if start is None else start
    yaw = readings["yaw"] if "yaw" in readings else heading + integral(np.asarray(yaw_rate))
    return np.array([x + integral(speed * np.cos(yaw)), y + integral(speed * np.sin(yaw)), yaw])


def _filled(seconds: Array, values: Array) -> Array:
    known = np.isfinite(values)
    return np.interp(seconds, seconds[known], values[known])


def _furthest(path: Array, spans: Sequence[Span]) -> Sequence[Span]:
    """The few consecutive spans that cover the most ground."""
    reaches = [np.hypot(*np.ptp(path[:2, start:end], axis=1)) for start, end in spans]
    first = int(np.convolve(reaches, np.ones(min(PREDICTIONS, len(spans))), "valid").argmax())
    return spans[first : first + PREDICTIONS]


def _figure(run: Run, path: Array, predicted: dict[Span, Array | None]) -> Figure:
    gap = np.full((3, 1), np.nan)
    pieces = [(path[:, slice(*span)], each) for span, each in predicted.items() if each is not None]
    measured, simulated = (np.hstack([np.c_[each[k], gap] for each in pieces]) for k in (0, 1))
    misses = np.hstack([np.c_[real[:, -1], ours[:, -1], gap] for real, ours in pieces])
    starts = np.column_stack([real[:, 0] for real, _ in pieces])
    spans = list(predicted)
    whole = path[:, spans[0][0] : spans[-1][1]]
    lines = [
        Line("", whole[0], whole[1], "C7-", 0.5),  # which joins the pieces that were held out
        Line(
            "measured" if run.has("x") else "measured, dead-reckoned",
            measured[0],
            measured[1],
            "C0-",
            2,
        ),
        Line(f"predicted for {OPEN_LOOP:g} s", simulated[0], simulated[1], "C1--"),
        Line("from here", starts[0], starts[1], "k."),
        Line("error at its end", misses[0], misses[1], "C3:"),
    ]
    times = f"{run.seconds[spans[0][0]]:.0f} to {run.seconds[spans[-1][1] - 1]:.0f} s"
    part = "held out within " if np.any(run.hidden != run.skipped) else ""
    return Figure(f"{run.name} from above, {part}{times}", "x (m)", "y (m)", lines, to_scale=True)
