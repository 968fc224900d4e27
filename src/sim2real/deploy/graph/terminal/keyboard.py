"""Keys as they are pressed, from a terminal that is left as it was found."""

import os
import re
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
OLDEST_KEY = 1.0  # s without a look, after which only a key that stops is still meant
KEY = re.compile(r"\x1b(?:\[[0-9;]*[@-~]|O.|[!-~])|[\x00\xe0].|.", re.DOTALL)
NAMES = {" ": "space", "\x1b": "escape", "\r": "enter", "\n": "enter", "\t": "tab"}
for prefix, letters in ("\x1b[", "ABDC"), ("\x1bO", "ABDC"), ("\xe0", "HPKM"), ("\0", "HPKM"):
    NAMES |= zip((prefix + each for each in letters), ("up", "down", "left", "right"), strict=True)


class Keyboard:
    """It has the terminal only while this job is in the foreground. Ctrl-C and Ctrl-Z still work.

    One thread reads, and any may release it.
    """

    def __init__(self, terminal: int) -> None:
        self._keys = _Keys(terminal)
        self._lock = threading.Lock()
        self._looked_at = time.perf_counter()

    @property
    def is_in_front(self) -> bool:
        return self._keys.is_in_front()

    def read(self, patience: float) -> list[str]:
        """The keys pressed since the last call, after waiting up to `patience` s for one."""
        self._keys.wait(patience)
        with self._lock:
            typed = self._keys.take()
        keys = [NAMES.get(key, key.lower()) for key in KEY.findall(typed)]
        looked_at, self._looked_at = self._looked_at, time.perf_counter()
        are_fresh = self._looked_at - looked_at < OLDEST_KEY
        return [key for key in keys if are_fresh or key in STOP_KEYS]

    @contextmanager
    def released(self) -> Iterator[None]:
        """The terminal is in its usual mode until the first `read` after this."""
        with self._lock:
            self._keys.release()
            yield

    def close(self) -> None:
        with self._lock:
            self._keys.release()


if sys.platform == "win32":
    import msvcrt

    class _Keys:
        """Windows gives single keys with no change of mode."""

        def __init__(self, terminal: int) -> None:
            self.take()  # what was typed before was not meant for the rig

        def is_in_front(self) -> bool:
            return True

        def wait(self, patience: float) -> None:
            time.sleep(0 if msvcrt.kbhit() else patience)

        def take(self) -> str:
            typed = ""
            while msvcrt.kbhit():
                typed += (key := msvcrt.getwch()) + (msvcrt.getwch() if key in "\0\xe0" else "")
            return typed

        def release(self) -> None:
            pass

else:
    import termios

    INPUT, LOCAL = 0, 3  # places of flags in a terminal's mode
    BY_LINES = termios.ICANON | termios.ECHO

    class _Keys:
        def __init__(self, terminal: int) -> None:
            self._terminal = terminal
            self._guardian: subprocess.Popen[bytes] | None = None
            self._ours, self._usual = (0, 0), 0  # flags
            self._is_readable = False

        def is_in_front(self) -> bool:
            try:
                return os.tcgetpgrp(self._terminal) == os.getpgrp()
            except OSError:  # it is not this session's terminal, so no job is in front
                return True

        def wait(self, patience: float) -> None:
            select.select([self._terminal] if self._is_readable else [], [], [], patience)

        def take(self) -> str:
            self._is_readable = False
            with _never_stopped(), suppress(OSError, termios.error):
                if not self.is_in_front():
                    self.release()
                    return ""
                self._claim()
                has_keys = select.select([self._terminal], [], [], 0)[0]
                typed = os.read(self._terminal, 1024) if has_keys else b""
                self._is_readable = bool(typed or not has_keys)  # else it has hung up
                return typed.decode("ascii", "replace")
            return ""

        def release(self) -> None:
            if not (guardian := self._guardian):
                return
            self._guardian = None
            with _never_stopped(), suppress(termios.error):
                mode = termios.tcgetattr(self._terminal)
                if (mode[INPUT], mode[LOCAL]) == self._ours:  # else a shell has set its own
                    mode[LOCAL] = self._usual
                    termios.tcsetattr(self._terminal, termios.TCSANOW, mode)
            guardian.kill()
            guardian.communicate()

        def _claim(self) -> None:
            """Again after each suspension, as the shell has had the terminal meanwhile."""
            if not termios.tcgetattr(self._terminal)[LOCAL] & BY_LINES:
                return
            self.release()
            mode = termios.tcgetattr(self._terminal)
            self._usual, mode[LOCAL] = mode[LOCAL], mode[LOCAL] & ~BY_LINES
            self._ours = mode[INPUT], mode[LOCAL]
            flags = map(str, (self._terminal, *self._ours, self._usual))
            self._guardian = subprocess.Popen(
                [sys.executable, "-I", "-S", Path(__file__).with_name("guardian.py"), *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[self._terminal],
                start_new_session=True,
            )
            # At once: the other ways wait for the output, which Ctrl-S may be holding.
            termios.tcsetattr(self._terminal, termios.TCSANOW, mode)
            termios.tcflush(self._terminal, termios.TCIFLUSH)  # it was not meant for the rig

    @contextmanager
    def _never_stopped() -> Iterator[None]:
        """A job that touches its terminal from the background would be stopped, with its rig."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN, signal.SIGTTOU])
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def reading_keys(terminal: int) -> Iterator[Keyboard]:
    keyboard = Keyboard(own := os.dup(terminal))
    try:
        yield keyboard
    finally:
        keyboard.close()
        os.close(own)
