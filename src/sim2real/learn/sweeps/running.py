"""Runs a sweep's jobs on Ray, and keeps each result as it comes back."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from sim2real.control.policy_file import PolicyFile
from sim2real.core.errors import UserError
from sim2real.core.files import staged
from sim2real.learn.run import TrainingRun
from sim2real.learn.sweeps.plan import Job
from sim2real.rig.registry import find_rig
from sim2real.rig.scenario import Scenario
from sim2real.sim.evaluation import evaluate

KEPT = ("policy.onnx", "run.yaml", "curves.csv")
RETRIES = 5  # of a run whose worker is lost


def run_sweep(
    jobs: list[Job],
    out: Path,
    address: str | None,
    report: Callable[[int], None],
    until: Callable[[], bool],
) -> int:
    """Run the jobs that `out` does not hold yet, and return how many were run."""
    waiting = {job.key: job for job in jobs if not (out / "runs" / job.key).exists()}
    if not waiting:
        return 0
    with _connected(address) as ray:
        remote = ray.remote(max_retries=RETRIES, max_calls=1)(work)
        running = {
            remote.options(num_cpus=job.plan.recipe.threads or 1).remote(job): key
            for key, job in waiting.items()
        }
        while running and not until():
            for done in ray.wait(list(running), timeout=0.5)[0]:
                try:
                    files = ray.get(done)
                except ray.exceptions.RayError as error:
                    cause = getattr(error, "cause", None)  # without the worker's traceback
                    raise UserError(
                        f"the run of {waiting[running[done]].variant} failed; the same command "
                        f"goes on from here: {cause if isinstance(cause, UserError) else error}"
                    ) from None
                with staged(out / "runs" / running.pop(done)) as folder:
                    folder.mkdir()
                    for name in files.keys() & {*KEPT, "result.json"}:
                        (folder / name).write_bytes(files[name])
            report(len(jobs) - len(running))
        return len(waiting) - len(running)


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    options: dict[str, Any] = {"logging_level": "error", "log_to_driver": False}
    if not address:
        # Despite its name, this keeps Ray on loopback on Linux too. Ray reads it when imported.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        options |= {"include_dashboard": False, "object_store_memory": 2**28}
    import ray

    with redirect_stdout(sys.stderr):  # where Ray would report a lost worker
        try:
            ray.init(address or "local", **options)
        except (ConnectionError, ValueError) as error:
            raise UserError(f"no Ray cluster at {address}: {error}") from None
        try:
            yield ray
        finally:
            ray.shutdown()


def work(job: Job) -> dict[str, bytes]:
    """Train and evaluate, and return the files."""
    from sim2real.learn.training import train

    rig, own = find_rig(job.rig), job.plan.params
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        trained = train(TrainingRun(rig, job.plan), folder, judged=False)
        policy = PolicyFile(folder / "policy.onnx", rig, own)
        worlds = {"scores": job.judged_on}
        if own.parameters != job.judged_on.parameters:
            worlds["own_scores"] = own
        scenario = Scenario(threads=1)
        result = {
            key: evaluate(rig, policy, params, job.episodes, scenario, job.tasks).as_json()
            for key, params in worlds.items()
        }
        result |= {key: trained[key] for key in ("steps", "seconds")}
        files = {each: (folder / each).read_bytes() for each in KEPT if (folder / each).exists()}
    return {**files, "result.json": json.dumps(result).encode()}
