"""From the firmware's raw readings to SI units."""

from functools import reduce

import numpy as np

from sim2real import Array, Params, Signals
from sim2real.rigs.car.hardware import VOLTS_PER_COUNT

SENSOR_NAMES = ("left", "centre", "right")
IR = tuple(f"ir_{name}" for name in SENSOR_NAMES)
ON_TAPE = 0.5  # calibrated IR above which a sensor sees the line


def calibrate(raw: Signals, params: Params) -> Signals:
    levels = zip(IR, *ir_levels(params), strict=True)
    return {
        # 0 over bare floor to 1 over tape.
        **{
            name: np.clip((raw[name] - floor) / (tape - floor), 0, 1)
            for name, floor, tape in levels
        },
        "range": np.where(raw["range_mm"] == 0, np.inf, raw["range_mm"] / 1000),  # inf for no echo
        "battery": raw["battery"] * VOLTS_PER_COUNT,
        "command_age": raw["command_age"],
        "gyro": raw["gyro"],  # rad/s, with its bias still in it; NaN if there is none
        "lightest_ir": reduce(np.minimum, (raw[name] for name in IR)),  # counts; high with no floor
        **{name: values for name, values in raw.items() if name.startswith("camera_")},
    }


def ir_levels(params: Params) -> tuple[Array, Array]:
    """Each sensor's counts over floor, and over tape."""
    floor = np.array([params[f"ir_floor_{name}"] for name in SENSOR_NAMES])
    return floor, np.array([params[f"ir_tape_{name}"] for name in SENSOR_NAMES])


def ir_of(signals: Signals) -> Array:
    """The left, centre and right IR readings, as three columns."""
    return np.column_stack([signals[name] for name in IR])


def sees_line(readings: Signals) -> Array:
    """Whether any IR sensor is over tape."""
    return reduce(np.maximum, (readings[name] for name in IR)) > ON_TAPE
