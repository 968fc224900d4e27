"""Finds the direction of gravity for an IMU that gives no orientation."""

import numpy as np

from sim2real.core.signals import Array
from sim2real.core.units import GRAVITY

GAIN = 1.0  # 1/s: slow, so that the shaking of a gait averages out
BIAS_GAIN = GAIN**2 / 4  # 1/s², for a critically damped loop
LONGEST_STEP = 0.05  # s for which one sample is taken to hold
LONGEST_GAP = 2.0  # s without samples, after which the robot may be any way up


class GravityFilter:
    """Mahony's filter, on the unit vector `down` alone. With e = −acceleration / g × down:

        d(down)/dt = −(gyro − bias + GAIN · e) × down        d(bias)/dt = −BIAS_GAIN · e

    The acceleration is not normalised, so that what the robot's own motion adds has a mean of 0.
    """

    def __init__(self) -> None:
        self._down, self._bias = np.zeros(3), np.zeros(3)
        self._age = 0.0  # s

    def follow(self, down: Array) -> None:
        """Take a direction that is known in another way."""
        self._down = down

    def update(self, gyro: Array, acceleration: Array, seconds: float) -> Array:
        """Returns `down`, from rad/s and m/s² that were sampled `seconds` after the last."""
        if seconds > LONGEST_GAP or not self._down.any():
            down, self._age = -acceleration, 0.0
        else:
            seconds = min(seconds, LONGEST_STEP)
            self._age += seconds
            error = np.cross(-acceleration / GRAVITY, self._down)
            self._bias -= BIAS_GAIN * error * seconds
            gain = max(GAIN, 1 / (self._age + seconds))  # at first, the mean of all so far
            down = self._down - np.cross(gyro - self._bias + gain * error, self._down) * seconds
        self._down = down / np.linalg.norm(down)
        return self._down
