"""The training loop: rollouts, updates, schedules, curves and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from sim2real.core.errors import UserError
from sim2real.learn.algorithms import build_learner
from sim2real.learn.checkpoint import load_checkpoint, save_checkpoint
from sim2real.learn.collector import Collector
from sim2real.learn.curves import Curves
from sim2real.learn.export import export_policy
from sim2real.learn.imitation import imitate
from sim2real.learn.run import TrainingRun
from sim2real.learn.selection import Selector
from sim2real.sim.workers import WorkerDied, count_cores

CHECKPOINTS = 20  # in a run
CURVE_POINTS = 100
# The fraction of a warm-started run in which only the critic learns. A policy file holds no
# critic, and a new one's guesses would undo the actor.
WARM_UP = 0.15
LATE = 0.75  # of a run, after which it goes on to its end: the low learning rate there pays
MOST_THREADS = 4  # for torch; networks this small gain nothing from more


class Trainer:
    """Trains from the folder's checkpoint if it has one, and else from the start.

    Args:
        report: Is told the fraction that is done, and a remark on how it is going.
        until: Ends the run once it is true.
    """

    def __init__(
        self,
        run: TrainingRun,
        folder: Path,
        collector: Collector,
        selector: Selector,
        report: Callable[[float, str], None],
        until: Callable[[], bool],
    ) -> None:
        self._run, self._folder, self._collector, self._selector = run, folder, collector, selector
        self._report, self._until = report, until
        self._earlier_seconds, self._began = 0.0, time.perf_counter()
        self.stopped_early = False
        self.newest: Path | None = None  # the policy of the last checkpoint

    @property
    def steps(self) -> int:
        return self._learner.steps

    @property
    def _stopped_improving(self) -> bool:
        patience, stale = self._run.recipe.patience, self._selector.standings.stale
        return 0 < patience <= stale and self._done < LATE

    def train(self) -> None:
        """The last checkpoint's score may still be under way when this returns; see `finish`."""
        recipe = self._run.recipe
        cores = count_cores(recipe.threads)
        # An LSTM's update is most of the work, so it does not leave half the cores to the shards.
        threads = cores if self._run.plan.algo == "lstm" else max(cores // 2, 1)
        with _torch_threads(min(threads, MOST_THREADS)):
            self._prepare()
            curves = Curves(self._folder, self._run.rig.rewards)
            self._learner.model.set_logger(curves.logger)
            try:
                with curves:
                    self._loop(curves)
                self.stopped_early = self._stopped_improving
            except WorkerDied as error:
                self._save()
                raise UserError(f"{error}. The run is saved, and --resume goes on") from None
            except ValueError as error:
                if "constraint" not in str(error):  # how torch refuses a mean or spread of NaN
                    raise
                raise UserError(
                    f"training diverged at step {self.steps:,}; "
                    f"try a learning_rate below {recipe.learning_rate:g}"
                ) from None

    def finish(self) -> None:
        """Choose the result, once the last checkpoint is scored."""
        self._selector.settle()
        self._save()

    def _prepare(self) -> None:
        run, checkpoint = self._run, self._folder / "checkpoint.pt"
        self._learner = learner = build_learner(run, self._collector.inputs())
        if checkpoint.exists():
            self._selector.standings, self._earlier_seconds = load_checkpoint(checkpoint, learner)
            self._collector.resume(self.steps, run.curriculum_progress(self._done))
        elif run.warm_start:
            imitate(learner, run.warm_start, lambda remark: self._report(0.0, remark), self._until)
        elif run.plan.start:
            raise UserError(f"{self._folder} has no checkpoint yet; start again, with --from")
        run.save(self._folder)
        self._began = time.perf_counter()
        learner.done = self._done_at_start = self._done

    def _loop(self, curves: Curves) -> None:
        learner, recipe = self._learner, self._run.recipe
        if self.steps >= recipe.steps or self._stopped_improving:
            return
        if self._run.plan.start and not self.steps:
            self._checkpoint()  # so that the result is never clearly worse than the start
        self._request_rollout()
        while self._done < 1 and not self._until() and not self._stopped_improving:
            # The shards go straight on to the next rollout, and collect it during this update.
            if self.steps + recipe.worlds * recipe.rollout < recipe.steps:
                self._request_rollout()
            rollout = self._collector.receive()
            if self._run.plan.start:
                for layer in learner.policy.actor_layers():
                    layer.requires_grad_(learner.done >= WARM_UP)
            learner.update(rollout)
            curves.add_episodes(rollout.episodes)
            before, learner.done = learner.done, self._done
            if learner.done == 1:
                break
            if int(before * CURVE_POINTS) < int(learner.done * CURVE_POINTS):
                self._log(curves)
            if int(before * CHECKPOINTS) < int(learner.done * CHECKPOINTS):
                self._checkpoint()
        if not self._stopped_improving:  # in which case it has just done both
            self._log(curves)
            self._checkpoint(is_last=True)

    def _request_rollout(self) -> None:
        learner, progress = self._learner, self._run.curriculum_progress(self._learner.done)
        self._collector.request(learner.actor(), progress, learner.tutor_weight > 0)

    @property
    def _seconds(self) -> float:
        return self._earlier_seconds + time.perf_counter() - self._began

    @property
    def _done(self) -> float:
        recipe = self._run.recipe
        time_used = self._seconds / 60 / (recipe.minutes or math.inf)
        return min(1.0, max(self.steps / recipe.steps, time_used))

    def _log(self, curves: Curves) -> None:
        if not math.isnan(self._selector.newest_return):
            curves.logger.record("eval/return", self._selector.newest_return)
        gained = max(self._done - self._done_at_start, 1e-9)
        seconds = (time.perf_counter() - self._began) * (1 - self._done) / gained
        left = f"{seconds:.0f} s left" if seconds < 100 else f"{seconds / 60:.0f} min left"
        self._report(self._done, ", ".join([*curves.add_point(self.steps), left]))

    def _checkpoint(self, is_last: bool = False) -> None:
        self.newest = self._folder / "checkpoints" / f"{self.steps:010}.onnx"
        export_policy(self.newest, self._learner)
        # Late in the run no score can end it, so the learner need not wait for the last one.
        self._selector.settle(leaving=int(self._done >= LATE))
        self._selector.offer(self.newest, self.steps, self._done, is_last)
        self._save()

    def _save(self) -> None:
        path = self._folder / "checkpoint.pt"
        save_checkpoint(path, self._learner, self._selector.standings, self._seconds)


def check_device(device: str) -> None:
    """Stable-Baselines3 would fall back to the processor without a word."""
    if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise UserError(
            f"torch {torch.__version__} finds no GPU {device}; it needs an NVIDIA driver and a "
            "build of torch for CUDA. Use --device cpu"
        )


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
