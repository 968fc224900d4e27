"""From a file to named columns in SI: find the table, match its columns, convert and check."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array, Signals, select
from sim2real.data.logs.commands import complete_commands
from sim2real.data.logs.conventions import Conversions, remainder
from sim2real.data.logs.formats import find_tables
from sim2real.data.logs.headings import RECEIVED
from sim2real.data.logs.lists import assign_lists
from sim2real.data.logs.log import REASONS, Log, Origin
from sim2real.data.logs.matching import TIME, Choice, Found, Matcher, listed, no_column
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.rows import Rows, in_order
from sim2real.data.logs.scales import (
    ASSUMED,
    DATASET,
    FILE,
    FLAG,
    RIG,
    Scale,
    StatedScale,
    find_scale,
)
from sim2real.data.logs.speeds import Fault, derived_speed, speed_fault
from sim2real.data.logs.table import FEWEST_ROWS, ParsedColumns, Table
from sim2real.data.logs.turns import unwrapped
from sim2real.data.logs.unit_checks import LoggedColumn, unit_errors, unit_warnings
from sim2real.data.logs.zeros import check_zero, parse_zero
from sim2real.rig.columns import Column, LogFormat

TIMED = 0.9  # the fraction of each column's values that a usable clock must have a time for
WHOLE_SECONDS = re.compile(r"(.*?)secs?", re.IGNORECASE)


def read_logs(
    path: Path,
    log_format: LogFormat,
    options: LogOptions,
    conversions: Conversions | None = None,
    is_unfinished: bool = False,
) -> list[Log]:
    """Read a file as one `Log`, or a dataset as one for each episode.

    Args:
        conversions: Those that the rig declares, by column.
        is_unfinished: Whether to keep the rows after the end of the readings.
    """
    named = {name for name in (*options.unit, *options.zero) if "*" not in name} - {TIME.name}
    by_hand, conversions = set(options.column), conversions or {}
    options = options.for_columns([TIME, *log_format.columns])
    matcher = Matcher.of(log_format, options.column)
    tables = find_tables(path, matcher, options)
    first = tables[0]  # all have the same headings
    placed = assign_lists(first, matcher, options.joints)
    choice = Matcher.of(log_format, {**placed.headings, **options.column}).choose(first)
    choice.warnings.extend(placed.warnings)
    sources = {n: c.source for n, c in conversions.items() if not by_hand & {n, c.source}}
    found = {name: choice.columns.get(sources.get(name, name)) for name in matcher.columns}
    choice = replace(choice, columns={name: each for name, each in found.items() if each})
    if unplaced := named - choice.columns.keys():
        raise no_column(first, min(unplaced))
    return [
        _read_table(table, choice, log_format, options, conversions, is_unfinished)
        for table in tables
    ]


def _read_table(
    table: Table,
    choice: Choice,
    log_format: LogFormat,
    options: LogOptions,
    conversions: Conversions,
    is_unfinished: bool,
) -> Log:
    declared = {column.name: column for column in log_format.columns}
    numbers, clock, clock_positions = _read_with_clock(table, choice, options)
    logged = {
        name: _measure(table, found, declared[name], values, unit, options, conversions)
        for (name, found), values, unit in zip(
            choice.columns.items(), numbers.columns, numbers.units, strict=False
        )
        if is_unfinished or not np.isnan(values).all()
    }
    measured = {name: each for name, each in logged.items() if not np.isnan(each.values).all()}
    _check_not_empty(table, numbers, choice, measured, log_format)
    warnings = [*choice.warnings, *numbers.warnings]
    if clock.heading == RECEIVED:
        warnings.append(
            f"{table.origin} has no clock of its own, so the times at which its rows arrived are "
            "used; if they were sent evenly, --rate HZ is more exact"
        )
    rows = in_order(table, numbers.lines, clock, measured, options, is_unfinished, warnings)
    columns, wrong = _checked_columns(table, rows, log_format, warnings)
    taken = {
        TIME.name: Origin(clock.heading, clock.scale.unit, clock.scale.source, "the first row")
    }
    for name, column in declared.items():
        if name in measured and name in columns:
            each = measured[name]
            assumed = f"{column.assumed_zero} (assumed)" if column.named_zeros else "as logged"
            zero = each.zero or assumed
            taken[name] = Origin(each.heading, each.scale.unit, each.scale.source, zero)
        elif column.rate_of in columns and (column.lag is not None or name in wrong):
            columns[name] = derived_speed(rows.seconds, columns[column.rate_of], column.lag or 0)
            taken[name] = Origin(None, column.unit, "derived", "as logged")
    warnings += complete_commands(columns, log_format, table.origin)
    used = {*clock_positions, *(each.position for name, each in measured.items() if name in taken)}
    unused = [heading for at, heading in enumerate(table.headings) if at not in used]
    return Log(
        columns=columns,
        taken=taken,
        unused=[heading for heading in unused if heading not in ("", RECEIVED)],
        absent=[name for name in declared if name not in {*taken, *measured}],
        warnings=warnings,
        lines=rows.lines,
        measured=rows.measured,
        logged=logged | rows.columns,
        notes=table.notes,
        episode=table.episode,
        grid=table.grid,
    )


def _checked_columns(
    table: Table, rows: Rows, log_format: LogFormat, warnings: list[str]
) -> tuple[Signals, set[str]]:
    """The usable columns, unwrapped, and the names of the speeds that must be derived."""
    declared = {name: each.column for name, each in rows.columns.items()}
    is_measured = np.arange(len(rows.seconds)) < rows.measured
    columns = {
        name: np.where(is_measured | each.column.is_command, each.values, np.nan)
        for name, each in rows.columns.items()
    }
    rezeroed = {name: bool(each.zero) for name, each in rows.columns.items()}
    columns = {TIME.name: rows.seconds, **unwrapped(columns, declared, rezeroed)}
    if rows.measured < FEWEST_ROWS:
        return columns, set()
    start, measured_part = rows.keeping(np.flatnonzero(is_measured)), select(columns, is_measured)
    faults = {
        name: fault
        for name, column in declared.items()
        if column.rate_of in measured_part
        and (
            fault := speed_fault(
                start.seconds, measured_part[column.rate_of], measured_part[name], column.unit
            )
        )
    }
    if errors := unit_errors(start.seconds, start.columns, measured_part, faults.keys()):
        raise UserError(f"{table.origin}: " + ". Also, ".join(errors))
    for name, fault in faults.items():
        speed, position = start.columns[name], start.columns[declared[name].rate_of or ""]
        message = fault.value.format(speed=speed.heading, position=position.heading)
        if fault is Fault.DEAD_POSITION and not log_format.partial:
            raise UserError(f"{table.origin}: {message.partition(', so')[0]}")
        warnings.append(f"{table.origin}: {message}")
        del columns[position.column.name if fault is Fault.DEAD_POSITION else name]
    kept = {name: each for name, each in start.columns.items() if name in columns}
    odd = unit_warnings(start.lines, table.line, kept, measured_part)
    warnings += [f"{table.origin}: {each}" for each in odd]
    for each in kept.values():
        check_zero(table.origin, each, measured_part)
    return columns, {name for name, fault in faults.items() if fault is Fault.WRONG_SPEED}


def scale_of(table: Table, found: Found, column: Column, in_cells: str, given: str | None) -> Scale:
    written = [found.unit, table.units.get(found.position, ""), in_cells]
    scale = find_scale(table.origin, column, table.headings[found.position], written, given)
    is_by_convention = table.episode is not None and scale.source == FILE and column is not TIME
    return replace(scale, source=DATASET) if is_by_convention else scale


def _read_with_clock(
    table: Table, choice: Choice, options: LogOptions
) -> tuple[ParsedColumns, LoggedColumn, list[int]]:
    """Read the chosen columns and the first usable clock. Also returns the clock's columns."""
    wanted = [found.position for found in choice.columns.values()]
    if options.rate:
        numbers, scale = table.read(wanted), Scale(f"1/{options.rate:g} s", 1 / options.rate, FLAG)
        return (
            numbers,
            LoggedColumn(TIME, "row number", scale, np.arange(len(numbers.lines), dtype=float)),
            [],
        )
    if not choice.clocks:
        raise UserError(
            "no column for time; name it with --column time=HEADING, or if the rows are evenly "
            f"spaced, give --rate HZ. {listed(table)}"
        )
    attempts = []
    for found in choice.clocks[:4]:  # a driver may leave its stamps at 0, or stamp only some rows
        positions = [found.position, *_nanoseconds(table, found.position)]
        numbers = table.read([*wanted, *positions])
        values, *fraction = numbers.columns[len(wanted) :]
        values = values + fraction[0] / 1e9 if fraction else values
        in_cells = numbers.units[len(wanted)]
        scale = scale_of(table, found, TIME, in_cells, options.unit.get(TIME.name))
        attempts.append(
            (numbers, LoggedColumn(TIME, table.headings[found.position], scale, values), positions)
        )
        times = values[np.isfinite(values)]
        known = (~np.isnan(column) for column in numbers.columns[: len(wanted)])
        covers = all(np.isfinite(values[rows]).sum() >= TIMED * rows.sum() for rows in known)
        if covers and 4 * len(np.unique(times)) > len(times):
            return attempts[-1]
    return attempts[0]


def _nanoseconds(table: Table, position: int) -> list[int]:
    """The column of nanoseconds that goes with a ROS time's whole seconds, if any."""
    if not (match := WHOLE_SECONDS.fullmatch(table.headings[position])):
        return []
    names = [match[1].lower() + ending for ending in ("nanosec", "nsec", "nsecs")]
    return [at for at, heading in enumerate(table.headings) if heading.lower() in names][:1]


def _measure(
    table: Table,
    found: Found,
    column: Column,
    values: Array,
    in_cells: str,
    options: LogOptions,
    conversions: Conversions,
) -> LoggedColumn:
    """A column in its own unit, and from the rig's zero."""
    scale = scale_of(table, found, column, in_cells, options.unit.get(column.name))
    zero = options.zero.get(column.name) or options.zero.get(column.target_of or "") or ""
    is_final = scale.source == FLAG or bool(scale.offset)
    stated = StatedScale(None if scale.source == ASSUMED else scale.factor, is_final, bool(zero))
    if conversion := conversions.get(column.name):
        _, size, origin = remainder(conversion, stated, column.unit)
        unit = scale.unit if size == 1 else f"{size:g} {scale.unit}"
        source = RIG if size != 1 and scale.source != FLAG else scale.source
        scale = Scale(unit, size * scale.factor, source, size * (scale.offset - origin))
    if zero:
        scale = replace(scale, offset=scale.offset - parse_zero(column, zero, scale))
    elif conversion and conversion.zero:
        zero = f"{conversion.zero:g} ({REASONS[RIG]})"
    values = values * scale.factor + scale.offset
    heading = table.headings[found.position]
    return LoggedColumn(column, heading, scale, values, found.position, zero, stated)


def _check_not_empty(
    table: Table,
    numbers: ParsedColumns,
    choice: Choice,
    measured: Mapping[str, LoggedColumn],
    log_format: LogFormat,
) -> None:
    if log_format.partial and any(not each.column.is_command for each in measured.values()):
        return
    for column in log_format.columns:
        is_empty = column.name in choice.columns.keys() - measured.keys()
        if is_empty and (column.needed or log_format.partial):
            cause = f"the column for {column.name} is empty"
            cause = cause if len(numbers.lines) else "it has no rows of numbers"
            raise UserError("; ".join([f"{table.origin}: {cause}", *numbers.warnings]))
