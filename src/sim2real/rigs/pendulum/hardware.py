"""Facts about the pendulum that its simulator, controller and driver share.

The arm's angle α turns about +z. The pendulum's angle φ is 0 when hanging and counts whole turns.
From hanging, a positive arm acceleration makes φ negative.
"""

import math

import numpy as np

from sim2real import Array, Params

SOFT_LIMIT, HARD_STOP = math.radians(125), math.radians(135)  # of the arm, either way
FULL_ACCELERATION = 150.0  # rad/s²
ENCODER_COUNTS = 4096  # a turn
SAMPLE_RATE = 500  # Hz, at which the firmware reads the encoder
SPEED_WINDOW = 0.008  # s over which the firmware takes differences
GRAVITY = 9.81  # m/s²
DISENGAGED, ACCELERATING, POSITIONING = range(3)  # the values of a command's `mode`


def from_upright(pendulum: Array) -> Array:
    """θ, within ±π."""
    return np.mod(pendulum, 2 * np.pi) - np.pi


def longest_delay(params: Params, tick: float) -> float:
    """Seconds from a sample until the arm follows its command, at worst."""
    high = params.highest
    return high["staleness"] + max(high["delay"], high["tick_delay"] * tick) + high["lag"]


def small_swing_period(params: Params) -> float:
    mass, com = params["mass"], params["com"]
    return math.tau * math.sqrt((params["inertia"] + mass * com**2) / (mass * GRAVITY * com))
