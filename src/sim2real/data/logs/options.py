"""The user's options for reading a log, which settle what the file leaves open."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from sim2real.core.errors import UserError
from sim2real.data.logs.scales import unit_for
from sim2real.rig.columns import Column


@dataclass(frozen=True)
class LogOptions:
    """How to read a log. Each field but `tell` is the command-line flag of that name.

    The mappings are by a column's name, in which a `*` stands for any text.
    """

    column: Mapping[str, str] = field(default_factory=dict)  # a heading, a position, or `none`
    unit: Mapping[str, str] = field(default_factory=dict)
    zero: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    part: int | None = None  # from 1, of a log whose clock starts again
    rate: float | None = None  # Hz, of rows that are evenly spaced, in place of a clock
    topic: Sequence[str] = ()  # the only ones of a bag to read
    joints: Sequence[str] = ()  # the rig's, in the order of a list that does not name them
    episode: Sequence[int] = ()  # the only ones of a dataset to read
    motors: str | None = None  # how a LeRobot dataset scales them
    max_relative_target: float | None = None  # with which one was recorded
    skip: Sequence[str] = ()  # stretches that a fit leaves out, as FROM:TO or LOG@FROM:TO
    tell: Callable[[str], object] = lambda line: None  # receives which column was used for what

    def for_columns(self, columns: Sequence[Column]) -> Self:
        """These options, with each name checked and each `*` expanded."""
        by_name = {column.name: column for column in columns}
        headings = {
            name: heading.replace("*", part) if part else heading
            for name, part, heading in _expanded("column", self.column, list(by_name))
        }
        units = {}
        for name, part, unit in _expanded("unit", self.unit, list(by_name)):
            if meant := unit_for(by_name[name], unit) if part else unit:
                units[name] = meant
        for name, unit in self.unit.items():
            if "*" in name and not any(unit_for(column, unit) for column in columns):
                raise UserError(f"--unit: {unit!r} is no unit of any of {name}")
        can_move = [column.name for column in columns if column.name != "time"]
        zeros = {
            name: zero
            for name, part, zero in _expanded("zero", self.zero, can_move)
            if not (part and (by_name[name].rate_of or by_name[name].is_command))
        }
        return replace(self, column=headings, unit=units, zero=zeros)


def _expanded(
    option: str, given: Mapping[str, str], names: Sequence[str]
) -> Iterator[tuple[str, str, str]]:
    """Each name that is meant, what `*` stands for in it, and the value. Plain names come last."""
    for pattern in sorted(given, key=lambda each: "*" not in each):
        start, star, end = pattern.partition("*")
        expression = re.escape(start) + ("(.+)" if star else "()") + re.escape(end)
        matches = [match for name in names if (match := re.fullmatch(expression, name))]
        if not matches:
            raise UserError(f"--{option} has no name {pattern!r}; valid: {', '.join(names)}")
        for match in matches:
            yield match[0], match[1], given[pattern]
