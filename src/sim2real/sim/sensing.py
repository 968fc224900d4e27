"""Raw readings from the truth: lag, quantisation, differences, bias and noise."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from sim2real.core.signals import Array, Signals, batch_of_one
from sim2real.rig.checks import one_each
from sim2real.rig.terms import Sensor
from sim2real.rig.world import World, evaluate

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
        looking_back = [each for each in sensors.values() if each.lag or each.over]
        longest = max((evaluate(s.lag, worst)[0] + s.over for s in looking_back), default=0.0)
        # A tick is divided into steps that may be down to about half as long as the model's own.
        kept = math.ceil(2 * longest / timestep) + 2
        self._past = Past(world, [each.source for each in looking_back], kept)

    def reset(self, rows: Array) -> None:
        self._past.reset(rows)

    def rewind(self, seconds: Array) -> None:
        """`world.time` is put back by this much."""
        self._past.rewind(seconds)

    def record(self, stepped: Array) -> None:
        self._past.record(stepped)

    def read(self, noisy: Array) -> Signals:
        world, readings = self._world, {}
        for name, sensor in self._sensors.items():
            value = one_each(self._counted(sensor, 0.0), world.count, f"the sensor {name}")
            if sensor.over:
                value = (value - self._counted(sensor, sensor.over)) / sensor.over
            if sensor.bias:
                value = value + world.value(sensor.bias)
            if sensor.noise:
                spread = noisy * world.value(sensor.noise)
                value = value + spread * world.rng.standard_normal(world.count)
            readings[name] = np.array(value, float)
        return readings

    def _counted(self, sensor: Sensor, ago: float) -> Array:
        """What the sensor showed `ago` seconds back, in whole steps."""
        world = self._world
        if sensor.lag or ago:
            value = self._past.at(sensor.source, world.time - ago - world.value(sensor.lag))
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
        self._worlds = np.arange(world.count)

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
        newest = self._worlds, self._newest
        self._times[newest] = self._world.time
        for source, values in self._values.items():
            values[newest] = true_value(self._world, source)

    def at(self, source: Source, time: Array) -> Array:
        """By a straight line between the two steps on either side."""
        later_steps = np.clip((self._times > time[:, None]).sum(axis=1), 1, self._kept - 1)
        before = self._worlds, (self._newest - later_steps) % self._kept
        after = self._worlds, (self._newest - later_steps + 1) % self._kept
        share = (time - self._times[before]) / (self._times[after] - self._times[before])
        values = self._values[source]
        return values[before] + share * (values[after] - values[before])
