"""Brushed DC motors on one battery, as every wheeled robot and the shipped car have them."""

from dataclasses import dataclass

import numpy as np

from sim2real.core.signals import Array

SIDE_SHARES = np.array([[0.5], [-0.5]])  # of a difference between the left and the right


@dataclass(frozen=True, kw_only=True)
class Motors:
    """One motor, or a left and a right one. With a duty d within ±1, each gives the torque

        gain · (free_speed − conduction · speed) − friction · sign(speed)

    Speeds and torques may be those of the shaft, or m/s and N at the tyre. An attribute has an
    entry for each world. A duty or a speed is motor × world.

    Attributes:
        no_load_speed: At full duty and a `battery` of 1.
        stall_torque: Of each motor, likewise.
        battery: Its voltage at rest, over the voltage at which those two are stated.
        sag: How much of that it loses with every motor at full duty.
        speed_difference: The fraction by which the left motor is faster than the right.
        stiction: The duty that it takes to start turning, beyond `friction`.
        stiction_fade: The speed by which most of the stiction has gone.
        friction: The duty that it takes to keep turning.
        dead_zone: The command below which the driver gives no duty.
        braking: 1 if the driver shorts the motor between pulses, and 0 if it lets it coast.
    """

    no_load_speed: Array
    stall_torque: Array
    stiction: Array
    stiction_fade: Array
    battery: Array | float = 1.0
    sag: Array | float = 0.0
    speed_difference: Array | float = 0.0
    friction: Array | float = 0.0
    dead_zone: Array | float = 0.0
    braking: Array | float = 1.0

    @property
    def gain(self) -> Array:
        """The torque that back-EMF takes away for each unit of speed."""
        return self.stall_torque / self.no_load_speed

    def duty(self, command: Array) -> Array:
        """What the driver makes of a command within ±1."""
        beyond = np.maximum(np.abs(command) - self.dead_zone, 0)
        return np.sign(command) * beyond / (1 - self.dead_zone)

    def supply(self, duty: Array) -> Array:
        """The battery's voltage under this load, in the units of `battery`."""
        return self.battery - self.sag * np.abs(duty).sum(axis=0) / len(duty)

    def free_speed(self, duty: Array) -> Array:
        """The speed at which back-EMF would cancel this duty."""
        faster = 1 + SIDE_SHARES * self.speed_difference if len(duty) == 2 else 1
        return duty * self.no_load_speed * self.supply(duty) * faster

    def conduction(self, duty: Array) -> Array:
        """The share of the time for which current can flow, and so back-EMF acts."""
        return self.braking + (1 - self.braking) * np.minimum(np.abs(duty), 1)

    def dry_friction(self, speed: Array) -> Array:
        """The most torque that friction gives at this speed."""
        sticking = self.stiction * np.exp(-np.square(speed / self.stiction_fade))
        return self.stall_torque * (self.friction + sticking)

    def scrub(self, spin_ratio: Array, lever: Array | float) -> Array:
        """The yaw damping that leaves a spinning robot `spin_ratio` of its free yaw rate.

        Args:
            spin_ratio: From 0 to 1.
            lever: The robot's yaw torque for a unit of opposite torque from both motors.
        """
        return self.gain * lever**2 / 2 * np.maximum(1 / spin_ratio - 1, 0)
