"""The commands that someone's keys ask for, in place of the policy's."""

import math
from collections.abc import Mapping

from sim2real.core.signals import Sample
from sim2real.deploy.graph.setup import Setup
from sim2real.rig.mobile import Mobile
from sim2real.rig.steering import Steering
from sim2real.rig.terms import Command

PUSH_LASTS = 0.3  # s after its message, so that a `drive` that freezes moves nothing
SILENCE_LIMIT = 1.0  # s without a message, after which the hand has gone
MOTION = ("speed", "yaw_rate")
BEYOND_REACH = 100.0  # m/s or rad/s, which a rig's caps cut down to the most that it can do
SWEEP_TIME = 6.0  # s in which a full push takes a servo through its range
LEAD = 0.1  # of that range: how far keys may take a target ahead of its joint


class Hand:
    """A push is from −1 to 1. What it means depends on the rig:

    - what its `Steering` says, if it has one;
    - for a `Mobile` rig, that share of its top speed or yaw rate;
    - for a servo's command, a speed at which its target moves;
    - for any other command, that share of the way from its safe value to its limit.

    Attributes:
        holder: Whoever is steering, if anyone.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup, self._rig = setup, setup.rig
        self._steering = setup.rig.feature(Steering)
        self._mobile = None if self._steering else setup.rig.feature(Mobile)
        self.is_mobile = self._mobile is not None
        self.holder: object = None
        self._pushes: Sample = {}
        self._heard_at = -math.inf
        self._targets: Sample = {}  # of the servos

    @property
    def axes(self) -> tuple[str, ...]:
        if self._steering or self._mobile:
            return self._steering.axes if self._steering else MOTION
        commands = self._rig.commands.items()
        return tuple(name for name, each in commands if all(map(math.isfinite, each.range)))

    def take(self, holder: object, pushes: Mapping[str, float], at: float) -> None:
        if holder is not self.holder:
            self._targets = {}
        self.holder, self._heard_at = holder, at
        self._pushes = {axis: _within(push, -1, 1) for axis, push in pushes.items()}

    def has_gone(self, now: float) -> bool:
        return self.holder is not None and now - self._heard_at > SILENCE_LIMIT

    def rest(self) -> None:
        """The rig is stopped, so each servo will go on from where that holds it."""
        self._targets = {}

    def command(self, readings: Sample, safe: Sample, now: float) -> Sample:
        is_fresh = now - self._heard_at < PUSH_LASTS
        pushes = {axis: self._pushes.get(axis, 0.0) * is_fresh for axis in self.axes}
        if self._steering:
            return self._rig.with_defaults(self._steering.command_for(pushes, readings))
        if self._mobile:
            return self._rolling(self._mobile, pushes, readings) if any(pushes.values()) else safe
        commands = self._rig.commands
        return {
            name: self._pushed(name, commands[name], pushes.get(name, 0.0), rest, readings)
            for name, rest in safe.items()
        }

    def _rolling(self, mobile: Mobile, pushes: Sample, readings: Sample) -> Sample:
        params, settings = self._setup.params, self._setup.settings
        flat_out = {axis: push * BEYOND_REACH for axis, push in pushes.items()}
        strongest = mobile.command_for(flat_out, readings, params, settings)
        for name, value in strongest.items():
            strongest[name] = _within(value, *self._rig.commands[name].range)
        top = mobile.motion_of(strongest, readings, params)
        motion = {axis: push * abs(top[axis]) for axis, push in pushes.items()}
        return self._rig.with_defaults(mobile.command_for(motion, readings, params, settings))

    def _pushed(
        self, name: str, command: Command, push: float, safe: float, readings: Sample
    ) -> float:
        low, high = command.range
        if not isinstance(command.safe, str):
            return safe + abs(push) * ((high if push > 0 else low) - safe) if push else safe
        # The target stays where it was left. Following the reading, a servo would sag.
        target = self._targets.setdefault(name, safe)
        if push:
            speed = min((high - low) / SWEEP_TIME, command.slew)
            moved = target + push * speed / self._setup.settings.rate
            # Else it would run on past a joint that is held back, and the opposite key seem dead.
            at, lead = readings[command.safe], LEAD * (high - low)
            low, high = max(low, at - lead), min(high, at + lead)
            self._targets[name] = _within(moved, min(low, target), max(high, target))
        return self._targets[name]


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
