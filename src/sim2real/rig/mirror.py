"""How a rig looks in a mirror."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Mirror:
    """What becomes of each name in the observation, the critic's inputs and the actions.

    Training then ties the network's weights, so that what it learns of one side it knows of the
    other. A name that is not listed keeps weights of its own.

    Attributes:
        swapped: Pairs that change places, each given once.
        swapped_and_negated: Pairs that also change sign, as joints with opposite axes do.
    """

    same: tuple[str, ...] = ()
    negated: tuple[str, ...] = ()
    swapped: Mapping[str, str] = field(default_factory=dict)
    swapped_and_negated: Mapping[str, str] = field(default_factory=dict)

    def image(self, name: str) -> tuple[str, int] | None:
        """The name that it becomes, and with which sign."""
        for swapped, sign in (self.swapped, 1), (self.swapped_and_negated, -1):
            pairs = {**swapped, **{second: first for first, second in swapped.items()}}
            if name in pairs:
                return pairs[name], sign
        if name in self.negated:
            return name, -1
        return (name, 1) if name in self.same else None
