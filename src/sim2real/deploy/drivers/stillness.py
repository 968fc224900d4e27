"""Waiting for a rig to come to rest, as before zeroing its sensors."""

from collections import deque


class Stillness:
    """Tells whether a value has settled. One thread may add readings while another asks.

    Args:
        readings: How many readings in a row must agree.
        tolerance: The largest difference between them, in the value's own unit.
    """

    def __init__(self, readings: int, tolerance: float) -> None:
        self._recent: deque[float] = deque(maxlen=readings)
        self._tolerance = tolerance

    @property
    def is_still(self) -> bool:
        recent = self._recent.copy()
        return len(recent) == recent.maxlen and max(recent) - min(recent) <= self._tolerance

    def add(self, value: float) -> None:
        self._recent.append(value)

    def reset(self) -> None:
        self._recent.clear()
