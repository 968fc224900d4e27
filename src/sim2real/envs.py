"""Gymnasium environments, for `gymnasium.make` and `gymnasium.make_vec`.

Importing this registers `sim2real/Car-v0` and its like for each installed rig, and
`sim2real/Rig-v0`, whose keyword `rig` takes a folder.
"""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sim2real.core.params import Params
from sim2real.core.signals import Array, sample_at
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import find_rig, rig_names
from sim2real.rig.scenario import Scenario
from sim2real.sim.loop import Simulation
from sim2real.sim.pictures.rendering import Renderer
from sim2real.sim.pictures.scene import Scene

OBSERVATION_LIMIT = 1e3
PICTURE_SIZE = 640, 480
Info = dict[str, Any]


class RigEnv(gymnasium.Env[Array, Array]):
    """One rig, observed as a deployed policy observes it. Keywords are those of `Scenario`."""

    metadata = {"render_modes": ["rgb_array"]}

    def __init__(
        self,
        rig: str | Path | Rig,
        params: str | Path | Params | None = None,
        render_mode: str | None = None,
        **scenario: Any,
    ) -> None:
        self._simulation = _simulation(rig, params, 1, scenario)
        self.observation_space, self.action_space = _spaces(self._simulation)
        self.metadata = {**self.metadata, "render_fps": self._simulation.world.settings.rate}
        self.render_mode = render_mode
        self._view: tuple[Scene, Renderer] | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        self.close()  # a new episode has new surroundings
        self._simulation.world.rng = self.np_random
        return self._simulation.reset()[0], self._info()

    def step(self, action: Array) -> tuple[Array, float, bool, bool, Info]:
        observation, reward = self._simulation.step(np.asarray(action)[None])
        terminated, truncated = _endings(self._simulation)
        info = self._info()
        return observation[0], float(reward[0]), bool(terminated[0]), bool(truncated[0]), info

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return None
        if not self._view:
            scene = Scene(self._simulation.rig, self._simulation.world)
            self._view = scene, Renderer(scene.model, *PICTURE_SIZE)
        scene, renderer = self._view
        scene.follow()
        return renderer.picture(scene.data, scene.camera)

    def close(self) -> None:
        if self._view:
            self._view[1].close()
        self._view = None

    def _info(self) -> Info:
        simulation, stop = self._simulation, self._simulation.safety.reason()
        return {
            "outcome": simulation.world.outcome[0],
            "stop": stop.word if stop else None,
            "privileged": sample_at(simulation.plant.privileged()),
        }


class RigVectorEnv(VectorEnv):
    """Many rigs in one batched simulator, with any of Gymnasium's three ways of resetting."""

    def __init__(
        self,
        num_envs: int,
        rig: str | Path | Rig,
        params: str | Path | Params | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **scenario: Any,
    ) -> None:
        if render_mode:
            raise ValueError('the batch does not render; add vectorization_mode="sync"')
        self.num_envs, self._mode = num_envs, AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self._mode}
        self._simulation = _simulation(rig, params, num_envs, scenario)
        self.single_observation_space, self.single_action_space = _spaces(self._simulation)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._observation = np.zeros((num_envs, self._simulation.controller.layout.size), "float32")

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """The worlds share one random stream. Of several seeds, all go into it."""
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        self._simulation.world.rng = self.np_random
        chosen = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        self._restart(chosen)
        return self._observation.copy(), self._info(chosen)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        simulation, everywhere = self._simulation, np.ones(self.num_envs, bool)
        ended_before = ~simulation.world.running
        if self._mode == AutoresetMode.DISABLED and ended_before.any():
            raise gymnasium.error.ResetNeeded("reset the ended worlds, with a `reset_mask`")
        self._observation, reward = simulation.step(np.asarray(actions))
        self._restart(ended_before)  # they stood still in that step
        reward[ended_before] = 0
        terminated, truncated = _endings(simulation)
        final: Info = {}
        if self._mode == AutoresetMode.SAME_STEP and (ended := terminated | truncated).any():
            last = np.full(self.num_envs, None)
            for row in np.flatnonzero(ended):
                last[row] = self._observation[row].copy()
            final = _masked({"final_obs": last, "final_info": self._info(ended)}, ended)
            self._restart(ended)
        info = self._info(everywhere) | final
        return self._observation.copy(), reward, terminated, truncated, info

    def _restart(self, where: Array) -> None:
        if len(rows := np.flatnonzero(where)):
            self._observation[rows] = self._simulation.reset(rows)

    def _info(self, where: Array) -> Info:
        plant = self._simulation.plant
        privileged = {name: np.array(values, float) for name, values in plant.privileged().items()}
        info = {"outcome": plant.world.outcome.copy(), "privileged": _masked(privileged, where)}
        return _masked(info, where)


def _masked(info: Info, where: Array) -> Info:
    """Gymnasium's form, in which `_NAME` says which worlds have an entry under `NAME`."""
    return info | {f"_{name}": where for name in info}


def _simulation(
    rig: str | Path | Rig, params: str | Path | Params | None, count: int, scenario: Info
) -> Simulation:
    rig = find_rig(rig)
    params = params if isinstance(params, Params) else rig.params(params)
    named = {
        "course" if key in (rig.courses.word, "task") else key: value
        for key, value in scenario.items()
        if value is not None
    }
    return Simulation(rig, params, rig.settings(params), count, Scenario(**named), scored=False)


def _spaces(simulation: Simulation) -> tuple[Box, Box]:
    observations = Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (simulation.controller.layout.size,))
    return observations, Box(-1, 1, (len(simulation.rig.action_names),))


def _endings(simulation: Simulation) -> tuple[Array, Array]:
    """Where the task is over, and where the episode was only cut short."""
    terminated = simulation.plant.terminated.copy()
    return terminated, ~simulation.world.running & ~terminated


def _register(title: str, **keywords: str) -> None:
    gymnasium.register(
        f"sim2real/{title}-v0",
        entry_point=f"{__name__}:RigEnv",
        vector_entry_point=f"{__name__}:RigVectorEnv",
        kwargs=keywords,
    )


_register("Rig")
for _name in rig_names():
    _register(_name.title(), rig=_name)
