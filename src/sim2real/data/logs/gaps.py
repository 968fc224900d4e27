"""Makes one complete row for each time, from columns that have blank cells."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sim2real.core.signals import Array
from sim2real.rig.columns import Column


@dataclass(frozen=True)
class CompleteRows:
    rows: Array  # those that are kept
    columns: dict[str, Array]  # of those rows; a command is blank until its first
    blank: Array  # rows left out for a blank
    repeated: Array  # rows left out for repeating a time with other values
    separate: list[str]  # columns that were logged on rows of their own


def complete_rows(
    seconds: Array, columns: Mapping[str, Array], declared: Mapping[str, Column], end: int
) -> CompleteRows:
    """Keep the rows in which the first column that cannot be held has a value.

    `seconds` are in order. From the row `end` on, readings may be blank.
    """
    columns = {name: _finite(values, declared[name]) for name, values in columns.items()}
    leader = next((name for name in columns if not declared[name].holds), None)
    has_leader = ~np.isnan(columns[leader]) if leader else np.ones(len(seconds), bool)
    is_future = np.arange(len(seconds)) >= end
    separate, has_reading = [], has_leader.copy()
    for name, values in columns.items():
        known, column = ~np.isnan(values), declared[name]
        if column.is_command:
            columns[name] = _in_force(seconds, values, has_leader | is_future)
        elif column.holds:
            columns[name] = _held(seconds, values, column.holds, column.nothing)
        elif 2 * (known & has_leader).sum() < has_leader.sum() and (
            4 * known.sum() > has_leader.sum() or not (known & has_leader).any()
        ):
            columns[name] = _nearest(seconds, values)  # another topic, say
            separate.append(name)
        else:
            has_reading |= known
    table = np.column_stack(list(columns.values()))
    is_reading = [not declared[name].is_command for name in columns]
    whole = ~np.isnan(table[:, is_reading]).any(axis=1) & has_leader | is_future
    rows = np.flatnonzero(whole)
    again = np.diff(seconds[rows], prepend=-np.inf) == 0
    changes = np.nan_to_num(np.diff(table[rows], axis=0))
    differs = np.concatenate([[False], changes.any(axis=1)])
    kept = rows[~again]
    return CompleteRows(
        kept,
        {name: values[kept] for name, values in columns.items()},
        np.flatnonzero(has_reading & ~whole),
        rows[again & differs[: len(rows)]],
        separate,
    )


def end_of_readings(columns: Mapping[str, Array], declared: Mapping[str, Column]) -> int:
    """The first row from which one of the readings stays blank."""
    known = [
        np.flatnonzero(~np.isnan(v)) for name, v in columns.items() if not declared[name].holds
    ]
    return min((int(rows[-1]) + 1 for rows in known if len(rows)), default=0)


def _finite(values: Array, column: Column) -> Array:
    """A sensor that saw nothing may report infinity. A command may not."""
    nothing = np.nan if column.nothing is None or column.is_command else column.nothing
    return np.where(np.isinf(values), nothing, values)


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
    times = seconds[known]
    source = known[np.searchsorted((times[1:] + times[:-1]) / 2, seconds)]
    reach = np.median(np.diff(times)) if len(known) > 1 else 0
    return np.where(np.abs(seconds - seconds[source]) <= reach, values[source], np.nan)
