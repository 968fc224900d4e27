"""A log as it is read, with a record of which column was used for each quantity."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from sim2real.core.signals import Array, Signals, select
from sim2real.data.logs.scales import DATASET, FILE, FLAG, RIG, VALUES, Scale, StatedScale
from sim2real.data.logs.table import Table
from sim2real.rig.columns import Column

REASONS = {
    FILE: "as the file says",
    FLAG: "as --unit says",
    DATASET: "as above",
    RIG: "as the rig's Conventions say",
    VALUES: "as its values suggest",
}


@dataclass(frozen=True)
class Origin:
    """The column, unit and zero that were used for one quantity."""

    column: str | None  # its heading; None if it was derived
    unit: str
    unit_from: str  # file, flag, dataset, rig, values, assumed or derived
    zero: str

    @property
    def how(self) -> str:
        reason = REASONS.get(self.unit_from, self.unit_from)
        return f"in {self.unit} ({reason}), zero: {self.zero}"

    def __str__(self) -> str:
        return f"column {self.column!r}, {self.how}" if self.column else f"derived, in {self.unit}"


@dataclass
class LoggedColumn:
    """One column of a log, converted to the rig's unit and zero."""

    column: Column
    heading: str
    scale: Scale
    values: Array  # in the column's unit, from the rig's zero
    position: int = -1  # in the table
    zero: str = ""  # as it was given, if it was
    stated: StatedScale = StatedScale()


@dataclass
class Log:
    """The rows of one table. Each step of reading it amends them in place, and adds warnings."""

    table: Table
    lines: Array  # of each row, in the file
    clock: LoggedColumn
    logged: dict[str, LoggedColumn]  # the other columns that have values, before unwrapping
    empty: dict[str, LoggedColumn]  # those that have none, in an unfinished log
    measured: int  # the rows that have readings, which in an unfinished log are not all
    warnings: list[str]
    columns: Signals = field(default_factory=dict)  # the result: `time` and the quantities, in SI
    taken: dict[str, Origin] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)  # headings
    absent: list[str] = field(default_factory=list)  # quantities

    @property
    def seconds(self) -> Array:
        """The time of each row, from the first."""
        return self.clock.values

    def keep(self, rows: Array | slice) -> None:
        """Keep only these rows, in this order."""
        kept = np.arange(len(self.lines))[rows]
        self.lines, self.measured = self.lines[kept], int((kept < self.measured).sum())
        self.clock = replace(self.clock, values=self.seconds[kept] - self.seconds[kept[:1]])
        self.logged = {n: replace(c, values=c.values[kept]) for n, c in self.logged.items()}
        self.columns = select(self.columns, kept)

    def of_one(self, name: str) -> "Log":
        """One column alone, in the rows where it has a value. The warnings are shared."""
        one = replace(self, logged={name: self.logged[name]})
        one.keep(np.isfinite(self.logged[name].values))
        return one

    def at(self, row: int) -> str:
        """Where a row is in the file, as in "line 12"."""
        return f"{self.table.line} {self.lines[row]}"

    def warn(self, message: str) -> None:
        self.warnings.append(f"{self.table.origin}: {message}")

    def warn_left_out(self, lines: Array, cause: str) -> None:
        if len(lines):
            first = f"{self.table.line} {lines.min()}"
            self.warn(f"left out {len(lines)} row(s) {cause}, the first at {first}")

    def account(self) -> list[str]:
        """Lines that say which column, unit and zero each quantity came from."""
        return self._lines([f"{name}: {taken}" for name, taken in self.taken.items()])

    def short_account(self) -> list[str]:
        """The same, with one line for all columns that were found by name in one unit."""
        lines, alike = [], defaultdict(list)
        for name, taken in self.taken.items():
            if taken.column == name or taken.unit_from == DATASET:
                alike[taken.how].append(name)
            else:
                lines.append(f"{name}: {taken}")
        named = [f"{', '.join(names)}: by name, {how}" for how, names in alike.items()]
        return self._lines([*named, *lines])

    def _lines(self, taken: list[str]) -> list[str]:
        lists = {"not in the log": self.absent, "not used": self.unused}
        listed = [f"{what}: {', '.join(names[:20])}" for what, names in lists.items() if names]
        return [*self.table.notes, *taken, *listed]
