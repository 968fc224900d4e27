"""The goals of a real robot's task, whatever its wire and wherever they are asked for."""

import math
from collections.abc import Mapping

from sim2real.core.errors import unknown_name
from sim2real.core.signals import Sample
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
                low, high = self._goals[name := self._names.get(given, given)].limit
                self._held[name] = min(max(value, low), high)
        return None

    def _at_rest(self, reading: Sample) -> Sample:
        return {
            name: reading.get(goal.rest, math.nan) if isinstance(goal.rest, str) else goal.rest
            for name, goal in self._goals.items()
        }
