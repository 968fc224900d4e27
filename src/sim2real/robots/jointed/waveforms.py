"""The motions that show a joint's parameters. Each is an array of tick × joint."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from sim2real.core.signals import Array

AT_STATION = 4.0  # s
USUAL_MOVE = 0.6  # of the widest room that a joint has
REST = 0.3  # s after each move
PACES = (1.0, 0.6, 0.8)  # of the speed limit, for the moves between stations in turn
CAREFUL = 0.35  # of the speed limit, out of the starting pose and back into it
SHORTEST_MOVE = 0.8  # s
STEP_HOLD = (0.25, 0.7)  # s
SWEEP = (0.4, 4.0)  # Hz
CREEP = 0.4  # of the wiggle


@dataclass(frozen=True)
class Waveforms:
    """`fastest` and `wiggle` have an entry for each joint, which no motion exceeds."""

    rate: float
    fastest: Array
    wiggle: Array
    rng: np.random.Generator

    def stations_in(self, seconds: float, widths: Array) -> int:
        """About how many fit in that time. The ways in and out take as long as three moves."""
        move = len(self.move(0 * widths, USUAL_MOVE * widths, float(np.mean(PACES)))) / self.rate
        return max(1, round((seconds - 3 * move) / (AT_STATION + move)))

    def tour(self, start: Array, way_out: Array, stations: Sequence[Array]) -> Array:
        """The moves show gravity and speed. The last two retrace the first two."""
        parts = [self.move(start, way_out, CAREFUL), self.move(way_out, stations[0], PACES[1])]
        wiggles = cycle([self.steps, self.sweep, self.steps, self.creep])
        onward = zip(stations, [*stations[1:], stations[0]], cycle(PACES), wiggles, strict=False)
        for station, following, pace, wiggle in onward:
            parts += [station + wiggle(), self.move(station, following, pace)]
        parts += [self.move(stations[0], way_out, PACES[1]), self.move(way_out, start, CAREFUL)]
        return np.vstack(parts)

    def move(self, start: Array, goal: Array, pace: float) -> Array:
        """A straight line at the speed 1 − cos, whose peak is twice its mean. Then a rest."""
        seconds = max(2 * np.max(np.abs(goal - start) / self.fastest) / pace, SHORTEST_MOVE)
        phase = np.minimum(self._times(seconds + REST) / seconds, 1)
        return start + (goal - start) * (phase - np.sin(2 * np.pi * phase) / (2 * np.pi))

    def steps(self) -> Array:
        """Jumps of all sizes, at each joint's own times: delay, gain, damping and force limits."""
        times = self._times(AT_STATION)[:, 0]
        aims = np.zeros((len(times), len(self.wiggle)))
        for aim, wiggle in zip(aims.T, self.wiggle, strict=True):
            jumps = np.cumsum(self.rng.uniform(*STEP_HOLD, round(AT_STATION / STEP_HOLD[0])))
            levels = self.rng.uniform(-wiggle, wiggle, len(jumps) + 1)
            aim[:] = levels[np.searchsorted(jumps, times)]
        return self._limited(aims)

    def sweep(self) -> Array:
        """A sine of rising frequency, each joint's a little different: inertia and lag."""
        low, high = SWEEP[0], min(SWEEP[1], self.rate / 8)
        times, own = self._times(AT_STATION), self.rng.uniform(0.7, 1, len(self.wiggle))
        speeds = 2 * np.pi * own * low * (high / low) ** (times / AT_STATION)  # rad/s of phase
        sizes = np.minimum(self.wiggle, self.fastest / speeds)
        signs = self.rng.choice((-1, 1), len(self.wiggle))
        return self._limited(signs * sizes * np.sin(np.cumsum(speeds, axis=0) / self.rate))

    def creep(self) -> Array:
        """Slowly there and back: dry friction, dead band and backlash."""
        signs = self.rng.choice((-1, 1), len(self.wiggle))
        phase = 2 * np.pi * self._times(AT_STATION) / AT_STATION
        return self._limited(signs * CREEP * self.wiggle * np.sin(phase))

    def _times(self, seconds: float) -> Array:
        return np.arange(1, np.ceil(seconds * self.rate) + 1)[:, None] / self.rate

    def _limited(self, aims: Array) -> Array:
        """`aims`, followed from zero and then back to zero, no faster than the limit."""
        most = self.fastest / self.rate
        homing = np.zeros((int(np.max(self.wiggle / most)) + 1, len(most)))
        path = [np.zeros(len(most))]
        for aim in np.vstack([aims, homing]):
            path.append(np.clip(aim, path[-1] - most, path[-1] + most))
        return np.array(path[1:])
