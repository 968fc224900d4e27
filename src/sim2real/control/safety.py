"""The rule between a requested command and the motors."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce

import numpy as np

from sim2real.control.settling import settling_of
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.rig.belief import Belief
from sim2real.rig.memory import State
from sim2real.rig.settings import Settings
from sim2real.rig.specs.task import TaskSpec


@dataclass(frozen=True)
class Reason:
    """Why a rig is stopped. One that disarms holds until the rig is armed again."""

    word: str
    why: str
    disarms: bool = True


INVALID = Reason("invalid", "the command is not a finite number")


def not_supplied(name: str) -> Reason:
    why = f"the supplied reading {name} is missing, stale or not a number"
    return Reason("no_" + re.sub(r"\W", "_", name), why)


class Guard(ABC):
    """Checks commands last, and may change them. Its state is in the belief's memory."""

    reasons: list[Reason]

    @abstractmethod
    def filter(self, belief: Belief, asked: Signals, last: Signals) -> tuple[Signals, list[Array]]:
        """The commands that it allows after `last`, and where each of its `reasons` holds."""


class Guarded(ABC):
    """One of a rig's `features` that brings a guard with it."""

    @abstractmethod
    def make_guard(
        self, rig: TaskSpec, params: Params, settings: Settings, count: int
    ) -> Guard: ...


class Safety:
    """The rig's half of the control step, for a batch: its limits, its guard and its stops.

    Args:
        on_task: False in an experiment or by hand, which skips the stops that belong to the task.
        course: Each world's, for `belief.course`. By default, the rig's first.
    """

    holding: State[Array]  # the stop that is in force, as an index into `reasons`
    _belief: State[Belief]
    _safe: State[Signals]  # what a stop sends, or settles to
    _last: State[Signals]  # what was last sent; NaN if the motors are at rest

    def __init__(
        self,
        rig: TaskSpec,
        params: Params,
        settings: Settings,
        count: int = 1,
        on_task: bool = True,
        course: Signals | None = None,
    ) -> None:
        self._rig = rig
        self._belief = rig.new_belief(params, settings.completed(params), count, course)
        self.on_task = on_task
        own = [Reason(word, stop.why, stop.disarms) for word, stop in rig.stops.items()]
        own = [*map(not_supplied, rig.supplied), *own]
        guarded = rig.feature(Guarded)  # type: ignore[type-abstract]
        self._guard = guarded.make_guard(rig, params, settings, count) if guarded else None
        self.settling = settling_of(rig, params, settings)
        self.reasons = (None, INVALID, *own, *(self._guard.reasons if self._guard else ()))
        self._disarming = [n for n, reason in enumerate(self.reasons) if reason and reason.disarms]
        self.holding = np.zeros(count, int)
        safes = {name: command.safe for name, command in rig.commands.items()}
        self._held_at = {name: safe for name, safe in safes.items() if isinstance(safe, str)}
        self._safe = {n: np.full(count, 0.0 if n in self._held_at else safes[n]) for n in safes}
        slews = {name: command.slew / settings.rate for name, command in rig.commands.items()}
        self._largest_change = {name: step for name, step in slews.items() if np.isfinite(step)}
        remembered = rig.commands if guarded else self._largest_change
        self._last = {name: np.full(count, np.nan) for name in remembered}

    @property
    def disarmed(self) -> Array:
        return (self.holding[:, None] == self._disarming).any(axis=1)

    def reason(self, row: int = 0) -> Reason | None:
        return self.reasons[self.holding[row]]

    def reset(self, rows: Array | None = None) -> None:
        """Lift every stop and forget the run so far, in `rows` or everywhere."""
        rows = np.arange(len(self.holding)) if rows is None else rows
        self.holding[rows] = self._belief.ticks[rows] = 0
        self._belief.memory.clear(rows)
        self.slew_from_rest(rows)

    def slew_from_rest(self, rows: Array | slice = slice(None)) -> None:
        """The last command did not stay in force, so the next starts from the safe one."""
        for last in self._last.values():
            last[rows] = np.nan

    def filter(self, readings: Signals, requested: Signals) -> Signals:
        """The command that may go to the motors. Call it once for each reading."""
        rig, belief = self._rig, self._belief
        # Taken at the moment of a stop and then held, or a sagging arm would be followed down.
        was_free = self.holding == 0
        for name, reading in self._held_at.items():
            takes_over = was_free & np.isfinite(readings[reading])
            self._safe[name] = np.where(takes_over, readings[reading], self._safe[name])

        valid = _all_finite(requested)
        belief.readings = readings
        belief.requested = {
            name: np.where(valid, np.clip(requested[name], *command.range), self._safe[name])
            for name, command in rig.commands.items()
        }
        before = {
            n: np.where(np.isnan(last), self._safe[n], last) for n, last in self._last.items()
        }
        for name, step in self._largest_change.items():
            last = before[name]
            # A joint that starts beyond a limit may stay there, rather than be made to move.
            low, high = rig.commands[name].range
            asked = np.clip(requested[name], np.minimum(low, last), np.maximum(high, last))
            asked = np.where(valid, asked, self._safe[name])
            belief.requested[name] = np.clip(asked, last - step, last + step)
        allowed = belief.requested | rig.guard(belief) if rig.guard else belief.requested
        faults: list[Array] = []
        if self._guard:
            guarded, faults = self._guard.filter(belief, allowed, before)
            allowed = allowed | guarded
        belief.ticks += 1

        stops = {
            word: stop.when(belief) if self.on_task or stop.in_experiments else np.zeros_like(valid)
            for word, stop in rig.stops.items()
        }
        missing = [~np.isfinite(readings[name]) & self.on_task for name in rig.supplied]
        # A missing reading spoils the command too, and is the cause to name.
        invalid = reduce(np.logical_and, [~each for each in missing], ~valid)
        causes = np.column_stack([invalid, *missing, *stops.values(), *faults])
        first = np.where(causes.any(axis=1), causes.argmax(axis=1) + 1, ~_all_finite(allowed))
        self.holding = np.where(self.disarmed, self.holding, first)
        may_move, halt = self.holding == 0, self._halt(was_free, before)
        sent = {name: np.where(may_move, allowed[name], halt[name]) for name in rig.commands}
        self._last = {name: sent[name].copy() for name in self._last}
        return sent

    def _halt(self, was_free: Array, last: Signals) -> Signals:
        """What a stop sends at this tick."""
        if not self.settling:
            return self._safe
        for name, pose in self.settling.pose(
            self._belief.memory, self._belief.readings, last
        ).items():
            self._safe[name] = np.where(was_free, pose, self._safe[name])
        return self._safe | self.settling.towards(self._safe, last)


def _all_finite(signals: Signals) -> Array:
    return reduce(np.logical_and, map(np.isfinite, signals.values()))
