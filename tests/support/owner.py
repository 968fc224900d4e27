"""Someone who follows `setup`: at a terminal, or through a pipe."""

import json
import os
import re
import select
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

MISWIRED = Path(__file__).with_name("miswired.py")


class Answers:
    """Standard input, as a pipe. An answer may be a function, which acts and then gives it."""

    def __init__(self, *answers):
        self.left = list(answers)

    def isatty(self):
        return False

    def readline(self):
        if not self.left:
            return ""
        answer = self.left.pop(0)
        return f"{answer() if callable(answer) else answer}\n"


class AtTerminal:
    """A command whose input and messages are on a pseudo-terminal."""

    def __init__(self, *words):
        self._terminal, other_end = os.openpty()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "sim2real", *map(str, words), "--json"],
            stdin=other_end,
            stdout=subprocess.PIPE,
            stderr=other_end,
            env={**os.environ, "COLUMNS": "500", "TERM": "xterm"},
        )
        os.close(other_end)
        self._bytes, self._seen = b"", 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=60)
        os.close(self._terminal)

    @property
    def screen(self):
        return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", self._bytes.decode(errors="replace"))

    def type(self, text):
        os.write(self._terminal, text.encode())

    def read_up_to(self, pattern, seconds=900):
        """What was said since the last call. With no match, it ends when the command does."""
        deadline, start = time.perf_counter() + seconds, self._seen
        while not (match := re.search(pattern, said := self.screen[start:])):
            assert time.perf_counter() < deadline, said
            try:
                if select.select([self._terminal], [], [], 1)[0]:
                    self._bytes += os.read(self._terminal, 65536)
            except OSError:
                return None
        self._seen += match.end()
        return said[: match.end()]

    def question(self):
        return self.read_up_to(r"[?.)] \[[^\]]*\] ")

    def result(self):
        self.read_up_to(r"(?!)")
        output = self.process.communicate(timeout=60)[0]
        assert output, self.screen[-3000:]
        return json.loads(output)


@contextmanager
def miswired_board(rig, link, *words):
    command = [sys.executable, "-P", MISWIRED, "emulate", rig, "--link", link, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as board:
        try:
            assert any(b"the board is on" in line for line in board.stderr)
            yield
        finally:
            board.terminate()
            board.communicate(timeout=60)
