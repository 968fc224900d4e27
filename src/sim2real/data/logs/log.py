"""A log that has been read, with a record of which column was used for each quantity."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sim2real.core.signals import Array
from sim2real.data.logs.scales import DATASET, FILE, FLAG, RIG
from sim2real.data.logs.table import Grid
from sim2real.data.logs.unit_checks import LoggedColumn

REASONS = {
    FILE: "as the file says",
    FLAG: "as --unit says",
    DATASET: "as above",
    RIG: "as the rig's Conventions say",
}


@dataclass(frozen=True)
class Origin:
    """The column, unit and zero that were used for one quantity."""

    column: str | None  # its heading; None if it was derived
    unit: str
    unit_from: str  # file, flag, dataset, rig, assumed or derived
    zero: str

    @property
    def how(self) -> str:
        reason = REASONS.get(self.unit_from, self.unit_from)
        return f"in {self.unit} ({reason}), zero: {self.zero}"

    def __str__(self) -> str:
        return f"column {self.column!r}, {self.how}" if self.column else f"derived, in {self.unit}"


@dataclass(frozen=True)
class Log:
    columns: dict[str, Array]  # in SI, with `time` in seconds from the first row
    taken: dict[str, Origin]
    unused: list[str]  # headings
    absent: list[str]  # quantities
    warnings: list[str]
    lines: Array  # of each row, in the file
    measured: int  # the rows that have readings, which in an unfinished log are not all
    logged: dict[str, LoggedColumn]  # each column that was found, before it was unwrapped
    notes: Sequence[str] = ()  # how the file was understood
    episode: int | None = None
    grid: Grid | None = None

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
        return [*self.notes, *taken, *listed]
