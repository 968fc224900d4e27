"""The lines of a text file, without what terminals and serial monitors add to them."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sim2real.core.errors import UserError
from sim2real.core.files import open_text

LONGEST_LINE = 2**18  # characters
LINES_IN_A_CELL = 5  # beyond which an open quote is only noise
SAMPLE = 2**16  # characters, by which text is told from other files
NOISIEST = 0.3  # of them, which in a serial capture may be noise
COMPARED = 10  # lines, to tell whether the last is cut short
CONTROLS = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\ufeff]")
CLOCK = r"(?:[\d./-]{8,10}[ T])?\d\d?:\d\d:\d\d(?:[.:]\d+)?"
LEVEL = r"(?:DEBUG|INFO|WARN(?:ING)?)"
# What stands before a line, with the time that it gives.
PREFIXES = (
    rf"({CLOCK}) -?> ?",  # the Arduino IDE and PlatformIO
    rf"\[({CLOCK})\] ?",  # most terminals
    rf"(?:\[\S+\] )?\[ ?{LEVEL}\] \[(\d+\.\d+)\](?: \[\S+\])?: ",  # a ROS logger
    r"[IDW] \((?P<ms>\d+)\) [\w.-]+: ",  # ESP-IDF
    rf"({CLOCK},\d{{3}})[ -]+(?:[\w.]+ - )?\[?{LEVEL}\]?[ :-]+?(?=[^ :-]|-\d)",  # Python's logging
    rf"{LEVEL}:[\w.]+:()",
    # CoolTerm and phone apps leave only a space, so the rest must be separated in another way.
    rf"({CLOCK})[ \t](?=(?![AP]M|UTC|GMT)[^\s,;+][^\t]*[,;=:][^\t]*$)",
)
PREFIX = re.compile("|".join(PREFIXES))
# A row that Python printed as bytes, a tuple or a list, or that a spreadsheet kept in one cell.
WRAPPED = re.compile(
    r"""b'(.*?)(?:\\r)?(?:\\n)?'|\(([^()]+,[^()]+)\)|\[([^][]+,[^][]+)\],?"""
    r"""|"((?:[^",;\t]*[,;\t]){2}[^"]*)"[,;]*"""
)
OPEN_CELL = re.compile(r'(?:^|[,;\t])"[^"]*$')


class Text(NamedTuple):
    number: int
    text: str
    received: str  # the time that a serial monitor put before it


# Reads a text from its start. Given a list, it leaves out a last line cut short, and says so there.
Source = Callable[[list[str] | None], Iterator[Text]]


def is_text(path: Path) -> bool:
    with open_text(path) as file:
        start = file.read(SAMPLE).rstrip("\0")  # a logger may fill its file with these beforehand
    noise = sum(not (c.isprintable() or c.isspace()) or c == "\ufffd" for c in start)
    return noise <= NOISIEST * len(start)


def read_lines(path: Path, warnings: list[str] | None, keep_bytes: bool = False) -> Iterator[Text]:
    recent: deque[str] = deque(maxlen=COMPARED)
    with open_text(path, keep_bytes) as file:
        for number, line in _whole_cells(iter(partial(file.readline, LONGEST_LINE), "")):
            if len(line) >= LONGEST_LINE:
                raise UserError(f"{path} line {number} is too long for a row of a table")
            found = without_prefix(number, line.rstrip("\n"))
            if warnings is not None and not line.endswith("\n") and _is_cut(found.text, recent):
                warnings.append(f"{path}: left out line {number}, the last, which is cut short")
            elif found.text.strip():
                recent.append(found.text)
                yield found


def without_prefix(number: int, line: str) -> Text:
    """The line as the board printed it."""
    text, received = line if line.isprintable() else CONTROLS.sub("", line), ""
    if prefix := PREFIX.match(text):
        text, received = text[prefix.end() :], prefix[prefix.lastindex or 0]
        received += " ms" if prefix["ms"] else ""
    if wrapped := WRAPPED.fullmatch(text):
        text = wrapped[wrapped.lastindex or 0].replace("\\t", "\t").replace("'", "")
    return Text(number, text, received)


def _whole_cells(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines, joined where a quoted cell runs over several."""
    held: list[tuple[int, str]] = []
    for number, line in enumerate(lines, start=1):
        odd = line.count('"') % 2
        if not held and not (odd and OPEN_CELL.search(line)):
            yield number, line
            continue
        held.append((number, line))
        if odd and len(held) > 1:
            yield held[0][0], "".join(text for _, text in held)
            held = []
        elif len(held) > LINES_IN_A_CELL:
            yield from held
            held = []
    yield from held


def _is_cut(text: str, before: deque[str]) -> bool:
    """Whether `text` stops short of a shape that the lines before it all share."""
    shapes = {_shape(line) for line in before}
    if len(before) < COMPARED or len(shapes) > 1:
        return False
    usual, shape = shapes.pop(), _shape(text)
    return bool(shape) and shape != usual and usual.startswith(shape)


def _shape(text: str) -> str:
    """The line with each number as 0, but for the decimals of the last, which are counted."""
    last = re.search(r"[.,]\d+\s*$", text)
    start, decimals = (text[: last.start()], last[0].strip()) if last else (text, "")
    if decimals.startswith(",") and not re.search(r"[;\t]", text):  # a separator, then
        start, decimals = text, ""
    return re.sub(r"[-+\d.]+(?:e[-+]?\d+)?", "0", start).replace(" ", "") + re.sub(
        r"\d", "0", decimals
    )
