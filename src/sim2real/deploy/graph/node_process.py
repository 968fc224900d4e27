"""A node's process: forked where that is safe, which saves importing everything again."""

import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil

NODE = "sim2real.deploy.ros.node"
EXIT_TIMEOUT = 30.0  # s for a node to finish its files once told to end


def can_fork() -> bool:
    """A forked process has only the thread that made it, so no other may be holding a lock."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return False
    # numpy's linear algebra has threads, but ends them at a fork. Any that outlast one count.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        if not (trial := os.fork()):
            os._exit(0)
    os.waitpid(trial, 0)
    return psutil.Process().num_threads() == 1


class NodeProcess:
    """It has a session of its own: Ctrl-C reaches only the launcher, which ends nodes in order.

    Args:
        log: The file descriptor for its standard error.
    """

    def __init__(self, arguments: list[str], log: int, fork: bool) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._code: int | None = None
        command = [sys.executable, "-m", NODE, *arguments]
        launcher = {"SIM2REAL_LAUNCHER": str(os.getpid())}
        self._process: subprocess.Popen[bytes] | psutil.Process
        if fork:
            self._process = psutil.Process(_fork(command, launcher, self._output.fileno(), log))
        else:
            self._process = subprocess.Popen(
                command,
                env=os.environ | launcher,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=log,
                start_new_session=True,
            )

    def exit_status(self, timeout: float | None = 0) -> int | None:
        """None if it is still running after `timeout` s."""
        if self._code is None:
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                self._code = int(self._process.wait(timeout) or 0)
        return self._code

    def interrupt(self) -> None:
        if self.exit_status() is None:
            self._process.send_signal(signal.SIGINT if sys.platform != "win32" else signal.SIGTERM)

    def report(self) -> dict[str, Any]:
        """Wait for its end, and return the report that it printed."""
        if self.exit_status(EXIT_TIMEOUT) is None:
            self._process.kill()
            self.exit_status(None)
        with self._output as output:
            output.seek(0)
            lines = [line for line in output if line.startswith(b"{")]
        return json.loads(lines[-1]) if lines else {}


def _fork(command: list[str], variables: dict[str, str], output: int, log: int) -> int:
    if sys.platform != "linux":
        raise OSError("forking is safe only on Linux")
    # Blocked until the child has reset this process's handlers, which would swallow them.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    if pid := os.fork():
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return pid
    try:
        os.setsid()
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.environ.update(variables)
        _run_node(command, output, log)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # whatever happens, it must not go on as a second launcher


def _run_node(command: list[str], output: int, log: int) -> NoReturn:
    """Run the node as `command` would, under a name that tells it apart in `ps`."""
    from setproctitle import setproctitle

    for number, source in enumerate([os.open(os.devnull, os.O_RDONLY), output, log]):
        os.dup2(source, number)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.argv = [_, graph, role, run, *_] = command[2:]
    # Short and with no folder, since ROS names the node's log file after it.
    setproctitle(f"{NODE} {Path(graph).name[-60:]} {role} {run}")
    runpy.run_module(NODE, run_name="__main__")
    os._exit(0)
