"""What actuators get in each physics step, from commands that arrive at any time.

Training's link and the fit's replay both use this, so a fitted delay means the same in each. A step
gets the mean of the commands over its length. That changes smoothly with the delay, so a fit can
find delays that are a fraction of a step.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numba import njit

from sim2real.core.signals import Array
from sim2real.rig.terms import Command
from sim2real.rig.world import World

INSTANT = 1e-9  # s, so that rounding cannot decide whether a command has arrived


@dataclass(frozen=True)
class Timeline:
    """Commands in order of arrival. Each holds until the next, or until the watchdog stops it.

    Attributes:
        times: When each arrives (s), as world × entry. One row may serve all worlds.
        values: As command × world × entry.
        safe: What is in force when no entry is, as command × world.
    """

    commands: Mapping[str, Command]
    times: Array
    values: Array
    safe: Array
    watchdog: float = np.inf  # s

    def in_steps(self, world: World, start: Array, step: Array, steps: int) -> Array:
        """The commands after their own delays, as step × command × world.

        Args:
            start, step: When each world's first step begins, and how long its steps are (s).
        """
        commands = self.commands.values()
        starts = np.array([start - world.value(c.delay) if c.delay else start for c in commands])
        blends = np.array([command.blend for command in commands])
        arguments = self.times, self.values, self.safe, float(self.watchdog)
        return _in_steps(*arguments, starts, step, steps, blends)


@njit(cache=True)
def _in_steps(
    times: Array,
    values: Array,
    safe: Array,
    watchdog: float,
    starts: Array,
    step: Array,
    steps: int,
    blends: Array,
) -> Array:
    result = np.empty((steps, *starts.shape))
    entries = times.shape[1]
    for command, world in np.ndindex(starts.shape):
        row = min(world, len(times) - 1)
        start, rest = starts[command, world], safe[command, row]
        arrived = np.searchsorted(times[row], start)
        for index in range(steps):
            end = start + (index + 1) * step[world]
            # A command that is not blended is the one in force at the step's end.
            now = end - (step[world] if blends[command] else INSTANT)
            length, mean = end - now, 0.0
            while now < end:
                while arrived < entries and times[row, arrived] <= now:
                    arrived += 1
                until = min(end, times[row, arrived]) if arrived < entries else end
                value = rest
                if arrived and now < times[row, arrived - 1] + watchdog:
                    value = values[command, row, arrived - 1]
                    until = min(until, times[row, arrived - 1] + watchdog)
                if not blends[command]:
                    mean = value
                    break
                mean += (until - now) / length * value
                now = until
            result[index, command, world] = mean
    return result
