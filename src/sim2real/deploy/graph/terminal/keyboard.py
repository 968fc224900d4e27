"""Reads key presses from a terminal, and always leaves the terminal as it was found.

prompt_toolkit reads and decodes the keys. Its raw mode is not used: that turns Ctrl-C into an
ordinary key, which could no longer end a run whose keyboard thread is stuck.
"""

import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STOP_KEYS = ("space", "escape")
MAX_KEY_AGE = 1.0  # s; of keys that have waited longer, only those that stop are kept
NAMES = {" ": "space", "c-m": "enter", "c-j": "enter", "c-i": "tab"}


class Keyboard:
    """Reads standard input while this job is in the foreground.

    One thread reads, and any thread may release the terminal.
    """

    def __init__(self) -> None:
        self._input = _Input()
        self._lock = threading.Lock()
        self._read_at = time.perf_counter()

    @property
    def is_in_foreground(self) -> bool:
        return self._input.is_in_foreground()

    def read(self, timeout: float) -> list[str]:
        """The keys pressed since the last call, after waiting up to `timeout` s for one."""
        self._input.wait(timeout)
        with self._lock:
            keys = [NAMES.get(key, key) for key in map(str.lower, self._input.take())]
        read_at, self._read_at = self._read_at, time.perf_counter()
        are_fresh = self._read_at - read_at < MAX_KEY_AGE
        return [key for key in keys if are_fresh or key in STOP_KEYS]

    @contextmanager
    def released(self) -> Iterator[None]:
        """The terminal is in its usual mode until the first `read` after this."""
        with self._lock:
            self._input.release()
            yield

    def close(self) -> None:
        with self._lock:
            self._input.release()


if sys.platform == "win32":

    class _Input:
        """Windows gives single keys with no change of mode."""

        def __init__(self) -> None:
            from prompt_toolkit.input.win32 import ConsoleInputReader

            self._reader = ConsoleInputReader(recognize_paste=False)
            self.take()  # what was typed before was not meant for the rig

        def is_in_foreground(self) -> bool:
            return True

        def wait(self, timeout: float) -> None:
            time.sleep(timeout)

        def take(self) -> list[str]:
            return [press.key for press in self._reader.read()]

        def release(self) -> None:
            pass

else:
    import termios
    from tty import IFLAG, LFLAG

    LINE_MODE = termios.ICANON | termios.ECHO

    class _Input:
        """A helper process puts the terminal's mode back, even if this one is killed."""

        def __init__(self) -> None:
            from prompt_toolkit.input.vt100 import Vt100Input  # slow, so only with a terminal

            self._reader, self._terminal = Vt100Input(sys.stdin), sys.stdin.fileno()
            self._restorer: subprocess.Popen[bytes] | None = None

        def is_in_foreground(self) -> bool:
            try:
                return os.tcgetpgrp(self._terminal) == os.getpgrp()
            except OSError:  # it is not this session's terminal, so it has no job control
                return True

        def wait(self, timeout: float) -> None:
            is_readable = self.is_in_foreground() and not self._reader.closed
            select.select([self._terminal] if is_readable else [], [], [], timeout)

        def take(self) -> list[str]:
            if not self.is_in_foreground():
                self.release()
                return []
            # A job that touches its terminal from the background would be stopped, with its rig.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN, signal.SIGTTOU])
            try:
                with suppress(OSError, termios.error):
                    self._leave_line_mode()
                return [press.key for press in self._reader.read_keys() + self._reader.flush_keys()]
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

        def release(self) -> None:
            if self._restorer:
                # A byte, as a process forked since may hold the pipe open.
                self._restorer.communicate(b"\n")
                self._restorer = None

        def _leave_line_mode(self) -> None:
            """Needed again after each suspension, as the shell has had the terminal meanwhile."""
            if not termios.tcgetattr(self._terminal)[LFLAG] & LINE_MODE:
                return
            self.release()
            mode = termios.tcgetattr(self._terminal)
            usual, mode[LFLAG] = mode[LFLAG], mode[LFLAG] & ~LINE_MODE
            flags = map(str, (mode[IFLAG], mode[LFLAG], usual))
            self._restorer = subprocess.Popen(
                [sys.executable, "-I", "-S", Path(__file__).with_name("restore_mode.py"), *flags],
                stdin=subprocess.PIPE,
                stdout=self._terminal,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            # TCSANOW, since the other ways wait for the output, which Ctrl-S may be holding.
            termios.tcsetattr(self._terminal, termios.TCSANOW, mode)
            termios.tcflush(self._terminal, termios.TCIFLUSH)  # it was not meant for the rig
