"""What a rig's logs hold: the declaration from which any log is read into named signals."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from sim2real.core.signals import Array, Signals


@dataclass(frozen=True)
class Column:
    """One quantity that a log may hold. Every value here is in `unit`.

    Attributes:
        name: What `--column`, `--unit` and `--zero` call it, and its usual heading.
        unit: An SI unit or, with `full_scale`, what its counts are called.
        also: Other headings, the likeliest first. Case, punctuation and word order do not matter.
        needed: Whether a log without it is refused.
        most: The largest plausible size. More suggests another unit.
        fastest: The largest plausible change in a second, likewise.
        full_scale: For a quantity in counts, the count that is 100%.
        travel: For a joint with stops, its lowest and highest position.
        holds: The seconds for which a value stands for the blank cells after it. With 0, a row
            with a blank is left out.
        nothing: The value that says there is none. It replaces infinity, and blanks that no
            value stands for.
        is_command: Whether it was sent to the rig, after the readings of its row.
        target_of: For a command that is a position to go to, the column of that position.
        turns: Whether it is an angle that a log may wrap, and that is unwrapped. Its target
            is moved to the same turn.
        first_turn: For such an angle, the middle of the turn in which its first row is put, if
            the log wraps it or its zero is changed.
        named_zeros: Words that `--zero` accepts, each with what the log then reads where the rig
            reads 0. The first is assumed, so its value must be 0.
        detect_zero: Checks the zero of a log for which the user gave none. It takes `time` and the
            log's columns. It returns None if the zero seems right, and otherwise the zero that the
            motion shows, as a number or one of `named_zeros`.
        rate_of: The column of which it is the speed. It shares that column's names, and is
            checked against it.
        lag: The seconds by which the rig's own measurement of that speed is late. Where this is
            given, a speed that the log lacks is derived.
        is_alternative: Whether it is just another way to log what other columns hold, so that its
            absence is not worth a word.
        patterns: Regular expressions for whole headings, such as the fields of ROS messages, the
            likeliest first. A heading that is just one of its names is likelier still.
        unless: A regular expression for the start of headings that are not it, despite their name.
        interpret: Takes the heading, the unit that the file or the user states if any, and the
            values. It returns the unit to read them in, or None for the stated one.
    """

    name: str
    unit: str
    also: Sequence[str] = ()
    needed: bool = False
    most: float = math.inf
    fastest: float = math.inf
    full_scale: float | None = None
    travel: tuple[float, float] | None = None
    holds: float = 0.0
    nothing: float | None = None
    is_command: bool = False
    target_of: str | None = None
    turns: bool = False
    first_turn: float = 0.0
    named_zeros: Mapping[str, float] = field(default_factory=dict)
    detect_zero: Callable[[Signals], str | float | None] | None = None
    rate_of: str | None = None
    lag: float | None = None
    is_alternative: bool = False
    patterns: Sequence[str] = ()
    unless: str | None = None
    interpret: Callable[[str, str, Array], str | None] | None = None

    @property
    def assumed_zero(self) -> str:
        return next(iter(self.named_zeros), "")

    @classmethod
    def command(cls, name: str, unit: str, also: Sequence[str] = (), **more: Any) -> Self:
        """Each stands until the next. Before the first it is 0, or a target is where it rests."""
        return cls(name, unit, also, holds=math.inf, is_command=True, **more)


@dataclass(frozen=True)
class Converted:
    """A log in the rig's own terms: arrays by name, with one value a row, or one for all rows."""

    raw: Mapping[str, Array | float]  # a reading that is left out was not measured
    commands: Mapping[str, Array | float]  # empty if the log has none
    details: Mapping[str, float] = field(default_factory=dict)  # of the whole run
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class LogFormat:
    """A feature of a rig: the columns of its logs, besides `time`, and how they become its signals.

    A rig without one is read by the names and units of its sensors and commands.

    Attributes:
        columns: One for each quantity.
        convert: Takes `time` (s from the first row) and the columns that a log has, in SI.
        joints: The columns for which a log's joints are taken, in order, if no name tells.
        all_commands: Whether a log with any command needs all. Those it lacks are taken to rest.
        partial: Whether any one reading will do. A log is then refused for lacking a needed column
            only if it has a heading that may have been meant for it.
        own_rates: Whether each reading comes at its own rate, as a mobile robot's do. Blank cells
            then stay NaN, and every topic of a bag keeps its own times.
        review: Takes the heading that was chosen for each column, and all the log's headings. It
            returns warnings, or raises `UserError`.
        restore: For `predict`: takes predicted signals and the log's columns, and returns the
            columns from which `convert` would derive those signals.
    """

    columns: Sequence[Column]
    convert: Callable[[Signals], Converted]
    joints: Sequence[str] = ()
    all_commands: bool = False
    partial: bool = False
    own_rates: bool = False
    review: Callable[[Mapping[str, str], Sequence[str]], list[str]] = lambda taken, headings: []
    restore: Callable[[Signals, Signals], Signals] = lambda predicted, log: {}
