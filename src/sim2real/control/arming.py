"""The arming state machine, which decides whether a command may reach the motors.

    DISARMED ──arm──► PREPARING ──the source is ready──► ARMED ◄──► ARMED, held by a stop
        ▲                 │                                │                  │
        └─────────────────┴─────── a stop that disarms ────┴──────────────────┘

It has no clock and no thread of its own: each event is a call, with the time (s) at which it came.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

from sim2real.control.safety import INVALID, Reason, Safety
from sim2real.control.settling import Settling
from sim2real.core.signals import Sample, Signals, batch_of_one, sample_at
from sim2real.rig.memory import Memory
from sim2real.rig.specs.robot import RobotSpec

State = Enum("State", ["DISARMED", "PREPARING", "ARMED"])
STALE_SENSORS = Reason("stale_sensors", "the sensors are stale: readings have stopped coming")
STALE_COMMAND = Reason("stale_command", "the command is stale: the policy is not answering")
MOST_WAITING = 100  # readings that no command has answered


@dataclass(frozen=True)
class Timeouts:
    """The longest that a command may stay in force after its reading, in seconds."""

    stale_after: float = math.inf  # then the motors are stopped
    disarm_after: float = math.inf  # then the rig is disarmed too


class Arming:
    """A command passes only while armed, and only if it answers a fresh reading.

    The safety stop has one, with the rig's `Safety`. The source has another, with none, as a second
    lock in case the safety stop itself fails.

    Args:
        on_change: Called with each new stop, and with None when a stop ends.
        settling: For a rig whose stops move. Its owner calls `settle` once a tick.

    Attributes:
        reason: The stop that is in force, if one is.
        halt: The safe command. A servo's is its position at the moment that the stop began,
            or else the present step of its settling.
    """

    def __init__(
        self,
        rig: RobotSpec,
        timeouts: Timeouts,
        safety: Safety | None = None,
        on_change: Callable[[Reason | None], None] = lambda reason: None,
        settling: Settling | None = None,
    ) -> None:
        self._rig, self._timeouts, self._safety, self._on_change = rig, timeouts, safety, on_change
        self.state = State.DISARMED
        self.reason: Reason | None = None
        self.halt: Sample = {}
        self._holds_a_reading = any(isinstance(each.safe, str) for each in rig.commands.values())
        self._waiting: dict[int, tuple[float, Sample]] = {}  # by stamp: when heard, and readings
        self._heard_at = self._answered_at = -math.inf
        self._settling, self._memory = settling, Memory(1)
        self._last: Sample = {}  # the settling commands that are in force, since it was armed
        self._pose: Signals = {}  # to which they would settle

    @property
    def settles(self) -> bool:
        """Whether commands have passed that a stop must ease into a safe pose."""
        return bool(self._last)

    @property
    def idle(self) -> Sample:
        """The command for an armed rig of which nothing is asked."""
        return self.halt | self._settling.idle if self._settling else self.halt

    def arm(self) -> bool:
        """Lift any stop. Returns false if the rig was armed and free already."""
        if self.state is not State.DISARMED and not self.reason:
            return False
        if self.state is State.DISARMED:
            self._prepare()
        self.reason = None
        if self._safety:
            self._safety.reset()
        return True

    def ready(self, now: float) -> None:
        """The source is ready for commands. Readings from before now are ignored."""
        if self.state is State.PREPARING:
            self.state, self._answered_at = State.ARMED, now
            self._waiting.clear()

    def unready(self) -> None:
        """The source is preparing again, as it does for each arming."""
        if self.state is State.ARMED:
            self._prepare()
            if self._safety:
                self._safety.reset()

    def stop(self, reason: Reason) -> None:
        """Hold or disarm, as `reason` says. Once disarmed, later reasons are ignored."""
        if self.state is not State.DISARMED:
            self.state = State.DISARMED if reason.disarms else self.state
            self._change(reason)

    def hear(self, stamp: int, readings: Sample, now: float) -> None:
        """Take in a reading, which a command may then answer."""
        self.watch(now)
        self._heard_at = now
        self._waiting[stamp] = now, readings
        if len(self._waiting) > MOST_WAITING:
            del self._waiting[next(iter(self._waiting))]
        # Following the readings during a stop would let a sagging arm sink to the table.
        follows = self._holds_a_reading and self.state is not State.DISARMED and not self.reason
        if follows or not self.halt:
            safe = sample_at(self._rig.safe_command(batch_of_one(readings)))
            safe |= self._last
            self.halt = safe if _is_finite(safe) else self.halt
        if follows and self._settling and self.halt:
            last = batch_of_one(self.halt)
            self._pose = self._settling.pose(self._memory, batch_of_one(readings), last)

    def settle(self) -> bool:
        """During a stop, move `halt` on by one tick. Returns false if it has nowhere to go."""
        if not (self._settling and self._last and self._pose and self.reason):
            return False
        before = self._last
        self._last = sample_at(self._settling.towards(self._pose, batch_of_one(before)))
        self.halt = self.halt | self._last
        return self._last != before

    def answer(
        self, stamp: int, requested: Sample, now: float, veto: Reason | None = None
    ) -> Sample | None:
        """The command to send in answer to a reading, or None if it must be `halt`.

        Args:
            veto: A stop that the caller has found, which holds for this reading.
        """
        self.watch(now)  # first, so that a process that was frozen does not carry on
        if self.state is not State.ARMED or stamp not in self._waiting:
            return None
        heard_at, readings = self._waiting[stamp]
        if heard_at < self._answered_at or now - heard_at > self._timeouts.stale_after:
            return None
        self._answered_at = heard_at
        command, reason = requested, None if _is_finite(requested) else INVALID
        if self._safety:
            if self.reason:
                self._safety.slew_from_rest()
            command = sample_at(
                self._safety.filter(batch_of_one(readings), batch_of_one(requested))
            )
            reason = self._safety.reason()
        if reason := max(reason, veto, key=_severity):
            self.stop(reason)
            return None
        self._change(None)
        if self._settling:
            self._last = {name: command[name] for name in self._settling.steps}
            self.halt = self.halt | self._last
        return command

    def watch(self, now: float) -> None:
        """Stop if the command in force has grown old. Call it often."""
        age, timeouts = now - self._answered_at, self._timeouts
        if self.state is State.ARMED and age > timeouts.stale_after:
            sensors_are_silent = now - self._heard_at > timeouts.stale_after / 2
            cause = STALE_SENSORS if sensors_are_silent else STALE_COMMAND
            self.stop(replace(cause, disarms=age > timeouts.disarm_after))

    def _prepare(self) -> None:
        """The rig may have been moved since its last command."""
        self.state, self._last, self._memory = State.PREPARING, {}, Memory(1)

    def _change(self, reason: Reason | None) -> None:
        if reason != self.reason:
            self.reason = reason
            self._on_change(reason)


def _severity(reason: Reason | None) -> int:
    return 0 if reason is None else 1 + reason.disarms


def _is_finite(command: Sample) -> bool:
    return all(map(math.isfinite, command.values()))
