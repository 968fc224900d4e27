"""Terms of the reward that several ready tasks share."""

import numpy as np

from sim2real.core.signals import Array
from sim2real.rig.world import World


def action_change(world: World) -> Array:
    """The mean square of the actions' changes since the last tick."""
    changes = [world.action[name] - world.previous_action[name] for name in world.action]
    return np.square(changes).mean(axis=0)


def action_size(world: World) -> Array:
    """The mean square of the actions."""
    return np.square(list(world.action.values())).mean(axis=0)
