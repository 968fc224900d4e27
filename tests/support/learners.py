"""A learner with no folder and no workers, for tests that look inside it."""

from sim2real.learn.algorithms import build_learner
from sim2real.learn.rollouts import Shard


def trained_learner(run, steps):
    shard = Shard(run, run.recipe.worlds)
    learner = build_learner(run, shard.inputs())
    while learner.steps < steps:
        learner.update(shard.collect(learner.actor(), 1.0, tutored=True))
    return learner
