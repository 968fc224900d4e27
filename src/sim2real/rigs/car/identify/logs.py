"""What other programs' logs of the car hold, and tables of steady motions that people type."""

import math
from pathlib import Path

import numpy as np

from sim2real import Array, Column, Converted, LogFormat, Signals, UserError, columns_in, read_table
from sim2real.rigs.car.hardware import ADC_MAX, FULL_PWM, REFERENCE_VOLTS, VOLTS_PER_COUNT

NO_ECHO = 0.0
LONGEST_ECHO = 12.0  # m: a sensor that times out reports several times its reach
PING_LASTS = 0.25  # s, after which a blank means no echo rather than no new ping


def _ir(place: str) -> Column:
    also = f"ir_{place[0]}", f"line_{place}", f"sensor_{place}"
    return Column(f"ir_{place}", "counts", also, needed=True, full_scale=ADC_MAX)


def _motor(side: str) -> Column:
    also = f"{side}_pwm", f"{side}_motor", f"{side}_command", f"pwm_{side[0]}"
    return Column.command(side, "PWM", also, needed=True, full_scale=FULL_PWM)


RANGE_NAMES = ("distance", "dist", "ultrasonic", "sonar")
BATTERY_NAMES = ("volts", "battery_voltage", "voltage", "vbat", "batt", "bat")
COLUMNS = (
    *map(_ir, ("left", "centre", "right")),
    *map(_motor, ("left", "right")),
    Column("range", "m", RANGE_NAMES, most=LONGEST_ECHO, holds=PING_LASTS, nothing=NO_ECHO),
    Column("battery", "V", BATTERY_NAMES, most=15, holds=math.inf),
)


def convert(log: Signals) -> Converted:
    distance = np.maximum(log.get("range", np.zeros_like(log["time"])), NO_ECHO)  # some log −1
    range_mm = np.round(1000 * distance)
    raw = {
        **{name: log[name] for name in ("ir_left", "ir_centre", "ir_right")},
        "range_mm": range_mm,
        "new_ping": np.diff(range_mm, prepend=0) != 0,
        "battery": log.get("battery", REFERENCE_VOLTS) / VOLTS_PER_COUNT,
        "watchdog": 0,
    }
    return Converted(raw, {"left": log["left"], "right": log["right"]})


LOGS = LogFormat(COLUMNS, convert)
MOTION_COLUMNS = (
    Column("left_pwm", "PWM", ("left",), needed=True, full_scale=FULL_PWM),
    Column("right_pwm", "PWM", ("right",), needed=True, full_scale=FULL_PWM),
    Column("speed", "m/s", ("forward_speed", "linear_speed"), needed=True),
    Column("yaw_rate", "rad/s", ("turn_rate", "yaw_speed", "yawrate"), needed=True),
)
MOST_ROWS = 200


def is_measurements(path: Path) -> bool:
    """Whether `path` is meant as a table of motions, rather than a bag or a log of a run."""
    held = columns_in(path, COLUMNS)
    return held is not None and not any(name.startswith("ir_") for name in held)


def read_measurements(path: Path) -> Array:
    """Rows of left PWM, right PWM, speed and yaw rate, with NaN for what was not measured."""
    lines, table = read_table(path, MOTION_COLUMNS)
    rows = np.column_stack([table[column.name] for column in MOTION_COLUMNS])
    for line, row in zip(lines, rows, strict=True):
        if not (np.abs(row[:2]) <= FULL_PWM).all():
            raise UserError(f"{path} line {line} needs both PWM values, within ±{FULL_PWM}")
        if np.isinf(row).any():
            raise UserError(f"{path} line {line} has an infinite value")
    rows = rows[~np.isnan(rows[:, 2:]).all(axis=1)]
    if not 1 <= len(rows) <= MOST_ROWS:
        raise UserError(f"{path} has {len(rows)} measured rows; it needs from 1 to {MOST_ROWS}")
    return rows
