"""A board's counter of time, which wraps, and starts again when the board does."""

import time

MAX_DRIFT = 0.5  # s that the board's clock may gain on ours between two readings


class BoardClock:
    """Unwraps a board's counter into seconds.

    Args:
        unit: Seconds per count.
        bits: The counter's width.
    """

    def __init__(self, unit: float, bits: int) -> None:
        self._unit, self._wrap = unit, 2**bits
        self._count = 0  # unwrapped
        self._received_at: float | None = None

    def seconds(self, count: int) -> float | None:
        """The board's time, unwrapped. None if it has jumped; the jump is then ignored.

        One jump may be a damaged reading. If they keep coming, the board has restarted.
        """
        now, elapsed = time.perf_counter(), (count - self._count) % self._wrap
        if (
            self._received_at is not None
            and elapsed * self._unit > now - self._received_at + MAX_DRIFT
        ):
            return None
        self._count += elapsed
        self._received_at = now
        return self._count * self._unit
