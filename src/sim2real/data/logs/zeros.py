"""Finds a column's zero, and questions a pendulum's."""

import math

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Signals
from sim2real.core.units import factor
from sim2real.data.logs.cells import parse
from sim2real.data.logs.doubts import Measured
from sim2real.data.logs.hanging import hanging_angle
from sim2real.data.logs.scales import Scale, flag
from sim2real.rig.columns import Column

HANGING_ZEROS = {"hanging": 0.0, "upright": -math.pi}  # what the log reads when it hangs
WRONG_ZERO = 0.35  # rad


def check_hanging(origin: str, measured: Measured, columns: Signals) -> None:
    name, seconds = measured.column.name, columns["time"]
    carrier = columns.get(measured.column.hangs_from or "", np.zeros_like(seconds))
    hangs_at = hanging_angle(seconds, columns[name], carrier)
    if hangs_at is None or abs(hangs_at) < WRONG_ZERO:
        return
    if abs(hangs_at) > np.pi - WRONG_ZERO:
        seems, cure = "were upright", "upright"
    else:
        seems = f"were {abs(hangs_at):.2f} rad from hanging"
        cure = f"{hangs_at * np.sign(measured.scale.factor):.3f}rad"
    raise UserError(
        f"{origin}: {measured.heading} is taken to be 0 when hanging, but it moves as it would "
        f"if 0 {seems}; if so, say {flag('zero', name, cure)}, or if not, "
        f"{flag('zero', name, 'hanging')}"
    )


def find_zero(column: Column, given: str, scale: Scale) -> float:
    """What the log reads, in the column's unit, where the rig reads 0."""
    if column.hangs_from and given in HANGING_ZEROS:
        return HANGING_ZEROS[given]
    if (number := parse(given)) and math.isfinite(number.value):
        size = factor(number.unit, column.unit) if number.unit else abs(scale.factor)
        if size is not None:
            return number.value * math.copysign(size, scale.factor) + (
                0 if number.unit else scale.offset
            )
    words = "hanging, upright, or " if column.hangs_from else ""
    raise UserError(
        f"--zero {column.name} must be {words}what the log reads where the rig reads 0, as a "
        f"number with or without a unit; not {given!r}"
    )
