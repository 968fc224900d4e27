"""Reads a column of cells as numbers: with either decimal mark, grouped digits, units or dates."""

import math
import re
import unicodedata
from array import array
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from sim2real.core.signals import Array

Cell = str | float
BLANKS = {"", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "null", "none", ".nan"}
DATE = "date"  # stands for the unit of a date or a time of day, which is read as seconds
MOST_UNITS = 20  # different units in one column; any more are taken for damaged cells
NUMBER = re.compile(
    r"(?P<sign>[-+]?)(?P<digits>\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?|[.,]?\d[\d.,]*)"
    r"(?P<exponent>[eE][-+]?\d+)? ?(?P<unit>(?<![.,])(?![eE]$)(?:[^\W\d_]|[%°\"\ufffd])\S{0,11})?"
)
ACCOUNTING = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")  # a spreadsheet's other ways to write a minus
GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
TIME_OF_DAY = re.compile(
    r"(?:[\w./ ,-]{6,20}[ T_])?(?:(\d+):)?(\d\d?):(\d\d)(?:[.,:](\d+))? ?(?:([AaPp])[Mm])?"
)


class Number(NamedTuple):
    value: float
    unit: str = ""
    decimal: str = ""  # the decimal mark, if the cell shows which it is
    ambiguous: str = ""  # the mark in a cell such as 1,016, which `value` reads as a decimal


def parse(cell: Cell) -> Number | None:
    """The number in a cell. Its value is NaN for a blank, and the result is None for text."""
    if not isinstance(cell, str):
        return Number(cell)
    cell = cell.strip()
    if cell[-4:-3] != "." and "_" not in cell:
        try:
            return Number(float(cell), "", "." if "." in cell else "")
        except ValueError:
            pass
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")
    if text.lower() in BLANKS:
        return Number(math.nan)
    if text.lstrip("+-") in (".inf", "∞"):
        return Number(math.inf)
    if negative := ACCOUNTING.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    if match := NUMBER.fullmatch(text.replace("–", "-")):
        return _written_number(match)
    return _date(text) if text[:1].isalnum() and len(text) < 50 else None


def is_number(cell: Cell) -> bool:
    return (number := parse(cell)) is not None and not math.isnan(number.value)


def _written_number(match: re.Match[str]) -> Number | None:
    digits = match["digits"].replace(" ", "").replace("'", "")
    marks = [character for character in digits if character in ".,"]
    decimal, ambiguous = "".join(marks[-1:]), ""
    if grouped := GROUPED.fullmatch(digits):
        if len(marks) > 1:
            digits, decimal = digits.replace(grouped[1], ""), "," if grouped[1] == "." else "."
        elif not match["exponent"]:
            decimal, ambiguous = "", decimal
    try:
        value = float(match["sign"] + digits.replace(",", ".") + (match["exponent"] or ""))
    except ValueError:
        return None
    return Number(value, match["unit"] or "", decimal, ambiguous)


def _date(text: str) -> Number | None:
    """Seconds. Only an ISO date shows which part is the month, so others give the time of day."""
    if text[4:5] == "-":
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return Number(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), DATE)
    if not (match := TIME_OF_DAY.fullmatch(text)):
        return None
    hours, minutes, seconds, fraction, half = match.groups("")
    hour = int(hours or 0)
    if half:
        hour = hour % 12 + 12 * (half in "Pp")
    return Number(3600 * hour + 60 * int(minutes) + float(f"{seconds}.{fraction}"), DATE)


class Cells:
    """Collects one column, since its unit and the meaning of `1,016` depend on all its cells."""

    def __init__(self) -> None:
        self.decimals: set[str] = set()
        self.ambiguous: dict[str, array[int]] = defaultdict(lambda: array("q"))  # rows, by mark
        self.unreadable = array("q")  # rows
        self.first_text: dict[str | None, tuple[int, str]] = {}  # by unit; None for no number
        self._with_unit: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self.values = array("d")

    def add(self, cell: Cell, number: Number | None) -> None:
        row = len(self.values)
        if number is None or (number.unit and self._has_no_room_for(number.unit)):
            self.first_text.setdefault(None, (row, str(cell).strip()))
            self.unreadable.append(row)
            self.values.append(math.nan)
            return
        self.values.append(number.value)
        self.decimals.add(number.decimal)
        if number.ambiguous:
            self.ambiguous[number.ambiguous].append(row)
        if number.unit:
            self.first_text.setdefault(number.unit, (row, str(cell).strip()))
            self._with_unit[number.unit].append(row)

    def _has_no_room_for(self, unit: str) -> bool:
        return unit not in self._with_unit and len(self._with_unit) >= MOST_UNITS

    def groups_digits(self, mark: str, in_table: set[str]) -> bool | None:
        """Whether `mark` stands between thousands, given the decimal marks in the whole table."""
        other = "," if mark == "." else "."
        if mark in self.decimals:
            return False
        if other in self.decimals:  # 999.5 and 1,016: a typed column can mix both decimal marks
            return None if mark == "," else False
        if other in in_table and mark not in in_table:
            return True
        if mark == "." or (mark in in_table and other not in in_table):
            return False
        # The other cells are whole numbers. If they reach the hundreds, the mark is for thousands.
        others = np.abs(np.delete(self.values, self.ambiguous[mark]))
        return True if np.nanmax(others, initial=0) >= 100 else None

    def finish(self, grouping: set[str]) -> tuple[Array, str]:
        """The values, and the unit that most cells name. Cells that differ become unreadable."""
        values = np.array(self.values)
        for mark in grouping:
            values[self.ambiguous[mark]] = np.round(1000 * values[self.ambiguous[mark]])
        unit = max(self._with_unit, key=lambda each: len(self._with_unit[each]), default="")
        if unit and 2 * len(self._with_unit[unit]) <= np.count_nonzero(np.nan_to_num(values)):
            unit = ""
        self.first_text.pop(unit, None)
        for other, rows in self._with_unit.items():
            if other != unit:
                values[rows] = math.nan
                self.unreadable.extend(rows)
        return values, unit
