"""Counts the turns of an angle that is reported within one."""

import math


class Turns:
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
