"""Chooses among a run's checkpoints, by their returns in episodes that training never has."""

import math
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from sim2real.control.policy_file import PolicyFile
from sim2real.core.files import write_atomically
from sim2real.core.signals import Array
from sim2real.learn.collector import uses_workers
from sim2real.learn.run import TrainingRun
from sim2real.rig.curriculum import Curriculum
from sim2real.rig.scenario import Scenario
from sim2real.sim.loop import Simulation
from sim2real.sim.statistics import standard_error
from sim2real.sim.workers import Worker

EPISODES = 128
SEED = 2**31  # beyond any that a user can give
TICKS = 400  # in an episode of a task with no time limit, so that speed counts too
NEGLIGIBLE = 0.005  # of the return
FEWEST_STEPS_BETWEEN_SCORES = 100_000  # or scoring would take much of a short run's time


def held_out_returns(run: TrainingRun, path: Path) -> Array:
    """A policy file's, in the same episodes every time, at the curriculum's last level."""
    policy = PolicyFile(path, run.rig, run.params)
    endless = not math.isfinite(run.rig.training_seconds or run.rig.seconds)
    seconds = TICKS / policy.settings.rate if endless else run.recipe.seconds
    scenario = Scenario(seed=SEED, training=True, seconds=seconds, threads=1)
    simulation = Simulation(run.rig, run.params, policy.settings, EPISODES, scenario, scored=False)
    return sum(simulation.play(policy), np.zeros(EPISODES))


@dataclass
class Standings:
    """How the checkpoints have done so far."""

    best: Array | None = None  # the returns of the last checkpoint that was a clear improvement
    stale: int = 0  # checkpoints scored since then
    kept: int | None = None  # the step of the checkpoint that is now policy.onnx

    def accepts(self, returns: Array) -> bool:
        """Whether the newest checkpoint is now the result.

        It is unless it is clearly worse than the best, since chance alone would otherwise often
        pick a policy that has had less training.
        """
        if self.best is None:
            self.best = returns
            return True
        gain, noise = np.mean(returns - self.best), standard_error(returns - self.best)
        if gain > max(noise, NEGLIGIBLE * abs(self.best.mean())):
            self.best, self.stale = returns, 0
        else:
            self.stale += 1
        return bool(gain >= -noise)


class Selector:
    """Keeps `policy.onnx` in a run's folder. A worker scores each checkpoint as training goes on.

    Attributes:
        newest_return: The mean, of the checkpoint that was scored last.
    """

    def __init__(self, run: TrainingRun, folder: Path) -> None:
        self._run, self._result = run, folder / "policy.onnx"
        is_separate = uses_workers(run) and run.recipe.choose_from != 1
        self.worker = Worker(partial(replace, replace(run, warm_start=None)), is_separate)
        self.standings, self.newest_return = Standings(), math.nan
        self._scored_at = -math.inf  # steps
        self._waiting = deque[tuple[Path, int]]()

    def offer(self, path: Path, steps: int, done: float, is_last: bool) -> None:
        """Consider a new checkpoint. If it needs a score, that counts from a later `settle`."""
        has_rival = self.standings.best is not None or bool(self._waiting)
        is_due = steps - self._scored_at >= FEWEST_STEPS_BETWEEN_SCORES and self._is_choosing(done)
        if not has_rival:
            self._keep(path, steps)
        if has_rival if is_last else is_due:
            self.worker.send(held_out_returns, path.absolute())
            self._scored_at = steps
            self._waiting.append((path, steps))

    def settle(self, leaving: int = 0) -> None:
        """Wait for the scores that are under way, except the newest `leaving`."""
        while len(self._waiting) > leaving:
            waiting, returns = self._waiting.popleft(), self.worker.receive()
            self.newest_return = returns.mean()
            if self.standings.accepts(returns):
                self._keep(*waiting)

    def _keep(self, path: Path, steps: int) -> None:
        self.standings.kept = steps
        write_atomically(self._result, path.read_bytes())

    def _is_choosing(self, done: float) -> bool:
        run, curriculum = self._run, self._run.rig.curriculum
        if (first := run.recipe.choose_from) is not None:
            return first <= done and first < 1
        level = curriculum.level(run.curriculum_progress(done), run.rig.settings(run.params))
        return curriculum == Curriculum() or level >= 1
