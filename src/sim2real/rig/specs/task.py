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
class TaskSpec(ControlSpec, PhysicsSpec):
    """All that it takes to run episodes. Its functions take a `World`, which holds the truth."""

    rewards: Mapping[str, tuple[float, OfWorld]]  # each term with its weight
    reset: Callable[[World, Array], None] = lambda world, rows: None
    failures: Mapping[str, OfWorld] = field(default_factory=dict)
    completed: OfWorld | None = None
    completion_is_final: OfWorld | None = None  # where nothing more could have been earned
    seconds: float = 10.0  # of an episode
    training_seconds: float | None = None
    scores: Mapping[str, Score] = field(default_factory=defaults.survival)  # the main one first
    critic: Callable[[World], Signals] | None = None  # what only it sees; by default the truth
    known_to_critic: tuple[str, ...] | None = None  # parameters; by default all that vary
    figures: Callable[[Sequence[Signals], str | None], list[Figure]] = defaults.figures

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_rewards(self.rewards)

    @property
    def main_score(self) -> str:
        return next(iter(self.scores))
