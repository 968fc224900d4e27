"""Puts a log's rows in order of time, and leaves out those that are damaged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.data.logs.clock import check_sample_rate, repair_clock
from sim2real.data.logs.failed_reads import failed_reads
from sim2real.data.logs.gaps import complete_rows, end_of_readings
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.table import FEWEST_ROWS, Table
from sim2real.data.logs.unit_checks import LoggedColumn

LISTED = 10  # lines, in a message


@dataclass(frozen=True)
class Rows:
    seconds: Array  # from the first
    lines: Array  # of each, in the file
    columns: dict[str, LoggedColumn]
    measured: int  # how many have readings; in an unfinished log, the rest have only commands

    def keeping(self, rows: Array) -> Self:
        columns = {name: replace(m, values=m.values[rows]) for name, m in self.columns.items()}
        seconds, measured = self.seconds[rows], int((rows < self.measured).sum())
        return type(self)(seconds - seconds[0], self.lines[rows], columns, measured)


def in_order(
    table: Table,
    lines: Array,
    clock: LoggedColumn,
    measured: Mapping[str, LoggedColumn],
    options: LogOptions,
    is_unfinished: bool,
    warnings: list[str],
) -> Rows:
    """One complete row for each time. Dropped rows are reported in `warnings`."""
    origin, place = table.origin, table.line
    timeline = repair_clock(origin, place, lines, clock.values, clock.scale, options.part)
    columns = {name: each.values[timeline.rows] for name, each in measured.items()}
    declared = {name: each.column for name, each in measured.items()}
    end = end_of_readings(columns, declared) if is_unfinished else len(timeline.rows)
    whole = complete_rows(timeline.seconds, columns, declared, end)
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
    for name in whole.separate:
        warnings.append(f"{origin}: {name} is on rows of its own, so the nearest in time is taken")
    if len(whole.repeated) > len(whole.rows):
        raise UserError(
            f"{origin}: {clock.heading} is too coarse, as most rows repeat a time, from "
            f"{place} {lines[whole.repeated].min()}; choose another with --column time=HEADING, "
            "or if the rows are evenly spaced, give --rate HZ"
        )
    end, fewest = int((whole.rows < end).sum()), 2 if is_unfinished else FEWEST_ROWS
    if not end or len(whole.rows) < fewest:
        cause = f"{origin} has {end} complete rows; it needs at least {fewest}"
        raise UserError("; ".join([cause, *warnings]))
    seconds, lines = timeline.seconds[whole.rows], lines[whole.rows]
    seconds = seconds - seconds[0]
    warnings += check_sample_rate(origin, place, lines, seconds, clock.scale)
    measured = {name: replace(each, values=whole.columns[name]) for name, each in measured.items()}
    return _without_failed_reads(table, Rows(seconds, lines, measured, end), warnings)


def _without_failed_reads(table: Table, rows: Rows, warnings: list[str]) -> Rows:
    failed, headings = np.zeros(len(rows.seconds), bool), []
    start = slice(rows.measured)
    for each in rows.columns.values():
        found = failed_reads(rows.seconds[start], each.values[start], each.column)
        if 0 < found.mean() < 0.5:  # more are a sign of another unit or zero
            failed[start] |= found
            headings.append(each.heading)
    if not headings:
        return rows
    lines = rows.lines[failed].tolist()
    listed = ", ".join(map(str, lines[:LISTED])) + (", …" if len(lines) > LISTED else "")
    warnings.append(
        f"{table.origin}: left out {len(lines)} row(s) in which {' or '.join(headings)} jumps to "
        f"a value and straight back, as when a sensor fails to answer: {table.line}(s) {listed}"
    )
    return rows.keeping(np.flatnonzero(~failed))
