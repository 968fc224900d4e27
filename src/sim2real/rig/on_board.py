"""How a rig differs when a student runs on its own microcontroller, with no host and no link."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sim2real.core.params import Params
from sim2real.rig.declaration import Rig


@dataclass(frozen=True, kw_only=True)
class OnBoard:
    """One of a rig's `features`. With none, a student is made for the rig as it stands.

    Attributes:
        timing: The board's own ranges for the parameters that describe the host and its link.
        changes: Fields of the `Rig` that differ there, such as `stops`.
        recipe: Entries of the recipe and settings for the student, given its teacher's settings.
    """

    timing: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    changes: Mapping[str, Any] = field(default_factory=dict)
    recipe: Callable[[Any], Mapping[str, Any]] = lambda teacher: {}


def on_board_of(rig: Rig) -> OnBoard:
    return rig.feature(OnBoard) or OnBoard()


def rig_on_board(rig: Rig) -> Rig:
    """A student's network is always plain layers, whatever the rig's own is."""
    return replace(rig, network=None, **on_board_of(rig).changes)


def params_on_board(rig: Rig, params: Params) -> Params:
    known = {"source": "the board's own timing", "interval": None}
    ranges = on_board_of(rig).timing.items()
    return params.replacing({n: {"value": sum(r) / 2, "range": r, **known} for n, r in ranges})
