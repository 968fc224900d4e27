"""Teleoperation: turns the axes of `sim2real drive` into commands, in place of the policy's."""

import math
from collections.abc import Mapping

from sim2real.core.signals import Sample
from sim2real.deploy.graph.setup import Setup
from sim2real.rig.mobile import Mobile
from sim2real.rig.steering import Steering

INPUT_TIMEOUT = 0.3  # s after its message, so that a `drive` that freezes moves nothing
SILENCE_LIMIT = 1.0  # s without a message, after which the client counts as gone
MOTION = ("speed", "yaw_rate")
HUGE_SPEED = 100.0  # m/s or rad/s, which the rig's limits clip to its top speed
SWEEP_TIME = 6.0  # s in which a full axis value takes a servo through its range
LEAD = 0.1  # of that range: how far keys may take a target ahead of its joint


class Teleop:
    """Each axis has a value from −1 to 1. What it means depends on the rig:

    - what its `Steering` says, if it has one;
    - for a `Mobile` rig, that fraction of its top speed or yaw rate;
    - for a servo's command, a speed at which its target moves;
    - for any other command, that fraction of the way from its safe value to its limit.

    Attributes:
        client: Whoever is steering, if anyone.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup, self._rig = setup, setup.rig
        self._steering = setup.rig.feature(Steering)
        self._mobile = None if self._steering else setup.rig.feature(Mobile)
        self.client: object = None
        self._axis_values: Sample = {}
        self._received_at = -math.inf
        self._targets: Sample = {}  # of the servos

    @property
    def axes(self) -> tuple[str, ...]:
        if self._steering or self._mobile:
            return self._steering.axes if self._steering else MOTION
        commands = self._rig.commands.items()
        return tuple(name for name, each in commands if all(map(math.isfinite, each.range)))

    def top_speed(self, readings: Sample) -> float | None:
        """In m/s, for a `Mobile` rig."""
        ahead = {"speed": 1.0, "yaw_rate": 0.0}
        return self._top_motion(self._mobile, ahead, readings)["speed"] if self._mobile else None

    def take(self, client: object, axis_values: Mapping[str, float], at: float) -> None:
        if client is not self.client:
            self._targets = {}
        self.client, self._received_at = client, at
        self._axis_values = {axis: _clip(push, -1, 1) for axis, push in axis_values.items()}

    def has_gone(self, now: float) -> bool:
        return self.client is not None and now - self._received_at > SILENCE_LIMIT

    def rest(self) -> None:
        """The rig is stopped, so each servo will go on from where that holds it."""
        self._targets = {}

    def command(self, readings: Sample, safe: Sample, now: float) -> Sample:
        is_fresh = now - self._received_at < INPUT_TIMEOUT
        axis_values = {axis: self._axis_values.get(axis, 0.0) * is_fresh for axis in self.axes}
        if self._steering:
            return self._rig.with_defaults(self._steering.command_for(axis_values, readings))
        if not self._mobile:
            return {
                name: self._axis_command(name, axis_values.get(name, 0.0), rest, readings)
                for name, rest in safe.items()
            }
        is_pushed = any(axis_values.values())
        return self._drive_command(self._mobile, axis_values, readings) if is_pushed else safe

    def _drive_command(self, mobile: Mobile, axis_values: Sample, readings: Sample) -> Sample:
        params, settings = self._setup.params, self._setup.settings
        top = self._top_motion(mobile, axis_values, readings)
        motion = {axis: push * abs(top[axis]) for axis, push in axis_values.items()}
        return self._rig.with_defaults(mobile.command_for(motion, readings, params, settings))

    def _top_motion(self, mobile: Mobile, axis_values: Sample, readings: Sample) -> Sample:
        params, settings = self._setup.params, self._setup.settings
        flat_out = {axis: push * HUGE_SPEED for axis, push in axis_values.items()}
        strongest = mobile.command_for(flat_out, readings, params, settings)
        for name, value in strongest.items():
            strongest[name] = _clip(value, *self._rig.commands[name].range)
        return mobile.motion_of(strongest, readings, params)

    def _axis_command(self, name: str, push: float, safe: float, readings: Sample) -> float:
        command = self._rig.commands[name]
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
            self._targets[name] = _clip(moved, min(low, target), max(high, target))
        return self._targets[name]


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
