"""The pendulum's observation, its three action modes, and the guard that brakes its arm."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from sim2real import Array, Belief, Settings, Signals, Stop
from sim2real.rigs.pendulum import hardware
from sim2real.rigs.pendulum.hardware import FULL_ACCELERATION, SOFT_LIMIT, from_upright

FULL_SPEED = 3.5  # rad/s, in velocity mode
SPEED_CORRECTION = 0.1  # share of the measured speed that corrects the commanded one, each tick
FULL_DELTA = 0.10  # rad a tick, in position mode
FINE_LEAN, FINE_SPEED, ZERO_TIME = 0.15, 3.0, 0.7  # rad, rad/s and s
KEPT_PUSHES = 4
LAST_RESORT = hardware.HARD_STOP - math.radians(3)


class PendulumSettings(Settings):
    rate: float = Field(ge=10, le=250, description="Commands a second")
    mode: Literal["accel", "velocity", "position"] = Field(
        "accel", description="What an action sets: the arm's acceleration, speed or change of angle"
    )
    smoothing: int = Field(1, ge=1, le=16, description="How many actions are averaged")
    extras: bool = Field(False, description="Also observe the zero error and magnified states")
    firmware_model: bool = Field(True, description="Simulate counts, not the truth plus noise")


def observe(belief: Belief) -> Signals:
    readings, theta = belief.readings, from_upright(belief.readings["pendulum"])
    angles = {"arm": readings["arm"], "sin": np.sin(theta), "cos": np.cos(theta)}
    speeds = {name: readings[name] for name in ("arm_speed", "pendulum_speed")}
    return angles | speeds | belief.action


def remember(belief: Belief[PendulumSettings]) -> Signals:
    if not belief.settings.extras:
        return {}
    theta, speed = from_upright(belief.readings["pendulum"]), belief.readings["pendulum_speed"]
    held = (np.abs(theta) < FINE_LEAN) & (np.abs(speed) < FINE_SPEED / 2)
    zero = belief.memory["zero_error"]
    zero = zero + held * (theta - zero) / (ZERO_TIME * belief.settings.rate)
    return {
        "zero_error": zero,  # of the encoder, which shows as the mean lean while balanced
        # Magnified near upright, where small differences matter.
        "fine_lean": np.tanh((theta - zero) / FINE_LEAN) * np.maximum(np.cos(theta), 0),
        "fine_speed": np.tanh(speed / FINE_SPEED),
        "speed_squared": speed**2,  # stands in for kinetic energy
    }


def act(belief: Belief[PendulumSettings]) -> Signals:
    settings, memory, arm = belief.settings, belief.memory, belief.readings["arm"]
    action = memory.push("actions", belief.action["action"], settings.smoothing).mean(axis=1)
    zero = np.zeros(len(action))
    if settings.mode == "position":
        start = np.where(belief.ticks == 0, arm, belief.requested["target"])
        target = np.clip(start + FULL_DELTA * action, -SOFT_LIMIT, SOFT_LIMIT)
        return {"acceleration": zero, "target": target, "mode": zero + hardware.POSITIONING}

    wanted = FULL_ACCELERATION * action
    if settings.mode == "velocity":
        wanted = settings.rate * (FULL_SPEED * action - memory["speed"])
    wanted = np.clip(wanted, -FULL_ACCELERATION, FULL_ACCELERATION)
    wanted = np.where((np.abs(arm) >= SOFT_LIMIT) & (wanted * arm > 0), 0, wanted)
    memory.push("pushes", wanted, KEPT_PUSHES)  # for the tutor
    speed = np.clip(memory["speed"] + wanted / settings.rate, -FULL_SPEED, FULL_SPEED)
    memory["speed"] = speed + SPEED_CORRECTION * (belief.readings["arm_speed"] - speed)
    return {"acceleration": wanted, "target": zero, "mode": zero + hardware.ACCELERATING}


def guard(belief: Belief[PendulumSettings]) -> Signals:
    """Brakes the arm whenever, after the worst delay, the weakest brake would only just do."""
    low, high, tick = belief.params.lowest, belief.params.highest, 1 / belief.settings.rate
    delay = hardware.longest_delay(belief.params, tick)
    delay += hardware.SPEED_WINDOW / 2 + tick + 3 * high["tick_lateness"]
    brake = low["arm_gain"] * min(low["accel_limit"], FULL_ACCELERATION)

    def reach(speed: Array, push: Array) -> Array:
        """How much further out (rad) the arm may go if it is told to brake at the next tick."""
        peak = np.maximum(np.minimum(speed + push * delay, high["speed_cap"]), speed)
        travel = peak * delay - (peak - speed) ** 2 / (2 * push)
        return np.maximum(travel + np.maximum(peak, 0) ** 2 / (2 * brake), 0)

    arm, speed = belief.readings["arm"], belief.readings["arm_speed"]
    wanted = belief.requested["acceleration"]
    unseen = belief.memory.push("unseen", wanted, math.ceil(delay / tick))  # in any reading yet
    for side in -1, 1:
        push = high["arm_gain"] * np.maximum((side * unseen).max(axis=1), 1e-6)
        near = side * arm + reach(side * speed, push) > LAST_RESORT
        most = np.where(side * speed > 0, -FULL_ACCELERATION, 0)
        wanted = np.where(near, side * np.minimum(side * wanted, most), wanted)
    unseen[:, 0] = wanted
    return {"acceleration": wanted}


STOPS = {
    "invalid": Stop(
        lambda belief: ~np.isfinite(np.stack(list(belief.readings.values()))).all(axis=0),
        "a reading is not a finite number",
    ),
    "limit": Stop(
        lambda belief: np.abs(belief.readings["arm"]) > LAST_RESORT,
        "the arm is past its limit; centre it before arming again",
    ),
}
