"""Standard error, with a live line under the log. Whoever writes to it never waits."""

import io
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

MOST_WAITING = 20_000  # writes; the oldest are dropped while the terminal takes none
LAST_CHANCE = 3.0  # s at the end for a blocked terminal to take what is waiting
USUAL_WIDTH = 80  # columns, where a terminal does not say


class Screen(io.TextIOBase):
    """Only its own thread touches the stream, which Ctrl-S or a full pipe can block for ever.

    The line is drawn with carriage returns and spaces alone, so it leaves nothing to restore.

    Attributes:
        repeats: Log lines that hold this text are left out, as the live line says the same.
    """

    encoding = "utf-8"

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.repeats = ""
        self._waiting: deque[str] = deque(maxlen=MOST_WAITING)
        self._unfinished = ""  # log text since the last newline
        self._line = self._drawn = ""
        self._changed = threading.Condition()
        self._is_due = self._is_writing = self._has_dropped = self._is_ending = False
        threading.Thread(target=self._keep_writing, daemon=True).start()

    @property
    def width(self) -> int:
        """One column is left free, as some terminals wrap when it is filled."""
        with suppress(OSError):
            return (os.get_terminal_size(self.fileno()).columns or USUAL_WIDTH) - 1
        return USUAL_WIDTH - 1

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, text: str) -> int:
        with self._changed:
            self._has_dropped |= len(self._waiting) == MOST_WAITING
            self._waiting.append(text)
            self._wake()
        return len(text)

    def show(self, line: str) -> None:
        """Replace the live line. An empty one erases it."""
        with self._changed:
            self._line = line
            self._wake()

    def settle(self, patience: float) -> None:
        """Wait until all is written, but no longer than `patience` s."""
        with self._changed:
            self._changed.wait_for(lambda: not (self._is_due or self._is_writing), patience)

    def end(self) -> None:
        with self._changed:
            self._line, self._is_ending = "", True
            self._wake()
        self.settle(LAST_CHANCE)

    def _wake(self) -> None:
        self._is_due = True
        self._changed.notify_all()

    def _keep_writing(self) -> None:
        is_last = False
        while not is_last:
            with self._changed:
                self._changed.wait_for(lambda: self._is_due)
                self._is_due, self._is_writing, is_last = False, True, self._is_ending
                text = self._take_text()
            with suppress(OSError, ValueError):  # the terminal has gone, which ends nothing
                self._put(text)
            with self._changed:
                self._is_writing = False
                self._changed.notify_all()

    def _take_text(self) -> str:
        """What erases the line, adds the whole lines of log, and draws the line again."""
        *lines, self._unfinished = (self._unfinished + "".join(self._waiting)).split("\n")
        self._waiting.clear()
        if self._has_dropped:
            lines.insert(0, "(some lines were dropped, as nothing was reading them)")
        if self._is_ending and self._unfinished:
            lines.append(self._unfinished)
        log = "".join(f"{each}\n" for each in lines if not (self.repeats and self.repeats in each))
        drawn, self._drawn, self._has_dropped = self._drawn, self._line, False
        if log and drawn:
            log, drawn = f"\r{' ' * len(drawn)}\r{log}", ""
        return log + (f"\r{self._line.ljust(len(drawn))}\r" if self._line or drawn else "")

    def _put(self, text: str) -> None:
        try:
            descriptor = self.fileno()
        except io.UnsupportedOperation:
            self._stream.write(text)
            return
        # Unbuffered, since Python cannot exit while a blocked thread holds a buffer's lock.
        with open(descriptor, "wb", buffering=0, closefd=False) as raw:
            data = text.encode(errors="replace")
            while data and (written := raw.write(data)):
                data = data[written:]


@contextmanager
def taking_output() -> Iterator[Screen]:
    """Whatever this process prints goes to the screen, so standard output is kept for results."""
    streams = sys.stdout, sys.stderr
    screen = Screen(sys.stderr)
    sys.stdout = sys.stderr = screen
    try:
        yield screen
    finally:
        sys.stdout, sys.stderr = streams
        screen.end()
