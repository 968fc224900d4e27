"""When each world takes its next reading."""

import numpy as np

from sim2real.core.signals import Array
from sim2real.rig.terms import Timing
from sim2real.rig.world import World

SHORTEST_TICK = 0.1  # of the period: a reading after a very late one still takes this long


class Clock:
    """Readings keep to a schedule, but each is late by chance, and some are missed."""

    def __init__(self, world: World, timing: Timing) -> None:
        self._world, self._timing = world, timing
        self.period = 1 / world.settings.rate  # s
        self._schedule = np.zeros(world.count)  # s
        self._recorded_tick = np.zeros(world.count, int)
        self._is_regular = not (timing.tick_jitter or timing.tick_lateness or timing.missed_ticks)

    def reset(self, rows: Array) -> None:
        self._schedule[rows] = 0
        if like := self._world.scenario.like:
            self._recorded_tick[rows] = self._world.rng.integers(len(like.ticks), size=len(rows))

    def rewind(self, seconds: Array) -> None:
        """`world.time` is put back by this much."""
        self._schedule -= seconds

    def next_tick(self, noisy: Array) -> Array:
        """Seconds from now to the next reading."""
        world, timing = self._world, self._timing
        if like := world.scenario.like:
            self._recorded_tick += 1
            return like.ticks[self._recorded_tick % len(like.ticks)]
        if self._is_regular:
            return np.full(world.count, self.period)
        jitter = noisy * world.value(timing.tick_jitter) * world.rng.uniform(-1, 1, world.count)
        missed = world.rng.random(world.count) < world.value(timing.missed_ticks)
        self._schedule += self.period * (1 + jitter + missed)
        late = noisy * world.value(timing.tick_lateness) * world.rng.standard_normal(world.count)
        return np.maximum(self._schedule + late - world.time, SHORTEST_TICK * self.period)
