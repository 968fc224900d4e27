"""Finds the header and any row of units among rows of cells, below titles or stray messages."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice, tee, zip_longest
from typing import NamedTuple

from sim2real.core.errors import UserError
from sim2real.core.units import is_unit
from sim2real.data.logs.cells import BLANKS, Cell, is_number
from sim2real.data.logs.headings import INDEXED, RECEIVED, is_count, is_percent
from sim2real.data.logs.matching import Matcher
from sim2real.data.logs.table import MOST_HEADINGS, Grid, Row, Table, read_rows

FIRST_LINES = 1000  # among which the header stands
TITLES = 30  # lines that are searched if no numbers follow, as matching words is slow
TOO_LONG = "has more cells than the header; with decimal commas, separate the cells by semicolons"


class GridRow(NamedTuple):
    number: int
    cells: Sequence[Cell]
    received: str = ""  # the time that a serial monitor put before it


# Reads the file from its start, and adds its warnings to a list.
Lines = Callable[[list[str]], Iterator[GridRow]]


@dataclass(frozen=True)
class Header:
    headings: list[str]
    rows: list[list[str]]  # as written, which a board prints again when it restarts
    last_line: int
    units: dict[int, str]
    stamped: bool = False
    has_data: bool = False

    def table(self, origin: str, lines: Lines, matcher: Matcher, typed: bool) -> Table:
        headings = [*self.headings, RECEIVED] if self.stamped else self.headings
        rows = partial(self._rows, origin, lines, matcher)
        read = partial(read_rows, origin, headings, rows, typed)
        return Table(origin, headings, read, self.units, grid=None if self.stamped else Grid(lines))

    def _rows(
        self, origin: str, lines: Lines, matcher: Matcher, warnings: list[str]
    ) -> Iterator[Row]:
        width = len(self.headings)
        for number, cells, received in lines(warnings):
            if number <= self.last_line:
                continue
            if not any(map(is_number, cells)):
                if (texts := _texts(cells)) in self.rows or not texts:
                    continue
                if len(texts) > 1 and matcher.is_header(texts):
                    raise UserError(
                        f"{origin} line {number} starts a table with other headings; "
                        "save each table as a file of its own"
                    )
                yield Row(number, (), remark=" ".join(texts))
            elif len(cells) != width and _is_remark(cells):
                yield Row(number, (), remark=" ".join(_texts(cells)))
            elif len(cells) > width and _texts(cells[width:]):
                yield Row(number, (), TOO_LONG)
            else:
                yield Row(number, [*cells[:width], *[""] * (width - len(cells)), received])


def find_header(lines: Iterable[GridRow], matcher: Matcher) -> Header | None:
    """The row that names the most quantities. If none does, columns are named 1, 2, …."""
    best: Header | None = None
    above: list[str] = []  # the row before, if it was of text
    first_data: GridRow | None = None
    lines, ahead = tee(islice(lines, FIRST_LINES))
    has_data = any(_is_data(line.cells) for line in ahead)
    for line in islice(lines, None if has_data else TITLES):
        texts = _texts(line.cells)
        if not texts or len(texts) > MOST_HEADINGS:
            continue
        if _is_data(line.cells):
            first_data, above = first_data or line, []
            if best and not best.has_data:
                best = _with_first_row(best, line)
            if best and matcher.is_header(best.headings):
                return best
            continue
        if best and above == best.rows[-1] and _are_units(texts, best.headings, matcher):
            units = {at: text.strip("()[] ") for at, text in enumerate(texts)}
            best = replace(best, rows=[*best.rows, texts], last_line=line.number, units=units)
        elif sum(map(bool, texts)) > 1:
            for rows in [texts], [above, texts]:
                header = Header(_joined(rows), rows, line.number, {})
                if _is_better(header, best, matcher):
                    best = header
        above = texts
    if best and (matcher.quantities(best.headings) or _heads(best, first_data)):
        return best
    if first_data:
        width = len(first_data.cells)
        unnamed = Header([str(at + 1) for at in range(width)], [], first_data.number - 1, {})
        return _with_first_row(unnamed, first_data)
    return best


def _heads(header: Header, data: GridRow | None) -> bool:
    return data is not None and len(_texts(data.cells)) == len(header.headings)


def _is_better(header: Header, best: Header | None, matcher: Matcher) -> bool:
    """Of rows that score the same, the last before the data wins, as titles come first."""
    if best is None:
        return len(header.rows) == 1
    new, old = matcher.header_score(header.headings), matcher.header_score(best.headings)
    return new > old or (new == old and len(header.rows) == 1 and not best.has_data)


def _joined(rows: Sequence[list[str]]) -> list[str]:
    """Names of groups, each over its first column, are joined to the names below them."""
    if len(rows) == 1:
        return rows[0]
    groups: Iterator[str] = accumulate(rows[0], lambda last, name: name or last)
    pairs = zip_longest(groups, rows[1], fillvalue=rows[0][-1] if rows[0] else "")
    return ["/".join(filter(None, pair)) for pair in pairs]


def _are_units(texts: Sequence[str], headings: Sequence[str], matcher: Matcher) -> bool:
    units = [text.strip("()[] ") for text in texts if text.lower() not in BLANKS]
    if not 1 < len(texts) <= len(headings) or not matcher.quantities(headings):
        return False
    known = [is_count(unit) or is_percent(unit) or is_unit(unit) for unit in units]
    return 3 * sum(known) >= len(known) and not matcher.is_header(texts)


def _with_first_row(header: Header, line: GridRow) -> Header:
    """`position0` takes the joint's name that the row holds under `name0`."""
    cells = dict(zip(header.headings, _texts(line.cells), strict=False))

    def named(heading: str) -> str:
        if not (match := INDEXED.search(heading)):
            return heading
        start, kind = heading[: match.start()], match[1]
        joint = cells.get(start + match[0].replace(kind, "name"))
        return f"{start}{joint}/{kind}" if joint else heading

    headings = list(map(named, header.headings))
    return replace(header, headings=headings, stamped=bool(line.received), has_data=True)


def _texts(cells: Sequence[Cell]) -> list[str]:
    texts = [" ".join(str(cell).split()) for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return texts


def _is_data(cells: Sequence[Cell]) -> bool:
    return sum(map(is_number, cells)) > 1


def _is_remark(cells: Sequence[Cell]) -> bool:
    """Whether a line that holds a number starts with words, as `battery low, 6.9` does."""
    return not is_number(cells[0]) and bool(re.search(r"[^\W\d_]{2}", str(cells[0])))
