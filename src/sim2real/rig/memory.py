"""What the control step and a rig's functions keep from one tick to the next."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar, get_type_hints

import numpy as np

from sim2real.core.errors import notify
from sim2real.core.signals import Array, Signals

T = TypeVar("T")
# Declares an attribute that lasts from tick to tick: an array with a row for each world, a dict
# of them, or an object that declares some. An exported controller keeps exactly these.
State = Annotated[T, "state"]
READS_BEFORE_CHECK = 100  # of a name that nothing has written


def declared_state(owner: object, prefix: str) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each array that `owner` declares as `State`: its dotted name, its dict and its key there."""
    for attribute, hint in get_type_hints(type(owner), include_extras=True).items():
        if "state" not in getattr(hint, "__metadata__", ()):
            continue
        name, value = prefix + attribute.lstrip("_"), getattr(owner, attribute)
        arrays = value.arrays if isinstance(value, Memory) else value
        if isinstance(arrays, dict):
            yield from ((f"{name}.{key}", arrays, key) for key in arrays)
        elif hasattr(value, "shape"):
            yield name, vars(owner), attribute
        else:
            yield from declared_state(value, prefix)


class Memory:
    """Named numbers for each world. Every one is 0 when a run starts.

    A name needs no declaring. One that is read again and again, is never written, and is spelt
    nearly as one that is written, is reported as a likely typing mistake.
    """

    def __init__(self, count: int) -> None:
        self.arrays: Signals = {}
        self._count = count
        self._assigned: set[str] = set()
        self._unassigned_reads: Counter[str] = Counter()

    def __getitem__(self, name: str) -> Array:
        return self._read(name, (self._count,))

    def __setitem__(self, name: str, values: Array) -> None:
        is_array = hasattr(values, "astype")
        self.arrays[name] = values.astype(float) if is_array else np.zeros(self._count) + values
        self._assigned.add(name)

    def recent(self, name: str, length: int) -> Array:
        """The last `length` values that were pushed, as world × age with the newest first."""
        return self._read(name, (self._count, length))

    def push(self, name: str, values: Array, length: int) -> Array:
        """Add the newest values to `recent`, and return it."""
        self._assigned.add(name)
        self.arrays[name] = np.column_stack([values, self.recent(name, length)[:, :-1]])
        return self.arrays[name]

    def clear(self, rows: Array) -> None:
        for values in self.arrays.values():
            values[rows] = 0

    def copy_rows(self, rows: Array, other: "Memory") -> None:
        """Take for `rows` what a memory of just those worlds holds."""
        self.clear(rows)
        for name, values in other.arrays.items():
            shape = (self._count, *values.shape[1:])
            self.arrays.setdefault(name, np.zeros(shape))[rows] = values

    def _read(self, name: str, shape: tuple[int, ...]) -> Array:
        if name not in self.arrays:
            self.arrays[name] = np.zeros(shape)
        if name not in self._assigned:
            self._unassigned_reads[name] += 1
            if self._unassigned_reads[name] == READS_BEFORE_CHECK:
                self._report_if_mistyped(name)
        return self.arrays[name]

    def _report_if_mistyped(self, name: str) -> None:
        """`memory[name][rows] = x` looks like a read from here, and shows only in the values."""
        written = self._assigned | {key for key, values in self.arrays.items() if values.any()}
        if name not in written and (close := get_close_matches(name, written, 1, cutoff=0.8)):
            notify(
                f"memory[{name!r}] is read, but nothing has written it, so it is 0. "
                f"Is it meant to be the same as memory[{close[0]!r}]?"
            )
