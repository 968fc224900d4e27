"""The terminal that a graph was started from: its status line, and the keys that arm and stop."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress

from sim2real.core.errors import UserError
from sim2real.deploy.graph.remote import NoAnswer, Remote
from sim2real.deploy.graph.summary import PREVIEW_PREFIX
from sim2real.deploy.graph.terminal.keyboard import STOP_KEYS, Keyboard
from sim2real.deploy.graph.terminal.line import StatusLine
from sim2real.deploy.graph.terminal.screen import Screen, redirecting_output

PERIOD = 0.2  # s between lines
ERASING_TIME = 0.05  # s at most
TYPING_TIME = 1.0  # s after any other key in which an `a` is taken for part of a word
KEYS = "Keys: a arms, Space stops, Ctrl-C ends the run."


class Console:
    """Draws the status line and handles keys on its own thread, through a `Remote`.

    Attributes:
        screen: Where the run's output goes, whether or not that is a terminal.
    """

    def __init__(self, remote: Remote, screen: Screen, keyboard: Keyboard | None) -> None:
        self._remote, self.screen, self._keyboard = remote, screen, keyboard
        self._line, self._has_answered, self._typed_at = StatusLine(), False, -math.inf
        self._drawing, self._ending = threading.Lock(), threading.Event()

    def end_line(self) -> None:
        """Call it before the steps close, or their silence would be shown as a fault."""
        with self._drawing:
            self._ending.set()
            self.screen.show("")

    def suspend_process(self) -> None:
        """Leave the terminal to the shell, as Ctrl-Z does, and return once the job is continued."""
        with self._drawing, self._keyboard.released() if self._keyboard else nullcontext():
            self.screen.show("")
            self.screen.wait_until_written(ERASING_TIME)
            if sys.platform != "win32":
                os.kill(os.getpid(), signal.SIGSTOP)

    def run(self) -> None:
        timeout = 0.0
        while not self._ending.is_set():
            if self._keyboard:
                self._on_keys(self._keyboard.read(timeout))
            else:
                self._ending.wait(timeout)
            line, timeout = self._text(), PERIOD
            with self._drawing:
                is_in_foreground = not self._keyboard or self._keyboard.is_in_foreground
                self.screen.show(line if is_in_foreground and not self._ending.is_set() else "")

    def _on_keys(self, keys: list[str]) -> None:
        if set(keys) - {"a", "s", "enter", *STOP_KEYS}:
            self._typed_at = time.perf_counter()
        if set(keys) & {"s", *STOP_KEYS}:
            self._stop()
        elif "a" in keys and time.perf_counter() - self._typed_at > TYPING_TIME:
            with suppress(UserError):
                self._remote.ask("arm")

    def _stop(self) -> None:
        try:
            self._remote.ask("stop")
        except NoAnswer:
            if self._ending.is_set():
                return
            self.screen.write("The graph does not answer the stop, so the run is being ended.\n")
            signal.raise_signal(signal.SIGINT)
        except UserError:  # the rig has not confirmed it; the graph says so, and keeps trying
            pass

    def _text(self) -> str:
        try:
            summary = self._remote.summary()
        except NoAnswer:
            return "NO ANSWER from the graph" if self._has_answered else "starting"
        self._has_answered = True
        hint = "a arms" if summary.state == "disarmed" and not summary.alarm else "Space stops"
        return self._line.text(summary, self.screen.width, hint if self._keyboard else "")


@contextmanager
def using_terminal(remote: Remote, has_status: bool) -> Iterator[Console]:
    """Make output non-blocking, and show the status of `remote`'s graph if it is a terminal."""
    is_live = has_status and sys.stderr.isatty()
    with ExitStack() as stack:
        screen = stack.enter_context(redirecting_output())
        has_keys = is_live and sys.stdin and sys.stdin.isatty()
        keyboard = stack.enter_context(closing(Keyboard())) if has_keys else None
        console = Console(stack.enter_context(remote), screen, keyboard)
        if is_live:
            screen.hidden_text = PREVIEW_PREFIX
            screen.write(f"{KEYS}\n" if keyboard else "")
            (thread := threading.Thread(target=console.run, daemon=True)).start()
            stack.callback(thread.join)
            stack.callback(console.end_line)
        yield console
