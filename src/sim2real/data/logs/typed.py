"""Short tables that people type. They have no clock, and a bad row is an error."""

from collections.abc import Sequence
from pathlib import Path

from sim2real.core.errors import UserError
from sim2real.core.signals import Array, Signals
from sim2real.data.bags.storage import is_bag
from sim2real.data.logs.formats import find_table
from sim2real.data.logs.matching import Matcher, listed
from sim2real.data.logs.scales import find_scale, interpreted_scale
from sim2real.rig.columns import Column


def columns_in(path: Path, columns: Sequence[Column]) -> set[str] | None:
    """The names of those `columns` that the table at `path` has; None for a bag or a dataset."""
    if is_bag(path) or not path.exists():
        return None
    matcher = Matcher(columns, {})
    return matcher.quantities(find_table(path, matcher).headings)


def read_table(path: Path, columns: Sequence[Column]) -> tuple[Array, Signals]:
    """Read a table with no clock, from a text file or a workbook.

    It returns each row's line number, and the columns by name, in their units, with NaN for blanks.

    Args:
        path: The file.
        columns: The columns to look for.
    """
    matcher = Matcher(columns, {})
    table = find_table(path, matcher, typed=True)
    if not matcher.is_header(table.headings):
        raise UserError(f"no header row with {', '.join(matcher.columns)}; {listed(table)}")
    try:
        chosen = matcher.choose(table).columns
        numbers = table.read([found.position for found in chosen.values()])
        read, converted = zip(chosen.items(), numbers.columns, numbers.units, strict=True), {}
        for (name, found), values, unit in read:
            if (column := matcher.columns[name]).interpret:
                scale = interpreted_scale(table, found, column, values, unit, None)
            else:
                scale = find_scale(table, found, column, unit, None)
            converted[name] = values * scale.factor + scale.offset
        return numbers.lines, converted
    except UserError as error:
        cause, *cure = str(error).split("; ")
        if "--" not in "".join(cure):
            raise
        # Such a table has no flags: it is short, and its owner can change it.
        wanted = ", ".join(f"{column.name} ({column.unit})" for column in columns)
        raise UserError(f"{cause}; the table needs one each of {wanted}") from None
