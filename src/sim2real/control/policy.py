"""Whatever asks for commands: a trained network, a rig's baseline or a user's controller."""

from abc import ABC, abstractmethod

import numpy as np

from sim2real.control.controller import Controller
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.rig.settings import Settings
from sim2real.rig.specs.control import ControlSpec


class Pilot(ABC):
    settings: Settings
    trained_on: Params | None = None

    @abstractmethod
    def request(self, controller: Controller, observation: Array) -> Signals:
        """The commands that it asks for, once `controller` has made this observation."""

    def reset(self) -> None:  # noqa: B027
        """Forget the run so far."""


class Policy(Pilot):
    """A pilot that sees the observation alone, and answers with actions within ±1."""

    @abstractmethod
    def act(self, observation: Array) -> Array: ...

    def request(self, controller: Controller, observation: Array) -> Signals:
        return controller.command(self.act(observation))


class Baseline(Policy):
    """One of a rig's `baselines`, which takes the observation by name and gives named actions."""

    def __init__(self, rig: ControlSpec, name: str, params: Params) -> None:
        self.settings = rig.settings(params)
        self._law, self._params, self._actions = rig.baselines[name], params, rig.action_names
        self._layout = Controller(rig, params, self.settings).layout
        self.act(np.zeros((1, self._layout.size)))  # so that bad gains are refused now

    def act(self, observation: Array) -> Array:
        actions = self._law(self._layout.split(observation), self._params)
        return np.column_stack([actions[name] for name in self._actions])
