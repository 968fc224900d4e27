"""How far beyond its aim to send a hobby servo, which sag, lag and dry friction leave short of it.

Errors and trims are in rad. Arrays are world × joint.
"""

from collections.abc import Sequence

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.robots.jointed.joints import Joint

GAIN = 0.7  # of trim, for each rad of error
FINE = 0.01  # the most trim against friction, and the error over which it changes side
INTEGRAL_GAIN = 8.0  # 1/s
MOST_INTEGRATED = 0.02  # of an error, so that a long move does not wind the integral up
FRICTION_SHARE, SLOW = 0.6, 0.1  # of a moving joint's friction that is made up for, from this rad/s


def integrated(integral: Array, error: Array, rate: float, most: float) -> Array:
    """The integral term after a tick at `rate` Hz. An error beyond `most` is left out of it."""
    counted = np.clip(error, -MOST_INTEGRATED, MOST_INTEGRATED) * (abs(error) < most)
    return np.clip(integral + INTEGRAL_GAIN / rate * counted, -most, most)


def feedback(joints: Sequence[Joint], params: Params, error: Array, integral: Array) -> Array:
    """A stiff servo gets only the integral term: it needs no more, and more would make it ring."""
    softness = np.minimum(_responses(joints, params)[1] / FINE, 1)
    return softness * (GAIN * error + FINE * np.tanh(error / FINE)) + integral


def feedforward(joints: Sequence[Joint], params: Params, speeds: Array, rate: float) -> Array:
    """For aims that move at `speeds`, in rad/s. An aim is already one tick ahead."""
    lags, stictions = _responses(joints, params)
    lead = np.maximum(lags - 1 / rate, 0) * speeds
    return lead + FRICTION_SHARE * stictions * np.tanh(speeds / SLOW)


def _responses(joints: Sequence[Joint], params: Params) -> tuple[Array, Array]:
    """Each servo's lag, in s, and the error at which it overcomes its dry friction."""
    lags, stictions = np.zeros((2, len(joints)))
    for index, joint in enumerate(joints):
        if f"{(name := joint.name)}.active_damping" in params.parameters:
            damping = params[f"{name}.damping"] + params[f"{name}.active_damping"]
            lags[index] = damping / params[f"{name}.gain"] + params[f"{name}.delay"]
            stictions[index] = params[f"{name}.friction"] / params[f"{name}.gain"] / joint.scale
    return lags, stictions
