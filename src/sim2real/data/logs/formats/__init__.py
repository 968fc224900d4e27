"""Opens each kind of file as tables. The kind is told from the content, not from the name."""

import re
import zipfile
from functools import partial
from pathlib import Path

from sim2real.core.errors import UserError, notify
from sim2real.core.files import check_input, check_size
from sim2real.data.bags.storage import is_bag
from sim2real.data.logs.formats import arrays
from sim2real.data.logs.formats.bag import open_bag
from sim2real.data.logs.formats.lerobot import dataset_root, open_dataset
from sim2real.data.logs.formats.lines import is_text, read_lines
from sim2real.data.logs.formats.motion_bag import open_motion_bag
from sim2real.data.logs.formats.text import text_tables
from sim2real.data.logs.formats.workbook import open_workbook
from sim2real.data.logs.matching import Matcher
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.table import Table

MOST_MEGABYTES, MOST_TYPED_MEGABYTES = 2048, 1
ZIP_MAGIC, XLS_MAGIC, PARQUET_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
MATLAB_MAGIC = re.compile(rb"MATLAB \d\.\d MAT-file")
KINDS = (
    "a table as text or in a workbook, an npz, MATLAB or Parquet file, a bag or a LeRobot dataset"
)


def find_tables(path: Path, matcher: Matcher, options: LogOptions) -> list[Table]:
    """One for each episode of a dataset, or else the one table of a bag or a file."""
    check_input(path)
    if root := dataset_root(path):
        check_input(root)
        return open_dataset(path, root, matcher, options, MOST_MEGABYTES)
    if options.motors or options.episode or options.max_relative_target:
        notify(f"{path} is not a LeRobot dataset, so the dataset flags are ignored")
    if is_bag(path):
        return [(open_motion_bag if matcher.own_rates else open_bag)(path, options.topic)]
    if options.topic:
        notify(f"{path} is not a bag, so --topic is ignored")
    return [find_table(path, matcher, options.sheet)]


def find_table(
    path: Path, matcher: Matcher, sheet: str | None = None, typed: bool = False
) -> Table:
    """The table in `path` that best suits `matcher`. A `typed` one may have no damaged rows."""
    tables = _open(path, matcher, typed)
    sheets = [table.sheet for table in tables if table.sheet]
    if sheet is not None:
        if sheet not in sheets:
            held = f"valid: {', '.join(sheets)}" if sheets else "it is not a workbook"
            raise UserError(f"{path} has no table on a sheet {sheet!r}; {held}")
        return tables[sheets.index(sheet)]
    if not tables:
        raise UserError(f"{path} has no header row, and no rows of numbers; it must be {KINDS}")
    suitable = [
        table.sheet for table in tables if table.sheet and matcher.is_header(table.headings)
    ]
    if len(suitable) > 1:
        cure = "keep one in the workbook" if typed else "choose with --sheet NAME"
        raise UserError(f"{path} has such a table on each of {', '.join(suitable)}; {cure}")
    return max(tables, key=lambda table: matcher.header_score(table.headings))


def _open(path: Path, matcher: Matcher, typed: bool) -> list[Table]:
    megabytes = MOST_TYPED_MEGABYTES if typed else MOST_MEGABYTES
    check_size(path, megabytes)
    with path.open("rb") as file:
        start = file.read(20)
    if MATLAB_MAGIC.match(start):
        return [arrays.table(path, arrays.read_matlab(path, megabytes))]
    if start.startswith(PARQUET_MAGIC):
        return [arrays.table(path, arrays.read_parquet(path, None, megabytes))]
    if start.startswith(ZIP_MAGIC) and _is_npz(path, min(50 * megabytes, MOST_MEGABYTES)):
        return [arrays.table(path, arrays.read_npz(path))]
    if start.startswith((ZIP_MAGIC, XLS_MAGIC)):
        return open_workbook(path, matcher, typed)
    if not is_text(path):
        raise UserError(
            f"{path} is a binary or compressed file of another kind; it must be {KINDS}"
        )
    return text_tables(str(path), partial(read_lines, path), matcher, typed, path)


def _is_npz(path: Path, megabytes: int) -> bool:
    """Tells an npz file from a workbook, and refuses either if it unpacks to too much."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise UserError(f"{path} is a workbook or npz file that is cut short or damaged") from None
    arrays.check_unpacked(path, sum(member.file_size for member in members), megabytes)
    return all(member.filename.endswith(".npy") for member in members)
