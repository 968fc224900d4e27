"""The form in which every kind of file is opened: headings, and a reader of numeric columns."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.data.logs.cells import DATE, Cell, Cells, parse

FEWEST_ROWS = 10
MOST_DAMAGED = 0.1  # of the rows; more damage than this means that the format was misread
MOST_HEADINGS = 2000
FIRST_RECORDS = 5000  # that are searched for the labels
FIRST_ROWS = 1000  # that are searched for decimal commas


@dataclass(frozen=True)
class ParsedColumns:
    """Some columns of a table, with NaN for blanks."""

    lines: Array  # of each row, in the file
    columns: list[Array]
    units: list[str]  # named in the cells
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Grid:
    """A table's cells as they were written."""

    # Each line's number, cells and time of arrival. It adds its warnings to a list.
    lines: Callable[[list[str]], Iterable[tuple[int, Sequence[Cell], str]]]
    separator: str = ","
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Table:
    origin: str  # the file, and the sheet if it has several
    headings: Sequence[str]
    read: Callable[[Sequence[int]], ParsedColumns]  # the columns at these positions
    units: Mapping[int, str] = field(default_factory=dict)  # by position, from a row of units
    sheet: str | None = None
    line: str = "line"  # what messages call a row
    episode: int | None = None  # of a dataset
    notes: Sequence[str] = ()  # how the file was understood
    grid: Grid | None = None  # if it is text or a workbook


@contextmanager
def naming(origin: str) -> Iterator[None]:
    """Put a file's name before the errors of a rig's own log format, which does not know it."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{origin}: {error}") from None


class Row(NamedTuple):
    line: int
    cells: Sequence[Cell]  # one for each heading
    fault: str = ""  # why it cannot be a row of the table
    remark: str = ""  # its text, if it is a message and not a row


LabelledRow = tuple[int, Mapping[str, Cell]]  # a line, and its cells by name


@dataclass
class SkippedLines:
    """Counts skipped lines, so that one warning can report them all."""

    count: int = 0
    first: str = ""

    def add(self, description: str) -> None:
        self.count += 1
        self.first = self.first or description


def read_rows(
    origin: str,
    headings: Sequence[str],
    rows: Callable[[list[str]], Iterable[Row]],
    typed: bool,
    wanted: Sequence[int],
) -> ParsedColumns:
    """Parse the `wanted` columns. Bad rows give warnings, or errors if the table is `typed`.

    `rows` reads the file from its start, and adds its own warnings to a list.
    """
    lines, columns = array("q"), [Cells() for _ in wanted]
    text_lines, damaged = SkippedLines(), SkippedLines()
    has_points, of_file = False, list[str]()
    for row in rows(of_file):
        if row.fault:
            damaged.add(f"line {row.line} {row.fault}")
            continue
        if row.remark:
            text_lines.add(f"line {row.line}, {row.remark[:40]!r}")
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
            text_lines.add(f"line {row.line}, {str(cells[numbers.index(None)]).strip()[:40]!r}")

    allowed = 0 if typed else max(MOST_DAMAGED * len(lines), 1)
    if damaged.count > allowed:
        raise UserError(f"{origin} {damaged.first}")
    found = ParsedColumns(np.array(lines), [], [])
    if damaged.count:
        found.warnings.append(f"{origin}: left out {damaged.count} line(s); {damaged.first}")
    if text_lines.count:
        found.warnings.append(
            f"{origin}: skipped {text_lines.count} line(s) of text, such as {text_lines.first}"
        )
    decimals = {mark for column in columns for mark in column.decimals}
    for index, column in zip(wanted, columns, strict=True):
        grouping = {mark: column.groups_digits(mark, decimals) for mark in column.ambiguous}
        for mark, groups in grouping.items():
            if groups is None:
                raise UserError(
                    f"{origin} line {lines[column.ambiguous[mark][0]]}: the {mark!r} in "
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
    found.warnings.extend(of_file)
    return found


def _plain_numbers(cells: Sequence[Cell]) -> list[float] | None:
    """The fast path, which serves nearly every row of a long log."""
    try:
        return list(map(float, cells))
    except ValueError:
        return None


def table_of_labelled_rows(
    origin: str, records: Callable[[list[str]], Iterator[LabelledRow]]
) -> Table:
    """A table whose rows label their own cells. `records` adds warnings to a list."""
    names = (name for _, cells in islice(records([]), FIRST_RECORDS) for name in cells)
    headings = list(dict.fromkeys(names))[:MOST_HEADINGS]

    def rows(warnings: list[str]) -> Iterator[Row]:
        for line, cells in records(warnings):
            yield Row(line, [cells.get(heading, "") for heading in headings])

    return Table(origin, headings, partial(read_rows, origin, headings, rows, False))


def table_of_arrays(
    origin: str,
    columns: Mapping[str, Array],
    line: str,
    lines: Array | None = None,
    units: Mapping[str, str] | None = None,
    warnings: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Table:
    """A single value, such as a rate, stands for every row."""
    headings = list(columns)

    def read(wanted: Sequence[int]) -> ParsedColumns:
        chosen = [columns[headings[index]] for index in wanted]
        try:
            numbers = list(np.broadcast_arrays(*map(_as_numbers, chosen)))
        except (ValueError, TypeError) as error:
            raise UserError(
                f"{origin} must hold arrays of numbers of one length: {error}"
            ) from None
        in_cells = [DATE if values.dtype.kind in "Mm" else "" for values in chosen]
        counted = np.arange(1, len(numbers[0]) + 1) if lines is None else lines
        return ParsedColumns(counted, numbers, in_cells, list(warnings))

    by_position = {at: (units or {}).get(heading, "") for at, heading in enumerate(headings)}
    return Table(origin, headings, read, by_position, line=line, notes=notes)


def _as_numbers(values: Array) -> Array:
    if values.ndim > 1:
        raise ValueError(f"one has the shape {values.shape}")
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    return np.ravel(values).astype(float)


def forward_filled(values: Array) -> Array:
    """Each blank takes the value above it."""
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]
