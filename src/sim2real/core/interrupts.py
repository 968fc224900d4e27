"""Handles Ctrl-C and other signals at safe points, instead of as exceptions on any line."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def catching_interrupts() -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether the process has been asked to end."""
    with catching("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK") as caught:
        yield lambda: bool(caught)


@contextmanager
def exiting_cleanly() -> Iterator[None]:
    """`kill` or a closed terminal unwinds the stack as Ctrl-C does, which removes scratch files."""

    def leave(number: int, _: object) -> None:
        for each in numbers:  # a second signal would cut the tidying short
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    # Under nohup, a hang-up stays ignored.
    numbers = [n for n in _numbers("SIGTERM", "SIGHUP") if signal.getsignal(n) != signal.SIG_IGN]
    with _handling(numbers, leave):
        yield


@contextmanager
def catching(*names: str) -> Iterator[set[str]]:
    """Yields a set that gains the name of each signal received. Unknown names are ignored."""
    caught: set[str] = set()

    def note(number: int, _: object) -> None:
        caught.add(signal.Signals(number).name)

    with _handling(_numbers(*names), note):
        yield caught


def _numbers(*names: str) -> list[int]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


@contextmanager
def _handling(numbers: list[int], handle: Callable[[int, object], None]) -> Iterator[None]:
    handlers = [signal.signal(number, handle) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
