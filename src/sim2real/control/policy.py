"""Whatever asks for commands: a trained network, or control that was written by hand."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.controller_file import ControllerFile
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.rig.belief import Belief
from sim2real.rig.settings import Settings
from sim2real.rig.specs.control import ControlLaw, ControlSpec
from sim2real.rig.specs.training import TrainingSpec
from sim2real.rig.world import World

TUTOR = "tutor"


class Policy(ABC):
    """Answers a batch of observations.

    Attributes:
        settings: Those that it must be run with.
        trained_on: The params of its training, if they are known.
        gives_actions: Whether `act` gives actions within ±1, which the rig turns into commands.
            If not, it gives the commands themselves.
    """

    settings: Settings
    trained_on: Params | None = None
    gives_actions = True

    @abstractmethod
    def act(self, observation: Array) -> Array:
        """From world × observation to world × action, or to world × command."""

    def request(self, adapter: PolicyAdapter, observation: Array) -> Signals:
        """The commands that it asks for, once `adapter` has made this observation."""
        return adapter.command(self.act(observation))

    def attach(self, belief: Belief, world: World | None = None) -> None:  # noqa: B027
        """Show it the run that it is to drive. A network has no use for this."""

    def reset(self) -> None:  # noqa: B027
        """Forget the run so far."""


class HandWritten(Policy):
    """A control law as a policy, whichever of the rig's fields declares it.

    | Field         | Its function sees        | and gives |
    |---------------|--------------------------|-----------|
    | `baselines`   | the observation, by name | actions   |
    | `ControlLaw`  | the belief               | commands  |
    | `tutor`       | the truth and the belief | actions   |
    | `controllers` | one robot's readings     | commands  |

    Args:
        source: The name of one of the rig's own, or the path of a controller file.
    """

    def __init__(self, rig: ControlSpec, source: str | Path, params: Params) -> None:
        self.settings = rig.settings(params)
        self._source, self._outputs = source, rig.action_names
        self._belief = Belief(params, self.settings, 1)
        self._world: World | None = None
        self._file: ControllerFile | None = None
        self._law: Callable[[Array], Signals]
        baseline = rig.baselines.get(source) if isinstance(source, str) else None
        if isinstance(baseline, ControlLaw):
            self._law = lambda _: self._obey(baseline)
            self._outputs, self.gives_actions = tuple(rig.commands), False
        elif baseline:
            layout = PolicyAdapter(rig, params, self.settings).layout
            self._law = lambda observation: baseline(layout.split(observation), params)
            self.act(np.zeros((1, layout.size)))  # so that bad gains are refused now
        elif isinstance(source, Path) or source in rig.controllers:
            path = source if isinstance(source, Path) else rig.controllers[source]
            self._file = file = ControllerFile(path, rig, params)
            self._law = lambda _: file.commands(self._belief.readings)
            self.settings, self._outputs = file.settings, tuple(rig.commands)
            self.gives_actions = False
        elif source == TUTOR and isinstance(rig, TrainingSpec) and (tutor := rig.tutor):
            self._law = lambda _: tutor(self._truth(), self._belief)
        else:
            raise UserError(f"the {rig.name} has no baseline, controller or tutor named {source!r}")

    def attach(self, belief: Belief, world: World | None = None) -> None:
        self._belief, self._world = belief, world or self._world

    def act(self, observation: Array) -> Array:
        answer = self._law(observation)
        if missing := [name for name in self._outputs if name not in answer]:
            cure = "; change it, or set tutor=None" if self._source == TUTOR else ""
            raise UserError(f"the rig's {self._source} gives no {missing[0]}{cure}")
        return np.column_stack([answer[name] for name in self._outputs])

    def request(self, adapter: PolicyAdapter, observation: Array) -> Signals:
        self.attach(adapter.belief)
        if self.gives_actions:
            return super().request(adapter, observation)
        return dict(zip(self._outputs, self.act(observation).T, strict=True))

    def reset(self) -> None:
        if self._file:
            self._file.reset()

    def __getstate__(self) -> dict[str, object]:
        """A copy for another process leaves the attached worlds behind."""
        return vars(self) | {"_world": None}

    def _obey(self, law: ControlLaw) -> Signals:
        self._belief.requested = law.commands(self._belief)
        self._belief.ticks += 1
        return self._belief.requested

    def _truth(self) -> World:
        if not self._world:
            raise UserError("a tutor reads the simulator's truth: it can only be scored, or teach")
        return self._world


class Baseline(HandWritten):
    """One of a rig's `baselines`, as a policy: `Baseline(rig, "pd", params)`."""


def hand_written_names(rig: ControlSpec) -> list[str]:
    """The names by which `HandWritten` knows this rig's own control laws."""
    has_tutor = isinstance(rig, TrainingSpec) and rig.tutor is not None
    return [*rig.baselines, *rig.controllers, *[TUTOR] * has_tutor]
