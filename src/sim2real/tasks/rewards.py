"""Terms of the reward that several ready tasks share."""

import numpy as np

from sim2real.core.signals import Array
from sim2real.rig.specs.task import OfWorld
from sim2real.rig.world import World


def reaching(miss: OfWorld, is_near: OfWorld, tolerance: float) -> dict[str, tuple[float, OfWorld]]:
    """The rewards for bringing something within `tolerance` of a goal. That and `miss` are in m."""
    return {
        "near": (1.0, lambda world: 1 / (1 + miss(world) / tolerance)),
        "on_target": (0.5, is_near),
        "action_change": (-0.5, action_change),
    }


def action_change(world: World) -> Array:
    """The mean square of the actions' changes since the last tick."""
    changes = [world.action[name] - world.previous_action[name] for name in world.action]
    return np.square(changes).mean(axis=0)


def action_size(world: World) -> Array:
    """The mean square of the actions."""
    return np.square(list(world.action.values())).mean(axis=0)
