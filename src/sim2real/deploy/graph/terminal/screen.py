"""Standard error, with a status line under the log. Writing to it never blocks."""

import io
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

MAX_QUEUED = 20_000  # writes; the oldest are dropped while the terminal takes none
CLOSE_TIMEOUT = 3.0  # s at the end for a blocked terminal to take what is waiting
DEFAULT_WIDTH = 80  # columns, where a terminal does not say


class Screen(io.TextIOBase):
    """Only its own thread touches the stream, which Ctrl-S or a full pipe can block for ever.

    The line is drawn with carriage returns and spaces alone, so it leaves nothing to restore.
    rich's `Live` hides the cursor and blocks whoever prints, which here may be the control loop.

    Attributes:
        hidden_text: Log lines that hold this text are left out, as the live line says the same.
    """

    encoding = "utf-8"

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.hidden_text = ""
        self._queued: deque[str] = deque(maxlen=MAX_QUEUED)
        self._unfinished = ""  # log text since the last newline
        self._line = self._drawn = ""
        self._changed = threading.Condition()
        self._is_due = self._is_writing = self._has_dropped = self._is_ending = False
        threading.Thread(target=self._write_loop, daemon=True).start()

    @property
    def width(self) -> int:
        """One column is left free, as some terminals wrap when it is filled."""
        with suppress(OSError):
            return (os.get_terminal_size(self.fileno()).columns or DEFAULT_WIDTH) - 1
        return DEFAULT_WIDTH - 1

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, text: str) -> int:
        with self._changed:
            self._has_dropped |= len(self._queued) == MAX_QUEUED
            self._queued.append(text)
            self._wake()
        return len(text)

    def show(self, line: str) -> None:
        """Replace the live line. An empty one erases it."""
        with self._changed:
            self._line = line
            self._wake()

    def wait_until_written(self, timeout: float) -> None:
        """Wait until all is written, but no longer than `timeout` s."""
        with self._changed:
            self._changed.wait_for(lambda: not (self._is_due or self._is_writing), timeout)

    def end(self) -> None:
        with self._changed:
            self._line, self._is_ending = "", True
            self._wake()
        self.wait_until_written(CLOSE_TIMEOUT)

    def _wake(self) -> None:
        self._is_due = True
        self._changed.notify_all()

    def _write_loop(self) -> None:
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
        *lines, self._unfinished = (self._unfinished + "".join(self._queued)).split("\n")
        self._queued.clear()
        if self._has_dropped:
            lines.insert(0, "(some lines were dropped, as nothing was reading them)")
        if self._is_ending and self._unfinished:
            lines.append(self._unfinished)
        log = "".join(
            f"{each}\n" for each in lines if not (self.hidden_text and self.hidden_text in each)
        )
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
def redirecting_output() -> Iterator[Screen]:
    """Whatever this process prints goes to the screen, so standard output is kept for results."""
    streams = sys.stdout, sys.stderr
    screen = Screen(sys.stderr)
    sys.stdout = sys.stderr = screen
    try:
        yield screen
    finally:
        sys.stdout, sys.stderr = streams
        screen.end()
