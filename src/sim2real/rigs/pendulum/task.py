"""Swinging up and balancing: the starts, the reward, and what counts as balanced."""

import numpy as np

from sim2real import Array, Curriculum, Mirror, Score, Signals, World
from sim2real.rigs.pendulum.hardware import HARD_STOP, SOFT_LIMIT, from_upright, small_swing_period

UPRIGHT, SLOW, CATCH = np.radians(15), 4.0, 1.0  # rad and rad/s; s balanced without a break
START_ARM = 0.7 * SOFT_LIMIT  # rad, either way
START_SWING, START_LEAN = 0.05, 0.1  # rad, either way, about hanging and about upright
# In training, these worlds start upright and fail by falling, so that balance is not rare.
HOLDING_SHARE, FALLEN = 0.125, np.radians(40)

CURRICULUM = Curriculum(
    full_from=0.1,
    eased=("tick_delay", "lag", "delay", "staleness", "encoder_lag"),
    from_zero=True,
    first_level=0.5,
    near_nominal=0.1,
    never_pulled=("angle_bias",),
)
KNOWN_TO_CRITIC = (
    *("delay", "tick_delay", "lag", "staleness", "encoder_lag", "tick_lateness", "angle_bias"),
    *("arm_gain", "accel_limit", "speed_cap", "reversal_kick", "com", "friction_scale"),
)
MIRROR = Mirror(
    negated=(
        *("arm", "sin", "arm_speed", "pendulum_speed", "action", "zero_error", "fine_lean"),
        *("fine_speed", "true_sin", "true_speed", "angle_bias"),
    ),
    same=("cos", "speed_squared", "true_cos", "holding", *KNOWN_TO_CRITIC),
)


def is_holding(world: World) -> Array:
    return world.scenario.training & (np.arange(world.count) + 1 <= HOLDING_SHARE * world.count)


def reset(world: World, rows: Array) -> None:
    if (world.scenario.randomise or world.scenario.training) and not world.scenario.experiment:
        arm, swing = world.rng.uniform(-1, 1, (2, len(rows)))
        upright, hanging = np.pi + START_LEAN * swing, START_SWING * swing
        world.position("arm")[rows] = START_ARM * arm
        world.position("pendulum")[rows] = np.where(is_holding(world)[rows], upright, hanging)


def lean(world: World) -> Array:
    return from_upright(world.position("pendulum"))


def spin(world: World) -> Array:
    return world.velocity("pendulum")


def energy_error(world: World) -> Array:
    """How far the energy is from that of resting at the top: 1 when hanging, and at most."""
    kinetic = (spin(world) * small_swing_period(world.params) / (2 * np.pi)) ** 2 / 4
    return np.minimum(np.abs(kinetic + (np.cos(lean(world)) - 1) / 2), 1)


# Upstream's, and a cost for the wrong energy, which PPO needs to find the swing-up.
REWARDS = {
    "alive": (15.0, lambda world: np.ones(world.count)),  # or it would pay to end an episode early
    "held": (5.0, lambda world: (np.abs(lean(world)) <= UPRIGHT) & (np.abs(spin(world)) <= 2)),
    "still": (5.0, lambda world: np.exp(-(lean(world) ** 2) / 0.09 - world.velocity("arm") ** 2)),
    "lean": (-1.0, lambda world: lean(world) ** 2),
    "spin": (-0.001, lambda world: spin(world) ** 2),
    "arm": (-0.5, lambda world: world.position("arm") ** 2),
    "arm_speed": (-0.005, lambda world: world.velocity("arm") ** 2),
    "action": (-0.2, lambda world: world.action["action"] ** 2),
    "energy": (-5.0, energy_error),
}
FAILURES = {
    "crashed": lambda world: np.abs(world.position("arm")) >= HARD_STOP,
    "lost": lambda world: is_holding(world) & (np.abs(lean(world)) > FALLEN),
}


def critic(world: World) -> Signals:
    angle = {"true_sin": np.sin(lean(world)), "true_cos": np.cos(lean(world))}
    return angle | {"true_speed": spin(world), "holding": is_holding(world)}


def is_balanced(pendulum: Array, speed: Array) -> Array:
    return (np.abs(from_upright(pendulum)) <= UPRIGHT) & (np.abs(speed) <= SLOW)


def balanced(world: World) -> Array:
    return is_balanced(world.position("pendulum"), spin(world))


def catch_time(world: World) -> Array:
    """The start of the first whole balanced second; inf until there has been one."""
    memory = world.memory
    since = np.where(memory["since"] > 0, memory["since"], world.time)
    memory["since"] = np.where(balanced(world), since, 0)
    first_catch = (memory["catch"] == 0) & balanced(world) & (world.time - since >= CATCH)
    memory["catch"] = np.where(first_catch, since, memory["catch"])
    return np.where(memory["catch"] > 0, memory["catch"], np.inf)


def once_caught(world: World, values: Array) -> Array:
    return np.where(balanced(world) & (world.memory["catch"] > 0), np.abs(values), np.nan)


SCORES = {
    "balanced": Score(balanced, during="share", good=(0.88, 1), phrase="it was balanced"),
    "catch_time": Score(catch_time, across="median", unit="s"),
    "caught": Score(lambda world: world.memory["catch"] > 0),
    "crashed": Score(lambda world: world.outcome == "crashed", good=(0, 0), phrase="it crashed in"),
    "failed": Score(lambda world: world.failed),
    "furthest_arm": Score(
        lambda world: np.abs(world.position("arm")), during="max", across="max", unit="rad"
    ),
    "calm_action": Score(lambda world: once_caught(world, world.action["action"]), during="mean"),
    "calm_arm_speed": Score(
        lambda world: once_caught(world, world.velocity("arm")), during="mean", unit="rad/s"
    ),
}
