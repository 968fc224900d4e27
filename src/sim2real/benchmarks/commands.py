"""Times whole commands as a user runs them, in this checkout and in another."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from sim2real.control.loading import load_policy
from sim2real.core.errors import UserError
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario
from sim2real.sim.evaluation import evaluate

SEEDS = (0, 1, 2)
EPISODES = 1000  # that score a policy, shared among the rig's courses
PERIOD = 0.25  # s between looks at a command's processes
ONE_CORE = 1.2  # cores at work, below which a period counts as serial
Row = dict[str, Any]


def default_run(rig: Rig, against: Path | None) -> list[Row]:
    """The default training, from the command to the verdict. Scores are all this checkout's."""
    rows = []
    for seed in SEEDS:
        for name, checkout in _checkouts(against).items():
            with tempfile.TemporaryDirectory() as folder:
                figures = time_training(rig, checkout, Path(folder), "--seed", str(seed))
                scores = main_scores(rig, Path(folder) / "policy.onnx")
            rows.append({"checkout": name, "seed": seed, **figures, **scores})
    return rows


def busy_run(rig: Rig, against: Path | None) -> list[Row]:
    """The default training beside one busy process, and then with `threads=1`."""
    rows = []
    for name, checkout in _checkouts(against).items():
        for threads in 0, 1:
            with tempfile.TemporaryDirectory() as folder, busy_process():
                figures = time_training(rig, checkout, Path(folder), "--set", f"threads={threads}")
            rows.append({"checkout": name, "threads": threads or "default", **figures})
    return rows


def evaluation(rig: Rig, against: Path | None) -> list[Row]:
    """`eval` of the shipped policy."""
    checkouts = _checkouts(against).items()
    return [{"checkout": n, **time_command(each, "eval", rig.address)} for n, each in checkouts]


COMMANDS = {"run": default_run, "busy": busy_run, "eval": evaluation}


def time_training(rig: Rig, checkout: Path | None, folder: Path, *flags: str) -> Row:
    return time_command(checkout, "train", rig.address, "--out", str(folder), *flags)


def time_command(checkout: Path | None, *words: str) -> Row:
    """Its wall and CPU time, the fraction of it on one core, and its processes' summed memory.

    Args:
        checkout: A clone of sim2real, which is run with this Python. None is this one.
    """
    path = {"PYTHONPATH": str(checkout.absolute() / "src")} if checkout else {}
    command = [sys.executable, "-m", "sim2real", *words, "--json"]
    used, peak, serial = dict[int, float](), 0, 0.0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = last = time.perf_counter()
        with psutil.Popen(command, stdout=output, stderr=errors, env=os.environ | path) as process:
            status = None
            while status is None:
                with suppress(psutil.TimeoutExpired):
                    status = process.wait(PERIOD)
                before, now = sum(used.values()), time.perf_counter()
                peak = max(peak, _look_at(process, used))
                serial += (now - last) * (sum(used.values()) - before < ONE_CORE * (now - last))
                last = now
        output.seek(0)
        errors.seek(0)
        if status:
            raise UserError(f"`sim2real {' '.join(words)}` failed:\n{errors.read()}")
        good = json.load(output).get("good")
    return {
        "seconds": last - began,
        "cpu_seconds": sum(used.values()),
        "serial": serial / (last - began),
        "megabytes": peak / 2**20,
        "good": good,
    }


def main_scores(rig: Rig, path: Path) -> Row:
    """The rig's main score on each course."""
    params, episodes = rig.params(), EPISODES // max(len(rig.courses.names), 1)
    scores = evaluate(rig, load_policy(rig, path, params), params, episodes, Scenario()).scores
    return {course or rig.main_score: each[rig.main_score].value for course, each in scores.items()}


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def _look_at(process: psutil.Process, used: dict[int, float]) -> int:
    """Note the CPU time (s) of it and its children in `used`, and return their resident bytes."""
    resident = 0
    with suppress(psutil.NoSuchProcess):
        for each in process, *process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                times = each.cpu_times()
                used[each.pid] = times.user + times.system
                resident += each.memory_info().rss
    return resident


def _checkouts(against: Path | None) -> dict[str, Path | None]:
    if against and not (against / "src" / "sim2real").is_dir():
        raise UserError(f"{against} is not a checkout of sim2real: it has no src/sim2real")
    return {"this": None} | ({str(against): against} if against else {})
