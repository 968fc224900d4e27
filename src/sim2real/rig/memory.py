"""What a rig's functions keep from one tick to the next."""

import numpy as np

from sim2real.core.signals import Array


class Memory:
    """Named numbers for each world. Every one is 0 when a run starts, and needs no declaring."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._kept: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._kept:
            self._kept[name] = np.zeros(self._count)
        return self._kept[name]

    def __setitem__(self, name: str, values: Array) -> None:
        self._kept[name] = np.add(values, 0, dtype=float)  # a copy, even of a traced array

    def recent(self, name: str, length: int) -> Array:
        """The last `length` values that were pushed, as world × age with the newest first."""
        if name not in self._kept:
            self._kept[name] = np.zeros((self._count, length))
        return self._kept[name]

    def push(self, name: str, values: Array, length: int) -> Array:
        """Add the newest values to `recent`, and return it."""
        self._kept[name] = np.column_stack([values, self.recent(name, length)[:, :-1]])
        return self._kept[name]

    def clear(self, rows: Array) -> None:
        for values in self._kept.values():
            values[rows] = 0

    def adopt(self, rows: Array, other: "Memory") -> None:
        """Take for `rows` what a memory of just those worlds holds."""
        self.clear(rows)
        for name, values in other._kept.items():
            shape = (self._count, *values.shape[1:])
            self._kept.setdefault(name, np.zeros(shape))[rows] = values
