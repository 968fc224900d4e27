"""Fits a table of steady motions: each row is a command, and the speed or yaw rate that it gave."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, rms
from sim2real.data.logs.declared import log_format_of
from sim2real.data.logs.matching import TIME
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.typed import columns_in, read_table
from sim2real.identify.channel import Channel
from sim2real.identify.estimation import solve
from sim2real.identify.fit import Fit
from sim2real.identify.prior import Unknown
from sim2real.identify.problem import Advance, Problem
from sim2real.identify.replay import hold_from_rest
from sim2real.identify.solver import Solver
from sim2real.rig.columns import Column
from sim2real.rig.declaration import Rig

MEASURED = ("speed", "yaw_rate")
# The least error of a speed (m/s) and a yaw rate (rad/s): a fraction of it, plus a floor.
RELATIVE_ERROR, LEAST_ERROR = np.array([0.004, 0.012]), np.array([0.0005, 0.005])
GOOD_ROW, WRONG_ROW = 10, 30  # times that
SETTLING_TIME, COASTING_SETTLING_TIME = 1.5, 6.0  # s; the latter for a car, which is slower
MOST_BYTES, MOST_ROWS = 50_000, 200
LOSSES = ("dead_zone", "friction", "stiction", "battery_sag", "scrub_friction")
STEADY = (  # the parameters that shape steady motion
    *(*LOSSES, "top_speed", "reverse", "track", "track_factor", "spin_ratio", "speed_difference"),
    *("steering_limit", "steering_trim", "steering_curve", "steering_asymmetry", "front_cornering"),
)


def is_steady_table(path: Path, rig: Rig, options: LogOptions) -> bool:
    """Whether it is a short table with commands and no time."""
    if options.rate or TIME.name in options.column:
        return False
    if not path.is_file() or path.stat().st_size > MOST_BYTES:
        return False
    try:
        held = columns_in(path, [TIME, *_columns(rig)]) or set()
    except UserError:  # the reader of logs will say what is wrong with it
        return False
    return TIME.name not in held and held > rig.commands.keys()


def fit_tables(rig: Rig, paths: Sequence[Path], prior: Params, advance: Advance) -> Fit:
    rows = np.vstack([_rows(path, rig) for path in paths])
    fitted, held_out = _split(rows, "steering" in rig.commands)
    source = "fitted from " + ", ".join(path.name for path in paths)
    free = {name: Unknown.near(prior, name, 0.5) for name in _shown_by(rows, rig, prior)}
    problem = _problem(rig, fitted, prior, _near_the_rows(rig, fitted, prior, free))
    unless_needed = {name: 0.0 for name in free if name in LOSSES}
    fit = Fit(solve(problem, source, advance, unless_needed, has_thresholds=True))
    # Most of these trade against each other, so they are only right together.
    fit.estimates = {
        name: replace(each.narrowed(*prior.parameters[name].range), together=True)
        for name, each in fit.estimates.items()
    }
    simulated = _simulate(rig, rows, fit.applied_to(prior))[0]
    for row, column in np.argwhere(np.abs(simulated - rows[:, 2:]) > WRONG_ROW * _deviations(rows)):
        sent = " and ".join(f"{n} {x:.3g}" for n, x in zip(rig.commands, rows[row], strict=False))
        fit.faults.append(
            f"at {sent} the fitted {MEASURED[column]} is {simulated[row, column]:.3g}, against "
            f"{rows[row, 2 + column]:.3g} measured: check that row and its sign (left is positive)"
        )
    fit.check(prior, lambda params: _channels(rig, held_out, params))
    fit.findings["cannot_tell"] = (
        "Steady motions cannot tell delays, lags, the motors' force or grip. Log some driving too."
    )
    return fit


def _shown_by(rows: Array, rig: Rig, prior: Params) -> list[str]:
    """The parameters to fit. A difference between two directions needs a row of each."""
    turning = {(left, right) for left, right, _, yaw_rate in rows if np.isfinite(yaw_rate)}
    motors = rows[:, :1] if "throttle" in rig.commands else rows[:, :2]
    is_shown = {
        "speed_difference": any((b, a) in turning and a != -b for a, b in turning),
        "track": "left" in rig.commands,
        "reverse": (motors < 0).all(axis=1).any(),
    }
    return [name for name in STEADY if name in prior.varying and is_shown.get(name, True)]


def _problem(rig: Rig, rows: Array, params: Params, unknowns: Mapping[str, Unknown]) -> Problem:
    scales = _deviations(rows)
    return Problem(
        unknowns=unknowns,
        measured=(rows[:, 2:] / scales)[..., None],
        predict=lambda trials, _: (_simulate(rig, rows, params, trials) / scales)[..., None],
        noise=np.ones(2),
    )


def _near_the_rows(
    rig: Rig, rows: Array, prior: Params, free: Mapping[str, Unknown]
) -> dict[str, Unknown]:
    """The unknowns, with guesses at which the right rows move. A stuck row has no derivatives.

    The rows that move are fitted first, starting from no losses. Stiction then goes midway between
    the weakest of them and the strongest that stands still.
    """
    if not (moves := _moves(rows)).any():
        raise UserError("the robot moves in no row of the table, so there is nothing to fit")
    lossless = {n: replace(u, guess=0) if n in LOSSES else u for n, u in free.items()}
    solver = Solver(_problem(rig, rows[moves], prior, lossless))
    solver.descend([name for name in free if name != "stiction"])
    values = solver.values
    sizes = np.abs(rows[:, 0] if "throttle" in rig.commands else np.abs(rows[:, :2]).max(axis=1))
    weakest = sizes[moves].min()
    if (is_stuck := ~moves & (sizes > 0) & (sizes < weakest)).any():
        losses = sum(values.get(name, prior[name]) for name in ("dead_zone", "friction"))
        values["stiction"] = max((weakest + sizes[is_stuck].max()) / 2 - losses, 0)
    return {name: replace(each, guess=values[name]) for name, each in free.items()}


def _moves(rows: Array) -> Array:
    return (np.abs(np.nan_to_num(rows[:, 2:])) > GOOD_ROW * LEAST_ERROR).any(axis=1)


def _columns(rig: Rig) -> list[Column]:
    return [each for each in log_format_of(rig).columns if each.name in (*rig.commands, *MEASURED)]


def _rows(path: Path, rig: Rig) -> Array:
    """The two commands, the speed and the yaw rate, with NaN for what was not measured."""
    lines, table = read_table(path, _columns(rig))
    if len(lines) > MOST_ROWS:
        raise UserError(
            f"{path} has no time, and is too long for a table of steady motions. If it is a log, "
            "give --column time=HEADING or --rate HZ"
        )
    blank = np.full(len(lines), np.nan)
    rows = np.column_stack([table.get(name, blank) for name in (*rig.commands, *MEASURED)])
    for line, row in zip(lines, rows, strict=True):
        if not (np.abs(row[:2]) <= 1).all() or np.isinf(row).any():
            raise UserError(
                f"{path} line {line} needs {' and '.join(rig.commands)} within their limits, and "
                "no infinite value"
            )
    return rows[np.isfinite(rows[:, 2:]).any(axis=1)]


def _split(rows: Array, is_steered: bool) -> tuple[Array, Array]:
    """The rows to fit, and a few to hold out. Each of those lies between two of the same path."""
    rows = rows[np.argsort(np.abs(rows[:, :2]).sum(axis=1), kind="stable")]
    paths = rows[:, 1] if is_steered else np.arctan2(rows[:, 0], rows[:, 1]).round(3)
    moves, is_held = _moves(rows), np.zeros(len(rows), bool)
    for path in np.unique(paths):
        is_held[np.flatnonzero(moves & (paths == path))[1:-1:5]] = True
    return rows[~is_held], rows[is_held]


def _simulate(rig: Rig, rows: Array, params: Params, trials: Signals | None = None) -> Array:
    """The speed and the yaw rate at which each row settles from rest, as trial × row × 2."""
    count = len(next(iter(trials.values()))) if trials else 1
    values = params.nominal(count * len(rows))
    values |= {name: np.repeat(each, len(rows)) for name, each in (trials or {}).items()}
    commands = dict(zip(rig.commands, np.tile(rows[:, :2].T, count), strict=True))
    seconds = COASTING_SETTLING_TIME if "throttle" in commands else SETTLING_TIME
    state = rig.true_state(hold_from_rest(rig, values, commands, seconds))
    return np.stack([state[name] for name in MEASURED], axis=-1).reshape(count, len(rows), 2)


def _deviations(rows: Array) -> Array:
    return RELATIVE_ERROR * np.abs(np.nan_to_num(rows[:, 2:])) + LEAST_ERROR


def _channels(rig: Rig, rows: Array, params: Params) -> dict[str, Channel]:
    channels, predicted = {}, _simulate(rig, rows, params)[0] if len(rows) else rows
    for column, name in enumerate(MEASURED):
        if len(known := np.flatnonzero(np.isfinite(rows[:, 2 + column]))):
            measured = rows[known, 2 + column]
            tolerance = GOOD_ROW * _deviations(rows)[known, column].mean()
            traces = known.astype(float), measured, predicted[known, column], 0 * known
            unit = rig.sensors[name].unit
            channels[name] = Channel(
                unit, tolerance, *traces, rms(measured), x_label="held-out row"
            )
    return channels
