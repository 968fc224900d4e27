"""Logs as text: cells between separators, lines of `label:value`, or an echoed topic."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from sim2real.core.errors import UserError
from sim2real.core.files import encoding_of
from sim2real.data.logs.cells import Cell
from sim2real.data.logs.formats.echo import open_echo
from sim2real.data.logs.formats.grid import FIRST_LINES, GridRow, Header, find_header
from sim2real.data.logs.formats.lines import Source, Text, read_lines
from sim2real.data.logs.headings import RECEIVED
from sim2real.data.logs.matching import Matcher
from sim2real.data.logs.table import Grid, LabelledRow, Table, table_of_labelled_rows

SEPARATORS = "\t;|, "  # a comma may be a decimal mark, and a space part of a heading
SPACED_CELL = re.compile(r'"[^"]*"|\S+(?: [(\[][^)\]]*[)\]])?')  # a unit stays with its name
LABEL = r"[^\W\d][\w./°%-]{0,60}(?: [^\W\d][\w/]{0,20}){0,2}(?: ?[(\[][^()\[\]]{1,20}[)\]])?"
VALUE = r"[-+]?(?:\d+(?::\d\d)*\.?\d*(?:e[-+]?\d+)?|\.\d+|nan\b|inf\b|ovf\b)"
UNIT = r" ?(?:[^\W\d]|[°%])[\w/^°]{0,11}(?![\w/^°]| ?[(\[\"':=])"  # a word that is not a label
PAIR = re.compile(rf"(?<!\w)({LABEL})[\"']? ?[:=]\s*\"?({VALUE}(?:{UNIT})?)", re.IGNORECASE)


def text_tables(
    origin: str, source: Source, matcher: Matcher, typed: bool, path: Path | None = None
) -> list[Table]:
    """Each way in which the text can be read as a table. `path` is its file, if it has its own."""
    first = list(islice(source(None), FIRST_LINES))
    if not typed and (echoed := open_echo(origin, source, first)):
        return [echoed]
    headers: dict[str, Header] = {}
    for separator in SEPARATORS:
        if any(separator in line.text for line in first):
            lines = (_split(origin, line, separator) for line in first)
            if header := find_header(lines, matcher):
                headers[separator] = header
                if header.has_data and matcher.is_header(header.headings):
                    break
    tables = []
    if headers:
        merits = {s: (matcher.header_score(h.headings), h.has_data) for s, h in headers.items()}
        separator = max(merits, key=merits.__getitem__)
        header, rows = headers[separator], partial(_lines, origin, separator, typed)
        table = header.table(origin, partial(rows, source), matcher, typed)
        if table.grid:
            exact = partial(read_lines, path, keep_bytes=True) if path else source
            grid = Grid(partial(rows, exact), separator, encoding_of(path) if path else "utf-8")
            table = replace(table, grid=grid)
        tables.append(table)
        if header.has_data and matcher.is_header(header.headings):
            return tables
    labelled = sum(bool(PAIR.search(line.text)) for line in first)
    if labelled:
        table = table_of_labelled_rows(origin, partial(_labelled, source, matcher))
        tables.insert(0 if 2 * labelled > len(first) else len(tables), table)
    return tables


def _lines(
    origin: str, separator: str, typed: bool, source: Source, warnings: list[str]
) -> Iterator[GridRow]:
    for line in source(None if typed else warnings):
        yield _split(origin, line, separator)


def _split(origin: str, line: Text, separator: str) -> GridRow:
    if separator == " ":
        cells = [cell.strip('"') for cell in SPACED_CELL.findall(line.text.lstrip("#% "))]
    elif '"' not in line.text:
        cells = line.text.split(separator)
    else:
        try:
            flat = line.text.replace("\n", " ")
            cells = next(csv.reader([flat], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise UserError(f"{origin} line {line.number} is not readable: {error}") from None
    if line.text.startswith("#") and line.text[1:].lstrip(" -")[:1].isdigit():
        cells = [line.text]  # a row that is commented out
    return GridRow(line.number, cells, line.received)


def _labelled(source: Source, matcher: Matcher, warnings: list[str]) -> Iterator[LabelledRow]:
    """A row may take several lines. The next starts with the clock, or when a label comes again."""
    start, cells = 0, dict[str, Cell]()
    for line in source(warnings):
        pairs = dict(PAIR.findall(line.text))
        if cells and any(label in cells or matcher.is_clock(label) for label in pairs):
            yield start, cells
            cells = {}
        if pairs and not cells:
            start = line.number
            cells = {RECEIVED: line.received} if line.received else {}
        cells |= pairs
    if cells:
        yield start, cells
