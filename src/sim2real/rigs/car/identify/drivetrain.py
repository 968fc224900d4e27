"""Fits the drivetrain to steady motions, each simulated in MuJoCo from rest.

Each row is left PWM, right PWM, speed, yaw rate and battery volts, with NaN for what is unknown.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sim2real import (
    Array,
    Channel,
    Figure,
    Fit,
    Line,
    Params,
    Problem,
    Rig,
    Signals,
    Unknown,
    solve,
)
from sim2real.rigs.car.sim.physics import steady_motion

QUANTITIES = {"speed": "m/s", "yaw rate": "rad/s"}
# One standard deviation of a speed (m/s) and a yaw rate (rad/s): a fraction of it, plus a floor.
RELATIVE_ERROR, LEAST_ERROR = np.array([0.02, 0.05]), np.array([0.002, 0.015])
WRONG_ROW = 4  # standard deviations
# The search goes this many times beyond the plausible range, so that a wrong unit is recognised.
BEYOND = {"no_load_speed": (1 / 4, 90), "spin_ratio": (1 / 4, 1)}
IDENTIFIED = 0.25  # of the plausible range: the widest interval that counts as identified
UNIT_MISTAKES = {-1: "its sign is reversed", 57.3: "it is in degrees", 100: "it is in cm/s"}


def split_rows(rows: Array) -> tuple[Array, Array]:
    """The rows to fit, and the rows to hold out.

    Only rows that drive straight or spin are held out, and only from between two others of their
    kind. Any other row is the only evidence of something.
    """
    rows = rows[np.lexsort(np.nan_to_num(rows).T)]  # so that their order cannot matter
    moves, held = np.abs(np.nan_to_num(rows[:, 2:4])) > LEAST_ERROR, np.zeros(len(rows), bool)
    for column, sign in enumerate((1, -1)):
        alike = np.flatnonzero(moves[:, column] & (rows[:, 0] == sign * rows[:, 1]))
        held[alike[np.argsort(np.abs(rows[alike, 0]), kind="stable")][1:-1:5]] = True
    return rows[~held], rows[held]


def fit_drivetrain(
    rig: Rig, rows: Array, prior: Params, source: str, advance: Callable[[], None]
) -> Fit:
    free = ["no_load_speed", "stiction", "spin_ratio"]
    turning = {(left, right) for left, right, _, yaw, _ in rows if np.isfinite(yaw)}
    if any((right, left) in turning and left != -right for left, right in turning):
        free.append("speed_difference")  # only a command and its mirror image can show it
    unknowns = {name: _anywhere_plausible(prior, name) for name in free}
    unknowns["scrub_friction"] = Unknown.near(prior, "scrub_friction", share=0.5)
    scales = _deviations(rows)
    problem = Problem(
        unknowns=unknowns,
        measured=(rows[:, 2:4] / scales)[..., None],
        predict=lambda values, _: (_simulate(rig, rows, prior, values) / scales)[..., None],
        noise=np.ones(2),
    )
    otherwise = {name: prior[name] for name in unknowns}
    fit = Fit(solve(problem, f"fitted from {source}", advance, otherwise, has_thresholds=True))
    simulated = _simulate(rig, rows, fit.applied_to(prior))[0]
    fit.figures = _figures(rows, simulated)
    for index, column in np.argwhere(np.abs(simulated - rows[:, 2:4]) > WRONG_ROW * scales):
        fit.faults.append(
            f"at PWM ({rows[index, 0]:g}, {rows[index, 1]:g}) the fitted {[*QUANTITIES][column]} "
            f"is {simulated[index, column]:.3g}, against {rows[index, 2 + column]:.3g} measured: "
            "check that row and its sign (left is positive)"
        )
    fit.warnings += _unit_mistakes(rows, _simulate(rig, rows, prior)[0])
    return fit


def row_channels(rig: Rig, rows: Array, params: Params) -> dict[str, Channel]:
    """What the rows measured, beside what these params predict."""
    channels, predicted = {}, _simulate(rig, rows, params)[0] if len(rows) else rows
    for column, (name, unit) in enumerate(QUANTITIES.items()):
        if len(known := np.flatnonzero(np.isfinite(rows[:, 2 + column]))):
            measured = rows[known, 2 + column]
            tolerance = 2 * _deviations(rows)[known, column].mean()
            motion = float(np.sqrt(np.mean(np.square(measured))))
            traces = known.astype(float), measured, predicted[known, column], 0 * known
            channels[name] = Channel(unit, tolerance, *traces, motion, x_label="held-out row")
    return channels


def _anywhere_plausible(prior: Params, name: str) -> Unknown:
    (low, high), (below, above) = prior.plausible(name), BEYOND.get(name, (1, 1))
    unknown = Unknown.of(prior, name, IDENTIFIED * (high - low) / 2)
    widened = replace(unknown, low=low * below, high=high * above, likely=(low, high))
    return widened if low > 0 else unknown


def _simulate(rig: Rig, rows: Array, params: Params, trials: Signals | None = None) -> Array:
    """Speed and yaw rate, for each trial and row."""
    count = len(next(iter(trials.values()))) if trials else 1
    tiled = np.tile(rows, (count, 1))
    values = params.nominal(len(tiled))
    values |= {name: np.repeat(each, len(rows)) for name, each in (trials or {}).items()}
    measured = np.isfinite(tiled[:, 4])  # under load, so with the sag already in it
    values["battery"][measured], values["battery_sag"][measured] = tiled[measured, 4], 0
    motions = steady_motion(rig, values, tiled[:, 0], tiled[:, 1])
    return np.stack(motions, axis=-1).reshape(count, len(rows), 2)


def _deviations(rows: Array) -> Array:
    return RELATIVE_ERROR * np.abs(np.nan_to_num(rows[:, 2:4])) + LEAST_ERROR


def _unit_mistakes(rows: Array, expected: Array) -> list[str]:
    """Warns of a column that is off from the prior's prediction by a sign or a unit's factor."""
    mistakes = []
    for column, name in enumerate(QUANTITIES):
        measured, usual = rows[:, 2 + column], expected[:, column]
        moves = (np.abs(usual) > 5 * LEAST_ERROR[column]) & np.isfinite(measured)
        ratio = np.median(measured[moves] / usual[moves]) if moves.any() else 1
        factor = min((-1, 57.3 if column else 100), key=lambda each: abs(ratio - each))
        if 1 / 4 < ratio / factor < 4:
            mistakes.append(
                f"the {name} is {ratio:.2g} times what is usual, as if {UNIT_MISTAKES[factor]}"
            )
    return mistakes


def _figures(rows: Array, simulated: Array) -> list[Figure]:
    axes = [
        ("Steady speed", "mean PWM", "m/s", rows[:, :2].mean(axis=1)),
        ("Steady yaw rate", "right PWM − left PWM", "rad/s", rows[:, 1] - rows[:, 0]),
    ]
    figures = []
    for column, (title, across, unit, x) in enumerate(axes):
        known = np.isfinite(rows[:, 2 + column])
        lines = [
            Line("measured", x[known], rows[known, 2 + column], "o"),
            Line("simulated", x[known], simulated[known, column], "x"),
        ]
        figures += [Figure(title, across, unit, lines)] if known.any() else []
    return figures
