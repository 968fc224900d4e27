"""Wraps a driver, so that it speaks in the model's terms and its readings hold the task's goals."""

import math
from collections.abc import Mapping

from sim2real.core.errors import unknown_name
from sim2real.core.signals import Sample
from sim2real.deploy.drivers.driver import Driver
from sim2real.rig.conventions import Conversion
from sim2real.rig.terms import Goal


class GoalKeeper:
    """Holds each goal at rest until the robot is armed, and then at what was last asked for."""

    def __init__(self, goals: Mapping[str, Goal]) -> None:
        self._goals = goals
        # A joint's target is asked for by the joint's name.
        self._names = {name.removesuffix(".target"): name for name in goals}
        self._held: Sample | None = None

    def values(self, reading: Sample) -> Sample:
        return self._at_rest(reading) if self._held is None else dict(self._held)

    def arm(self, reading: Sample) -> None:
        """What was asked for earlier is forgotten, or the robot would set off by itself."""
        self._held = self._at_rest(reading)

    def forget(self) -> None:
        self._held = None

    def ask(self, asked: Sample) -> str | None:
        """Take new values, within their limits. If one is faulty, take none, and return why."""
        if fault := unknown_name([n for n in asked if n not in self._goals], self._names, "goal"):
            return fault
        if not all(map(math.isfinite, asked.values())):
            return "each goal must be a finite number"
        if self._held is not None:
            for given, value in asked.items():
                low, high = self._goals[name := self._names.get(given, given)].limit  # type: ignore[misc]
                self._held[name] = min(max(value, low), high)
        return None

    def _at_rest(self, reading: Sample) -> Sample:
        return {
            name: reading.get(goal.rest, math.nan) if isinstance(goal.rest, str) else goal.rest  # type: ignore[misc]
            for name, goal in self._goals.items()
        }


class ConvertedDriver(Driver):
    """The wrapped driver gets readings and commands in the robot's own conventions."""

    def __init__(
        self, driver: Driver, conversions: Mapping[str, Conversion], goals: Mapping[str, Goal]
    ) -> None:
        self._driver, self.arming_notice = driver, driver.arming_notice
        self._goals = GoalKeeper(goals)
        self._last_refusal: str | None = None
        # A joint's target, where a driver gives one, is a position like any other.
        self._conversions = dict(conversions) | {
            name.replace(".position", ".target"): each._replace(
                source=each.source.replace(".position", ".target")
            )
            for name, each in conversions.items()
            if name.endswith(".position")
        }

    @property
    def warnings(self) -> list[str]:  # type: ignore[override]
        return self._driver.warnings

    @property
    def problems(self) -> list[str]:  # type: ignore[override]
        return self._driver.problems

    @property
    def targets(self) -> Sample:  # type: ignore[override]
        return self._driver.targets

    @property
    def may_be_moving(self) -> bool:  # type: ignore[override]
        return self._driver.may_be_moving

    def connect(self) -> None:
        self._goals.forget()
        self._driver.connect()

    def read(self) -> Sample:
        reading = self._measure()
        asked = {name: self.targets.pop(name) for name in list(self.targets)}
        if (refusal := self._goals.ask(asked)) and refusal != self._last_refusal:
            self.warnings.append(f"a target is ignored: {refusal}")
            self._last_refusal = refusal
        return self._goals.values(reading) | reading

    def _measure(self) -> Sample:
        """The next reading of the robot's own sensors, in the model's terms."""
        raw, conversions = self._driver.read(), self._conversions
        return {name: value for name, value in raw.items() if name not in conversions} | {
            name: scale * (raw[source] - zero)
            for name, (source, scale, zero) in conversions.items()
            if source in raw
        }

    def send(self, command: Sample, reading: Sample) -> None:
        self._driver.send(self._to_robot(command), self._to_robot(reading))

    def stop(self, command: Sample, reading: Sample) -> None:
        self._driver.stop(self._to_robot(command), self._to_robot(reading))

    def prepare(self, reading: Sample) -> bool:
        is_ready = self._driver.prepare(self._to_robot(reading))
        self.targets.clear()
        self._goals.arm(reading)
        return is_ready

    def close(self) -> None:
        self._driver.close()

    def health(self) -> dict[str, float]:
        return self._driver.health()

    def _to_robot(self, sample: Sample) -> Sample:
        return to_robot(sample, self._conversions)


def to_robot(sample: Sample, conversions: Mapping[str, Conversion]) -> Sample:
    converted = {}
    for name, value in sample.items():
        source, scale, zero = conversions.get(name, Conversion(name))
        converted[source] = value / scale + zero
    return converted
