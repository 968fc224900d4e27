"""Where a rig would be if it moved as the fitted model says. Nothing here is measured."""

import math

from sim2real.core.signals import Sample
from sim2real.rig.topics import NANOSECONDS

MAX_STEP = 1.0  # s; over a longer gap between commands the motors were stopped


class DeadReckoning:
    def __init__(self) -> None:
        self.x = self.y = self.yaw = 0.0  # m, m and rad
        self.motion = {"speed": 0.0, "yaw_rate": 0.0}
        self.driven = self.turned = 0.0  # m and rad, in all
        self.stamp = -1  # ns

    @property
    def quaternion(self) -> list[float]:
        """The heading, as w, x, y, z."""
        return [math.cos(self.yaw / 2), 0.0, 0.0, math.sin(self.yaw / 2)]

    def advance(self, stamp: int, motion: Sample) -> None:
        """Integrate the last motion up to `stamp`, and take `motion` from there."""
        seconds = (stamp - self.stamp) / NANOSECONDS
        distance, turn = self.motion["speed"] * seconds, self.motion["yaw_rate"] * seconds
        if 0 < seconds < MAX_STEP and math.isfinite(distance + turn):
            self.x += distance * math.cos(self.yaw + turn / 2)
            self.y += distance * math.sin(self.yaw + turn / 2)
            self.yaw += turn
            self.driven += abs(distance)
            self.turned += abs(turn)
        self.stamp, self.motion = stamp, motion
