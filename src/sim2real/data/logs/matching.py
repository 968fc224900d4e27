"""Decides which of a table's columns holds which of a rig's quantities."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.units import factor
from sim2real.data.logs.headings import (
    JOINT_FIELD,
    LONGEST,
    RECEIVED,
    HeadingParts,
    Name,
    field_named,
    field_of,
    is_count,
    is_percent,
    joint_last,
    name_of,
    names_commands,
    split_heading,
)
from sim2real.data.logs.table import Table
from sim2real.rig.columns import Column, LogFormat

TIME = Column("time", "s", needed=True)
CLOCK_NAMES = (
    *("stamp", "time", "t", "timestamp", "time_stamp", "elapsed", "elapsed_time", "board_time"),
    *("clock", "uptime", "ts", "datetime", "date_time", "now", "date"),
)
CLOCK_UNITS = (  # a heading that is one of these alone is a clock's
    *("micros", "us", "μs", "microseconds", "millis", "ms", "msec", "milliseconds"),
    *("seconds", "secs", "sec"),
)
NO_COLUMN = "none"
SPEED_WORDS = ("speed", "rate", "dot", "omega")
JOINT_POSITION = re.compile(r"(.*)([/.])position", re.IGNORECASE)
LISTED = 60  # headings, in a message


class Match(NamedTuple):
    quantity: str
    rank: tuple[int, ...]  # the lowest is the likeliest
    unit: str


class Found(NamedTuple):
    position: int
    unit: str  # as the heading spells it


@dataclass(frozen=True)
class Choice:
    columns: dict[str, Found]  # by quantity, but for time
    clocks: list[Found]  # the likeliest first
    warnings: list[str]


class Matcher:
    """Matches headings to `columns`, by their names and by the user's `--column` flags."""

    def __init__(
        self,
        columns: Sequence[Column],
        given: Mapping[str, str],
        joints: Sequence[str] = (),
        partial: bool = False,
        own_rates: bool = False,
    ) -> None:
        self.columns = {column.name: column for column in columns}
        self._given, self._joints, self.partial = given, joints, partial
        self.own_rates = own_rates
        self.readings = {each.name for each in columns if not each.is_command} - {TIME.name}
        self._names: dict[Name, list[tuple[Column, int]]] = defaultdict(list)
        self.match = lru_cache(10_000)(self._match)  # bounded, as stray lines of text are tried too
        for column in columns:
            for order, name in enumerate(self._names_of(column)):
                self._names[name_of(name)].append((column, order))

    @classmethod
    def of(cls, log_format: LogFormat, given: Mapping[str, str]) -> Self:
        columns = [TIME, *log_format.columns]
        return cls(columns, given, log_format.joints, log_format.partial, log_format.own_rates)

    def _names_of(self, column: Column) -> list[str]:
        if column.name == TIME.name:
            return list(CLOCK_NAMES)
        moving = self._names_of(self.columns[column.rate_of]) if column.rate_of else []
        speeds = [f"{name}_{word}" for name in moving for word in SPEED_WORDS]
        return [column.name, *column.also, *speeds]

    def _match(self, heading: str) -> Match | None:
        """The quantity that `heading` names, if any."""
        if heading in self.columns and heading != TIME.name:
            return Match(heading, (0, False, 0), "")
        for column in self.columns.values():
            for order, pattern in enumerate(column.patterns, -len(column.patterns)):
                if re.fullmatch(pattern, heading[:LONGEST], re.IGNORECASE):
                    return Match(column.name, (0, True, order, heading.count("/")), "")
        if (sent := JOINT_FIELD.fullmatch(heading)) and names_commands(sent["topic"] or ""):
            return self._match_sent(sent["joint"], sent["field"])
        if TIME.name in self.columns:
            if heading == RECEIVED:
                return Match(TIME.name, (2,), "")
            if (bare := heading.strip("#() ").lower().replace("µ", "μ")) in CLOCK_UNITS:
                return Match(TIME.name, (0, 0, CLOCK_UNITS.index(bare) + len(CLOCK_NAMES)), bare)
        for parts in split_heading(heading):
            for column, order in self._names.get(parts.name, ()):
                if column.unless and re.match(column.unless, heading[:LONGEST], re.IGNORECASE):
                    continue
                if match := self._match_as(column, order, parts):
                    return match
        return None

    def _match_sent(self, joint: str, field: str) -> Match | None:
        """A command topic names its fields position, velocity or effort, just as readings do."""
        position = self.match(f"{joint}.position")
        own = self.match(f"{joint}.command")
        for column in self.columns.values():
            is_its = (own and own.quantity == column.name) or (
                position and position.quantity == column.target_of
            )
            if is_its and field_named(field) in (None, field_of(column.unit)):
                return Match(column.name, (0, True, 0), "")
        return None

    def _match_as(self, column: Column, order: int, parts: HeadingParts) -> Match | None:
        unit = parts.unit
        fits = not unit or (not column.full_scale and _is_unit_of(column, parts))
        if not fits and column.interpret:
            fits = bool(column.interpret("", unit, np.zeros(0)))
        if not fits:
            for speed in self.columns.values():  # arm_rpm
                if speed.rate_of == column.name and _is_unit_of(speed, parts):
                    return Match(speed.name, (0, parts.shortened, len(self._names)), unit)
            if not (parts.certain or is_count(unit) or is_percent(unit)):
                return None
        if column.name == TIME.name:  # a board's clock names its unit more often than a host's
            return Match(column.name, (not fits, not unit, order), unit)
        return Match(column.name, (not fits, parts.shortened, order), unit)

    def is_clock(self, heading: str) -> bool:
        match = self.match(heading)
        named = bool(match and match.quantity == TIME.name)
        return heading == self._given[TIME.name] if TIME.name in self._given else named

    def quantities(self, headings: Sequence[str]) -> set[str]:
        """The quantities that `headings` seem to hold. This tells a header from other rows."""
        found = {match.quantity for each in headings if (match := self.match(each))}
        found |= {name for name, heading in self._given.items() if heading in headings}
        return found | set(self._joints[: len(_joints(headings))])

    def is_header(self, headings: Sequence[str]) -> bool:
        """Whether `headings` hold every needed column, or enough for a `partial` format."""
        needed = {name for name, each in self.columns.items() if each.needed} - {TIME.name}
        found = self.quantities(headings)
        return needed <= found or (
            self.partial and TIME.name in found and bool(found & self.readings)
        )

    def has_other_joints(self, headings: Sequence[str]) -> bool:
        """Whether `headings` name joints that this rig cannot take as its own."""
        others = [at for at in _joints(headings).values() if not self.match(headings[at])]
        is_joint_log = any(heading.endswith(".command") for heading in headings)
        return bool(others) and (len(others) > len(self._joints) or is_joint_log)

    def header_score(self, headings: Sequence[str]) -> tuple[bool, int]:
        """A key that sorts rows by how much they look like the header."""
        return self.is_header(headings), len(self.quantities(headings))

    def choose(self, table: Table) -> Choice:
        """Assign the table's columns to quantities, and refuse a table that is ambiguous."""
        chosen = {
            name: self._find_given(table, name, heading)
            for name, heading in self._given.items()
            if heading != NO_COLUMN or heading in table.headings
        }
        taken = [found.position for found in chosen.values()]
        if len(set(taken)) < len(taken):
            raise UserError(f"{table.origin}: one column cannot be two things: {dict(self._given)}")
        candidates: dict[str, list[tuple[tuple[int, ...], Found]]] = defaultdict(list)
        for position, heading in enumerate(table.headings):
            match = self.match(heading)
            if match and match.quantity not in self._given and position not in taken:
                candidates[match.quantity].append((match.rank, Found(position, match.unit)))
        clocks = [found for _, found in sorted(candidates.pop(TIME.name, []))]
        for name, ranked in candidates.items():
            best = [found for rank, found in ranked if rank == min(ranked)[0]]
            if len(best) > 1:
                tied = (f"{table.headings[at]} (column {at + 1})" for at, _ in best[:5])
                raise UserError(
                    f"{table.origin}: {' and '.join(tied)} could both be {name}; "
                    f"choose with --column {name}=HEADING, or in a bag with --topic"
                )
            chosen[name] = best[0]
        warnings = self._add_joints(table, chosen)
        clocks = [chosen.pop(TIME.name)] if TIME.name in chosen else clocks
        self._check_needed(table, chosen)
        in_order = {name: chosen[name] for name in self.columns if name in chosen}
        return Choice(in_order, clocks, warnings + self._unused_column_warnings(table, chosen))

    def _check_needed(self, table: Table, chosen: Mapping[str, Found]) -> None:
        taken = {found.position for found in chosen.values()}
        unknown = [
            heading
            for at, heading in enumerate(table.headings)
            if at not in taken
            and not self.match(heading)
            and not self._starts_with_any(heading, chosen)
        ]
        for name, column in self.columns.items():
            if not column.needed or name in chosen or name == TIME.name:
                continue
            if not (self.partial and self.readings & chosen.keys()):
                raise no_column(table, name)
            if name not in self._given and (meant := _likely_heading(name, unknown)):
                raise no_column(table, name, meant)

    def _starts_with_any(self, heading: str, quantities: Collection[str]) -> bool:
        """Whether `heading` starts with the name of one of them, as `elbow_temperature` does."""
        named = (self._names.get(parts.name) for parts in split_heading(heading))
        return next((each[0][0].name in quantities for each in named if each), False)

    def _find_given(self, table: Table, name: str, heading: str) -> Found:
        positions = [at for at, each in enumerate(table.headings) if each == heading.strip()]
        if not positions and heading.isdecimal() and 1 <= int(heading) <= len(table.headings):
            positions = [int(heading) - 1]
        if not positions:
            raise UserError(f"no column {heading!r}; {listed(table)}")
        if len(positions) > 1:
            raise UserError(
                f"{table.origin} has {len(positions)} columns named {heading}; give a position, "
                f"as in --column {name}={positions[0] + 1}"
            )
        heading, column = table.headings[positions[0]], self.columns[name]
        if (match := self.match(heading)) and match.quantity == name:
            return Found(positions[0], match.unit)
        for parts in reversed([each for each in split_heading(heading) if not each.shortened]):
            unit = parts.unit
            is_bracketed = parts.certain and not unit.isdecimal()
            if is_bracketed or is_count(unit) or is_percent(unit) or _is_unit_of(column, parts):
                return Found(positions[0], unit)
        return Found(positions[0], "")

    def _add_joints(self, table: Table, chosen: dict[str, Found]) -> list[str]:
        """Find the joints that no heading names exactly: by one word, or else by their order."""
        taken = {found.position for found in chosen.values()}
        free = {name: at for name, at in _joints(table.headings).items() if at not in taken}
        missing = [name for name in self._joints if name not in chosen and name not in self._given]
        pairs = {}
        for joint in free:
            words = set(name_of(re.split(r"[/.]", joint.rstrip("/."))[-1]))
            named = [
                name
                for name in missing
                if any(set(name_of(each)) <= words for each in self._names_of(self.columns[name]))
            ]
            if len(named) == 1 and named[0] not in pairs:
                pairs[named[0]] = joint
        unnamed = [joint for joint in free if joint not in pairs.values()]
        by_order = dict(zip([name for name in missing if name not in pairs], unnamed, strict=False))
        lowered = [joint_last(heading).lower() for heading in table.headings]
        for name, joint in (pairs | by_order).items():
            chosen[name] = Found(free[joint], "")
            for speed in self.columns.values():
                open_to_it = speed.rate_of == name and speed.name not in {*chosen, *self._given}
                if open_to_it and (heading := f"{joint.lower()}velocity") in lowered:
                    chosen[speed.name] = Found(lowered.index(heading), "")
        if len(unnamed) < 2 or not by_order:
            return []
        taken_for = (f"{table.headings[free[joint]]} for {n}" for n, joint in by_order.items())
        return [
            f"{table.origin}: its joints' names do not say which is which, so they are taken in "
            f"order: {', '.join(taken_for)}; if that is wrong, use --column NAME=HEADING"
        ]

    def _unused_column_warnings(self, table: Table, chosen: Mapping[str, Found]) -> list[str]:
        """Warn of each heading that starts like a missing quantity, but was not used."""
        taken, warnings = {found.position for found in chosen.values()}, []
        absent = self.columns.keys() - {*chosen, *self._given, TIME.name}
        for position, heading in enumerate(table.headings):
            for parts in split_heading(heading) if position not in taken else ():
                names = [each.name for each, _ in self._names.get(parts.name, ())]
                if names and names[0] in absent and not (parts.shortened or self.own_rates):
                    warnings.append(
                        f"{table.origin}: {heading} is not used, as {parts.unit!r} is no unit "
                        f"of {names[0]}; to use it, give --column '{names[0]}={heading}' and "
                        f"--unit {names[0]}=UNIT"
                    )
                    break
        return warnings


def no_column(table: Table, name: str, meant: str = "") -> UserError:
    advice = f"name it with --column {name}=HEADING"
    if name.endswith(".position") and _joints(table.headings):
        advice += ", or give the rig's name for each of the log's joints with --joints A,B,…"
    if meant:
        advice += f". It may be {meant}; if it was not logged, say --column {name}={NO_COLUMN}"
    return UserError(f"no column for {name}; {advice}. {listed(table)}")


def _likely_heading(name: str, headings: Sequence[str]) -> str | None:
    """A heading that may be meant as `name`: misspelt, longer, or of an unknown joint."""
    words = name_of(name)
    for heading in headings:
        for parts in split_heading(heading):
            is_close = len(parts.name) == len(words) and all(
                word in parts.name
                or (word.isalpha() and get_close_matches(word, parts.name, cutoff=0.75))
                for word in words
            )
            if words and is_close:
                return heading
    others = _joints(headings).values() if name.endswith(".position") else ()
    return next((headings[at] for at in others), None)


def listed(table: Table) -> str:
    return f"{table.origin} has: {', '.join(each[:60] for each in table.headings[:LISTED])}"


def _is_unit_of(column: Column, parts: HeadingParts) -> bool:
    # Among the last words of a heading, a number tells columns apart and is no scale.
    plain = parts.certain or not re.search(r"(?<![a-zA-Z^*−-])(?<![sc]_)\d", parts.unit)
    return bool(parts.unit) and plain and factor(parts.unit, column.unit) is not None


def _joints(headings: Sequence[str]) -> dict[str, int]:
    """The position of each joint's angle, by what stands before `position` in its heading."""
    joints = {}
    for at, heading in enumerate(headings):
        if (match := JOINT_POSITION.fullmatch(joint_last(heading))) and not names_commands(
            match[1]
        ):
            joints[match[1] + match[2]] = at
    if len({re.sub(r"\d+", "", joint) for joint in joints}) == 1:  # numbered, in whatever order
        return dict(sorted(joints.items(), key=lambda item: (len(item[0]), item[0])))
    return joints
