"""What every kind of file is opened as: headings, and a way to read columns as numbers."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.data.logs.cells import DATE, Cell, Cells, parse

FEWEST_ROWS = 10
MOST_DAMAGED = 0.1  # of a log's rows, beyond which it is not damaged but misunderstood
MOST_HEADINGS = 2000
FIRST_RECORDS = 5000  # in which every name is taken to appear
FIRST_ROWS = 1000  # in which a decimal comma is taken to show, if the table has them


@dataclass(frozen=True)
class Numbers:
    """Some columns of a table, with NaN for blanks."""

    lines: Array  # of each row, in the file
    columns: list[Array]
    units: list[str]  # named in the cells
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Grid:
    """A table's cells as they were written."""

    lines: Callable[[], Iterable[tuple[int, Sequence[Cell]]]]  # each with its number
    separator: str = ","


@dataclass(frozen=True)
class Table:
    origin: str  # the file, and the sheet if it has several
    headings: Sequence[str]
    read: Callable[[Sequence[int]], Numbers]  # the columns at these positions
    units: Mapping[int, str] = field(default_factory=dict)  # by position, from a row of units
    sheet: str | None = None
    line: str = "line"  # what messages call a row
    episode: int | None = None  # of a dataset
    notes: Sequence[str] = ()  # how the file was understood
    grid: Grid | None = None  # if it is text or a workbook


class Row(NamedTuple):
    line: int
    cells: Sequence[Cell]  # one for each heading
    fault: str = ""  # why it cannot be a row of the table
    remark: str = ""  # its text, if it is not meant to be one


Record = tuple[int, Mapping[str, Cell]]  # a line, and its cells by name


@dataclass
class Tally:
    """Counts lines that are passed over, so that one message can tell of them all."""

    count: int = 0
    first: str = ""

    def add(self, description: str) -> None:
        self.count += 1
        self.first = self.first or description


def read_rows(
    origin: str, headings: Sequence[str], rows: Iterable[Row], wanted: Sequence[int], typed: bool
) -> Numbers:
    """A log may have chatter and a few damaged rows, which are told of. A `typed` table may not."""
    lines, columns = array("q"), [Cells() for _ in wanted]
    chatter, damaged = Tally(), Tally()
    has_points = False
    for row in rows:
        if row.fault:
            damaged.add(f"line {row.line} {row.fault}")
            continue
        if row.remark:
            chatter.add(f"line {row.line}, {row.remark[:40]!r}")
            continue
        cells = [row.cells[index] for index in wanted]
        if len(lines) == FIRST_ROWS and not typed:
            has_points = not any("," in column.decimals for column in columns)
        if has_points and (plain := _plain_numbers(cells)):
            lines.append(row.line)
            for column, value in zip(columns, plain, strict=True):
                column.values.append(value)
            continue
        numbers = [parse(cell) for cell in cells]
        if any(number and not math.isnan(number.value) for number in numbers):
            lines.append(row.line)
            for column, cell, number in zip(columns, cells, numbers, strict=True):
                column.add(cell, number)
        elif None in numbers:
            chatter.add(f"line {row.line}, {str(cells[numbers.index(None)]).strip()[:40]!r}")

    allowed = 0 if typed else max(MOST_DAMAGED * len(lines), 1)
    if damaged.count > allowed:
        raise UserError(f"{origin} {damaged.first}")
    found = Numbers(np.array(lines), [], [])
    if damaged.count:
        found.warnings.append(f"{origin}: left out {damaged.count} line(s); {damaged.first}")
    if chatter.count:
        found.warnings.append(
            f"{origin}: passed over {chatter.count} line(s) of text, such as {chatter.first}"
        )
    decimals = {mark for column in columns for mark in column.decimals}
    for index, column in zip(wanted, columns, strict=True):
        grouping = {mark: column.groups_digits(mark, decimals) for mark in column.unclear}
        for mark, groups in grouping.items():
            if groups is None:
                raise UserError(
                    f"{origin} line {lines[column.unclear[mark][0]]}: the {mark!r} in "
                    f"{headings[index]} could mark decimals or thousands; save it with decimal "
                    "points and no marks between thousands"
                )
        values, unit = column.finish({mark for mark, groups in grouping.items() if groups})
        found.columns.append(values)
        found.units.append(unit)
        if count := len(column.unreadable):
            at, text = min(column.first_text.values())
            cause = f"{origin} line {lines[at]}: {headings[index]} is {text[:40]!r}, not a number"
            if count > allowed:
                raise UserError(f"{cause} (leave a cell blank if it was not measured)")
            found.warnings.append(f"{cause}; {count} such cell(s) are taken as blank")
    return found


def _plain_numbers(cells: Sequence[Cell]) -> list[float] | None:
    """The quick way, which serves nearly every row of a long log."""
    try:
        return list(map(float, cells))
    except ValueError:
        return None


def table_of_records(
    origin: str, records: Callable[[list[str]], Iterator[Record]], line: str = "line"
) -> Table:
    """A table of rows that name their own cells. `records` adds its warnings to a list."""
    names = (name for _, cells in islice(records([]), FIRST_RECORDS) for name in cells)
    headings = list(dict.fromkeys(names))[:MOST_HEADINGS]

    def read(wanted: Sequence[int]) -> Numbers:
        names, warnings = [headings[index] for index in wanted], list[str]()
        rows = (Row(at, [cells.get(name, "") for name in names]) for at, cells in records(warnings))
        numbers = read_rows(origin, names, rows, range(len(names)), typed=False)
        numbers.warnings.extend(warnings)
        return numbers

    return Table(origin, headings, read, line=line)


def table_of_arrays(
    origin: str,
    columns: Mapping[str, Array],
    line: str,
    lines: Array | None = None,
    units: Mapping[str, str] | None = None,
    warnings: Sequence[str] = (),
    notes: Sequence[str] = (),
    episode: int | None = None,
) -> Table:
    """A single value, such as a rate, stands for every row."""
    headings = list(columns)

    def read(wanted: Sequence[int]) -> Numbers:
        chosen = [columns[headings[index]] for index in wanted]
        try:
            numbers = list(np.broadcast_arrays(*map(_as_numbers, chosen)))
        except (ValueError, TypeError) as error:
            raise UserError(
                f"{origin} must hold arrays of numbers of one length: {error}"
            ) from None
        in_cells = [DATE if values.dtype.kind in "Mm" else "" for values in chosen]
        counted = np.arange(1, len(numbers[0]) + 1) if lines is None else lines
        return Numbers(counted, numbers, in_cells, list(warnings))

    by_position = {at: (units or {}).get(heading, "") for at, heading in enumerate(headings)}
    return Table(origin, headings, read, by_position, line=line, episode=episode, notes=notes)


def _as_numbers(values: Array) -> Array:
    if values.ndim > 1:
        raise ValueError(f"one has the shape {values.shape}")
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    return np.ravel(values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values).astype(
        float
    )


def carried_on(values: Array) -> Array:
    """Each blank takes the value above it."""
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]
