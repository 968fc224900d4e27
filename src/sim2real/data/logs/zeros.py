"""Reads the `--zero` flag, and checks a column's zero against its motion."""

import math

from sim2real.core.errors import UserError
from sim2real.core.signals import Signals
from sim2real.core.units import factor
from sim2real.data.logs.cells import parse
from sim2real.data.logs.scales import Scale, flag
from sim2real.data.logs.unit_checks import LoggedColumn
from sim2real.rig.columns import Column


def check_zero(origin: str, measured: LoggedColumn, columns: Signals) -> None:
    """Refuse a log whose motion shows another zero than the assumed one."""
    column = measured.column
    if measured.zero or not column.detect_zero or (zero := column.detect_zero(columns)) is None:
        return
    if not isinstance(zero, str):
        zero = f"{zero * math.copysign(1, measured.scale.factor):.3f}{column.unit}"
    assumed = column.assumed_zero or "0"
    raise UserError(
        f"{origin}: the zero of {measured.heading} is taken to be {assumed}, but it moves as if "
        f"its zero were {zero}; if so, say {flag('zero', column.name, zero)}, or if not, "
        f"{flag('zero', column.name, assumed)}"
    )


def parse_zero(column: Column, given: str, scale: Scale) -> float:
    """What the log reads, in the column's unit, where the rig reads 0."""
    if given in column.named_zeros:
        return column.named_zeros[given]
    if (number := parse(given)) and math.isfinite(number.value):
        size = factor(number.unit, column.unit) if number.unit else abs(scale.factor)
        if size is not None:
            return number.value * math.copysign(size, scale.factor) + (
                0 if number.unit else scale.offset
            )
    words = f"{', '.join(column.named_zeros)}, or " if column.named_zeros else ""
    raise UserError(
        f"--zero {column.name} must be {words}what the log reads where the rig reads 0, as a "
        f"number with or without a unit; not {given!r}"
    )
