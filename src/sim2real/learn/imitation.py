"""Makes a new learner's actor do what the policy that it starts from does."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sim2real.control.adapter import Layout, PolicyAdapter
from sim2real.control.policy_file import PolicyFile
from sim2real.core.errors import notify
from sim2real.core.signals import Array
from sim2real.learn.learner import Learner
from sim2real.learn.networks import imitation_loss
from sim2real.learn.normaliser import EPSILON
from sim2real.learn.rollouts import Shard
from sim2real.learn.warm_start import WarmStart
from sim2real.sim.loop import Simulation

TICKS = 200  # of the teacher's, in each round
ROUNDS = 3
UPDATES, EPISODES = 300, 16  # gradient steps after each round, and the episodes in each
LEARNING_RATE = 2e-3
FROZEN = 1e8  # observations that the statistics are taken to rest on, so that they hardly move
SAME = 1e-3  # the largest difference between two actions that are taken as equal


@dataclass(frozen=True)
class Demonstration:
    """One episode in each world, as tick × world."""

    observations: Array  # the learner's, not normalised
    actions: Array  # the teacher's
    running: Array


class RawActor:
    """A learner's actor, run on raw observations over a stretch of ticks."""

    def __init__(self, learner: Learner) -> None:
        self.layers = nn.ModuleList(learner.policy.actor_layers())
        self.normaliser, self._device, self.state = learner.normaliser, learner.model.device, None

    def __call__(self, observations: Array) -> Tensor:
        """The actions before they are clipped. An LSTM goes on from `state`."""
        values = self._tensor(self.normaliser.normalize_obs(observations)).flatten(0, 1)
        for layer in self.layers:
            if isinstance(layer, nn.LSTM):
                values, self.state = layer(values.unflatten(0, observations.shape[:2]), self.state)
                values = values.flatten(0, 1)
            else:
                values = layer(values)
        return values.unflatten(0, observations.shape[:2])

    def losses(self, shown: Demonstration, worlds: Array | slice) -> Tensor:
        """At each tick of these worlds' episodes."""
        self.state = None
        wanted = self._tensor(shown.actions[:, worlds])
        losses = imitation_loss(self(shown.observations[:, worlds]), wanted)
        return losses[self._tensor(shown.running[:, worlds]) > 0]

    def _tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._device)


class Teacher:
    """The policy that a run starts from. It watches at its own rate and with its own settings."""

    def __init__(self, start: WarmStart, simulation: Simulation) -> None:
        self._start, self._simulation = start, simulation
        settings = start.policy.settings
        self._adapter = PolicyAdapter(
            start.rig, simulation.params, settings, simulation.count, simulation.world.course
        )
        self._fraction = min(settings.rate / simulation.world.settings.rate, 1)  # of the ticks
        same_layout = self._adapter.layout == simulation.controller.layout
        self._observes_alike = self._fraction == 1 and same_layout
        self.ticks, self._wait, self._has_ticked = 0, 0.0, False
        watched = simulation.controller if self._observes_alike else self._adapter
        start.policy.attach(watched.belief, simulation.world)
        start.policy.reset()

    def act(self, observation: Array) -> Array:
        """Its actions, given the learner's observation. They are held between its own ticks."""
        self._has_ticked = self._wait <= 0
        if self._has_ticked:
            if not self._observes_alike:
                raw, params = self._simulation.plant.raw, self._simulation.params
                observation = self._adapter.observe(self._start.rig.readings(raw, params))
            self._actions = np.clip(np.nan_to_num(self._start.policy.act(observation)), -1, 1)
            self.ticks, self._wait = self.ticks + 1, self._wait + 1
        self._wait -= self._fraction
        return self._actions

    def note_taken(self, action: Array) -> None:
        if self._has_ticked and not self._observes_alike:
            self._adapter.command(action)


def imitate(
    learner: Learner, start: WarmStart, tell: Callable[[str], None], until: Callable[[], bool]
) -> None:
    """Copy the policy's weights if they fit, or else learn from it by DAgger.

    After the first round the student drives, so that it is also shown the way out of its own
    mistakes.

    Args:
        tell: Is told what is going on.
        until: Ends the learning once it is true.
    """
    tell(f"watching {start.name}")
    shard, student = Shard(learner.run, learner.run.recipe.worlds, index=2**16), RawActor(learner)
    statistics, world = learner.normaliser.obs_rms, shard.simulation.world
    shown = [_demonstrate(shard, start, statistics=statistics)]
    statistics.count = FROZEN
    same_rate = start.policy.settings.rate == world.settings.rate
    if same_rate and _copy_weights(student, start, shard.simulation.controller.layout, shown[0]):
        return
    notify(f"{start.name} has no weights that fit this run, so it teaches a new network")
    optimiser = torch.optim.Adam(student.layers.parameters(), LEARNING_RATE)
    for index in range(ROUNDS):
        tell(f"learning from {start.name}, round {index + 1} of {ROUNDS}")
        if index:
            shown.append(_demonstrate(shard, start, student))
        for _ in range(UPDATES):
            if until():
                return
            worlds = world.rng.integers(world.count, size=EPISODES)
            optimiser.zero_grad()
            student.losses(shown[world.rng.integers(len(shown))], worlds).mean().backward()
            optimiser.step()
        optimiser.param_groups[0]["lr"] /= 2


@torch.no_grad()
def _demonstrate(
    shard: Shard, start: WarmStart, driver: RawActor | None = None, statistics: Any = None
) -> Demonstration:
    """With no `driver`, the teacher drives. Any `statistics` take in what the learner observes."""
    simulation, teacher = shard.simulation, Teacher(start, shard.simulation)
    if driver:
        driver.state = None
    observation = simulation.reset()
    ticks: list[tuple[Array, Array, Array]] = []
    while teacher.ticks < TICKS and (running := simulation.world.running.copy()).any():
        wanted = teacher.act(observation)
        ticks.append((observation, wanted, running))
        if statistics:
            statistics.update(shard.with_truth(observation)[running])
        action = driver(observation[None])[0].cpu().numpy() if driver else wanted
        teacher.note_taken(action)
        observation, _ = shard.step(action)
    return Demonstration(*map(np.array, zip(*ticks, strict=True)))


@torch.no_grad()
def _copy_weights(
    student: RawActor, start: WarmStart, layout: Layout, shown: Demonstration
) -> bool:
    """Try the policy's weights and normalisation, and keep them only if they give its actions.

    Inputs that the policy did not have get weights of zero.
    """
    if not isinstance(start.policy, PolicyFile) or not start.layers:
        return False
    described, frames = start.policy.metadata.observation, start.policy.settings.frames
    places = _places([*described["frame"] * frames, *described["memory"]], layout.names)
    given = [values for layer in start.layers for values in layer]
    if places is None or given[0].shape[1] != len(places):
        return False
    first, given[0] = given[0], np.zeros((len(given[0]), layout.size), np.float32)
    given[0][:, places] = first
    parameters: list[Any] = []
    for layer in student.layers.modules():
        if isinstance(layer, nn.LSTM):
            names = "weight_ih_l0", "bias_ih_l0", "weight_hh_l0", "bias_hh_l0"
            parameters += map(layer.get_parameter, names)
        elif isinstance(layer, nn.Linear):
            parameters += [layer.weight, layer.bias]
    if [each.shape for each in parameters] != [each.shape for each in given]:
        return False

    statistics, normalisation = student.normaliser.obs_rms, start.policy.metadata.normalisation
    weights, before = copy.deepcopy(student.layers.state_dict()), statistics.copy()
    for own, values in zip(parameters, given, strict=True):
        own.copy_(torch.tensor(values))
    statistics.mean[places] = normalisation.mean
    statistics.var[places] = np.maximum(np.square(normalisation.scale) - EPSILON, 0)
    start.policy.reset()
    seen = shown.observations[:, :EPISODES]
    actions = np.array([start.policy.act(observation[:, places]) for observation in seen])
    if student.losses(replace(shown, actions=actions), slice(EPISODES)).max() < SAME**2:
        return True
    student.layers.load_state_dict(weights)
    statistics.mean, statistics.var = before.mean, before.var
    return False


def _places(names: Sequence[str], among: Sequence[str]) -> list[int] | None:
    """Where each input is in another observation, with the newest frames matched up."""
    free = {name: [n for n, each in enumerate(among) if each == name] for name in names}
    if any(names.count(name) > len(places) for name, places in free.items()):
        return None
    return [free[name].pop() for name in reversed(names)][::-1]
