"""Makes a new learner's actor do what the policy that it starts from does."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sim2real.control.controller import Controller
from sim2real.control.policy_file import PolicyFile
from sim2real.core.errors import notify
from sim2real.core.signals import Array
from sim2real.learn.start import Start
from sim2real.learn.vec_env import TrainingEnv
from sim2real.sim.loop import Simulation

TICKS = 200  # of the teacher's, in a lesson
LESSONS = 3
UPDATES, EPISODES = 300, 16  # gradient steps after each lesson, and the episodes in each
LEARNING_RATE = 2e-3
SETTLED = 1e8  # observations that the scaling is taken to rest on, so that it hardly moves again
SAME = 1e-3  # the largest difference between two actions that are taken as equal


@dataclass(frozen=True)
class Lesson:
    """One episode in each world, as tick × world."""

    observations: Array  # the learner's, raw
    actions: Array  # the teacher's
    running: Array


class Pupil:
    """A learner's actor, from raw observations, over a stretch of ticks."""

    def __init__(self, learner: Any, size: int) -> None:
        self.layers = nn.ModuleList(learner.policy.actor_layers())
        self._scaling, self._size = learner.get_vec_normalize_env(), size
        self._device, self.state = learner.device, None

    def __call__(self, observations: Array) -> Tensor:
        """The actions before they are clipped, going on from `state`."""
        statistics, size, clip = self._scaling.obs_rms, self._size, self._scaling.clip_obs
        scale = np.sqrt(statistics.var[:size] + self._scaling.epsilon)
        scaled = np.clip((observations - statistics.mean[:size]) / scale, -clip, clip)
        flow = self.tensor(scaled).flatten(0, 1)
        for layer in self.layers:
            if isinstance(layer, nn.LSTM):
                flow, self.state = layer(flow.unflatten(0, observations.shape[:2]), self.state)
                flow = flow.flatten(0, 1)
            else:
                flow = layer(flow)
        return flow.unflatten(0, observations.shape[:2])

    def tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._device)


class Teacher:
    """The policy that a run starts from, looking on at its own rate and with its own settings."""

    def __init__(self, start: Start, simulation: Simulation) -> None:
        self._start, self._simulation = start, simulation
        settings = start.policy.settings
        self._eyes = Controller(start.rig, simulation.params, settings, simulation.count)
        self._share = min(settings.rate / simulation.world.settings.rate, 1)  # of the ticks
        # If only what follows from the params differs, it is at home in the learner's place.
        self._is_at_home = self._share == 1 and self._eyes.layout == simulation.controller.layout
        self.ticks, self._due, self._has_looked = 0, 0.0, False
        start.policy.reset()

    def advise(self, observation: Array) -> Array:
        """Its actions, given the learner's observation. Between its own ticks they stand."""
        self._has_looked = self._due <= 0
        if self._has_looked:
            if not self._is_at_home:
                raw, params = self._simulation.plant.raw, self._simulation.params
                observation = self._eyes.observe(self._start.rig.readings(raw, params))
            self._advice = np.clip(np.nan_to_num(self._start.policy.act(observation)), -1, 1)
            self.ticks, self._due = self.ticks + 1, self._due + 1
        self._due -= self._share
        return self._advice

    def notice(self, action: Array) -> None:
        if self._has_looked and not self._is_at_home:
            self._eyes.command(action)


def take_over(
    learner: Any,
    env: TrainingEnv,
    start: Start,
    tell: Callable[[str], None],
    until: Callable[[], bool],
) -> None:
    """Copy the policy's weights if they fit, or else learn from it.

    Teaching is DAgger: after the first lesson the pupil drives, so that it is also shown the way
    out of its own mistakes.
    """
    tell(f"watching {start.name}")
    pupil, statistics = Pupil(learner, env.actor_size), learner.get_vec_normalize_env().obs_rms
    lessons = [_lesson(env, start, statistics=statistics)]
    statistics.count = SETTLED
    if _copied(pupil, statistics, start, lessons[0]):
        return
    notify(f"{start.name} cannot be carried on as it stands, so it teaches a new network")
    optimiser = torch.optim.Adam(pupil.layers.parameters(), LEARNING_RATE)
    rng = env.world.rng
    for index in range(LESSONS):
        tell(f"learning from {start.name}, lesson {index + 1} of {LESSONS}")
        if index:
            lessons.append(_lesson(env, start, pupil))
        for _ in range(UPDATES):
            if until():
                return
            worlds = rng.integers(env.num_envs, size=EPISODES)
            optimiser.zero_grad()
            _errors(pupil, lessons[rng.integers(len(lessons))], worlds).square().mean().backward()
            optimiser.step()
        optimiser.param_groups[0]["lr"] /= 2


@torch.no_grad()
def _lesson(
    env: TrainingEnv, start: Start, driver: Pupil | None = None, statistics: Any = None
) -> Lesson:
    """With no `driver`, the teacher drives. Any `statistics` take in what the learner observes."""
    simulation, teacher = env.simulation, Teacher(start, env.simulation)
    if driver:
        driver.state = None
    observation = simulation.reset()
    ticks: list[tuple[Array, Array, Array]] = []
    while teacher.ticks < TICKS and (running := env.world.running.copy()).any():
        wanted = teacher.advise(observation)
        ticks.append((observation, wanted, running))
        if statistics:
            statistics.update(env.with_truth(observation)[running])
        action = driver(observation[None])[0].cpu().numpy() if driver else wanted
        teacher.notice(action)
        observation, _ = simulation.step(action)
    return Lesson(*map(np.array, zip(*ticks, strict=True)))


def _errors(pupil: Pupil, lesson: Lesson, worlds: Array | slice) -> Tensor:
    """Of each action. Going past a limit at which the teacher stands is no error."""
    pupil.state = None
    wanted = pupil.tensor(lesson.actions[:, worlds])
    errors = pupil(lesson.observations[:, worlds]) - wanted
    errors = errors * ~((wanted.abs() == 1) & (errors * wanted > 0))
    return errors[pupil.tensor(lesson.running[:, worlds]) > 0]


@torch.no_grad()
def _copied(pupil: Pupil, statistics: Any, start: Start, lesson: Lesson) -> bool:
    """Try the policy's weights and scaling, and keep them only if they give its actions."""
    parameters: list[Any] = []
    for layer in pupil.layers.modules():
        if isinstance(layer, nn.LSTM):
            parameters += [
                layer.weight_ih_l0,
                layer.bias_ih_l0,
                layer.weight_hh_l0,
                layer.bias_hh_l0,
            ]
        elif isinstance(layer, nn.Linear):
            parameters += [layer.weight, layer.bias]
    given = [values for layer in start.layers for values in layer]
    same_shapes = [each.shape for each in parameters] == [each.shape for each in given]
    if not same_shapes or not isinstance(start.policy, PolicyFile):
        return False
    weights, before = copy.deepcopy(pupil.layers.state_dict()), statistics.copy()
    for own, values in zip(parameters, given, strict=True):
        own.copy_(torch.tensor(values))
    scaling = start.policy.metadata.normalisation
    statistics.mean[: len(scaling.mean)] = scaling.mean
    statistics.var[: len(scaling.mean)] = np.maximum(np.square(scaling.scale) - 1e-8, 0)
    if _errors(pupil, lesson, slice(EPISODES)).abs().max() < SAME:
        return True
    pupil.layers.load_state_dict(weights)
    statistics.mean, statistics.var = before.mean, before.var
    return False
