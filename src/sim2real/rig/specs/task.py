"""What a robot is to do, and how that is scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from sim2real.core.figures import Figure
from sim2real.core.signals import Array, Signals
from sim2real.rig import checks, defaults
from sim2real.rig.specs.control import ControlSpec
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.rig.terms import Score
from sim2real.rig.world import World

OfWorld = Callable[[World], Array]


@dataclass(frozen=True, kw_only=True, eq=False)
class Objective:
    """How an episode starts, what it earns, how it ends and how it is scored.

    Each function takes a `World`, which holds the simulator's true state.

    Attributes:
        rewards: The terms of the reward by name, each as (weight, function). Only training needs
            them: a robot can be measured and fitted before it has any.
        reset: Takes the world and the rows that start a new episode, and sets their joints and
            goals. By default they start as the model has them.
        failures: By name, functions that are true where the episode is lost.
        completed: True where the task is done, which ends the episode.
        completion_is_final: True where no more reward could have followed completion. Elsewhere
            the learner treats completion as a truncation.
        seconds: The length of an episode.
        training_seconds: The mean length of an episode in training, if it is not `seconds`.
        scores: What `eval` reports, by name. The first is the main one.
        critic: Gives the privileged observation that only the critic sees. By default, the truth.
        known_to_critic: The parameters that the critic sees too. By default, all that vary.
        figures: Takes some episodes' true states and their course, and gives the plots of them.
    """

    rewards: Mapping[str, tuple[float, OfWorld]] = field(default_factory=dict)
    reset: Callable[[World, Array], None] = lambda world, rows: None
    failures: Mapping[str, OfWorld] = field(default_factory=dict)
    completed: OfWorld | None = None
    completion_is_final: OfWorld | None = None
    seconds: float = 10.0
    training_seconds: float | None = None
    scores: Mapping[str, Score] = field(default_factory=lambda: defaults.SURVIVAL)
    critic: Callable[[World], Signals] | None = None
    known_to_critic: tuple[str, ...] | None = None
    figures: Callable[[Sequence[Signals], str | None], list[Figure]] = defaults.figures


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskSpec(ControlSpec, PhysicsSpec, Objective):
    """All that it takes to run episodes and score them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_rewards(self.rewards)

    @property
    def main_score(self) -> str:
        return next(iter(self.scores))
