"""Waiting for a rig to come to rest, as before zeroing its sensors."""

from collections import deque


class Stillness:
    """One thread may add readings while another asks."""

    def __init__(self, readings: int, tolerance: float) -> None:
        """Still means that so many readings in a row lie within `tolerance` of each other."""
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
