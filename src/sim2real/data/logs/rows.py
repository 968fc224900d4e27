"""Makes one complete row for each time, from rows that may be out of order or have blanks."""

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.data.logs.clock import check_sample_rate, repair_clock, space_evenly
from sim2real.data.logs.failed_reads import leave_out_failed_reads
from sim2real.data.logs.log import Log
from sim2real.data.logs.table import FEWEST_ROWS, forward_filled


def put_in_order(log: Log, part: int | None, is_unfinished: bool, own_rates: bool) -> None:
    """Sort the rows by time, fill the blanks that can be filled, and leave out damaged rows."""
    untimed = log.lines[~np.isfinite(log.seconds)]
    log.keep(np.isfinite(log.seconds))
    if len(log.lines) >= FEWEST_ROWS:
        repair_clock(log, part)
    if is_unfinished:
        log.measured = _measured_rows(log, own_rates)
    is_whole, is_blank, separate = _keep_blanks(log) if own_rates else _fill_blanks(log)
    log.warn_left_out(np.concatenate([untimed, log.lines[is_blank]]), "that have blanks")
    log.keep(is_whole)
    _leave_out_repeats(log, own_rates)
    for name in separate:
        log.warn(f"{name} is on rows of its own, so the nearest in time is taken")
    fewest = 2 if is_unfinished else FEWEST_ROWS
    if not log.measured or len(log.lines) < fewest:
        cause = f"{log.table.origin} has {log.measured} complete rows; it needs at least {fewest}"
        raise UserError("; ".join([cause, *log.warnings]))
    check_sample_rate(log)
    if not own_rates:
        leave_out_failed_reads(log)


def _measured_rows(log: Log, own_rates: bool) -> int:
    """An unfinished log's readings end where one of them stays blank.

    Of sensors with their own rates, a speed that is a little old still makes a good start.
    """
    ends = {}
    for name, each in log.logged.items():
        known = np.flatnonzero(~np.isnan(each.values))
        if len(known) and not (each.column.holds or each.column.is_command):
            ends[name] = int(known[-1]) + 1
    if own_rates and 0 < (last := max(ends.values(), default=0)) < len(log.lines):
        places = (end for n, end in ends.items() if not log.logged[n].column.unit.endswith("/s"))
        return min(places, default=last)
    return min(ends.values(), default=0)


def _keep_blanks(log: Log) -> tuple[Array, Array, list[str]]:
    """As `_fill_blanks`, where each reading has its own rate. Rows of one time share theirs."""
    _, moments = np.unique(log.seconds, return_inverse=True)
    for each in log.logged.values():
        known, of_moment = np.isfinite(each.values), np.full(moments[-1] + 1, np.nan)
        of_moment[moments[known]] = each.values[known]
        each.values = (
            forward_filled(of_moment[moments]) if each.column.holds else of_moment[moments]
        )
    is_whole = np.ones(len(moments), bool)
    return is_whole, ~is_whole, []


def _fill_blanks(log: Log) -> tuple[Array, Array, list[str]]:
    """Fill in the rows in which the first column that cannot be held has a value.

    Returns which rows are then whole, which others have a reading, and the names of the columns
    that were logged on rows of their own. A command stays blank until its first.
    """
    seconds, columns = log.seconds, log.logged.values()
    for each in columns:  # a sensor that saw nothing may report infinity. A command may not
        column = each.column
        nothing = np.nan if column.nothing is None or column.is_command else column.nothing
        each.values = np.where(np.isinf(each.values), nothing, each.values)
    has_leader = ~np.isnan(next((c.values for c in columns if not c.column.holds), seconds))
    is_future = np.arange(len(seconds)) >= log.measured
    separate, has_reading = [], has_leader.copy()
    for each in columns:
        known, column = ~np.isnan(each.values), each.column
        if column.is_command:
            each.values = _in_force(seconds, each.values, has_leader | is_future)
        elif column.holds:
            each.values = _held(seconds, each.values, column.holds, column.nothing)
        elif 2 * (known & has_leader).sum() < has_leader.sum() and (
            4 * known.sum() > has_leader.sum() or not (known & has_leader).any()
        ):
            each.values = _nearest(seconds, each.values)  # another topic, say
            separate.append(column.name)
        else:
            has_reading |= known
    has_blank = np.isnan([each.values for each in columns if not each.column.is_command]).any(0)
    is_whole = has_leader & ~has_blank | is_future
    return is_whole, has_reading & ~is_whole, separate


def _leave_out_repeats(log: Log, own_rates: bool) -> None:
    """Keep the first row of each time. The others are reported if their values differ."""
    again = np.diff(log.seconds, prepend=-np.inf) == 0
    changes = np.diff([each.values for each in log.logged.values()], prepend=np.nan)
    repeated = log.lines[again & np.nan_to_num(changes).any(axis=0)]
    if not own_rates and FEWEST_ROWS <= len(repeated) < len(again) / 2 and space_evenly(log):
        return
    log.warn_left_out(repeated, "that repeat a time")
    log.keep(~again)
    if len(repeated) > len(log.lines):
        raise UserError(
            f"{log.table.origin}: {log.clock.heading} is too coarse, as most rows repeat a time, "
            f"from {log.table.line} {repeated.min()}; choose another with --column time=HEADING, "
            "or if the rows are evenly spaced, give --rate HZ"
        )


def _in_force(seconds: Array, commands: Array, has_leader: Array) -> Array:
    """The command in force at each row. One on a row of its own moves to the nearest reading."""
    known, rows = np.flatnonzero(~np.isnan(commands)), np.flatnonzero(has_leader)
    halfway = np.append((seconds[rows[1:]] + seconds[rows[:-1]]) / 2, np.inf)[: len(rows)]
    newest = np.searchsorted(seconds[known], halfway, side="right")
    in_force = commands.copy()
    in_force[rows] = np.append(np.nan, commands[known])[newest]
    return np.where(np.isnan(commands), in_force, commands)


def _held(seconds: Array, values: Array, holds: float, nothing: float | None) -> Array:
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return values
    newest = np.searchsorted(seconds[known], seconds, side="right") - 1
    source = known[np.maximum(newest, 0)]  # before the first value, that value
    stale = np.abs(seconds - seconds[source]) > holds
    if nothing is not None:
        stale |= newest < 0
    filled = np.where(stale, np.nan if nothing is None else nothing, values[source])
    return np.where(np.isnan(values), filled, values)


def _nearest(seconds: Array, values: Array) -> Array:
    """Angles may wrap, so a value is taken from the nearest row rather than between two."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):  # its only values were in rows that have been left out
        return values
    times = seconds[known]
    source = known[np.searchsorted((times[1:] + times[:-1]) / 2, seconds)]
    reach = np.median(np.diff(times)) if len(known) > 1 else 0
    return np.where(np.abs(seconds - seconds[source]) <= reach, values[source], np.nan)
