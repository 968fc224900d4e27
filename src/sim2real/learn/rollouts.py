"""One shard of the training worlds, and the experience that it collects.

Nothing here imports torch: a shard runs its own copy of the actor with ONNX Runtime.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
import onnxruntime

from sim2real.control.policy import TUTOR, HandWritten
from sim2real.core.signals import Array, Signals
from sim2real.learn.run import TrainingRun
from sim2real.rig.scenario import Scenario
from sim2real.sim.loop import Simulation

# A reset costs much the same for one world as for twenty, so ended worlds wait for each other.
RESET_EVERY = 4  # steps
CLIP = 10.0  # standard deviations, of a normalised observation


class Actor(NamedTuple):
    """A copy of the learner's actor.

    Attributes:
        network: ONNX, from a normalised observation to the `mean` and `log_std` of an action. An
            LSTM's state follows both its inputs and its outputs.
        mean, scale: Normalise an observation.
        squashed: Whether an action is the tanh of its draw, as SAC's is.
    """

    network: bytes
    mean: Array
    scale: Array
    squashed: bool


class Inputs(NamedTuple):
    """What the networks see: the policy's observation, and then what only the critic knows."""

    names: list[str]
    actor_size: int
    sample: Array  # the first few worlds', as world × input


@dataclass
class Rollout:
    """A few steps of many worlds. Arrays are step × world unless they say otherwise.

    Attributes:
        observations: Before each step, and after the last. They are not normalised.
        log_probs: Of `actions`, for the actor that drew them.
        tutor_actions: What the tutor would have done, or zeros if it was not asked.
        active: False where a world only waited for its reset.
        ended: Where no episode was running after the step.
        terminated: Where the task was over. Other endings only cut an episode short.
        final_observations: The last of each episode that ended, world by world.
        episodes: For each of those, its length, whether it succeeded, and each reward term's sum.
    """

    observations: Array
    actions: Array
    log_probs: Array
    tutor_actions: Array
    rewards: Array
    active: Array
    ended: Array
    terminated: Array
    final_observations: Array
    episodes: Array

    @classmethod
    def joined(cls, shards: Sequence[Self]) -> Self:
        if len(shards) == 1:
            return shards[0]
        parts = {f.name: [getattr(shard, f.name) for shard in shards] for f in fields(cls)}
        lists = "final_observations", "episodes"
        return cls(**{n: np.concatenate(v, axis=0 if n in lists else 1) for n, v in parts.items()})

    @property
    def endings(self) -> tuple[Array, Array]:
        """The step and the world of each of `final_observations`."""
        worlds, steps = np.nonzero((self.active & self.ended).T)
        return steps, worlds


class Shard:
    """Some of a run's worlds.

    Args:
        count: How many worlds.
        index: Which shard of the run it is. Each has random numbers of its own.
        threads: For MuJoCo.
    """

    def __init__(self, run: TrainingRun, count: int, index: int = 0, threads: int = 1) -> None:
        rig, recipe = run.rig, run.recipe
        scenario = Scenario(
            seed=run.plan.seed + (index << 32),
            training=True,
            threads=threads,
            timestep=recipe.timestep,
            seconds=recipe.seconds,
        )
        settings = rig.settings(run.params)
        self.simulation = Simulation(rig, run.params, settings, count, scenario, scored=False)
        self.run, self._recipe, self._world = run, recipe, self.simulation.world
        self._reset_every = 1 if run.plan.algo == "sac" else RESET_EVERY
        self._tutor = None
        if rig.tutor and recipe.tutoring:
            self._tutor = HandWritten(rig, TUTOR, run.params)
            self._tutor.attach(self.simulation.controller.belief, self._world)
        self._earned = np.zeros((count, len(rig.rewards)))  # by each term, in this episode
        self._lengths = np.zeros(count)
        self._state: list[Array] = []  # an LSTM's
        self._observation: Array  # of each world, with the truth
        self._start(run.curriculum_progress(0.0))

    def inputs(self) -> Inputs:
        layout = self.simulation.controller.layout
        return Inputs([*layout.names, *self._truth()], layout.size, self._observation[:4])

    def resume(self, steps: int, progress: float) -> None:
        """Start new episodes, which are not those that the run began with."""
        self._world.rng = np.random.default_rng([self._world.scenario.seed, steps])
        self._start(progress)

    def collect(self, actor: Actor, progress: float, tutored: bool) -> Rollout:
        """Take the recipe's `rollout` steps in every world.

        Args:
            progress: The fraction of training that is done, for the curriculum.
            tutored: Whether to record what the tutor would do.
        """
        simulation, world, steps = self.simulation, self._world, self._recipe.rollout
        world.progress, session = progress, _session(actor.network)
        shape, width = (steps, world.count), len(simulation.rig.action_names)
        observations = np.empty((steps + 1, *self._observation.shape), np.float32)
        actions, tutor_actions = np.zeros((2, *shape, width), np.float32)
        log_probs, rewards = np.zeros((2, *shape), np.float32)
        active, ended, terminated = np.zeros((3, *shape), bool)
        rows_ended, finals, episodes = [], [], []
        for step in range(steps):
            observations[step], active[step] = self._observation, world.running
            sensed = self._observation[:, : len(actor.mean)]
            if tutored and self._tutor:
                tutor_actions[step] = self._tutor.act(sensed)
            actions[step], log_probs[step] = self._draw(session, actor, sensed)
            observation, reward = self.step(actions[step])
            self._observation = self.with_truth(observation)
            rewards[step] = np.where(active[step], reward, 0)
            ended[step], terminated[step] = ~world.running, simulation.plant.terminated
            self._earned += np.column_stack(list(simulation.rewards.values()))
            self._lengths += 1

            rows = np.flatnonzero(active[step] & ended[step])
            rows_ended.append(rows)
            finals.append(self._observation[rows])
            outcome = self._lengths[rows], ~world.failed[rows], self._earned[rows]
            episodes.append(np.column_stack(outcome))
            if (steps - 1 - step) % self._reset_every == 0 and ended[step].any():
                self._reset(np.flatnonzero(ended[step]))
        observations[steps] = self._observation
        order = np.argsort(np.concatenate(rows_ended), kind="stable")
        return Rollout(
            *(observations, actions, log_probs, tutor_actions, rewards, active, ended, terminated),
            np.concatenate(finals)[order],
            np.concatenate(episodes)[order],
        )

    def step(self, actions: Array) -> tuple[Array, Array]:
        """Observations and rewards. A policy file clips its actions, even if its rig does not."""
        return self.simulation.step(actions.clip(-1, 1))

    def with_truth(self, observation: Array) -> Array:
        """The policy's observation, followed by what only the critic knows."""
        truth = np.array(list(self._truth().values()), np.float32).reshape(-1, len(observation))
        return np.concatenate([observation, truth.T], axis=1)

    def _truth(self) -> Signals:
        return self.simulation.plant.privileged() if self._recipe.asymmetric else {}

    def _start(self, progress: float) -> None:
        self._world.progress = progress
        self._observation = self.with_truth(self.simulation.reset())

    def _reset(self, rows: Array) -> None:
        observation = self._observation[:, : self.simulation.controller.layout.size]
        observation[rows] = self.simulation.reset(rows)
        self._observation[rows] = self.with_truth(observation)[rows]
        for values in self._earned, self._lengths, *self._state:
            values[rows] = 0

    def _draw(
        self, session: onnxruntime.InferenceSession, actor: Actor, observation: Array
    ) -> tuple[Array, Array]:
        """Actions, and the logarithm of their Gaussian's density."""
        ports, count = session.get_inputs(), len(observation)
        self._state = self._state or [np.zeros((count, p.shape[1]), np.float32) for p in ports[1:]]
        values = np.clip((observation - actor.mean) / actor.scale, -CLIP, CLIP), *self._state
        feed = {port.name: value for port, value in zip(ports, values, strict=True)}
        mean, log_std, *self._state = session.run(None, feed)
        noise = self._world.rng.standard_normal(mean.shape, np.float32)
        action = mean + np.exp(log_std) * noise
        log_prob = -(noise**2 / 2 + log_std + np.log(2 * np.pi) / 2).sum(axis=1)
        return np.tanh(action) if actor.squashed else action, log_prob


def _session(network: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
