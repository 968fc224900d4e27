"""From a file to named columns in SI: find the table, match columns, convert, repair, question."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array, Signals, select
from sim2real.logs.clock import check_pace, repair_clock
from sim2real.logs.conventions import Conversions, declared_scale
from sim2real.logs.doubts import Measured, unit_doubts, unit_warnings
from sim2real.logs.formats import find_tables
from sim2real.logs.gaps import end_of_readings, whole_rows
from sim2real.logs.headings import RECEIVED
from sim2real.logs.lists import place_lists
from sim2real.logs.matching import TIME, Choice, Found, Matcher, listed, no_column
from sim2real.logs.options import LogOptions
from sim2real.logs.scales import DATASET, FILE, FLAG, RIG, Scale, find_scale
from sim2real.logs.table import FEWEST_ROWS, Grid, Numbers, Table, carried_on
from sim2real.logs.turns import in_the_turn_of, is_within_a_turn, unwrapped
from sim2real.logs.zeros import WRONG_ZERO, check_hanging, find_zero
from sim2real.rig.columns import Column, LogFormat

TIMED = 0.9  # of each column's values, beside which a clock must have one
REASONS = {
    FILE: "as the file says",
    FLAG: "as --unit says",
    DATASET: "as above",
    RIG: "as the rig's Conventions say",
}
WHOLE_SECONDS = re.compile(r"(.*?)secs?", re.IGNORECASE)


@dataclass(frozen=True)
class Taken:
    """What was taken for one quantity."""

    column: str | None  # its heading; None if it was derived
    unit: str
    unit_from: str  # file, flag, dataset, rig, assumed or derived
    zero: str

    @property
    def how(self) -> str:
        reason = REASONS.get(self.unit_from, self.unit_from)
        return f"in {self.unit} ({reason}), zero: {self.zero}"

    def __str__(self) -> str:
        return f"column {self.column!r}, {self.how}" if self.column else f"derived, in {self.unit}"


@dataclass(frozen=True)
class Log:
    columns: dict[str, Array]  # in SI, with `time` in seconds from the first row
    taken: dict[str, Taken]
    unused: list[str]  # headings
    absent: list[str]  # quantities
    warnings: list[str]
    lines: Array  # of each row, in the file
    measured: int  # the rows that have readings, which in an unfinished log are not all
    logged: dict[str, Measured]  # each column that was found, before any repair
    notes: Sequence[str] = ()  # how the file was understood
    episode: int | None = None
    grid: Grid | None = None

    def account(self) -> list[str]:
        """Lines that say what was taken for what."""
        return self._lines([f"{name}: {taken}" for name, taken in self.taken.items()])

    def short_account(self) -> list[str]:
        """The same, with one line for all columns that were found by name in one unit."""
        lines, alike = [], defaultdict(list)
        for name, taken in self.taken.items():
            if taken.column == name or taken.unit_from == DATASET:
                alike[taken.how].append(name)
            else:
                lines.append(f"{name}: {taken}")
        named = [f"{', '.join(names)}: by name, {how}" for how, names in alike.items()]
        return self._lines([*named, *lines])

    def _lines(self, taken: list[str]) -> list[str]:
        lists = {"not in the log": self.absent, "not used": self.unused}
        listed = [f"{what}: {', '.join(names[:20])}" for what, names in lists.items() if names]
        return [*self.notes, *taken, *listed]


def read_logs(
    path: Path,
    log_format: LogFormat,
    options: LogOptions,
    conversions: Conversions | None = None,
    is_unfinished: bool = False,
) -> list[Log]:
    """One for each episode of a dataset, or else just one.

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
    placed = place_lists(first, matcher, options.joints)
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
    seconds, lines, measured, end = _in_order(
        table, numbers.lines, clock, measured, options, is_unfinished, warnings
    )
    if end >= FEWEST_ROWS:
        start = {name: replace(each, values=each.values[:end]) for name, each in measured.items()}
        if doubts := unit_doubts(seconds[:end], start):
            raise UserError(f"{table.origin}: " + ". Also, ".join(doubts))
    warnings += [f"{table.origin}: {each}" for each in unit_warnings(lines, table.line, measured)]

    used = {*clock_positions, *(each.position for each in measured.values())}
    unused = [heading for at, heading in enumerate(table.headings) if at not in used]
    log = Log(
        columns={TIME.name: seconds, **_unwrapped(measured, end)},
        taken={
            TIME.name: Taken(clock.heading, clock.scale.unit, clock.scale.source, "the first row")
        },
        unused=[heading for heading in unused if heading not in ("", RECEIVED)],
        absent=[n for n, column in declared.items() if n not in measured and column.lag is None],
        warnings=warnings,
        lines=lines,
        measured=end,
        logged=logged | measured if is_unfinished else {},
        notes=table.notes,
        episode=table.episode,
        grid=table.grid,
    )
    for name, each in measured.items():
        zero = each.zero or ("hanging (assumed)" if each.column.hangs_from else "as logged")
        log.taken[name] = Taken(each.heading, each.scale.unit, each.scale.source, zero)
        if each.column.hangs_from and not each.zero:
            check_hanging(table.origin, each, select(log.columns, slice(end)))
    _derive_speeds(log, log_format)
    _complete_commands(log, log_format, table.origin)
    return log


def _unwrapped(measured: Mapping[str, Measured], end: int) -> Signals:
    """Every column, with each reading blank from the row `end`."""
    columns = {name: each.values.copy() for name, each in measured.items()}
    for name, each in measured.items():
        column = each.column
        if not column.is_command:
            columns[name][end:] = np.nan
        if column.turns:
            middle = WRONG_ZERO if column.hangs_from else sum(column.travel or ()) / 2
            columns[name][:end] = unwrapped(each.values[:end], middle, bool(each.zero))
    for name, each in measured.items():
        if (joint := measured.get(each.column.target_of or "")) and joint.column.turns:
            positions = columns[joint.column.name][:end]
            if is_within_a_turn(each.values) or (positions != joint.values[:end]).any():
                columns[name] = in_the_turn_of(each.values, positions)
    return columns


def _derive_speeds(log: Log, log_format: LogFormat) -> None:
    seconds, end = log.columns[TIME.name], log.measured
    for column in log_format.columns:
        position = log.columns.get(column.rate_of or "")
        if column.lag is not None and position is not None and column.name not in log.columns:
            speed = np.gradient(position[:end], seconds[:end]) if end > 1 else np.zeros(1)
            log.columns[column.name] = np.interp(seconds - column.lag, seconds[:end], speed)
            log.columns[column.name][end:] = np.nan
            log.taken[column.name] = Taken(None, column.unit, "derived", "as logged")


def _complete_commands(log: Log, log_format: LogFormat, origin: str) -> None:
    """Where there is no command yet, or none at all, a joint is taken to be told to rest.

    Nothing is known of a joint that the log leaves out altogether, so its command stays absent.
    """
    commands = [column for column in log_format.columns if column.is_command]
    if not any(column.name in log.columns for column in commands):
        return
    blank = np.full_like(log.columns[TIME.name], np.nan)
    readings = {column.name for column in log_format.columns if not column.is_command}
    for column in commands:
        joint = column.name.removesuffix(".command")
        own = readings & {f"{joint}.position", f"{joint}.velocity"}
        is_left_out = bool(own) and not own & log.columns.keys()
        if column.name in log.columns or (log_format.all_commands and not is_left_out):
            values = log.columns.get(column.name, blank)
            resting, meant = np.zeros_like(blank), "0"
            if column.target_of in log.columns:
                resting, meant = (
                    carried_on(log.columns[column.target_of]),
                    "the joint's own position",
                )
            elif column.target_of:
                resting, meant = values[np.isfinite(values).argmax()], "the same as the first"
            log.columns[column.name] = np.where(np.isnan(values), resting, values)
            if values is blank and np.isfinite(resting).all():
                log.warnings.append(
                    f"{origin} has no {column.name}, so it is taken to be {meant}, and a fit can "
                    f"tell nothing of it; if it was logged, give --column {column.name}=HEADING"
                )
            elif values is not blank and np.isnan(values[:FEWEST_ROWS]).all():
                log.warnings.append(
                    f"{origin}: until the first command, each is taken to be {meant}"
                )


def scale_of(table: Table, found: Found, column: Column, in_cells: str, given: str | None) -> Scale:
    written = [found.unit, table.units.get(found.position, ""), in_cells]
    scale = find_scale(table.origin, column, table.headings[found.position], written, given)
    is_by_custom = table.episode is not None and scale.source != FLAG and column is not TIME
    return replace(scale, source=DATASET) if is_by_custom else scale


def _read_with_clock(
    table: Table, choice: Choice, options: LogOptions
) -> tuple[Numbers, Measured, list[int]]:
    """The chosen columns, then the likeliest clock that runs, and the positions that it takes."""
    wanted = [found.position for found in choice.columns.values()]
    if options.rate:
        numbers, scale = table.read(wanted), Scale(f"1/{options.rate:g} s", 1 / options.rate, FLAG)
        return (
            numbers,
            Measured(TIME, "row number", scale, np.arange(len(numbers.lines), dtype=float)),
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
            (numbers, Measured(TIME, table.headings[found.position], scale, values), positions)
        )
        times = values[np.isfinite(values)]
        known = (~np.isnan(column) for column in numbers.columns[: len(wanted)])
        covers = all(np.isfinite(values[rows]).sum() >= TIMED * rows.sum() for rows in known)
        if covers and 4 * len(np.unique(times)) > len(times):
            return attempts[-1]
    return attempts[0]


def _nanoseconds(table: Table, position: int) -> list[int]:
    """ROS keeps a time as two fields."""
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
) -> Measured:
    """A column in its own unit, and from the rig's zero."""
    scale, zero = scale_of(table, found, column, in_cells, options.unit.get(column.name)), 0.0
    given = options.zero.get(column.name) or options.zero.get(column.target_of or "") or ""
    if conversion := conversions.get(column.name):
        scale = declared_scale(scale, column, conversion)
    if given:
        zero = find_zero(column, given, scale)
    elif conversion and conversion.zero:
        zero = conversion.zero * math.copysign(conversion.scale, scale.factor)
        given = f"{conversion.zero:g} ({REASONS[RIG]})"
    scale, heading = replace(scale, offset=scale.offset - zero), table.headings[found.position]
    return Measured(
        column, heading, scale, values * scale.factor + scale.offset, found.position, given
    )


def _check_not_empty(
    table: Table,
    numbers: Numbers,
    choice: Choice,
    measured: Mapping[str, Measured],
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


def _in_order(
    table: Table,
    lines: Array,
    clock: Measured,
    measured: Mapping[str, Measured],
    options: LogOptions,
    is_unfinished: bool,
    warnings: list[str],
) -> tuple[Array, Array, dict[str, Measured], int]:
    """One whole row for each time: seconds, lines and columns, and how many were measured."""
    origin, place = table.origin, table.line
    timeline = repair_clock(origin, place, lines, clock.values, clock.scale, options.part)
    columns = {name: each.values[timeline.rows] for name, each in measured.items()}
    declared = {name: each.column for name, each in measured.items()}
    end = end_of_readings(columns, declared) if is_unfinished else len(timeline.rows)
    whole = whole_rows(timeline.seconds, columns, declared, end)
    untimed, lines = lines[~np.isfinite(clock.values)], lines[timeline.rows]
    warnings += timeline.warnings
    left_out: Sequence[tuple[str, Array]] = [
        ("have blanks", np.concatenate([untimed, lines[whole.blank]])),
        ("repeat a time", lines[whole.repeated]),
    ]
    for cause, where in left_out:
        if len(where):
            warnings.append(
                f"{origin}: left out {len(where)} row(s) that {cause}, the first at "
                f"{place} {where.min()}"
            )
    for name in whole.apart:
        warnings.append(f"{origin}: {name} is on rows of its own, so the nearest in time is taken")
    if len(whole.repeated) > len(whole.rows):
        raise UserError(
            f"{origin}: {clock.heading} is too coarse, as most rows repeat a time, from "
            f"{place} {lines[whole.repeated].min()}; choose another with --column time=HEADING, "
            "or if the rows are evenly spaced, give --rate HZ"
        )
    end, fewest = int((whole.rows < end).sum()), 2 if is_unfinished else FEWEST_ROWS
    if not end or len(whole.rows) < fewest:
        cause = f"{origin} has {end} whole rows; it needs at least {fewest}"
        raise UserError("; ".join([cause, *warnings]))
    seconds, lines = timeline.seconds[whole.rows], lines[whole.rows]
    seconds = seconds - seconds[0]
    warnings += check_pace(origin, place, lines, seconds, clock.scale)
    measured = {name: replace(each, values=whole.columns[name]) for name, each in measured.items()}
    return seconds, lines, measured, end
