"""Checks the speeds that a robot reports against its positions, which are seldom wrong."""

import math
from collections import deque

import numpy as np

WINDOW = 0.4  # s of readings that are compared
IMPOSSIBLE = 10.0  # rad/s beyond twice the fastest that the positions show
LEAST_TRAVEL = 0.04  # rad, one way, for the size and the sign of a speed to show
LARGEST_MOVE = 0.5  # of that travel, in one tick
RATIOS = (0.4, 2.5)  # of the travel by the speeds to that by the positions, for sound speeds
GAP = 0.1  # s without readings, in which a joint may have moved and stopped unseen
PERSISTENCE = 0.2  # s, for which a sound speed that only comes late may be outside those


class SpeedCheck:
    """For one joint. Once its speed has been wrong, the speed is derived from its position.

    Args:
        name, unit: The joint's, and that of its position.
        scale: The travel, in that unit, that counts as 1 rad of an arm's joint.

    Attributes:
        fault: What was wrong, once something has been.
    """

    def __init__(self, name: str, unit: str, scale: float) -> None:
        self._name, self._unit, self._scale = name, unit, scale
        self.fault: str | None = None
        self._recent: deque[tuple[float, float, float]] = deque()
        self._agreed_at = 0.0

    def speed(self, time: float, position: float, reported: float) -> float:
        """The speed to believe. `reported` is NaN if the driver gives none."""
        recent, scale = self._recent, self._scale
        # A new link has a new clock, and a joint with no limits may wrap.
        if recent and not (time > recent[-1][0] and abs(position - recent[-1][1]) < 3 * scale):
            recent.clear()
        if len(recent) > 1 and time - recent[-1][0] > max(GAP, 3 * (recent[-1][0] - recent[-2][0])):
            recent.clear()
        recent.append((time, position, reported))
        while len(recent) > 2 and recent[1][0] <= time - WINDOW:
            recent.popleft()
        if len(recent) == 1:
            self._agreed_at = time
            return reported if abs(reported) < IMPOSSIBLE * scale and not self.fault else 0.0
        derived = (position - recent[-2][1]) / (time - recent[-2][0])
        self.fault = self.fault or self._find_fault()
        return derived if self.fault or not math.isfinite(reported) else reported

    def _find_fault(self) -> str | None:
        times, positions, speeds = np.transpose(self._recent)
        moves, ticks, scale = np.diff(positions), np.diff(times), self._scale
        travel, seconds = moves.sum(), ticks.sum()
        reported, true = speeds[1:] @ ticks / seconds, travel / seconds
        is_informative = abs(travel) > max(LEAST_TRAVEL * scale, 0.8 * np.abs(moves).sum())
        # A leg can make a whole step between two readings, and be still at both.
        is_informative &= np.abs(moves).max() < LARGEST_MOVE * abs(travel)
        if not (is_informative and (reported / true < RATIOS[0] or reported / true > RATIOS[1])):
            self._agreed_at = times[-1]
        if abs(speeds[-1]) > IMPOSSIBLE * scale + 2 * np.abs(moves / ticks).max():
            reported, true = speeds[-1], moves[-1] / ticks[-1]
        elif times[-1] < self._agreed_at + PERSISTENCE:
            return None
        return (
            f"{self._name} reports a speed of {reported:.3g} {self._unit}/s where its positions "
            f"show {round(true, 3) + 0:.2g}, so its speeds are now taken from its positions. Its "
            "driver may leave the sign bit unread, use another unit, or not measure speed"
        )
