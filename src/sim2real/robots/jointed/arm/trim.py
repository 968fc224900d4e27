"""How far beyond its aim to send a hobby servo, which sag and dry friction leave short of it.

Errors and trims are in rad.
"""

from collections.abc import Sequence

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.robots.jointed.joints import Joint

GAIN = 0.7  # of trim, for each rad of error
FRICTION, FINE = 0.01, 0.01  # the trim against friction, and the error over which it changes side
INTEGRAL_GAIN = 8.0  # 1/s
MOST_INTEGRATED = 0.02  # of an error, so that a long move does not wind the integral up
FRICTION_SHARE, SLOW = 0.6, 0.1  # of a moving joint's friction that is made up for, from this rad/s


def integrated(integral: Array, error: Array, rate: float, most: float) -> Array:
    """The integral term after a tick at `rate` Hz. An error beyond `most` is left out of it."""
    counted = np.clip(error, -MOST_INTEGRATED, MOST_INTEGRATED) * (abs(error) < most)
    return np.clip(integral + INTEGRAL_GAIN / rate * counted, -most, most)


def trim_for(error: Array, integral: Array) -> Array:
    return GAIN * error + FRICTION * np.tanh(error / FINE) + integral


def lead_for(joints: Sequence[Joint], params: Params, speeds: Array, rate: float) -> Array:
    """Feedforward: how far ahead of aims that move at `speeds` the servos must be sent.

    Arrays are world × joint, in the joints' own units. An aim is already one tick ahead.
    """
    lags, frictions = np.zeros((2, len(joints)))
    for index, name in enumerate(joint.name for joint in joints):
        if f"{name}.active_damping" in params.parameters:
            damping = params[f"{name}.damping"] + params[f"{name}.active_damping"]
            lags[index] = damping / params[f"{name}.gain"] + params[f"{name}.delay"] - 1 / rate
            frictions[index] = params[f"{name}.friction"] / params[f"{name}.gain"]
    slow = np.array([SLOW * joint.scale for joint in joints])
    return np.maximum(lags, 0) * speeds + FRICTION_SHARE * frictions * np.tanh(speeds / slow)
