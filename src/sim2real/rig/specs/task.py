"""What a robot is to do, and how that is scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.figures import Figure, Line
from sim2real.core.signals import Array, Signals
from sim2real.rig.specs.control import ControlSpec
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.rig.terms import Score
from sim2real.rig.world import World

OfWorld = Callable[[World], Array]
MOST_FIGURES = 12
SURVIVAL = {"survived": Score(lambda world: ~world.failed, good=(0.9, 1), phrase="it survived")}


def state_figures(traces: Sequence[Signals], course: str | None) -> list[Figure]:
    """Each part of the true state that moves, against time."""
    moving = [name for name in traces[0] if any(np.ptp(trace[name]) > 1e-9 for trace in traces)]
    names = [name for name in moving if name != "time"][:MOST_FIGURES]
    return [
        Figure(name, "s", "SI units", [Line("", trace["time"], trace[name]) for trace in traces])
        for name in names
    ]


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
    scores: Mapping[str, Score] = field(default_factory=lambda: SURVIVAL)
    critic: Callable[[World], Signals] | None = None
    known_to_critic: tuple[str, ...] | None = None
    figures: Callable[[Sequence[Signals], str | None], list[Figure]] = state_figures


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskSpec(ControlSpec, PhysicsSpec, Objective):
    """All that it takes to run episodes and score them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, term in self.rewards.items():
            is_pair = isinstance(term, Sequence) and len(term) == 2
            if not (is_pair and isinstance(term[0], Real) and callable(term[1])):
                raise UserError(
                    f"the reward {name} must be a pair: (weight, function of the world)"
                )

    @property
    def main_score(self) -> str:
        return next(iter(self.scores))
