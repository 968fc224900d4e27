"""The way from the host to the actuators: delay, jitter, drops, stalls and the watchdog."""

import math
from collections.abc import Mapping

import numpy as np

from sim2real.core.signals import Array, Signals, batch_of_one
from sim2real.rig.terms import Command, Timing
from sim2real.rig.world import Quantity, World, evaluate
from sim2real.sim.delay import INSTANT, Timeline

LONG_AGO = -1e6  # s


class Link:
    """The last few commands of each world, oldest first, each with the time at which it is due.

    MuJoCo's own actuator delay is one fixed time, and this also jitters, drops and times out.
    """

    def __init__(self, world: World, timing: Timing, commands: Mapping[str, Command]) -> None:
        self._world, self._timing, self._commands = world, timing, commands
        self._period = 1 / world.settings.rate
        shape = world.count, self._depth()
        self._due, self._answers = np.zeros(shape), np.zeros(shape)  # s; the latter its reading's
        self._sent, self._safe = (
            np.zeros((len(commands), *shape)),
            np.zeros((len(commands), shape[0])),
        )
        self._timeline = Timeline(commands, self._due, self._sent, self._safe, timing.watchdog)
        self._busy, self._stalled = np.zeros((2, world.count))  # s left
        self._is_lossy = bool(timing.drops or timing.busy or timing.stall_rate)
        world.command = {name: np.zeros(world.count) for name in commands}
        self.during(np.ones(world.count), 1)  # compiles now, and not in a running rig's first tick

    def reset(self, rows: Array) -> None:
        self._due[rows], self._answers[rows] = LONG_AGO, np.nan
        self._busy[rows] = self._stalled[rows] = 0
        self._world.command_age[rows], self._world.timed_out[rows] = np.nan, True

    def rewind(self, seconds: Array) -> None:
        """`world.time` is put back by this much."""
        self._due -= seconds[:, None]
        self._answers -= seconds[:, None]

    def rest_at(self, rows: Array, safe: Signals) -> None:
        """What the actuators of `rows` do before the first command, and after a time-out."""
        for index, name in enumerate(self._commands):
            self._safe[index, rows] = self._world.command[name][rows] = safe[name]
        self._sent[:, rows] = self._safe[:, rows, None]

    def send(self, command: Signals, tick: Array, noisy: Array) -> None:
        """Offer a command that answers the newest reading. The next one is `tick` s away."""
        due = np.maximum(self._world.time + self._delay(tick, noisy), self._due[:, -1])
        delivered = self._gets_through(tick) if self._is_lossy else True
        sent = np.array([command[name] for name in self._commands])
        for queue, value in (self._due, due), (self._answers, self._world.time), (self._sent, sent):
            # A command that is lost leaves the one before it standing twice.
            newest = np.where(delivered, value, queue[..., -1])
            queue.ravel()[:-1] = queue.ravel()[1:]  # one move shifts every row
            queue[..., -1] = newest

    def during(self, step: Array, steps: int) -> list[Signals]:
        """What the actuators get in each of the next physics steps."""
        block = self._timeline.in_steps(self._world, self._world.time, step, steps)
        return [dict(zip(self._commands, each, strict=True)) for each in block]

    def report(self) -> None:
        """Tell the world which command is now in force."""
        world = self._world
        arrived = self._due < world.time[:, None] - INSTANT
        newest = np.arange(world.count), np.maximum(arrived.sum(axis=1) - 1, 0)
        world.command_age = world.time - self._answers[newest]
        world.timed_out = world.time - self._due[newest] > self._timing.watchdog + INSTANT
        in_force = np.where(world.timed_out, self._safe, self._sent[:, *newest])
        world.command = dict(zip(self._commands, in_force, strict=True))

    def _delay(self, tick: Array, noisy: Array) -> Array:
        world, timing = self._world, self._timing
        delay = world.value(timing.delay)
        if timing.delay_jitter:
            jitter = world.value(timing.delay_jitter) * world.rng.standard_normal(world.count)
            delay = np.maximum(delay + noisy * jitter, 0)
        if timing.delay_step:
            delay = np.round(delay / timing.delay_step) * timing.delay_step
        if timing.delay_ticks:
            ticks = np.round(world.value(timing.delay_ticks))
            delay = np.maximum(delay, np.where(ticks > 0, tick + (ticks - 1) * self._period, 0))
        return delay + world.value(timing.staleness)

    def _gets_through(self, tick: Array) -> Array:
        world, timing = self._world, self._timing
        stall, length, drop = world.rng.random((3, world.count))
        stall_begins = stall < world.value(timing.stall_rate) * tick
        stall_time = length * world.value(timing.stall_time)
        self._stalled = np.where(stall_begins, stall_time, self._stalled - tick)
        # A write starts as soon as the last has ended, so up to a tick of waiting carries over.
        self._busy = np.maximum(self._busy - tick, -0.99 * tick)
        written = (self._busy <= INSTANT) & (self._stalled <= 0)
        self._busy += written * world.value(timing.busy)
        return written & (drop >= world.value(timing.drops))

    def _depth(self) -> int:
        """How many commands may be on their way at once, with room for ticks that come early."""
        worst = batch_of_one(self._world.params.highest)
        timing, period = self._timing, self._period

        def longest(quantity: Quantity) -> float:
            return float(evaluate(quantity, worst)[0])

        seconds = max(longest(timing.delay), longest(timing.delay_ticks) * period)
        seconds += longest(timing.staleness) + timing.delay_step / 2
        seconds += max(longest(command.delay) for command in self._commands.values())
        seconds += 4 * (longest(timing.delay_jitter) + longest(timing.tick_lateness))
        return math.ceil(seconds / period) + (4 if self._world.scenario.like else 2)
