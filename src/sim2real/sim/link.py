"""The way from the host to the actuators: delay, jitter, drops, stalls and the watchdog."""

import math
from collections.abc import Mapping

import numpy as np

from sim2real.core.signals import Array, Signals, batch_of_one
from sim2real.rig.terms import Command, Timing
from sim2real.rig.world import Quantity, World, evaluate

LONG_AGO = -1e6  # s
INSTANT = 1e-9  # s, so that rounding cannot decide whether a command has arrived


class Link:
    """The last few commands of each world, oldest first, each with the time at which it is due.

    MuJoCo's own actuator delay is one fixed time, and this also jitters, drops and times out.
    """

    def __init__(self, world: World, timing: Timing, commands: Mapping[str, Command]) -> None:
        self._world, self._timing, self._commands = world, timing, commands
        self._period = 1 / world.settings.rate
        shape = world.count, self._depth()
        self._due, self._answers = np.zeros(shape), np.zeros(shape)  # s; the latter its reading's
        self._sent = {name: np.zeros(shape) for name in commands}
        self._safe = {name: np.zeros(world.count) for name in commands}
        self._busy, self._stalled = np.zeros((2, world.count))  # s left
        self._is_lossy = bool(timing.drops or timing.busy or timing.stall_rate)
        world.command = {name: np.zeros(world.count) for name in commands}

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
        for name, values in safe.items():
            self._safe[name][rows] = self._world.command[name][rows] = values
            self._sent[name][rows] = values[:, None]

    def send(self, command: Signals, tick: Array, noisy: Array) -> None:
        """Offer a command that answers the newest reading. The next one is `tick` s away."""
        due = np.maximum(self._world.time + self._delay(tick, noisy), self._due[:, -1])
        delivered = self._gets_through(tick) if self._is_lossy else True
        newest = [(self._due, due), (self._answers, self._world.time)]
        for queue, value in *newest, *((self._sent[name], command[name]) for name in self._sent):
            queue[:, :-1] = queue[:, 1:]
            # A command that is lost leaves the one before it standing twice.
            queue[:, -1] = np.where(delivered, value, queue[:, -1])

    def during(self, step: Array, steps: int) -> Signals:
        """What the actuators get in each of the next physics steps, as world × step."""
        ends = self._world.time[:, None] + step[:, None] * np.arange(1, steps + 1)
        shares = self._shares(ends, step)
        commands = {}
        for name, command in self._commands.items():
            own = shares
            if command.delay or not command.blend:
                # A command that is not blended is the one in force at the step's end.
                length = step if command.blend else np.full_like(step, INSTANT)
                own = self._shares(ends - self._world.value(command.delay)[:, None], length)
                own = own if command.blend else own.round()
            commands[name] = np.einsum("wsq,wq->ws", own, self._sent[name])
            commands[name] += (1 - own.sum(axis=2)) * self._safe[name][:, None]
        return commands

    def report(self) -> None:
        """Tell the world which command is now in force."""
        world = self._world
        arrived = self._due < world.time[:, None] - INSTANT
        newest = np.arange(world.count), np.maximum(arrived.sum(axis=1) - 1, 0)
        world.command_age = world.time - self._answers[newest]
        world.timed_out = world.time - self._due[newest] > self._timing.watchdog + INSTANT
        world.command = {
            name: np.where(world.timed_out, self._safe[name], sent[newest])
            for name, sent in self._sent.items()
        }

    def _shares(self, ends: Array, length: Array) -> Array:
        """The share of each step for which each command is in force, as world × step × command.

        A command holds from when it is due until the next one is, or the watchdog stops it.
        """
        following = np.column_stack([self._due[:, 1:], np.full(len(ends), np.inf)])
        over = np.minimum(following, self._due + self._timing.watchdog)

        def share_after(moment: Array) -> Array:
            return np.clip((ends[:, :, None] - moment[:, None]) / length[:, None, None], 0, 1)

        return share_after(self._due) - share_after(over)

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
