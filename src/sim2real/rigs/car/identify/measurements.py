"""Steady motions of a real car, as people type them into a spreadsheet."""

from pathlib import Path

import numpy as np

from sim2real import Array, Column, UserError, columns_in, read_table
from sim2real.rigs.car.hardware import FULL_PWM
from sim2real.rigs.car.identify.logs import LOGS

COLUMNS = (
    Column("left_pwm", "PWM", ("left",), needed=True, full_scale=FULL_PWM),
    Column("right_pwm", "PWM", ("right",), needed=True, full_scale=FULL_PWM),
    Column("speed", "m/s", ("forward_speed", "linear_speed"), needed=True),
    Column("yaw_rate", "rad/s", ("turn_rate", "yaw_speed", "yawrate"), needed=True),
)
MOST_ROWS = 200


def is_measurements(path: Path) -> bool:
    """Whether `path` is meant as such a table, rather than a bag or a log of a run."""
    held = columns_in(path, LOGS.columns)
    return held is not None and not any(name.startswith("ir_") for name in held)


def read_measurements(path: Path) -> Array:
    """Rows of left PWM, right PWM, speed and yaw rate, with NaN for what was not measured."""
    lines, table = read_table(path, COLUMNS)
    rows = np.column_stack([table[column.name] for column in COLUMNS])
    for line, row in zip(lines, rows, strict=True):
        if not (np.abs(row[:2]) <= FULL_PWM).all():
            raise UserError(f"{path} line {line} needs both PWM values, within ±{FULL_PWM}")
        if np.isinf(row).any():
            raise UserError(f"{path} line {line} has an infinite value")
    rows = rows[~np.isnan(rows[:, 2:]).all(axis=1)]
    if not 1 <= len(rows) <= MOST_ROWS:
        raise UserError(f"{path} has {len(rows)} measured rows; it needs from 1 to {MOST_ROWS}")
    return rows
