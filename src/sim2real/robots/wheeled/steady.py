"""What a wheeled robot does in steady motion, by its params. Controllers may rely on this.

The formulas leave out tyre slip, so they suit feed-forward and not prediction.
"""

import math
from dataclasses import dataclass

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.core.units import GRAVITY
from sim2real.robots.wheeled.kinds import Kind, motors_of

CREEP = 0.01  # m/s, below which a command fades to 0
SLOWEST_STEERED = 0.1  # m/s. Below it, the steering is set as if for this speed.


@dataclass(frozen=True)
class Limits:
    """What a robot can do, by its nominal parameters.

    Attributes:
        speed, reverse_speed: At full command, in m/s.
        yaw_rate: The fastest steady turn, in rad/s.
        curvature: Of the tightest turn, in 1/m. Infinite if it can turn on the spot.
        grip: The most acceleration that the tyres can give in any direction, in m/s².
        acceleration: From rest at full command, in m/s².
        speed_lag, turn_lag: The time constants of speed and of yaw rate, in s, without `delay`.
    """

    speed: float
    reverse_speed: float
    yaw_rate: float
    curvature: float
    grip: float
    acceleration: float
    speed_lag: float
    turn_lag: float


def limits(kind: Kind, p: Params) -> Limits:
    steered, mass = kind == "ackermann", moving_mass(kind, p)
    grip = GRAVITY * (min(p["grip"], p["front_grip"]) if steered else p["grip"])
    speed, reverse = (
        p["top_speed"] * max(share * (1 - p["battery_sag"]) - _rolling_friction(p), 0.01)
        for share in (1, p["reverse"])
    )
    gain = p["stall_force"] / p["top_speed"] * (1 + p["braking"]) / 2  # N·s/m, at half duty
    if steered:
        lock = p["steering_limit"] * (1 - abs(p["steering_asymmetry"])) - abs(p["steering_trim"])
        curvature = math.tan(max(lock, 0.01)) / p["wheelbase"]
        yaw_rate = min(speed * curvature, math.sqrt(grip * curvature))
        turn_lag = p["steering_lag"] + 0.25 / p["steering_rate"]
    else:
        half_track, curvature = p["track"] * p["track_factor"] / 2, math.inf
        spinning = speed - p["top_speed"] * p["scrub_friction"] / p["stall_force"]
        yaw_rate = p["spin_ratio"] * max(spinning, 0.01) / half_track
        turning_mass = p["mass"] * (p["gyration"] / half_track) ** 2 + 2 * p["rotating_mass"]
        turn_lag = p["motor_lag"] + p["spin_ratio"] * turning_mass / gain
    acceleration = min(min(p["stall_force"], p["force_limit"]) / mass, grip)
    speed_lag = p["motor_lag"] + mass / gain
    return Limits(speed, reverse, yaw_rate, curvature, grip, acceleration, speed_lag, turn_lag)


def commands_for(
    kind: Kind, speed: Array, yaw_rate: Array, p: Params, acceleration: Array | float = 0.0
) -> Signals:
    """The commands for a forward speed (m/s), a yaw rate (rad/s) and an acceleration (m/s²)."""
    push = acceleration * moving_mass(kind, p) / p["stall_force"]
    if kind == "ackermann":
        rolling = np.where(speed < 0, -1, 1) * np.maximum(np.abs(speed), SLOWEST_STEERED)
        understeer = (1 / p["front_cornering"] - 1 / p["cornering"]) / GRAVITY
        angle = p["wheelbase"] * yaw_rate / rolling + max(understeer, 0) * speed * yaw_rate
        scrub = p["scrub_friction"] / p["stall_force"] * np.minimum(angle * angle, 0.25)
        throttle = _motor_command(speed, push + scrub * _direction(speed), p)
        return {"throttle": throttle, "steering": _steering_command(angle, p)}
    turning = yaw_rate * p["track"] * p["track_factor"] / 2
    scrub = turning / p["top_speed"] * (1 / p["spin_ratio"] - 1)
    scrub = scrub + p["scrub_friction"] / p["stall_force"] * _direction(turning)
    # Turning comes first: the outer motor must have some duty left for it.
    spare = 1 - p["battery_sag"] - _rolling_friction(p) - np.abs(turning / p["top_speed"] + scrub)
    spare, share = np.maximum(spare, 0), speed / p["top_speed"]
    push = np.clip(push + share, -spare * p["reverse"], spare) - share
    faster = p["speed_difference"] / 2
    return {
        "left": _motor_command(speed - turning, push - scrub, p, 1 + faster),
        "right": _motor_command(speed + turning, push + scrub, p, 1 - faster),
    }


def moving_mass(kind: Kind, p: Params) -> float:
    """In kg, with the inertia of the motors and wheels."""
    return p["mass"] + p["rotating_mass"] * len(motors_of(kind))


def _rolling_friction(p: Params) -> float:
    """As a share of the stall force."""
    caster = p["caster_friction"] if "caster_friction" in p.parameters else 0
    return p["friction"] + caster / p["stall_force"]


def _direction(speed: Array) -> Array:
    return np.clip(speed / CREEP, -1, 1)


def _motor_command(speed: Array, load: Array, p: Params, strength: float = 1) -> Array:
    """Inverts `Motors` for a speed (m/s) against a load, which is a share of the stall force."""
    share = speed / p["top_speed"]
    needed = p["braking"] * share + _rolling_friction(p) * _direction(speed) + load
    strengths = strength * np.where(needed < 0, p["reverse"], 1)
    slope = np.maximum(strengths - (1 - p["braking"]) * share * np.sign(needed), 0.01)
    duty = np.clip(needed / slope, -1, 1)
    for _ in range(2):  # the battery sags with the duty
        sagged = np.maximum(slope - strengths * p["battery_sag"] * np.abs(duty), 0.01)
        duty = np.clip(needed / sagged, -1, 1)
    return p["dead_zone"] * np.clip(100 * duty, -1, 1) + (1 - p["dead_zone"]) * duty


def _steering_command(angle: Array, p: Params) -> Array:
    shaped = (angle - p["steering_trim"]) / p["steering_limit"]
    servo = np.clip(shaped, -1, 1)
    for _ in range(3):
        gain = 1 + p["steering_curve"] * (1 - servo * servo) + p["steering_asymmetry"] * servo
        servo = np.clip(shaped / gain, -1, 1)
    return servo
