"""A controller that knows the true state and parameters, for a young network to copy.

With θ the lean from upright, α the arm's angle and u = α̈, its model is θ̈ = ω²·sin θ + c·u·cos θ.
"""

import numpy as np

from sim2real import Array, Belief, Signals, World, wrap_angle
from sim2real.rigs.pendulum.control import KEPT_PUSHES
from sim2real.rigs.pendulum.hardware import FULL_ACCELERATION, GRAVITY
from sim2real.rigs.pendulum.task import lean, spin

PUMP_GAIN = 1000.0  # rad/s² for each unit of energy and of speed
MOST_PUMP = 7.3  # times ω, in rad/s²: with more, the arm meets its speed cap within a swing
SPARE_ENERGY = 0.135  # aimed for beyond upright, to make up for friction
STIFFNESS, DAMPING = 0.06, 0.14  # times ω² and ω, that keep the arm near its centre while pumping
CATCH_LEAN = 0.42  # rad, within which it balances
ARM_POLE = 0.32  # times ω


def tutor(world: World, belief: Belief) -> Signals:
    values, tick = world.values, 1 / world.settings.rate
    moment = values["mass"] * values["com"]
    inertia = values["inertia"] + moment * values["com"]
    omega, coupling = np.sqrt(moment * GRAVITY / inertia), moment * values["arm_length"] / inertia

    # The state when the next command takes effect, after those that are on their way.
    delay = np.maximum(values["delay"], values["tick_delay"] * tick)
    delay = delay + values["staleness"] + values["lag"] + tick / 2
    arm, arm_speed = world.position("arm"), world.velocity("arm")
    theta, theta_speed = lean(world), spin(world)
    pushes = belief.memory.recent("pushes", KEPT_PUSHES) * values["arm_gain"][:, None]
    for age in reversed(range(KEPT_PUSHES)):
        step, push = np.clip(delay - tick / 2 - age * tick, 0, tick), pushes[:, age]
        fall = omega**2 * np.sin(theta) + coupling * push * np.cos(theta)
        arm, arm_speed = arm + (arm_speed + push * step / 2) * step, arm_speed + push * step
        theta, theta_speed = (
            theta + (theta_speed + fall * step / 2) * step,
            theta_speed + fall * step,
        )
    theta = wrap_angle(theta)

    state = arm, arm_speed / omega, theta, theta_speed / omega
    push = np.where(
        np.abs(theta) < CATCH_LEAN, balance(*state, omega, coupling), pump(*state, omega)
    )
    return {"action": np.clip(push / values["arm_gain"] / FULL_ACCELERATION, -1, 1)}


def pump(arm: Array, arm_speed: Array, theta: Array, theta_speed: Array, omega: Array) -> Array:
    """Speeds are divided by ω. The energy is −2 hanging and 0 upright, and grows by u·θ̇·cos θ."""
    energy = theta_speed**2 / 2 + np.cos(theta) - 1
    push = PUMP_GAIN * (SPARE_ENERGY - energy) * theta_speed * np.cos(theta)
    push = np.clip(push, -MOST_PUMP * omega, MOST_PUMP * omega)
    return push - omega**2 * (STIFFNESS * arm + DAMPING * arm_speed)


def balance(
    arm: Array, arm_speed: Array, theta: Array, theta_speed: Array, omega: Array, coupling: Array
) -> Array:
    """Speeds are divided by ω. The gains put two poles at −ω, and two at −ARM_POLE·ω."""
    # (s + 1)²·(s + pole)² = s⁴ + cubic·s³ + square·s² + linear·s + constant
    cubic, square = 2 + 2 * ARM_POLE, 1 + 4 * ARM_POLE + ARM_POLE**2
    linear, constant = ARM_POLE * cubic, ARM_POLE**2
    to_upright = (1 + square + constant) * theta + (cubic + linear) * theta_speed
    return omega**2 * (constant * arm + linear * arm_speed - to_upright / coupling)
