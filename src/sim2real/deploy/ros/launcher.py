"""The process that started a node, which receives the user's Ctrl-C and Ctrl-Z."""

import os
from collections.abc import Callable

import psutil


class Launcher:
    def __init__(self, interrupted: Callable[[], bool], suspensions: set[str]) -> None:
        self._interrupted, self._suspensions = interrupted, suspensions
        self._process = psutil.Process(os.getppid())
        # If it was killed while this node was starting, the parent is already some other process.
        named = os.environ.get("SIM2REAL_LAUNCHER")
        self._was_killed = named not in (None, *(str(p.pid) for p in psutil.Process().parents()))

    def wants_end(self) -> bool:
        """A node whose launcher was killed must not go on driving."""
        return self._interrupted() or self._was_killed or os.getppid() != self._process.pid

    def is_suspended(self) -> bool:
        """Whether it is stopped, as by Ctrl-Z, or this node has been since it last asked."""
        if self._suspensions:
            self._suspensions.clear()
            return True
        try:
            return self._process.status() == psutil.STATUS_STOPPED
        except psutil.NoSuchProcess:
            return False
