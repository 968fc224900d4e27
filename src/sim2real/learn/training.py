"""Trains a policy into a folder, in a way that can be interrupted and resumed."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import Logger

from sim2real.control.policy_file import PolicyFile
from sim2real.core.errors import UserError
from sim2real.core.files import claimed, is_unused
from sim2real.learn.algorithms import build_learner
from sim2real.learn.checkpoint import Record, load_checkpoint
from sim2real.learn.curves import TensorBoardFile
from sim2real.learn.keeper import Keeper, Report
from sim2real.learn.run import Run
from sim2real.learn.teaching import take_over
from sim2real.learn.vec_env import TrainingEnv
from sim2real.learn.verdict import judge

LEVEL = 3  # checkpoints without improvement, after which more of the same is not advised


def train(
    run: Run,
    folder: Path,
    report: Report = lambda *_: None,
    until: Callable[[], bool] = bool,
    resume: bool = False,
    judged: bool = True,
) -> dict[str, Any]:
    """Train until `run` is done or `until` is true; with `resume`, from the folder's checkpoint."""
    began = time.perf_counter()
    _check_device(run.recipe.device)
    with claimed(folder):
        if not resume and not is_unused(folder):
            raise UserError(f"{folder} already holds another run; choose another folder")
        steps, record, stopped_early = _learn(run, folder, report, until)
    interrupted = steps < run.recipe.steps and until()
    result = {
        "outcome": "interrupted" if interrupted else "completed",
        "steps": steps,
        "stopped_early": stopped_early,
        "kept_step": record.kept,
        "policy": str(folder / "policy.onnx"),
        "choices": run.choices,
    }
    if judged and not interrupted:
        report(1.0, "scoring the result")
        policy = PolicyFile(folder / "policy.onnx", run.rig, run.params)
        result |= judge(run, policy, steps, levelled_off=record.choice.stale >= LEVEL)
    return result | {"seconds": round(time.perf_counter() - began, 1)}


def use_threads(threads: int) -> None:
    torch.set_num_threads(threads or min(4, os.cpu_count() or 1))


def _check_device(device: str) -> None:
    """Stable-Baselines3 would fall back to the processor without a word."""
    if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise UserError(
            f"torch {torch.__version__} finds no GPU {device}; it needs an NVIDIA driver and a "
            "build of torch for CUDA. Use --device cpu"
        )


def _learn(
    run: Run, folder: Path, report: Report, until: Callable[[], bool]
) -> tuple[int, Record, bool]:
    """Returns the steps taken, the record, and whether it ended for want of improvement."""
    recipe, checkpoint = run.recipe, folder / "checkpoint.pt"
    use_threads(recipe.threads)
    env = TrainingEnv(run)
    learner: Any = build_learner(run, env)
    record = Record()
    if checkpoint.exists():
        record = load_checkpoint(checkpoint, learner)
        env.world.rng = np.random.default_rng([run.plan.seed, learner.num_timesteps])
    elif run.start:
        take_over(learner, env, run.start, lambda remark: report(0.0, remark), until)
    elif run.plan.start:
        raise UserError(f"{folder} has no checkpoint yet; start again, with --from")
    run.save(folder)
    env.done = learner.num_timesteps / recipe.steps
    env.world.progress = 1.0 if run.plan.start else env.done
    keeper = Keeper(run, folder, env, record, report, until)
    learner.set_logger(Logger(None, [TensorBoardFile(folder / "tensorboard")]))
    try:
        remaining = recipe.steps - learner.num_timesteps
        if remaining > 0 and not keeper.stopped_improving:
            learner.learn(remaining, keeper, log_interval=None, reset_num_timesteps=False)
    except ValueError as error:
        if "constraint" not in str(error):  # how torch refuses an action's mean or spread of NaN
            raise
        raise UserError(
            f"training diverged at step {learner.num_timesteps:,}; "
            f"try a learning_rate below {recipe.learning_rate:g}"
        ) from None
    stopped_early = keeper.stopped_improving and learner.num_timesteps < recipe.steps
    return learner.num_timesteps, record, stopped_early
