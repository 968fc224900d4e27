"""What goes on beside the learner: its schedules, curves, checkpoints and best policy."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from sim2real.control.policy_file import PolicyFile
from sim2real.core.files import write_atomically
from sim2real.learn.checkpoint import Record, save_checkpoint
from sim2real.learn.curves import add_point
from sim2real.learn.export import export_policy
from sim2real.learn.held_out import held_out_returns
from sim2real.learn.run import Run
from sim2real.learn.vec_env import TrainingEnv
from sim2real.rig.curriculum import Curriculum

CHECKPOINTS = 20  # in a run
CURVE_POINTS = 200
FEWEST_STEPS_BETWEEN_SCORES = 100_000  # or scoring would take much of a short run's time
# The share of a run from a policy in which only the critic learns. A policy file holds none, and
# a new one's guesses would undo the actor.
WARM_UP = 0.15
LATE = 0.75  # of a run, after which it goes on to its end: the low learning rate there pays
Report = Callable[[float, str], None]  # the share done, and a remark on how it is going


class Keeper(BaseCallback):
    def __init__(
        self,
        run: Run,
        folder: Path,
        env: TrainingEnv,
        record: Record,
        report: Report,
        until: Callable[[], bool],
    ) -> None:
        super().__init__()
        self._run, self._folder, self._env, self._record = run, folder, env, record
        self._report, self._until = report, until
        self._earlier_seconds, self._began = record.seconds, time.perf_counter()
        self._scored_at = -math.inf  # steps

    @property
    def stopped_improving(self) -> bool:
        return 0 < self._run.recipe.patience <= self._record.choice.stale and self._env.done < LATE

    def _on_training_start(self) -> None:
        self._follow_schedules()
        self._done_at_start = self._done
        if self._run.plan.start and not self.model.num_timesteps:
            self._checkpoint()  # so that the result is never clearly worse than the start

    def _on_step(self) -> bool:
        return not self._until() and self._time_used < 1 and not self.stopped_improving

    def _on_rollout_start(self) -> None:
        before = self._env.done
        self._follow_schedules()
        if int(before * CURVE_POINTS) < int(self._done * CURVE_POINTS):
            self._log()
        if int(before * CHECKPOINTS) < int(self._done * CHECKPOINTS):
            self._checkpoint()

    def _on_training_end(self) -> None:
        if not self.stopped_improving:  # in which case it has just done both
            self._log()
            self._checkpoint(is_last=True)

    @property
    def _done(self) -> float:
        return min(1.0, max(self.model.num_timesteps / self._run.recipe.steps, self._time_used))

    @property
    def _seconds(self) -> float:
        return self._earlier_seconds + time.perf_counter() - self._began

    @property
    def _time_used(self) -> float:
        return self._seconds / 60 / (self._run.recipe.minutes or math.inf)

    def _follow_schedules(self) -> None:
        recipe, policy = self._run.recipe, self.model.policy
        done = self._env.done = self._done
        self._env.world.progress = 1.0 if self._run.plan.start else done
        if isinstance(self.model, OnPolicyAlgorithm):
            self.model.ent_coef = recipe.entropy * (1 - recipe.entropy_fade * done)
        if self._run.plan.start:
            for layer in policy.actor_layers():  # type: ignore[operator]
                layer.requires_grad_(done >= WARM_UP)

    def _log(self) -> None:
        steps, episodes = self.model.num_timesteps, self.model.ep_info_buffer
        if not episodes:
            return self._report(self._done, self._time_left())
        reward = np.mean([episode["r"] for episode in episodes])
        success = np.mean(self.model.ep_success_buffer or [0])
        point = {"steps": str(steps), "return": f"{reward:.2f}", "success": f"{success:.3f}"}
        earned = np.mean([episode["terms"] for episode in episodes], axis=0)
        for name, value in zip(self._run.rig.rewards, earned, strict=True):
            point[f"reward_{name}"] = f"{value:.5g}"
            self.logger.record(f"reward/{name}", value)
        add_point(self._folder / "curves.csv", point)
        self.model.dump_logs()
        remark = f"return {reward:.1f}, {success:.0%} without failure, {self._time_left()}"
        return self._report(self._done, remark)

    def _time_left(self) -> str:
        gained = max(self._done - self._done_at_start, 1e-9)
        seconds = (time.perf_counter() - self._began) * (1 - self._done) / gained
        return f"{seconds:.0f} s left" if seconds < 100 else f"{seconds / 60:.0f} min left"

    def _checkpoint(self, is_last: bool = False) -> None:
        steps, record = self.model.num_timesteps, self._record
        path = self._folder / "checkpoints" / f"{steps:010}.onnx"
        export_policy(path, self.model, self._env, self._run)
        has_rival = record.choice.best is not None
        is_due = steps - self._scored_at >= FEWEST_STEPS_BETWEEN_SCORES and self._is_choosing
        if has_rival if is_last else is_due:
            returns = held_out_returns(self._run, PolicyFile(path, self._run.rig, self._run.params))
            self.logger.record("eval/return", returns.mean())
            self._scored_at, is_kept = steps, record.choice.takes(returns)
        else:
            is_kept = not has_rival
        if is_kept:
            record.kept = steps
            write_atomically(self._folder / "policy.onnx", path.read_bytes())
        record.seconds = self._seconds
        save_checkpoint(self._folder / "checkpoint.pt", self.model, record)

    @property
    def _is_choosing(self) -> bool:
        if (share := self._run.recipe.choose_from) is not None:
            return share <= self._done and share < 1
        return self._run.rig.curriculum == Curriculum() or self._env.world.difficulty >= 1
