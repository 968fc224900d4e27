"""Questions a column whose values do not suit the unit that it was taken to be in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sim2real.core.signals import Array
from sim2real.core.units import factor
from sim2real.logs.scales import ASSUMED, FILE, FLAG, USUAL_UNITS, Scale, flag
from sim2real.rig.columns import Column

LISTED = 2  # doubts that get a sentence each
SERVO_COUNTS = 4096  # a turn, of the usual bus servos
GLITCHES = 0.005  # of the rows, which may be implausible without casting doubt on a unit
LABELLED_ALLOWANCE = 3  # a unit that the file names is believed this much further
SPEED_MISMATCH = 4  # filtering alone does not part a speed from its position by this factor
AGREEMENT = 0.8  # the correlation at which a speed is surely that of a position


@dataclass(frozen=True)
class Measured:
    column: Column
    heading: str
    scale: Scale
    values: Array  # in the column's unit, from the rig's zero
    position: int = -1  # in the table
    zero: str = ""  # as it was given, if it was


def unit_doubts(seconds: Array, measured: Mapping[str, Measured]) -> list[str]:
    """One sentence for each doubtful column, with the flag that settles it."""
    doubts: dict[str, str] = {}
    for name, each in measured.items():
        if each.scale.source != FLAG and (doubt := _size_doubt(seconds, each)):
            doubts[name] = doubt
    for speed in measured.values():
        position = measured.get(speed.column.rate_of or "")
        if position and position.column.name not in doubts:  # it tells more than a size does
            doubts |= _speed_doubt(seconds, position, speed)
    if len(doubts) <= LISTED:
        return list(doubts.values())
    first, *others = doubts
    return [
        doubts[first],
        f"{', '.join(others)} are as doubtful; a * in a flag covers many, as in --unit '*=deg'",
    ]


def unit_warnings(lines: Array, place: str, measured: Mapping[str, Measured]) -> list[str]:
    """What is odd, but not enough to refuse a log for."""
    warnings = []
    for each in measured.values():
        column = each.column
        most = column.full_scale or column.most
        if (over := np.flatnonzero(np.abs(each.values) > most * (1 + 1e-9))).size:
            warnings.append(
                f"{each.heading} is beyond {most:g} {column.unit} in {len(over)} row(s), the first "
                f"at {place} {lines[over[0]]}"
            )
        others = (other for other in measured.values() if other.column.unit == column.unit)
        alike = [other for other in others if other.scale.factor != 1]
        if each.scale.source == ASSUMED and alike and not column.full_scale and each.values.any():
            warnings.append(
                f"{each.heading} names no unit and is taken as {column.unit}, though "
                f"{alike[0].heading} is in {alike[0].scale.unit}; if it is too, say "
                f"{flag('unit', column.name, alike[0].scale.unit)}"
            )
    return warnings


def _size_doubt(seconds: Array, measured: Measured) -> str | None:
    measured = replace(measured, values=np.nan_to_num(measured.values))  # before a first command
    column, values = measured.column, measured.values
    if column.full_scale:
        return _count_doubt(measured, column.full_scale)
    allowance = LABELLED_ALLOWANCE if measured.scale.source == FILE else 1

    def fault(values: Array) -> str | None:
        if (size := _peak(values)) > allowance * column.most:
            return f"reaches {size:.4g} {column.unit}"
        if (speed := _peak(_speeds(seconds, values, column))) > allowance * column.fastest:
            return f"changes by {speed:.4g} {column.unit} a second"
        return None

    if not (found := fault(values)):
        return None
    written = (values - measured.scale.offset) / measured.scale.factor
    if column.travel and _are_counts(written):
        unit, zero = f"rev/{SERVO_COUNTS}", flag("zero", column.name, str(SERVO_COUNTS // 2))
        return _sentence(measured, f"{found}, as a servo's counts do (add {zero})", unit)
    likely = (u for u in _units(column) if not fault(written * (factor(u, column.unit) or 1)))
    return _sentence(measured, f"{found}, which is too much", next(likely, None))


def _are_counts(values: Array) -> bool:
    return bool(
        np.allclose(values, values.round())
        and values.min() >= 0
        and 360 < values.max() < SERVO_COUNTS
    )


def _count_doubt(measured: Measured, full_scale: float) -> str | None:
    name, size = measured.column.name, _peak(measured.values)
    if size > full_scale:
        assumed = 2 ** int(np.ceil(np.log2(size + 1))) - 1
        found, unit = f"reaches {size:.4g}", f"{full_scale:g}/{assumed}"
    elif 0 < np.abs(measured.values).max() <= 1:
        assumed, found, unit = 1, "stays within 1", f"{full_scale:g}"
    else:
        return None
    return (
        f"{measured.heading} {found}, but {name} is in {measured.column.unit}, up to "
        f"{full_scale:g}; if its full scale is {assumed}, say {flag('unit', name, unit)}, or if "
        f"it is right, {flag('unit', name, measured.column.unit)}"
    )


def _speed_doubt(seconds: Array, position: Measured, speed: Measured) -> dict[str, str]:
    """Compare each step of the position with the step that the logged speed would make."""
    ticks = np.diff(seconds)
    moved = _steps(position.values, position.column)
    stated = (speed.values[1:] + speed.values[:-1]) / 2 * ticks
    usual = ticks < 3 * np.median(ticks)
    moved, stated = moved[usual], stated[usual]
    sizes = np.linalg.norm(moved), np.linalg.norm(stated)
    if not all(sizes) or abs(moved @ stated) < AGREEMENT * sizes[0] * sizes[1]:
        return {}
    ratio = float(np.copysign(sizes[1] / sizes[0], moved @ stated))
    if 1 / SPEED_MISMATCH < ratio < SPEED_MISMATCH:
        return {}
    # Numbers grow in the usual other units, so of two that name none, the larger is suspected.
    blamed, other, excess = speed, position, ratio
    unnamed = position.scale.source == ASSUMED and ratio > 0
    if unnamed and (speed.scale.source != ASSUMED or ratio < 1 / 30):
        blamed, other, excess = position, speed, 1 / ratio
    if blamed.scale.source == FLAG:
        return {}
    wanted = blamed.scale.factor / excess
    factors = {unit: factor(unit, blamed.column.unit) or 1 for unit in _units(blamed.column)}
    likely = min(factors, key=lambda unit: abs(np.log(factors[unit] / abs(wanted))))
    found = f"disagrees with {other.heading} by a factor of {excess:.3g}"
    is_near = abs(np.log(factors[likely] / abs(wanted))) < np.log(2)
    cure = "-" * (wanted < 0) + likely if is_near else None
    return {blamed.column.name: _sentence(blamed, found, cure)}


def _sentence(measured: Measured, found: str, likely: str | None) -> str:
    name, unit = measured.column.name, measured.scale.unit
    cure = (
        f"if it is in {likely}, say {flag('unit', name, likely)}"
        if likely
        else f"give the size of one, as in {flag('unit', name, f'0.01{measured.column.unit}')}"
    )
    return (
        f"{measured.heading}, taken as {unit}, {found}; {cure}, or if it is right, "
        f"{flag('unit', name, unit)}"
    )


def _units(column: Column) -> tuple[str, ...]:
    return column.unit, *USUAL_UNITS.get(column.unit, ())


def _peak(values: Array) -> float:
    """The largest size, but for a few glitches."""
    spared = min(max(2, int(GLITCHES * len(values))), len(values) - 1)
    return float(np.sort(np.abs(values))[-1 - spared])


def _steps(values: Array, column: Column) -> Array:
    """From row to row. A wrap, or a new zero whole turns away, is no motion."""
    steps = np.diff(values)
    if not column.turns:
        return steps
    wrapped = np.diff(np.unwrap(values))
    return np.where((np.abs(steps) < 2.2 * np.pi) | (np.abs(wrapped) < 1), wrapped, steps)


def _speeds(seconds: Array, values: Array, column: Column) -> Array:
    ticks = np.diff(seconds)  # a host's stamps come in bursts, so short ticks are not believed
    return _steps(values, column) / np.maximum(ticks, np.quantile(ticks, 0.75))
