"""Raw readings from the truth: sampling, lag, quantisation, differences, bias and noise."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numba import njit

from sim2real.core.signals import Array, Signals, batch_of_one
from sim2real.rig.checks import one_each
from sim2real.rig.terms import Sensor
from sim2real.rig.world import World, evaluate
from sim2real.sim.delay import INSTANT

Source = str | Callable[[World], Array]


def true_value(world: World, source: Source) -> Array:
    if callable(source):
        return source(world)
    joint, _, quantity = source.rpartition(".")
    if quantity == "position":
        return world.position(joint)
    return world.velocity(joint) if quantity == "velocity" else world.sensor(source)


class Sensing:
    def __init__(self, world: World, sensors: Mapping[str, Sensor], timestep: float) -> None:
        self._world, self._sensors = world, sensors
        worst = batch_of_one(world.params.highest)
        looking_back = [each for each in sensors.values() if each.lag or each.over or each.period]
        ages = [evaluate(s.lag, worst) + s.over + evaluate(s.period, worst) for s in looking_back]
        longest = np.max(ages, initial=0.0)
        # A tick is divided into steps that may be down to about half as long as the model's own.
        kept = math.ceil(2 * longest / timestep) + 2
        sources = [each.source for each in looking_back]
        self._past = Past(world, sources, kept)
        self.looks_back = bool(sources)  # so that each physics step must be recorded
        self.looks_back_at_model_sensors = not all(each.is_of_a_joint for each in looking_back)
        # Of each sensor that has a period: when it was last sampled, and what it read.
        self._held = {n: np.full((2, world.count), np.nan) for n, s in sensors.items() if s.period}

    def reset(self, rows: Array) -> None:
        self._past.reset(rows)
        for held in self._held.values():
            held[:, rows] = np.nan

    def rewind(self, seconds: Array) -> None:
        """`world.time` is put back by this much."""
        self._past.rewind(seconds)
        for held in self._held.values():
            held[0] -= seconds

    def record(self, stepped: Array) -> None:
        self._past.record(stepped)

    def read(self, noisy: Array) -> Signals:
        world, readings = self._world, {}
        for name, sensor in self._sensors.items():
            sampled = self._sampled(name, sensor) if sensor.period else world.time
            value = one_each(self._counted(sensor, sampled), world.count, f"the sensor {name}")
            if sensor.over:
                value = (value - self._counted(sensor, sampled - sensor.over)) / sensor.over
            if sensor.bias:
                value = value + world.value(sensor.bias)
            if sensor.noise:
                spread = noisy * world.value(sensor.noise)
                value = value + spread * world.rng.standard_normal(world.count)
            if sensor.period:
                held = self._held[name]
                value = np.where(sampled == held[0], held[1], value)
                held[0], held[1] = sampled, value
            readings[name] = np.array(value, float)
        return readings

    def _sampled(self, name: str, sensor: Sensor) -> Array:
        """When the newest sample was taken."""
        now, last = self._world.time, self._held[name][0]
        period = np.maximum(self._world.value(sensor.period), INSTANT)
        return np.fmin(last + period * np.floor((now - last) / period + 1e-6), now + INSTANT)

    def _counted(self, sensor: Sensor, time: Array) -> Array:
        """What the sensor showed at this time, in whole steps."""
        world = self._world
        if sensor.lag or sensor.over or sensor.period:
            value = self._past.at(sensor.source, time - world.value(sensor.lag))
        else:
            value = true_value(world, sensor.source)
        if not sensor.step:
            return value
        step = world.value(sensor.step)
        return np.where(step > 0, np.round(value / np.where(step > 0, step, 1)) * step, value)


class Past:
    """Some sources' values at the last few physics steps, in a ring for each world."""

    def __init__(self, world: World, sources: list[Source], kept: int) -> None:
        self._world, self._kept = world, kept
        self._times = np.zeros((world.count, kept))
        self._values = {source: np.zeros((world.count, kept)) for source in sources}
        self._newest = np.zeros(world.count, int)
        self._firsts = kept * np.arange(world.count)  # where each ring starts, laid end to end

    def reset(self, rows: Array) -> None:
        """Before an episode, everything is taken to have stood still."""
        self._times[rows], self._newest[rows] = np.arange(1 - self._kept, 1), self._kept - 1
        for source, values in self._values.items():
            values[rows] = true_value(self._world, source)[rows, None]

    def rewind(self, seconds: Array) -> None:
        self._times -= seconds[:, None]

    def record(self, stepped: Array) -> None:
        if not self._values:
            return
        self._newest = (self._newest + stepped) % self._kept
        newest = self._firsts + self._newest
        self._times.ravel()[newest] = self._world.time
        for source, values in self._values.items():
            values.ravel()[newest] = true_value(self._world, source)

    def at(self, source: Source, time: Array) -> Array:
        """By a straight line between the two steps on either side."""
        return _interpolate(self._times, self._values[source], self._newest, time)


@njit(cache=True)
def _interpolate(times: Array, values: Array, newest: Array, time: Array) -> Array:
    result, kept = np.empty(len(time)), times.shape[1]
    for world in range(len(time)):
        before = newest[world] - 1  # a negative index goes round the ring
        while times[world, before] > time[world] and newest[world] - before < kept - 1:
            before -= 1
        earlier, later = times[world, before], times[world, before + 1]
        change = values[world, before + 1] - values[world, before]
        result[world] = values[world, before] + (time[world] - earlier) / (later - earlier) * change
    return result
