"""A batch of rigs as Stable-Baselines3 expects it."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.vec_env import VecEnv

from sim2real.core.errors import UserError
from sim2real.core.signals import Array, Signals
from sim2real.learn.run import Run
from sim2real.rig.scenario import Scenario
from sim2real.sim.loop import Simulation


class TrainingEnv(VecEnv):
    """An observation is the actor's, of `actor_size`, followed by the critic's extras."""

    def __init__(self, run: Run) -> None:
        rig, recipe = run.rig, run.recipe
        scenario = Scenario(
            seed=run.plan.seed,
            training=True,
            threads=recipe.threads,
            timestep=recipe.timestep,
            seconds=recipe.seconds,
        )
        self.simulation = simulation = Simulation(
            rig, run.params, rig.settings(run.params), recipe.worlds, scenario, scored=False
        )
        self.world, self._asymmetric = simulation.world, recipe.asymmetric
        self._recipe, self._tutor = recipe, rig.tutor if recipe.tutoring else None
        self.actor_size = simulation.controller.layout.size
        self.done = 0.0  # the share of the run
        self._earned = np.zeros((len(rig.rewards), recipe.worlds))  # by each term, this episode
        self._lengths = np.zeros(recipe.worlds, int)
        observations = Box(-np.inf, np.inf, self.reset().shape[1:])
        super().__init__(recipe.worlds, observations, Box(-1, 1, (len(rig.action_names),)))

    def reset(self) -> Array:
        self._earned[:] = self._lengths[:] = 0
        return self.with_truth(self.simulation.reset())

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        observation, reward = self.simulation.step(self._actions)
        full, ended = self.with_truth(observation), ~self.world.running
        for earned, term in zip(self._earned, self.simulation.rewards.values(), strict=True):
            earned += term
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if ended.any():
            rows, terminated = np.flatnonzero(ended), self.simulation.plant.terminated
            for row in rows:
                terms = self._earned[:, row].copy()
                infos[row] = {
                    "terminal_observation": full[row].copy(),
                    "TimeLimit.truncated": not terminated[row],
                    "is_success": not self.world.failed[row],
                    "episode": {"r": terms.sum(), "l": self._lengths[row], "terms": terms},
                }
            self._earned[:, rows] = self._lengths[rows] = 0
            observation[rows] = self.simulation.reset(rows)
            full[rows] = self.with_truth(observation)[rows]
        return full, reward.astype(np.float32), ended, infos

    def with_truth(self, observation: Array) -> Array:
        extras = *self._truth().values(), *self._advice().values()
        return np.column_stack([observation, *extras]).astype(np.float32)

    @property
    def names(self) -> list[str]:
        """Of an observation's entries."""
        return [*self.simulation.controller.layout.names, *self._truth(), *self._advice()]

    def _truth(self) -> Signals:
        return self.simulation.plant.privileged() if self._asymmetric else {}

    def _advice(self) -> Signals:
        if not self._tutor:
            return {}
        actions = self._tutor(self.world, self.simulation.controller.belief)
        names = self.simulation.rig.action_names
        if missing := [name for name in names if name not in actions]:
            raise UserError(f"the rig's tutor gives no {missing[0]}; change it, or set tutor=None")
        return {name: actions[name] for name in names}

    @property
    def tutoring(self) -> float:
        """The weight of copying the tutor."""
        left = max(1 - self.done / self._recipe.tutor_until, 0)
        return self._recipe.tutoring * left**2 if self._tutor else 0.0

    def close(self) -> None:
        """There is nothing to release."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.simulation, attr_name, None) for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError("the worlds of a batch are not separate objects")

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("the worlds of a batch are not separate objects")
