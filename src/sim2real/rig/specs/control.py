"""From readings to commands, in training and on the real robot alike."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Signals
from sim2real.rig.belief import Belief
from sim2real.rig.settings import Settings
from sim2real.rig.specs.physics import Surroundings
from sim2real.rig.specs.robot import RobotSpec
from sim2real.rig.terms import Stop

OfBelief = Callable[[Belief], Signals]


def observe_everything(belief: Belief) -> Signals:
    """Every reading but the time, and the last action."""
    readings = {name: values for name, values in belief.readings.items() if name != "time"}
    return readings | {f"action_{name}": values for name, values in belief.action.items()}


@dataclass(frozen=True)
class ControlLaw:
    """One of a task's `baselines` that gives commands, and so does not go through `act`.

    Attributes:
        commands: Takes a belief, and gives them by name.
    """

    commands: OfBelief


@dataclass(frozen=True, kw_only=True, eq=False)
class PolicyInterface:
    """What a policy sees, and what its outputs mean.

    Each function takes a `Belief`, which holds only what the real robot can know.

    Attributes:
        observe: Gives one frame of the observation, by name. By default, every reading and the
            last action.
        remember: Gives inputs that follow the stacked frames once, such as running averages.
        actions: The names of the network's outputs, each within ±1. By default, the commands'.
        act: Turns `belief.action` into commands. By default ±1 spans each command's limits.
        clips_actions: Whether `belief.action` is cut to ±1. Turn it off for a network that was
            trained elsewhere to observe its own raw outputs.
        baselines: Hand-written policies for `--policy NAME`. Each takes the observation by name
            and the params, and gives actions by name; or it is a `ControlLaw`.
    """

    observe: OfBelief = observe_everything
    remember: OfBelief | None = None
    actions: tuple[str, ...] | None = None
    act: OfBelief | None = None
    clips_actions: bool = True
    baselines: Mapping[str, Callable[[Signals, Params], Signals] | ControlLaw] = field(
        default_factory=dict
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class ControlSpec(RobotSpec, Surroundings, PolicyInterface):
    """The control step: the policy's interface, and the safety rules that follow it.

    Attributes:
        guard: Takes a belief, and gives `belief.requested` made safe to send.
        stops: The reasons to send the safe command, by name.
        stale_after: Seconds without a reading or a command before the rig is stopped.
        disarm_after: Seconds without one before it is disarmed too.
        controllers: Python files with a `Controller` class, for `--policy NAME`.
    """

    guard: OfBelief | None = None
    stops: Mapping[str, Stop] = field(default_factory=dict)
    stale_after: float = 0.3
    disarm_after: float = 1.0
    controllers: Mapping[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, command in self.commands.items():
            if not (self.act or math.isfinite(command.range[1] - command.range[0])):
                raise UserError(f"the command {name} needs a limit, or the rig an `act`")

    @property
    def action_names(self) -> tuple[str, ...]:
        return self.actions or tuple(self.commands)

    def new_belief(
        self, params: Params, settings: Settings, count: int, course: Signals | None
    ) -> Belief:
        """For `count` worlds. With no `course` of their own, all are told the default one."""
        if not course and self.courses.read:
            default = self.courses.read(self.courses.names[0])
            course = {name: np.repeat(values, count, axis=0) for name, values in default.items()}
        return Belief(params, settings, count, course)
