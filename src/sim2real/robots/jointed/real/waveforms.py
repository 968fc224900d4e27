"""The motions that excite a joint's dynamics. Each is an array of tick × joint."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from sim2real.core.signals import Array

AT_WAYPOINT = 4.0  # s
USUAL_MOVE = 0.6  # of the widest range that a joint is moved in
REST = 0.3  # s after each move
PACES = (1.0, 0.6, 0.8)  # of the speed limit, for the moves between waypoints in turn
CAREFUL = 0.35  # of the speed limit, out of the starting pose and back into it
SHORTEST_MOVE = 0.8  # s
STEP_HOLD = (0.25, 0.7)  # s
LOWEST = 0.4  # Hz, of a sweep
CREEP = 0.4  # of the amplitude


@dataclass(frozen=True)
class Waveforms:
    """`fastest` and `amplitude` have an entry for each joint, which no motion exceeds."""

    rate: float
    fastest: Array
    amplitude: Array
    highest: float  # Hz, of a sweep
    rng: np.random.Generator

    def waypoints_in(self, seconds: float, widths: Array) -> int:
        """About how many fit in that time. The ways in and out take as long as three moves."""
        move = len(self.move(0 * widths, USUAL_MOVE * widths, float(np.mean(PACES)))) / self.rate
        return max(1, round((seconds - 3 * move) / (AT_WAYPOINT + move)))

    def tour(self, start: Array, way_out: Array, waypoints: Sequence[Array]) -> Array:
        """The moves show gravity and speed. The last two retrace the first two."""
        parts = [self.move(start, way_out, CAREFUL), self.move(way_out, waypoints[0], PACES[1])]
        shakes = cycle([self.steps, self.sweep, self.steps, self.creep])
        onward = zip(waypoints, [*waypoints[1:], waypoints[0]], cycle(PACES), shakes, strict=False)
        for waypoint, following, pace, shake in onward:
            parts += [waypoint + shake(), self.move(waypoint, following, pace)]
        parts += [self.move(waypoints[0], way_out, PACES[1]), self.move(way_out, start, CAREFUL)]
        return np.vstack(parts)

    def move(self, start: Array, goal: Array, pace: float) -> Array:
        """A straight line at the speed 1 − cos, whose peak is twice its mean. Then a rest."""
        seconds = max(2 * np.max(np.abs(goal - start) / self.fastest) / pace, SHORTEST_MOVE)
        phase = np.minimum(self._times(seconds + REST) / seconds, 1)
        return start + (goal - start) * (phase - np.sin(2 * np.pi * phase) / (2 * np.pi))

    def steps(self) -> Array:
        """Jumps of all sizes, at each joint's own times: delay, gain, damping and force limits."""
        times = self._times(AT_WAYPOINT)[:, 0]
        aims = np.zeros((len(times), len(self.amplitude)))
        for aim, amplitude in zip(aims.T, self.amplitude, strict=True):
            jumps = np.cumsum(self.rng.uniform(*STEP_HOLD, round(AT_WAYPOINT / STEP_HOLD[0])))
            levels = self.rng.uniform(-amplitude, amplitude, len(jumps) + 1)
            aim[:] = levels[np.searchsorted(jumps, times)]
        return self._limited(aims)

    def sweep(self) -> Array:
        """A sine of rising frequency, each joint's a little different: inertia and lag."""
        low, high = LOWEST, min(self.highest, self.rate / 8)
        times, own = self._times(AT_WAYPOINT), self.rng.uniform(0.7, 1, len(self.amplitude))
        speeds = 2 * np.pi * own * low * (high / low) ** (times / AT_WAYPOINT)  # rad/s of phase
        sizes = np.minimum(self.amplitude, self.fastest / speeds)
        signs = self.rng.choice((-1, 1), len(self.amplitude))
        return self._limited(signs * sizes * np.sin(np.cumsum(speeds, axis=0) / self.rate))

    def creep(self) -> Array:
        """Slowly there and back: dry friction, dead band and backlash."""
        signs = self.rng.choice((-1, 1), len(self.amplitude))
        phase = 2 * np.pi * self._times(AT_WAYPOINT) / AT_WAYPOINT
        return self._limited(signs * CREEP * self.amplitude * np.sin(phase))

    def _times(self, seconds: float) -> Array:
        return np.arange(1, np.ceil(seconds * self.rate) + 1)[:, None] / self.rate

    def _limited(self, aims: Array) -> Array:
        """`aims`, followed from zero and then back to zero, no faster than the limit."""
        most = self.fastest / self.rate
        homing = np.zeros((int(np.max(self.amplitude / most)) + 1, len(most)))
        path = [np.zeros(len(most))]
        for aim in np.vstack([aims, homing]):
            path.append(np.clip(aim, path[-1] - most, path[-1] + most))
        return np.array(path[1:])
