"""What training asks of an algorithm. The updates themselves are Stable-Baselines3's `train`."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.logger import Logger

from sim2real.learn.normaliser import Normaliser
from sim2real.learn.onnx_graph import OnnxGraph
from sim2real.learn.rollouts import Actor, Inputs, Rollout
from sim2real.learn.run import TrainingRun

FINAL_RATE = 0.03  # of the first learning rate


class Learner(ABC):
    """A Stable-Baselines3 algorithm that is given rollouts, and has no environment of its own.

    Attributes:
        model: The algorithm.
        done: The fraction of the run that is done, which sets the schedules.
    """

    squashed = False

    def __init__(
        self, run: TrainingRun, inputs: Inputs, kind: Any, policy: Any, network: Any, **options: Any
    ) -> None:
        self.run, self.inputs, recipe = run, inputs, run.recipe
        self.done = 0.0
        self.normaliser = Normaliser(len(inputs.names), recipe.worlds, recipe.gamma)
        layers = {"net_arch": list(recipe.layers), "make_layers": run.rig.network}
        self.model = model = kind(
            policy,
            env=None,
            policy_kwargs={"actor_size": inputs.actor_size, **layers, **network},
            learning_rate=lambda _: recipe.learning_rate * max(1 - self.done, FINAL_RATE),
            gamma=recipe.gamma,
            seed=run.plan.seed,
            device=recipe.device,
            _init_setup_model=False,
            **options,
        )
        # As Stable-Baselines3's own `load` does for a model without an environment.
        model.observation_space = Box(-np.inf, np.inf, (len(inputs.names),))
        model.action_space, model.n_envs = Box(-1, 1, (len(run.rig.action_names),)), recipe.worlds
        model._setup_model()
        model.set_logger(Logger(None, []))
        self.policy = model.policy

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    @property
    def tutor_weight(self) -> float:
        """Of imitating the rig's tutor, in the loss."""
        return 0.0

    def actor(self) -> Actor:
        """A copy of the actor as it is now, for the shards to explore with."""
        size = self.inputs.actor_size
        graph = OnnxGraph(size)
        self._add_exploring_actor(graph)
        mean, scale = self.normaliser.mean[:size], self.normaliser.scale[:size]
        return Actor(graph.model("mean", "log_std").SerializeToString(), mean, scale, self.squashed)

    def update(self, rollout: Rollout) -> None:
        self.model.num_timesteps += rollout.rewards.size
        self.inputs = self.inputs._replace(sample=rollout.observations[-1, :4].copy())
        self.normaliser.update(rollout)
        self._learn_from(rollout)

    @abstractmethod
    def _add_exploring_actor(self, graph: OnnxGraph) -> None: ...

    @abstractmethod
    def _learn_from(self, rollout: Rollout) -> None: ...
