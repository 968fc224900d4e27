"""Keeps a driver that polls its board to a fixed rate."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator

WINDOW = 100  # ticks
TOO_MANY_LATE = 10  # among those
WARNING_PERIOD = 10.0  # s


class Ticker:
    """Paces a polling loop, and counts the ticks that were late or brought no reading.

    Args:
        rate: Ticks per second.
        warn: Is given a message for the user when too many ticks are late.
    """

    def __init__(self, rate: float, warn: Callable[[str], None]) -> None:
        self._period, self._warn = 1 / rate, warn
        self._due: float | None = None
        self._warned = -math.inf
        self._late: deque[bool] = deque(maxlen=WINDOW)
        self._missed: deque[bool] = deque(maxlen=WINDOW)

    def attempts(self, seconds: float) -> Iterator[None]:
        """Yield once per tick, for up to `seconds`. Asking again counts the last tick as missed."""
        deadline = time.perf_counter() + seconds
        while time.perf_counter() < deadline:
            self._wait()
            self._missed.append(False)
            yield
            self._missed[-1] = True

    def health(self) -> dict[str, float]:
        """The fractions of recent ticks that were late, and that brought no reading."""
        # Copied first, as another thread may be ticking.
        recent = {"late": list(self._late), "drops": list(self._missed)}
        return {name: sum(ticks) / len(ticks) for name, ticks in recent.items() if ticks}

    def _wait(self) -> None:
        self._due = (self._due or time.perf_counter()) + self._period
        time.sleep(max(0, self._due - time.perf_counter()))
        now = time.perf_counter()
        is_late = now - self._due > self._period / 2
        self._late.append(is_late)
        if is_late:  # start afresh, rather than catch up with a burst
            self._due = now
        if sum(self._late) > TOO_MANY_LATE and now - self._warned > WARNING_PERIOD:
            self._warned = now
            self._warn(
                f"the loop is running late on {sum(self._late)} of the last {WINDOW} ticks: "
                "close other programs, or lower the rate"
            )
