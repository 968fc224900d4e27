"""Decides each column's unit and zero, from the user's flags or else from the file."""

import math
import re
import shlex
from dataclasses import dataclass, replace
from typing import NamedTuple

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.core.units import factor
from sim2real.data.logs.cells import BLANKS, DATE, parse
from sim2real.data.logs.headings import is_count, is_percent
from sim2real.data.logs.matching import TIME, Found
from sim2real.data.logs.table import Table, naming
from sim2real.rig.columns import Column

# Where a unit comes from. A dataset's is that of its kind, which it does not state.
ASSUMED, FILE, FLAG, DATASET, RIG = "assumed", "file", "flag", "dataset", "rig"
VALUES = "values"
SPAN = re.compile(r"(-?\d+(?:\.\d+)?)\.\.(\d+(?:\.\d+)?)")  # of a joint's travel, as in 0..100
USUAL_UNITS = {
    "s": ("ms", "us", "ns", "min", "day"),
    "rad": ("deg", "mrad", "rev"),
    "rad/s": ("deg/s", "rpm", "rev/s", "mrad/s"),
    "rad/s²": ("deg/s^2", "mrad/s^2"),
    "m": ("cm", "mm"),
    "m/s": ("cm/s", "mm/s"),
    "V": ("mV",),
}


@dataclass(frozen=True)
class Scale:
    unit: str  # as it was spelt
    factor: float  # to the column's own unit
    source: str
    offset: float = 0.0  # added after that


class StatedScale(NamedTuple):
    """What a log and its flags say of a column, so that conventions do not apply it again."""

    factor: float | None = None  # of its unit, if it has one
    is_final: bool = False  # whether that is a flag's or a span, which no further scale changes
    has_zero: bool = False


def flag(option: str, name: str, value: str) -> str:
    """A flag as it would be typed in a shell."""
    return f"--{option} {shlex.quote(f'{name}={value}'.replace('²', '^2'))}"


def find_scale(
    table: Table, found: Found, column: Column, in_cells: str, given: str | None
) -> Scale:
    """The unit `given` by a flag, or else that in the heading, in a row of units or `in_cells`."""
    origin, heading = table.origin, table.headings[found.position]
    written = [found.unit, table.units.get(found.position, ""), in_cells]
    source = FILE if table.episode is None or column is TIME else DATASET
    for unit in written if given is None else [given]:
        if (span := SPAN.fullmatch(unit)) and not column.full_scale:
            return _over_travel(origin, column, span, source if given is None else FLAG)
    if given is not None:
        if (size := _given_factor(column, given)) is None:
            raise UserError(
                f"--unit: {given!r} is no unit of {column.name}, which is in {column.unit}"
            )
        return Scale(given, size, FLAG)
    if DATE in written and column.unit == "s":
        return Scale("date or time of day", 1.0, FILE)
    scales = []
    for unit in written:
        if unit.lower() not in BLANKS:
            if (size := _written_factor(column, unit)) is None:
                raise UserError(f"{origin}: {heading} is in {unit!r}, {_advice(column, unit)}")
            scales.append(Scale(unit, size, source))
    if len({scale.factor for scale in scales}) > 1:
        raise UserError(
            f"{origin}: {heading} is said to be in both {' and '.join(s.unit for s in scales)}; "
            f"choose with {flag('unit', column.name, 'UNIT')}"
        )
    return scales[0] if scales else Scale(column.unit, 1.0, ASSUMED)


def interpreted_scale(
    table: Table, found: Found, column: Column, values: Array, in_cells: str, given: str | None
) -> Scale:
    """As `find_scale`, for a column that also knows units of its own, such as a pulse's width."""
    assert column.interpret
    written = given or found.unit or table.units.get(found.position) or in_cells
    with naming(table.origin):
        meant = column.interpret(table.headings[found.position], written, values)
    scale = find_scale(table, found, column, in_cells, meant or given)
    return replace(scale, source=FILE if written else VALUES) if meant and not given else scale


def unit_for(column: Column, unit: str) -> str | None:
    """What a unit given with `*` means for this column: for a speed, deg means deg/s."""
    if SPAN.fullmatch(unit):
        return unit if column.travel else None
    meanings = [unit, f"{unit}/s"] if column.rate_of else [unit]
    return next((each for each in meanings if _given_factor(column, each) is not None), None)


def parse_zero(column: Column, given: str, scale: Scale) -> float:
    """What the log reads, in the column's unit, where the rig reads 0."""
    if given in column.named_zeros:
        return column.named_zeros[given]
    if (number := parse(given)) and math.isfinite(number.value):
        size = factor(number.unit, column.unit) if number.unit else abs(scale.factor)
        if size is not None:
            offset = 0 if number.unit else scale.offset
            return number.value * math.copysign(size, scale.factor) + offset
    words = f"{', '.join(column.named_zeros)}, or " if column.named_zeros else ""
    raise UserError(
        f"--zero {column.name} must be {words}what the log reads where the rig reads 0, as a "
        f"number with or without a unit; not {given!r}"
    )


def _over_travel(origin: str, column: Column, span: re.Match[str], source: str) -> Scale:
    first, last = float(span[1]), float(span[2])
    if column.travel is None or first == last:
        raise UserError(
            f"{origin}: {column.name} goes from {first:g} to {last:g} over a range that the model "
            f"does not give; give the joint a range, or the size of one, as in "
            f"{flag('unit', column.name, f'0.01{column.unit}')}"
        )
    low, high = column.travel
    size = (high - low) / (last - first)
    return Scale(f"{span[0]} of its range", size, source, low - first * size)


def _written_factor(column: Column, unit: str) -> float | None:
    if column.full_scale is None:
        return factor(unit, column.unit)
    is_span = re.fullmatch(rf"[-±+\d .…–to]*(?<!\d){column.full_scale:g}", unit)  # 0-255
    return 1.0 if is_span or is_count(unit) or unit.lower() == column.unit.lower() else None


def _given_factor(column: Column, unit: str) -> float | None:
    if column.full_scale is None:
        return factor(unit, column.unit)
    if is_percent(unit):
        return column.full_scale / 100
    if re.fullmatch(r"[-\d./*]+", unit):
        return factor(unit, "")
    return _written_factor(column, unit)


def _advice(column: Column, unit: str) -> str:
    name = column.name
    if column.full_scale is not None:
        return (
            f"but {name} is in {column.unit}, up to {column.full_scale:g}; if 100% is that, say "
            f"{flag('unit', name, '%')}, or else give the size of one, as in "
            f"{flag('unit', name, '2.5')}"
        )
    if not is_count(unit):
        return (
            f"which is no known unit of {name} ({column.unit}); say what it is with "
            f"{flag('unit', name, 'UNIT')}"
        )
    if column.unit.startswith("rad"):
        example = flag("unit", name, column.unit.replace("rad", "rev/1600"))
        return f"whose size the file does not give; for 1600 to a turn, say {example}"
    example = flag("unit", name, f"0.01{column.unit}")
    return f"whose size the file does not give; give it, as in {example}"
