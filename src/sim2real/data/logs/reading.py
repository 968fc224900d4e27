"""From a file to named columns in SI: find the table, match its columns, convert and check."""

import re
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.data.logs.clock import elapsed
from sim2real.data.logs.commands import complete_commands
from sim2real.data.logs.conventions import Conversions, remainder
from sim2real.data.logs.formats import find_tables
from sim2real.data.logs.headings import RECEIVED
from sim2real.data.logs.lists import assign_lists
from sim2real.data.logs.log import REASONS, Log, LoggedColumn, Origin
from sim2real.data.logs.matching import TIME, Choice, Found, Matcher, listed, no_column
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.rows import put_in_order
from sim2real.data.logs.scales import (
    ASSUMED,
    FLAG,
    RIG,
    Scale,
    StatedScale,
    find_scale,
    interpreted_scale,
    parse_zero,
)
from sim2real.data.logs.speeds import Fault, derived_speed, speed_fault
from sim2real.data.logs.table import FEWEST_ROWS, ParsedColumns, Table, naming
from sim2real.data.logs.turns import unwrap_angles
from sim2real.data.logs.unit_checks import check_units, check_zero, warn_of_oddities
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
    placed, warnings = assign_lists(first, matcher, options.joints)
    choice = Matcher.of(log_format, {**placed, **options.column}).choose(first)
    choice.warnings.extend(warnings)
    sources = {n: c.source for n, c in conversions.items() if not by_hand & {n, c.source}}
    found = {name: choice.columns.get(sources.get(name, name)) for name in matcher.columns}
    choice = replace(choice, columns={name: each for name, each in found.items() if each})
    if unplaced := named - choice.columns.keys():
        raise no_column(first, min(unplaced))
    with naming(first.origin):
        taken = {name: first.headings[each.position] for name, each in choice.columns.items()}
        choice.warnings.extend(
            f"{first.origin}: {each}" for each in log_format.review(taken, first.headings)
        )
    logs = []
    for table in tables:
        numbers, clock = _read_with_clock(table, choice, options)
        read = zip(choice.columns.items(), numbers.columns, numbers.units, strict=False)
        logged, empty = {}, {}
        for (name, place), values, unit in read:
            column = matcher.columns[name]
            if not np.isnan(values).all():
                logged[name] = _measure(table, place, column, values, unit, options, conversions)
            elif is_unfinished:
                empty[name] = _measure(table, place, column, values, unit, options, conversions)
        _check_not_empty(table, numbers, choice, logged, log_format)
        warnings = [*choice.warnings, *numbers.warnings]
        log = Log(table, numbers.lines, clock, logged, empty, len(numbers.lines), warnings)
        if clock.heading == RECEIVED:
            log.warnings.append(
                f"{table.origin} has no clock of its own, so the times at which its rows arrived "
                "are used; if they were sent evenly, --rate HZ is more exact"
            )
        put_in_order(log, options.part, is_unfinished, log_format.own_rates)
        _make_columns(log, log_format)
        logs.append(log)
    return logs


def _make_columns(log: Log, log_format: LogFormat) -> None:
    """Unwrap and check the logged columns, add those that are derived, and record their origins."""
    is_measured = np.arange(len(log.lines)) < log.measured
    columns = log.columns = {TIME.name: log.seconds}
    for name, each in log.logged.items():
        columns[name] = np.where(is_measured | each.column.is_command, each.values, np.nan)
    unwrap_angles(log)
    wrong = _check_columns(log, log_format) if log.measured >= FEWEST_ROWS else set()
    clock = log.clock
    log.taken[TIME.name] = Origin(
        clock.heading, clock.scale.unit, clock.scale.source, "the first row"
    )
    used = {clock.position, *_nanoseconds(log.table, clock.heading)}
    for column in log_format.columns:
        name = column.name
        if name in columns:
            each = log.logged[name]
            assumed = f"{column.assumed_zero} (assumed)" if column.named_zeros else "as logged"
            zero = each.zero or assumed
            log.taken[name] = Origin(each.heading, each.scale.unit, each.scale.source, zero)
        elif column.rate_of in columns and (column.lag is not None or name in wrong):
            columns[name] = derived_speed(log.seconds, columns[column.rate_of], column.lag or 0)
            log.taken[name] = Origin(None, column.unit, "derived", "as logged")
        elif name not in log.logged and not column.is_alternative:
            log.absent.append(name)
    complete_commands(log, log_format)
    used |= {each.position for name, each in log.logged.items() if name in log.taken}
    unused = (heading for at, heading in enumerate(log.table.headings) if at not in used)
    log.unused = [heading for heading in unused if heading not in ("", RECEIVED)]


def _check_columns(log: Log, log_format: LogFormat) -> set[str]:
    """Check the rows that have readings, and drop faulty columns. Returns the speeds to derive."""
    start, faults = copy(log), {}  # which shares the log's warnings
    start.keep(slice(log.measured))
    if log_format.own_rates:
        for name in start.logged:
            if len((one := start.of_one(name)).lines) >= FEWEST_ROWS:
                check_units(one, (), is_own_rate=True)
                warn_of_oddities(one, one.logged[name])
        return set()
    for name, each in start.logged.items():
        if (position := start.columns.get(each.column.rate_of or "")) is not None and (
            fault := speed_fault(start.seconds, position, start.columns[name], each.column.unit)
        ):
            faults[name] = fault
    check_units(start, faults)
    for name, fault in faults.items():
        speed = log.logged[name]
        moving = log.logged[speed.column.rate_of or ""]
        message = fault.value.format(speed=speed.heading, position=moving.heading)
        if fault is Fault.DEAD_POSITION and not log_format.partial:
            raise UserError(f"{log.table.origin}: {message.partition(', so')[0]}")
        log.warn(message)
        dropped = moving.column.name if fault is Fault.DEAD_POSITION else name
        del log.columns[dropped], start.logged[dropped]
    for each in start.logged.values():
        warn_of_oddities(start, each)
        check_zero(start, each)
    return {name for name, fault in faults.items() if fault is Fault.WRONG_SPEED}


def _read_with_clock(
    table: Table, choice: Choice, options: LogOptions
) -> tuple[ParsedColumns, LoggedColumn]:
    """Read the chosen columns and the first usable clock."""
    wanted = [found.position for found in choice.columns.values()]
    if options.rate:
        numbers, scale = table.read(wanted), Scale(f"1/{options.rate:g} s", 1 / options.rate, FLAG)
        seconds = np.arange(len(numbers.lines)) * scale.factor
        return numbers, LoggedColumn(TIME, "row number", scale, seconds)
    if not choice.clocks:
        raise UserError(
            "no column for time; name it with --column time=HEADING, or if the rows are evenly "
            f"spaced, give --rate HZ. {listed(table)}"
        )
    attempts = []
    for found in choice.clocks[:4]:  # a driver may leave its stamps at 0, or stamp only some rows
        heading = table.headings[found.position]
        numbers = table.read([*wanted, found.position, *_nanoseconds(table, heading)])
        values, *fraction = numbers.columns[len(wanted) :]
        values = values + fraction[0] / 1e9 if fraction else values
        in_cells = numbers.units[len(wanted)]
        scale = find_scale(table, found, TIME, in_cells, options.unit.get(TIME.name))
        clock = LoggedColumn(TIME, heading, scale, elapsed(values, scale), found.position)
        attempts.append((numbers, clock))
        times = values[np.isfinite(values)]
        known = (~np.isnan(column) for column in numbers.columns[: len(wanted)])
        covers = all(np.isfinite(values[rows]).sum() >= TIMED * rows.sum() for rows in known)
        if covers and 4 * len(np.unique(times)) > len(times):
            return attempts[-1]
    return attempts[0]


def _nanoseconds(table: Table, clock: str) -> list[int]:
    """The column of nanoseconds that goes with a ROS time's whole seconds, if any."""
    if not (match := WHOLE_SECONDS.fullmatch(clock)):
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
    given, conversion = options.unit.get(column.name), conversions.get(column.name)
    if column.interpret and (given or not conversion or abs(conversion.scale) == 1):
        scale = interpreted_scale(table, found, column, values, in_cells, given)
    else:
        scale = find_scale(table, found, column, in_cells, given)
    zero = options.zero.get(column.name) or options.zero.get(column.target_of or "") or ""
    is_final = scale.source == FLAG or bool(scale.offset)
    stated = StatedScale(None if scale.source == ASSUMED else scale.factor, is_final, bool(zero))
    if conversion:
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
