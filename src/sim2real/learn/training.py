"""Trains a policy into a folder, in a way that can be interrupted and resumed."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sim2real.control.policy_file import PolicyFile
from sim2real.core.errors import UserError
from sim2real.core.files import claimed, is_unused
from sim2real.learn.advice import Trial
from sim2real.learn.collector import Collector
from sim2real.learn.rollouts import Shard
from sim2real.learn.run import TrainingRun
from sim2real.learn.selection import Selector
from sim2real.learn.verdict import judge, trial_of

LEVELLED_OFF = 3  # checkpoints without improvement, after which more of the same is not advised


def train(
    run: TrainingRun,
    folder: Path,
    report: Callable[[float, str], None] = lambda *_: None,
    until: Callable[[], bool] = bool,
    resume: bool = False,
    judged: bool = True,
) -> dict[str, Any]:
    """Train, and return what `train --json` prints.

    Args:
        folder: Gets the policy, the checkpoints and the curves.
        report: Is told the fraction that is done, and a remark on how it is going.
        until: Interrupts the run once it is true.
        resume: Whether to go on from the folder's checkpoint.
        judged: Whether to score the result, and give a verdict.
    """
    began, selector, trial = time.perf_counter(), Selector(run, folder), None
    with selector.worker, Collector(run) as collector:
        # The workers start up in the seconds that torch takes to load.
        from sim2real.learn.trainer import Trainer, check_device

        check_device(run.recipe.device)
        with claimed(folder):
            if not resume and not is_unused(folder):
                raise UserError(f"{folder} already holds another run; choose another folder")
            trainer = Trainer(run, folder, collector, selector, report, until)
            trainer.train()
            interrupted = trainer.steps < run.recipe.steps and until()
            if judged := judged and not interrupted:
                report(1.0, "scoring the result")
            if judged and trainer.newest and selector.worker.is_separate:
                # It is nearly always the result, so its trial need not wait for its score.
                trial = collector.workers[0].call(_trial, trainer.newest.absolute())
            trainer.finish()

    steps, standings, path = trainer.steps, selector.standings, folder / "policy.onnx"
    result = {
        "outcome": "interrupted" if interrupted else "completed",
        "steps": steps,
        "stopped_early": trainer.stopped_early,
        "kept_step": standings.kept,
        "policy": str(path),
        "choices": run.choices,
    }
    if judged:
        if not trial or standings.kept != steps:
            trial = trial_of(run, PolicyFile(path, run.rig, run.params))
        result |= judge(run, trial, steps, levelled_off=standings.stale >= LEVELLED_OFF)
    return result | {"seconds": round(time.perf_counter() - began, 1)}


def _trial(shard: Shard, path: Path) -> Trial:
    """For a shard's process, which has the simulator loaded already."""
    return trial_of(shard.run, PolicyFile(path, shard.run.rig, shard.run.params))
