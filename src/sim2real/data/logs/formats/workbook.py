"""Workbooks: xlsx, xls, xlsb and ods. Formulas are not run; their saved values are read."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sim2real.core.errors import UserError
from sim2real.data.logs.formats.grid import GridRow, find_header
from sim2real.data.logs.formats.lines import Text, without_prefix
from sim2real.data.logs.formats.text import text_tables
from sim2real.data.logs.matching import Matcher
from sim2real.data.logs.table import Table

MOST_CELLS = 30_000_000  # on a sheet, which is held in memory with its empty cells
EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')


def open_workbook(path: Path, matcher: Matcher, typed: bool) -> list[Table]:
    from python_calamine import CalamineWorkbook

    tables = []
    try:
        _check_extent(path)
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheets = [workbook.get_sheet_by_name(name) for name in workbook.sheet_names]
    except (UserError, OSError):
        raise
    except Exception as error:  # calamine, zipfile and zlib each have their own
        raise UserError(f"{path} is not a workbook that can be read: {error}") from None
    for sheet in sheets:
        origin = f"{path}, sheet {sheet.name!r}," if len(sheets) > 1 else str(path)
        found = []
        if sheet.width == 1:  # lines of text that were pasted in
            found = text_tables(origin, partial(_pasted, sheet), matcher, typed)
        elif sheet.height and (header := find_header(_lines(sheet), matcher)):
            found = [header.table(origin, partial(_lines, sheet), matcher, typed)]
        if found:
            best = max(found, key=lambda table: matcher.header_score(table.headings))
            tables.append(replace(best, sheet=sheet.name))
    return tables


def _lines(sheet: Any, warnings: list[str] | None = None) -> Iterator[GridRow]:
    for number, row in enumerate(sheet.iter_rows(), start=1):
        yield GridRow(
            number, [cell if isinstance(cell, int | float) else str(cell) for cell in row]
        )


def _pasted(sheet: Any, warnings: list[str] | None) -> Iterator[Text]:
    for line in _lines(sheet):
        if text := "".join(map(str, line.cells)):
            yield without_prefix(line.number, text)


def _check_extent(path: Path) -> None:
    """One stray cell in a far corner would fill the memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = EXTENT.search(member.read(4096))
            if extent:
                letters, rows = extent[1].decode(), int(extent[2])
                width = sum((ord(c) - ord("A") + 1) * 26**k for k, c in enumerate(letters[::-1]))
                if width * rows > MOST_CELLS:
                    raise UserError(
                        f"{path} has a sheet that reaches to {letters}{rows}, beyond the limit "
                        f"of {MOST_CELLS:,} cells; clear any stray cells, or save it as CSV"
                    )
