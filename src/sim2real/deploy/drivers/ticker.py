"""Paces the host of a board that speaks only when it is asked."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator

REMEMBERED = 100  # ticks
TOO_MANY_LATE = 10  # of those
WARNING_PERIOD = 10.0  # s


class Ticker:
    def __init__(self, rate: float, warn: Callable[[str], None]) -> None:
        self._period, self._warn = 1 / rate, warn
        self._due: float | None = None
        self._warned = -math.inf
        self._late: deque[bool] = deque(maxlen=REMEMBERED)
        self._missed: deque[bool] = deque(maxlen=REMEMBERED)

    def attempts(self, seconds: float) -> Iterator[None]:
        """Wait for the next tick. Going on to another counts that one as missed, for `seconds`."""
        deadline = time.perf_counter() + seconds
        while time.perf_counter() < deadline:
            self._wait()
            self._missed.append(False)
            yield
            self._missed[-1] = True

    def health(self) -> dict[str, float]:
        """The shares of recent ticks that were late, and that brought no reading."""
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
                f"the loop is running late on {sum(self._late)} of the last {REMEMBERED} ticks: "
                "close other programs, or lower the rate"
            )
