"""How late the commands were logged, where that wanders.

A logger that polls the commands on a clock of its own holds each one late by up to a period. As the
two clocks drift, that changes over some seconds, and at speed it is a large part of the error. So
each window of a fit has a lateness of its own, and a prediction takes it from the rows before.
"""

from collections.abc import Sequence

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.identify.commands import LATE
from sim2real.identify.replay import Replay
from sim2real.identify.run import FEWEST_IN_WINDOW, RATE, Run, Window
from sim2real.rig.terms import Sensor
from sim2real.robots.wheeled.kinds import READINGS

USUAL_WANDER = 0.03  # s, as a standard deviation: that of a logger at 10 Hz
# What a fit allows each window. With more, lateness would stand in for errors of the model.
FITTED_WANDER = 0.01
TRIED = np.linspace(-2.5, 2.5, 15)  # standard deviations
LASTING = 0.12  # s for which a model's error lasts, and so counts as one sample
LEAST_ERROR = 0.07  # rad/s, of a model's yaw rate
SIGNIFICANT = 3.0  # standard errors
LOOKED_BACK = 1.0  # s
SETTLING_ROWS = 4  # at the start of a log, before which the observer knows too little


def before(run: Run, row: int, params: Params) -> float:
    """The lateness (s) at a row, as the turning before it shows it."""
    if not (params["commands_wander"] and (shown := _turning(run))):
        return 0.0
    is_usable = np.isfinite(run[shown[0].removesuffix(RATE)]).cumsum() > 0
    is_recent = run.seconds > run.seconds[row] - LOOKED_BACK
    rows = np.flatnonzero((is_usable & is_recent)[: row + 1])[SETTLING_ROWS:]
    if len(rows) < FEWEST_IN_WINDOW:
        return 0.0
    window = run, (rows[0], row + 1)
    return float(_posterior_means([window], params, params["commands_wander"])[0])


def wander(runs: Sequence[Run], params: Params, window: float) -> float:
    """The standard deviation (s) of the lateness that lasts from one window to the next, or 0."""
    products = []
    for run in filter(_turning, runs):
        if len(spans := run.spans(window, run.logged(READINGS))) > 1:
            found = _posterior_means([(run, span) for span in spans], params, USUAL_WANDER)
            products += list(found[1:] * found[:-1])
    if np.sum(products) <= SIGNIFICANT * np.linalg.norm(products):
        return 0.0
    # Weighted by its own size, as a window in which the commands hold still shows nothing.
    return min(float(np.sqrt(np.average(products, weights=np.abs(products)))), USUAL_WANDER)


def _turning(run: Run) -> tuple[str, Sensor] | None:
    """The signal that best shows the yaw rate, and its model."""
    if run.has("yaw"):
        return "yaw" + RATE, Sensor("yaw.velocity", "rad/s")
    return ("yaw_rate", run.rig.sensors["yaw_rate"]) if run.has("yaw_rate") else None


def _posterior_means(windows: Sequence[Window], params: Params, wander: float) -> Array:
    shown, replay = _turning(windows[0][0]), Replay(params, windows)
    shifts = wander * TRIED[:, None]
    assert shown
    (predicted,) = replay.simulate(dict([shown]), starts={LATE: shifts}, strict=False).values()
    errors = np.ma.masked_invalid(predicted - replay.measured(shown[0]))
    variances = np.square(errors).mean(axis=2).filled(1) + LEAST_ERROR**2
    samples = np.minimum(errors.count(axis=2), np.nanmax(replay.times, axis=1) / LASTING)
    costs = np.square(TRIED)[:, None] + samples * np.log(variances)
    weights = np.exp((costs.min(axis=0) - costs) / 2)
    return (weights * shifts).sum(axis=0) / weights.sum(axis=0)
