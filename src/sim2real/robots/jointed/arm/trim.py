"""How far beyond its aim to send a hobby servo, which sag and dry friction leave short of it.

Errors and trims are in rad.
"""

import numpy as np

from sim2real.core.signals import Array

GAIN = 0.7  # of trim, for each rad of error
FRICTION, FINE = 0.01, 0.01  # the trim against friction, and the error over which it changes side
INTEGRAL_GAIN = 8.0  # 1/s
MOST_INTEGRATED = 0.02  # of an error, so that a long move does not wind the integral up


def integrated(integral: Array, error: Array, rate: float, most: float) -> Array:
    """The integral term after a tick at `rate` Hz. An error beyond `most` is left out of it."""
    counted = np.clip(error, -MOST_INTEGRATED, MOST_INTEGRATED) * (abs(error) < most)
    return np.clip(integral + INTEGRAL_GAIN / rate * counted, -most, most)


def trim_for(error: Array, integral: Array) -> Array:
    return GAIN * error + FRICTION * np.tanh(error / FINE) + integral
