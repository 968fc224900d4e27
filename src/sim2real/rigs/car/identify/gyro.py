"""The car's turning, from its gyro's raw readings. No model of the car comes into it."""

import math

import numpy as np

from sim2real import Array, Sample, Signals
from sim2real.rigs.car.hardware import TICK

SETTLING = 0.5  # s after a command takes effect, by when any car's motion is steady
HANDLED = 0.03  # rad/s from the usual, beyond which someone is moving a car that should stand


def has_gyro(reading: Sample) -> bool:
    return math.isfinite(reading["gyro"])


def bias_of(seconds: Array, signals: Signals) -> float:
    """What the gyro read (rad/s) while the car stood still. NaN if it never did."""
    rates = signals["gyro"][_should_stand(seconds, signals) & np.isfinite(signals["gyro"])]
    if not len(rates):
        return math.nan
    usual = np.percentile(rates, 50, method="nearest")
    return float(rates[np.abs(rates - usual) < HANDLED].mean())


def own_yaw_rate(seconds: Array, signals: Signals) -> Array:
    """rad/s without the bias. NaN where it is not known, and where a hand turned the car."""
    rates = signals["gyro"] - bias_of(seconds, signals)
    return np.where(_should_stand(seconds, signals) & (np.abs(rates) > HANDLED), np.nan, rates)


def heading_of(seconds: Array, yaw_rate: Array) -> Array:
    """rad left of the start. NaN marks each gap, whose turning is missing from all that follows."""
    ticks = np.round(np.diff(seconds, prepend=seconds[0]) / TICK)
    turned = yaw_rate * ticks * TICK
    return np.where(np.isnan(turned), np.nan, np.nancumsum(turned))


def in_force(seconds: Array, signals: Signals) -> Array:
    """The left and right PWM that each reading shows applied; NaN if sent before the recording."""
    answered = seconds - signals["command_age"]  # NaN while the handshake's stop is in force
    rows = np.minimum(np.searchsorted(seconds, answered - TICK / 2), len(seconds) - 1)
    pwm = np.column_stack([signals["left"], signals["right"]])[rows]
    pwm[answered < -TICK / 2] = np.nan
    pwm[np.isnan(answered) | (signals["watchdog"] > 0)] = 0
    return pwm


def _should_stand(seconds: Array, signals: Signals) -> Array:
    driven = (in_force(seconds, signals) != 0).any(axis=1)
    return seconds - np.maximum.accumulate(np.where(driven, seconds, -np.inf)) > SETTLING
