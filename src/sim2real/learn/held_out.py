"""Chooses among a run's checkpoints, by their returns in episodes that training never has."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from sim2real.control.policy import Policy
from sim2real.core.signals import Array
from sim2real.learn.run import Run
from sim2real.rig.scenario import Scenario
from sim2real.sim.loop import Simulation

EPISODES = 128
SEED = 2**31  # beyond any that a user can give
TICKS = 400  # in an episode of a task with no time limit, so that speed counts too
NEGLIGIBLE = 0.005  # of the return


def held_out_returns(run: Run, policy: Policy) -> Array:
    """Of the same episodes every time, at the curriculum's last level."""
    endless = not math.isfinite(run.rig.training_seconds or run.rig.seconds)
    seconds = TICKS / policy.settings.rate if endless else run.recipe.seconds
    scenario = Scenario(seed=SEED, training=True, seconds=seconds, threads=1)
    simulation = Simulation(run.rig, run.params, policy.settings, EPISODES, scenario, scored=False)
    return sum(simulation.play(policy), np.zeros(EPISODES))


@dataclass
class Choice:
    best: Array | None = None  # the returns of the last checkpoint that was a clear improvement
    stale: int = 0  # checkpoints scored since then

    def takes(self, returns: Array) -> bool:
        """Whether the newest checkpoint is now the result.

        It is unless it is clearly worse than the best, since chance alone would otherwise often
        pick a policy that has had less training.
        """
        if self.best is None:
            self.best = returns
            return True
        gain, noise = np.mean(returns - self.best), scipy.stats.sem(returns - self.best)
        if gain > max(noise, NEGLIGIBLE * abs(self.best.mean())):
            self.best, self.stale = returns, 0
        else:
            self.stale += 1
        return bool(gain >= -noise)
