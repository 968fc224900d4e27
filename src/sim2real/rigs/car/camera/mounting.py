"""Where the camera is on the car, and so which point of the floor each pixel shows.

The floor's x is ahead of the car's centre, and y is to its left. A picture's u is to the right of
its middle and v is below it, both as fractions of its width. So its resolution does not matter.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sim2real import Array

AHEAD = 0.11  # m from the car's centre: just above the ultrasonic sensor
ASPECT = 0.75  # the OV2640's height over its width
FURTHEST = 0.65  # m from the car's centre. Beyond it, tape across the view is a pixel or two high.


@dataclass(frozen=True)
class Mounting:
    """Each field is a number, or an array with one for each world."""

    height: Any  # m
    pitch: Any  # rad below the horizontal
    yaw: Any  # rad to the left
    fov: Any  # rad from side to side
    ahead: Any = AHEAD

    @classmethod
    def of(cls, values: Any) -> Self:
        return cls(*(values[f"camera_{name}"] for name in ("height", "pitch", "yaw", "fov")))

    @property
    def focal(self) -> Any:
        return 0.5 / np.tan(self.fov / 2)

    def to_picture(self, x: Array, y: Array) -> tuple[Array, Array]:
        """NaN for what is behind the camera."""
        turned = (x - self.ahead + 1j * y) * np.exp(-1j * self.yaw)
        depth = turned.real * np.cos(self.pitch) + self.height * np.sin(self.pitch)
        down = self.height * np.cos(self.pitch) - turned.real * np.sin(self.pitch)
        depth = np.where(depth > 0, depth, np.nan)
        return -self.focal * turned.imag / depth, self.focal * down / depth

    def to_floor(self, u: Any, v: Any) -> Any:
        """As x + iy. A ray at or above the horizon is taken to land very far away."""
        falls = np.maximum(self.focal * np.sin(self.pitch) + v * np.cos(self.pitch), 1e-6)
        forward = self.focal * np.cos(self.pitch) - v * np.sin(self.pitch)
        return self.ahead + self.height / falls * (forward - 1j * u) * np.exp(1j * self.yaw)

    def span(self, aspect: float = ASPECT) -> tuple[Any, Any]:
        """The nearest and the furthest x that are used, down the middle of the picture."""
        near, far = (self.to_floor(0.0, v).real for v in (aspect / 2, -aspect / 2))
        return near, np.minimum(far, FURTHEST)
