"""What the policy sees, what it is paid for, and how it is scored."""

import numpy as np

from sim2real import Array, Belief, Score, Signals, World

from .robot import SIDES, WHEEL_RADIUS, Joystick

SETTLING = 1.5  # s allowed for reaching a new speed
STEADY_HEIGHT = 0.08  # m up the body: the point that a jerk of the wheels leaves still


def reset(world: World, rows: Array) -> None:
    world.position("pitch")[rows] = world.rng.uniform(-0.1, 0.1, len(rows))


def observe(belief: Belief) -> Signals:
    """The wheels' angles are left out: they grow without end, and balance does not need them."""
    readings = belief.readings
    wheels = (readings["left_speed"] + readings["right_speed"]) / 2
    speed = WHEEL_RADIUS * (wheels + readings["pitch_rate"])
    too_fast = speed + STEADY_HEIGHT * readings["pitch_rate"] - readings["asked_speed"]
    tilt = {name: readings[name] for name in ("pitch", "pitch_rate", "yaw_rate")}
    return tilt | {"speed": speed, "too_fast": too_fast} | belief.action


def speed_error(world: World) -> Array:
    yaw = world.position("yaw")
    forward = world.velocity("x") * np.cos(yaw) + world.velocity("y") * np.sin(yaw)
    return forward - world.part(Joystick).speed


def body_speed_error(world: World) -> Array:
    """To speed up, the wheels must first go back. Paid on their speed, a learner never dares."""
    return speed_error(world) + STEADY_HEIGHT * world.velocity("pitch")


def settled_speed_error(world: World) -> Array:
    return np.where(world.part(Joystick).held > SETTLING, speed_error(world), np.nan)


def action_change(world: World) -> Array:
    left, right = (world.action[side] - world.previous_action[side] for side in SIDES)
    return left**2 + right**2


def critic(world: World) -> Signals:
    return {"speed_error": body_speed_error(world), "pitch": world.position("pitch")}


REWARDS = {
    "alive": (1.5, lambda world: ~world.failed),
    "speed": (-2.0, lambda world: np.minimum(np.abs(body_speed_error(world)), 0.5)),
    "turning": (-0.1, lambda world: np.minimum(np.abs(world.velocity("yaw")), 3)),
    "action_change": (-0.2, action_change),
}
SCORES = {
    "stayed_up": Score(lambda world: ~world.failed, good=(0.95, 1), phrase="it stayed up in"),
    "speed_error": Score(settled_speed_error, during="rms", good=(0, 0.05), unit="m/s"),
}
