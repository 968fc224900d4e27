"""Divides a run's worlds among worker processes, which simulate while the learner updates."""

import math
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import mujoco

from sim2real.learn.rollouts import Actor, Inputs, Rollout, Shard
from sim2real.learn.run import TrainingRun
from sim2real.rig.scenario import Scenario
from sim2real.sim.physics import model_for
from sim2real.sim.workers import Worker, count_cores

FEWEST_WORLDS = 128  # in a shard; with fewer, most of a step is Python's fixed cost
MOST_SHARDS = 6  # the learner cannot keep up with more, and each takes memory
SLOW_PHYSICS = 20e-6  # s for one world's tick, which is more than the learner spends on it
FEWEST_STEPS = 100_000  # in a run that is worth starting processes for


def uses_workers(run: TrainingRun) -> bool:
    return count_cores(run.recipe.threads) > 1 and run.recipe.steps >= FEWEST_STEPS


class Collector(ExitStack):
    """All of a run's shards. Leaving it as a context ends their processes."""

    def __init__(self, run: TrainingRun) -> None:
        super().__init__()
        cores, worlds = count_cores(run.recipe.threads), run.recipe.worlds
        shards = max(min(cores - 1, worlds // FEWEST_WORLDS, MOST_SHARDS), 1)
        threads = math.ceil(cores / shards) if cores > 1 and _has_slow_physics(run) else 1
        run, self.workers = replace(run, warm_start=None), list[Worker[Shard]]()
        for index in range(shards):
            make = partial(Shard, run, len(range(index, worlds, shards)), index, threads)
            self.workers.append(self.enter_context(Worker(make, uses_workers(run))))

    def inputs(self) -> Inputs:
        return self.workers[0].call(Shard.inputs)

    def resume(self, steps: int, progress: float) -> None:
        for worker in self.workers:
            worker.send(Shard.resume, steps, progress)
        for worker in self.workers:
            worker.receive()

    def request(self, actor: Actor, progress: float, tutored: bool) -> None:
        """Start a rollout, after any that is under way. The arguments are `Shard.collect`'s."""
        for worker in self.workers:
            worker.send(Shard.collect, actor, progress, tutored)

    def receive(self) -> Rollout:
        """Wait for the oldest rollout that was requested."""
        return Rollout.joined([worker.receive() for worker in self.workers])


def _has_slow_physics(run: TrainingRun) -> bool:
    """Whether MuJoCo should share the learner's cores. Its threads never change a result."""
    model = model_for(run.rig, Scenario(training=True, timestep=run.recipe.timestep))
    data, steps = mujoco.MjData(model), 100
    began = time.perf_counter()
    mujoco.mj_step(model, data, steps)
    steps_a_tick = 1 / run.rig.settings(run.params).rate / model.opt.timestep
    return (time.perf_counter() - began) / steps * steps_a_tick > SLOW_PHYSICS
