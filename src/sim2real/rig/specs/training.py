"""How a policy for a task is trained."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sim2real.core.signals import Signals
from sim2real.rig.belief import Belief
from sim2real.rig.choices import Choices
from sim2real.rig.mirror import Mirror
from sim2real.rig.specs.task import TaskSpec
from sim2real.rig.world import World


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingSpec(TaskSpec):
    """What the learner is told besides the task."""

    choose: Callable[[Choices], None] | None = None  # settings that follow from the params
    mirror: Mirror | None = None
    tutor: Callable[[World, Belief], Signals] | None = None  # actions, from the truth
    network: Callable[[int], Any] | None = None  # the actor: a torch module for so many inputs
    recipes: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"ppo": {}})
