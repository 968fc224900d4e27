"""A board's counter of time, which wraps, and starts again when the board does."""

import time

SLIP = 0.5  # s that the board's clock may gain on ours between two readings


class BoardClock:
    def __init__(self, unit: float, bits: int) -> None:
        """`unit` is one count, in s."""
        self._unit, self._wrap = unit, 2**bits
        self._count = 0  # unwrapped
        self._heard_at: float | None = None

    def seconds(self, count: int) -> float | None:
        """The board's time, unwrapped. None if it has jumped, which changes nothing here.

        One jump may be a damaged reading. If they keep coming, the board has restarted.
        """
        now, elapsed = time.perf_counter(), (count - self._count) % self._wrap
        if self._heard_at is not None and elapsed * self._unit > now - self._heard_at + SLIP:
            return None
        self._count += elapsed
        self._heard_at = now
        return self._count * self._unit
