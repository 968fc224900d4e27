"""Plans the legs of a wheeled robot's `excite`: random arcs that stay inside a circle."""

from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from sim2real.core.signals import Array, Sample

CANDIDATES = 100  # legs, of which one is chosen
LENGTHS, ANGLES = (0.2, 1.2), (0.3, 2.5)  # the most that an arc has: in radii, and in rad
STRAIGHTER = 0.35  # the share of the legs that are chosen for their length
INSIDE = 0.85  # of the radius, since a robot will not drive quite as planned


@dataclass(frozen=True)
class Arc:
    command: Sample  # at full power
    length: float  # m, negative in reverse
    angle: float  # rad, to the left

    def at(self, power: float) -> Sample:
        return {n: value * (1 if n == "steering" else power) for n, value in self.command.items()}

    @property
    def bend(self) -> float:
        return abs(self.angle)

    @property
    def chord(self) -> float:
        return abs(self.length * float(np.sinc(self.angle / (2 * np.pi))))


@dataclass
class Router:
    """Each leg is two arcs, both ahead or both in reverse, so that the commands change under way.

    Attributes:
        is_steered: Whether it takes `throttle` and `steering`, rather than `left` and `right`.
        lever: The radius (m) of its tightest turn, or of its turn about one side.
        radius: That of the circle, in m.
        most_heading: How far (rad) it may point from its first heading. An error in the
            scale of its turns then bends its path only a little.
    """

    is_steered: bool
    lever: float
    radius: float
    most_heading: float
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def leg(self, place: complex, heading: float) -> list[Arc]:
        """The longest or the most winding of a few that stay inside, or else the best way back."""
        legs = [[self._arc(way), self._arc(way)] for way in self.rng.choice([-1, 1], CANDIDATES)]
        excesses = np.array([self._excess(leg, place, heading) for leg in legs])
        good = [legs[index] for index in np.flatnonzero(excesses == 0)[:5]]
        merit = attrgetter("chord" if self.rng.random() < STRAIGHTER else "bend")
        return max(good or [legs[excesses.argmin()]], key=lambda leg: sum(map(merit, leg)))

    def _arc(self, way: int) -> Arc:
        rng, travel = self.rng, self.radius * self.rng.uniform(*LENGTHS)
        # A tenth or so go straight, and more turn as hard as they can.
        turn = float(np.clip(rng.uniform(-1.25, 1.25), -1, 1)) * (rng.random() > 0.12)
        if self.is_steered:
            command = {"throttle": float(way), "steering": turn}
            length, angle = way * travel, way * travel * turn / self.lever
        else:
            ahead = way * (1 - abs(turn))
            command = {"left": ahead - turn, "right": ahead + turn}
            length, angle = ahead * travel, turn * travel / self.lever
        share = min(rng.uniform(*ANGLES) / (abs(angle) + 1e-9), 1)
        return Arc(command, share * length, share * angle)

    def _excess(self, leg: list[Arc], place: complex, heading: float) -> float:
        """How far a leg goes out of bounds, on average and at its end."""
        steps: Array = np.repeat([(arc.length, arc.angle) for arc in leg], 8, axis=0) / 8
        headings = heading + np.cumsum(steps[:, 1])
        places = place + np.cumsum(steps[:, 0] * np.exp(1j * (headings - steps[:, 1] / 2)))
        outside = np.maximum(np.abs(places) / self.radius - INSIDE, 0)
        askew = np.maximum(np.abs(headings) - self.most_heading, 0)
        return float(3 * (outside.mean() + outside[-1]) + askew.mean() + askew[-1])
