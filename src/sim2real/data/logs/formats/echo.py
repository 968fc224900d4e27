"""JointState messages as `ros2 topic echo` prints them, with or without `--csv`.

Each message names its joints, in any order, and may leave out any of its three lists.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, islice

from sim2real.data.logs.cells import Cell, is_number
from sim2real.data.logs.formats.lines import Source, Text
from sim2real.data.logs.headings import FIELDS, STAMP
from sim2real.data.logs.table import LabelledRow, SkippedLines, Table, table_of_labelled_rows

SEPARATORS = ",;\t"  # the others, after a spreadsheet has saved it
CSV_START = re.compile(r"\d{1,10},\d{1,9},[^,]*,[^\W\d]")  # seconds, nanoseconds, frame, first name
YAML_STAMP = re.compile(r"\bsecs?: +(\d+)\W+(?:nanosec|nsecs): +(\d+)")
YAML_LIST = re.compile(r"\b(name|position|velocity|effort):\s*(?:\[([^\]]*)\]|((?:\s*- .*\n)+))")
LONGEST_MESSAGE = 2000  # lines


def open_echo(origin: str, source: Source, first: Sequence[Text]) -> Table | None:
    """The table in a text that starts with `first`, if that is an echoed JointState topic."""
    text = "".join(f"{line.text}\n" for line in first)
    if YAML_STAMP.search(text) and {"name", "position"} <= {m[0] for m in YAML_LIST.findall(text)}:
        return table_of_labelled_rows(origin, partial(_yaml_records, origin, source))
    for separator in SEPARATORS:
        echoed = [bool(_csv_cells(line.text, separator)) for line in first]
        if 2 * sum(echoed) > len(first):
            *above, row = (_split(line.text, separator) for line in first[: echoed.index(True) + 1])
            is_header = (len(cells) == len(row) and cells.count("") < 2 for cells in above)
            if not any(is_header):
                return table_of_labelled_rows(
                    origin, partial(_csv_records, origin, source, separator)
                )
    return None


def _cells(names: Sequence[str], lists: Mapping[str, Sequence[Cell]]) -> dict[str, Cell]:
    return {
        f"{name}/{kind}": value
        for kind, values in lists.items()
        if len(values) == len(names)
        for name, value in zip(names, values, strict=True)
    }


def _csv_records(
    origin: str, source: Source, separator: str, warnings: list[str]
) -> Iterator[LabelledRow]:
    others = SkippedLines()
    for line in source(warnings):
        if cells := _csv_cells(line.text, separator):
            yield line.number, cells
        else:
            others.add(f"line {line.number}, {line.text[:40]!r}")
    if others.count:
        warnings.append(f"{origin}: skipped {others.count} other line(s), such as {others.first}")


def _split(text: str, separator: str) -> list[str]:
    return [cell.strip(' "') for cell in text.split(separator)]


def _csv_cells(text: str, separator: str) -> dict[str, Cell]:
    """`--csv` prints the lists one after another, and one empty cell for a list that is empty."""
    cells = _split(text, separator)
    if len(cells) < 5 or not CSV_START.match(",".join(cells[:4])):
        return {}
    seconds, nanoseconds, _, *rest = cells
    count = next((at for at, cell in enumerate(rest) if is_number(cell) or cell == "nan"), 0)
    names, rest, lists = rest[:count], rest[count:], {}
    for kind in FIELDS:
        length = count if rest[:1] != [""] else 1
        lists[kind], rest = rest[:length], rest[length:]
    named = _cells(names, lists)
    return {STAMP: int(seconds) + int(nanoseconds) / 1e9, **named} if named and not rest else {}


def _yaml_records(origin: str, source: Source, warnings: list[str]) -> Iterator[LabelledRow]:
    """A YAML parser would take minutes over an hour's log, and stop at the first stray line."""
    broken = []
    for start, text in _documents(source):
        lists = {
            kind: [item.strip(" '\"") for item in _items(flow, block)]
            for kind, flow, block in YAML_LIST.findall(text)
        }
        stamp = YAML_STAMP.search(text)
        if stamp and "name" in lists and "effort" in lists:  # the last field shows it is whole
            seconds = int(stamp[1]) + int(stamp[2]) / 1e9
            yield start, {STAMP: seconds, **_cells(lists.pop("name"), lists)}
        elif stamp or lists:
            broken.append(start)
    if broken:
        warnings.append(
            f"{origin}: left out {len(broken)} message(s) cut short, the first at line {broken[0]}"
        )


def _items(flow: str, block: str) -> list[str]:
    return re.findall(r"- (.*)", block) if block else re.findall(r"[^,\n]+", flow)


def _documents(source: Source) -> Iterator[tuple[int, str]]:
    """The first line's number, and the text, of each message between lines of `---`."""
    for is_rule, group in groupby(source(None), lambda line: line.text.strip() == "---"):
        while not is_rule and (lines := list(islice(group, LONGEST_MESSAGE))):
            yield lines[0].number, "".join(f"{line.text}\n" for line in lines)
