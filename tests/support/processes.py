"""Commands that run beside a test."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import psutil

NOBODY = 65534


def wait_until(condition, seconds=10.0, explain=str):
    deadline = time.perf_counter() + seconds
    while not (result := condition()):
        assert time.perf_counter() < deadline, f"still waiting after {seconds} s\n{explain()}"
        time.sleep(0.01)
    return result


class Background:
    def __init__(self, words, log):
        self._log = log
        command = [sys.executable, "-m", "sim2real", *map(str, words), "--json"]
        # A group of its own, as a shell gives each job. Without one, Ctrl-Z may be ignored.
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, process_group=0
        )

    def log(self):
        return os.pread(self._log.fileno(), 2**22, 0).decode()

    def wait_for(self, text, seconds=90):
        wait_until(lambda: text in self.log() or self.process.poll() is not None, seconds, self.log)
        assert text in self.log(), self.log()

    def node(self, role):
        """The process id of one of a graph's nodes."""
        children = psutil.Process(self.process.pid).children()
        return next(child.pid for child in children if role in " ".join(child.cmdline()).split())

    def result(self):
        output, _ = self.process.communicate(timeout=90)
        return json.loads(output) if output else None

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.result()


@contextmanager
def background(*words):
    started = Background(words, tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
    try:
        yield started
    finally:
        if started.process.poll() is None:
            started.process.send_signal(signal.SIGCONT)
            started.interrupt()


@contextmanager
def emulator(rig, link, *words):
    with background("emulate", rig, "--link", link, *words) as board:
        board.wait_for("the board is on")
        yield board


@contextmanager
def as_an_ordinary_user():
    """Root may open any port, even one that is held."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
