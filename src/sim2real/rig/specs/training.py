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
class TrainingHints:
    """What helps a learner with a task.

    Attributes:
        recipes: Changes to the training defaults, by name. The first is used unless one is named.
        choose: Takes `Choices`, and works out settings and hyperparameters from the params.
        mirror: The task's left-right symmetry.
        tutor: A teacher that the network imitates early in training. It takes the world and the
            belief, and gives actions by name.
        network: Takes the number of inputs, and gives the actor's layers as a torch module.
    """

    recipes: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"ppo": {}})
    choose: Callable[[Choices], None] | None = None
    mirror: Mirror | None = None
    tutor: Callable[[World, Belief], Signals] | None = None
    network: Callable[[int], Any] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingSpec(TaskSpec, TrainingHints):
    """All that it takes to train a policy."""
