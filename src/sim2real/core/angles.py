"""Angles, in rad: wrapping them, counting their turns, and what a quaternion says of them."""

import math

import numpy as np

from sim2real.core.signals import Array


def wrap_angle(angle: Array) -> Array:
    """The same `angle`, within ±π. A controller that uses it can be exported."""
    return (angle + math.pi) % math.tau - math.pi


def yaw_of(w: Array | float, x: Array | float, y: Array | float, z: Array | float) -> Array:
    """The heading of the x axis, once a quaternion of any length has turned it."""
    return np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def down_of(w: Array | float, x: Array | float, y: Array | float, z: Array | float) -> Array:
    """The direction of gravity in a frame with this unit quaternion. Its first axis is x, y, z."""
    return np.array([2 * (w * y - x * z), -2 * (y * z + w * x), 2 * (x * x + y * y) - 1])


class Turns:
    """Counts the turns of an angle that is reported within one."""

    def __init__(self) -> None:
        self._last = math.nan

    def unwrapped(self, angle: float) -> float:
        """The angle (rad), plus the whole turns that bring it nearest to the last. NaN stays."""
        if not math.isfinite(angle):
            return math.nan
        if math.isfinite(self._last):
            angle = self._last + math.remainder(angle - self._last, math.tau)
        self._last = angle
        return angle
