"""Checks that each column's values are plausible in the unit and zero that it was read with."""

import math
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.servos import COUNTS_PER_TURN
from sim2real.core.signals import Array
from sim2real.core.units import factor
from sim2real.data.logs.log import Log, LoggedColumn
from sim2real.data.logs.scales import ASSUMED, FILE, FLAG, RIG, USUAL_UNITS, flag
from sim2real.data.logs.table import FEWEST_ROWS
from sim2real.rig.columns import Column

LISTED = 2  # errors that get a sentence each
GLITCHES = 0.005  # the fraction of rows that may be implausible without blaming the unit
BRISK = 0.8  # the quantile of its speeds by which a tracker's unit is judged
LABELLED_ALLOWANCE = 3  # the limits are this many times wider if the file names the unit
SPEED_MISMATCH = 4  # filtering alone cannot make a speed and its position differ by this factor
TOO_WIDE = 1.5  # times a joint's range in the model: an implausibly large motion
TOO_FAR = 0.25  # of a joint's range: being further past a stop suggests a wrong zero
OVERREACH = 20  # times a joint's own motion: an implausibly large motion of its target
AGREEMENT = 0.8  # the correlation at which a speed is surely that of a position


def check_units(log: Log, faulty: Collection[str], is_own_rate: bool = False) -> None:
    """Refuse a log in which a unit seems wrong, and give the flag that corrects it.

    Args:
        faulty: Speeds that are already known to be wrong, and are not checked.
        is_own_rate: Whether values may be held between samples, or jump as a tracker's do.
    """
    errors: dict[str, str] = {}
    for name, each in log.logged.items():
        if each.scale.source != FLAG and name not in faulty:
            position = log.logged.get(each.column.target_of or "")
            error = _size_error(log.seconds, each, is_own_rate)
            error = error or _travel_error(each, log.columns[name])
            if error or (position and (error := _target_error(each, position, errors))):
                errors[name] = error
    for speed in log.logged.values():
        position = log.logged.get(speed.column.rate_of or "")
        if position and position.column.name not in errors:  # this check is surer than that of size
            errors |= _speed_error(log.seconds, position, speed)
    sentences = list(errors.values())
    if len(errors) > LISTED:
        offered = re.search(r"if it is in ([^\s,]+)", sentences[0])
        others = ", ".join(list(errors)[1:])
        example = flag("unit", "*", offered[1] if offered else "UNIT")
        sentences[1:] = [f"{others} look wrong too; use * to set many at once, as in {example}"]
    if errors:
        raise UserError(f"{log.table.origin}: " + ". Also, ".join(sentences))


def warn_of_oddities(log: Log, each: LoggedColumn) -> None:
    """Warn of what is odd in one column, but not serious enough to refuse the log."""
    column = each.column
    most = column.full_scale or column.most
    if (over := np.flatnonzero(np.abs(each.values) > most * (1 + 1e-9))).size:
        log.warn(
            f"{each.heading} is beyond {most:g} {column.unit} in {len(over)} row(s), the first "
            f"at {log.at(over[0])}"
        )
    elif column.travel and not column.is_command:
        (low, high), values = column.travel, log.columns[column.name]
        beyond = np.abs(values - np.clip(values, low, high))
        if beyond[worst := int(beyond.argmax())] > TOO_FAR * (high - low):
            log.warn(
                f"{each.heading} reaches {values[worst]:.3g} {column.unit} at {log.at(worst)}, "
                f"but its joint goes from {low:.3g} to {high:.3g} in the model; check its unit, "
                "its zero and the model's range"
            )
    others = (other for other in log.logged.values() if other.column.unit == column.unit)
    alike = [other for other in others if other.scale.factor != 1 and other.scale.source != RIG]
    if each.scale.source == ASSUMED and alike and not column.full_scale and each.values.any():
        log.warn(
            f"{each.heading} names no unit and is taken as {column.unit}, though "
            f"{alike[0].heading} is in {alike[0].scale.unit}; if it is too, say "
            f"{flag('unit', column.name, alike[0].scale.unit)}"
        )


def check_zero(log: Log, measured: LoggedColumn) -> None:
    """Refuse a log whose motion shows another zero than the assumed one."""
    column = measured.column
    if measured.zero or not column.detect_zero or (zero := column.detect_zero(log.columns)) is None:
        return
    if not isinstance(zero, str):
        zero = f"{zero * math.copysign(1, measured.scale.factor):.3f}{column.unit}"
    assumed = column.assumed_zero or "0"
    raise UserError(
        f"{log.table.origin}: the zero of {measured.heading} is taken to be {assumed}, but it "
        f"moves as if its zero were {zero}; if so, say {flag('zero', column.name, zero)}, or if "
        f"not, {flag('zero', column.name, assumed)}"
    )


def _size_error(seconds: Array, measured: LoggedColumn, is_own_rate: bool) -> str | None:
    measured = replace(measured, values=np.nan_to_num(measured.values))  # before a first command
    column, values = measured.column, measured.values
    if column.full_scale:
        return _count_error(measured, column.full_scale)
    allowance = LABELLED_ALLOWANCE if measured.scale.source == FILE else 1

    def fault(values: Array) -> str | None:
        if (size := _peak(values)) > allowance * column.most:
            return f"reaches {size:.4g} {column.unit}"
        speed = (_usual_speed if is_own_rate else _peak_speed)(seconds, values, column)
        if speed > allowance * column.fastest:
            return f"changes by {speed:.4g} {column.unit} a second"
        return None

    if not (found := fault(values)):
        return None
    written = (values - measured.scale.offset) / measured.scale.factor
    if column.travel and _are_counts(written):
        unit, zero = f"rev/{COUNTS_PER_TURN}", flag("zero", column.name, str(COUNTS_PER_TURN // 2))
        return _message(measured, f"{found}, as a servo's counts do (add {zero})", unit)
    likely = (u for u in _units(column) if not fault(written * (factor(u, column.unit) or 1)))
    return _message(measured, f"{found}, which is too much", next(likely, None))


def _are_counts(values: Array) -> bool:
    low, high = np.quantile(values, [0.05, 0.95])  # a failed read may be anything
    return bool(np.allclose(values, values.round()) and low >= 0 and 360 < high < COUNTS_PER_TURN)


def _travel_error(measured: LoggedColumn, unwrapped: Array) -> str | None:
    """Catches a motion that is plausible in itself, but too large for its joint."""
    column = measured.column
    if column.is_command or measured.scale.source != ASSUMED:
        return None
    steps = np.abs(np.diff(measured.values))
    if column.turns and 300 < steps.max() <= np.ptp(measured.values) <= 360:
        return _message(measured, f"jumps by {steps.max():.0f}, as degrees do at a wrap", "deg")
    moved = float(np.ptp(np.quantile(unwrapped, [GLITCHES, 1 - GLITCHES])))
    if not column.travel or moved <= TOO_WIDE * (travel := column.travel[1] - column.travel[0]):
        return None
    likely = (unit for unit in _units(column) if moved * (factor(unit, column.unit) or 1) <= travel)
    found = f"moves over {moved:.3g} {column.unit}, where the model's joint has {travel:.3g}"
    return _message(measured, found, next(likely, None))


def _target_error(
    target: LoggedColumn, position: LoggedColumn, suspect: Collection[str]
) -> str | None:
    """A target that names no unit is most likely in that of its position."""
    reach, moved = np.nanmax(target.values) - np.nanmin(target.values), np.ptp(position.values)
    if target.scale.source != ASSUMED or not moved:
        return None
    if position.column.name in suspect and reach > moved / 2:
        return f"{target.heading} is as large, and so needs the same flag"
    if abs(position.scale.factor) < 1 / OVERREACH and reach > OVERREACH * moved:
        found = f"moves {reach / moved:.0f} times as far as {position.heading}"
        return _message(target, found, position.scale.unit)
    return None


def _count_error(measured: LoggedColumn, full_scale: float) -> str | None:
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


def _speed_error(seconds: Array, position: LoggedColumn, speed: LoggedColumn) -> dict[str, str]:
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
    # A large speed of the wrong sign has a sign bit that was not read, and no unit mends that.
    if 1 / SPEED_MISMATCH < ratio < SPEED_MISMATCH or ratio < -SPEED_MISMATCH:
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
    advice = "-" * (wanted < 0) + likely if is_near else None
    return {blamed.column.name: _message(blamed, found, advice)}


def _message(measured: LoggedColumn, found: str, likely: str | None) -> str:
    name, unit = measured.column.name, measured.scale.unit
    advice = (
        f"if it is in {likely}, say {flag('unit', name, likely)}"
        if likely
        else f"give the size of one, as in {flag('unit', name, f'0.01{measured.column.unit}')}"
    )
    return (
        f"{measured.heading}, taken as {unit}, {found}; {advice}, or if it is right, "
        f"{flag('unit', name, unit)}"
    )


def _units(column: Column) -> tuple[str, ...]:
    return column.unit, *USUAL_UNITS.get(column.unit, ())


def _peak(values: Array) -> float:
    """The largest magnitude, ignoring a few glitches."""
    spared = min(max(2, int(GLITCHES * len(values))), len(values) - 1)
    return float(np.sort(np.abs(values))[-1 - spared])


def _steps(values: Array, column: Column) -> Array:
    """The change from row to row, without wraps or other jumps of whole turns."""
    steps = np.diff(values)
    if not column.turns:
        return steps
    wrapped = np.diff(np.unwrap(values))
    return np.where((np.abs(steps) < 2.2 * np.pi) | (np.abs(wrapped) < 1), wrapped, steps)


def _peak_speed(seconds: Array, values: Array, column: Column) -> float:
    return _peak(_speeds(seconds, values, column))


def _usual_speed(seconds: Array, values: Array, column: Column) -> float:
    """A brisk speed between the rows in which the value changes, whatever jumps there are."""
    fresh = np.flatnonzero(np.diff(values, prepend=np.nan))
    if len(fresh) < FEWEST_ROWS:
        return 0.0
    return float(np.quantile(np.abs(_speeds(seconds[fresh], values[fresh], column)), BRISK))


def _speeds(seconds: Array, values: Array, column: Column) -> Array:
    ticks = np.diff(seconds)  # a host's stamps come in bursts, so short ticks are not believed
    return _steps(values, column) / np.maximum(ticks, np.quantile(ticks, 0.75))
