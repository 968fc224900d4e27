"""From readings to commands, in training and on the real robot alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sim2real.core.params import Params
from sim2real.core.signals import Signals
from sim2real.rig import checks, defaults
from sim2real.rig.belief import Belief
from sim2real.rig.specs.robot import RobotSpec
from sim2real.rig.terms import Stop

OfBelief = Callable[[Belief], Signals]


@dataclass(frozen=True, kw_only=True, eq=False)
class ControlSpec(RobotSpec):
    """The control step. Its functions take a `Belief`, which holds only what the robot can tell."""

    observe: OfBelief = defaults.observe_everything  # one frame
    remember: OfBelief | None = None  # what the network is given once, after the frames
    actions: tuple[str, ...] | None = None  # the network's outputs; by default, one a command
    act: OfBelief | None = None  # commands from `belief.action`; by default ±1 spans the limits
    guard: OfBelief | None = None  # `belief.requested`, made safe to send
    stops: Mapping[str, Stop] = field(default_factory=dict)
    stale_after: float = 0.3  # s without a reading or a command before the rig is stopped
    disarm_after: float = 1.0  # s before it is disarmed too
    baselines: Mapping[str, Callable[[Signals, Params], Signals]] = field(default_factory=dict)
    controllers: Mapping[str, Path] = field(default_factory=dict)  # Python files, by name

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, command in self.commands.items():
            checks.check_range(name, *command.range, must_be_finite=not self.act)

    @property
    def action_names(self) -> tuple[str, ...]:
        return self.actions or tuple(self.commands)
