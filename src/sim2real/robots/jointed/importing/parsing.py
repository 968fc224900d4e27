"""Tries a model in another process first, since a bad one can crash MuJoCo or never finish."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import mujoco
import psutil

from sim2real.core.errors import UserError

MOST_SECONDS = {"mj_parseXML": 5, "mj_loadXML": 60}  # of CPU time
MOST_GIGABYTES = 2
PATIENCE = 10  # times as long by the clock, for a busy machine
# The C library starts in a tenth of the time that `import mujoco` takes.
TRIAL = """
import ctypes, os, sys
library, function, model = sys.argv[1:]
getattr(ctypes.CDLL(library), function)(os.fsencode(model), None, None, 0)
"""


def refuse_runaway(path: Path) -> None:
    """Errors that MuJoCo itself reports are left for the real reading to show."""
    for function, seconds in MOST_SECONDS.items():
        if fault := _fault_of(function, path.resolve(), seconds):
            raise UserError(
                f"{path}: MuJoCo {fault} on this model. Look for a model that attaches itself, "
                "links that are their own ancestors, or a huge count or size"
            )


def _fault_of(function: str, path: Path, seconds: float) -> str | None:
    library = next(Path(mujoco.__file__).parent.glob("*mujoco.*"))
    command = [sys.executable, "-I", "-S", "-c", TRIAL, str(library), function, str(path)]
    nothing, deadline = subprocess.DEVNULL, time.perf_counter() + PATIENCE * seconds
    with (
        tempfile.TemporaryDirectory() as folder,  # for MuJoCo's log, or a core dump
        psutil.Popen(command, cwd=folder, stdin=nothing, stdout=nothing, stderr=nothing) as trial,
    ):
        try:
            while trial.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    if trial.memory_info().rss > MOST_GIGABYTES * 2**30:
                        return f"takes more than the limit of {MOST_GIGABYTES} GB"
                    if sum(trial.cpu_times()[:2]) > seconds or time.perf_counter() > deadline:
                        return f"takes more than the limit of {seconds} s"
                time.sleep(0.005)
            return "crashes" if trial.returncode else None
        finally:
            with suppress(psutil.NoSuchProcess):
                trial.kill()
