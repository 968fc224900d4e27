"""From the network's actions to each side's PWM."""

import numpy as np

from sim2real import Array, Belief, Signals
from sim2real.rigs.car.control.commands import record_command
from sim2real.rigs.car.control.heading import weave_damping
from sim2real.rigs.car.control.observation import LONGEST_SEARCH
from sim2real.rigs.car.control.settings import CarSettings

NEUTRAL = 0.05  # actions smaller than this stop the side
SPREAD_MARGIN = 4  # mean deviations of the commands' age, which are added to its mean
KICK_TICKS, KICK_EVERY = 3, 20  # enough for one to get through a busy link; again if it did not
KICK_GROWTH = 0.2  # the fraction by which kicks grow over a long search, as the car may be stuck


def act(belief: Belief[CarSettings]) -> Signals:
    """Whole PWM counts that skip the dead zone, so that a slowed side keeps turning."""
    settings, memory = belief.settings, belief.memory
    full_drive, least = settings.drive_range
    action = belief.action
    if settings.gyro and not settings.camera:  # a camera sees which way the line runs
        steering = weave_damping(belief)
        turned = {"left": action["left"] - steering, "right": action["right"] + steering}
        action = {side: np.clip(each, -1, 1) for side, each in turned.items()}
    forward = (action["left"] + action["right"]) / 2
    age = memory["usual_command_age"]
    if settings.gyro:
        age = age + SPREAD_MARGIN * memory["command_age_spread"]
    most = settings.full_speed_age / np.maximum(age, settings.full_speed_age)
    # Taken from both sides alike, which leaves the steering as it was asked for.
    too_fast = np.maximum(forward - most, 0)

    def to_pwm(action: Array) -> Array:
        counts = np.sign(action) * (least + np.abs(action) * (full_drive - least))
        return np.where(np.abs(action) < NEUTRAL, 0.0, np.round(counts))

    gains = {"left": 1 + settings.side_trim / 2, "right": 1 - settings.side_trim / 2}
    wanted = {side: to_pwm(action[side] - too_fast) for side in gains}
    if settings.gyro:
        wanted = {
            side: wanted[side] / excess for side, excess in spin_excess(belief, wanted).items()
        }
    wanted = {side: _with_kick(belief, side, pwm) for side, pwm in wanted.items()}
    pwm = {
        side: np.clip((wanted[side] / gain).round(), -settings.pwm_cap, settings.pwm_cap)
        for side, gain in gains.items()
    }
    record_command(belief, *(pwm[side] * gain for side, gain in gains.items()))
    return pwm


def spin_excess(belief: Belief[CarSettings], pwm: Signals) -> Signals:
    """In a spin, how many times too fast the gyro has shown each side to be; otherwise 1.

    Unless that side is slowed, the car creeps along as it spins, and may leave the line.
    """
    imbalance = belief.memory["imbalance"] * (pwm["left"] * pwm["right"] < 0)
    return {"left": 1 + np.maximum(imbalance, 0), "right": 1 + np.maximum(-imbalance, 0)}


def _with_kick(belief: Belief[CarSettings], side: str, pwm: Array) -> Array:
    """A wheel keeps rolling at less PWM than it needs to start, so a start gets more."""
    settings, memory = belief.settings, belief.memory
    size = np.abs(pwm)
    if settings.kick:
        goes_on = pwm * belief.requested[side] > 0
        memory[f"{side}_ticks"] = ticks = goes_on * (memory[f"{side}_ticks"] + 1)
        kick = settings.kick * (1 + KICK_GROWTH * (memory["blind_time"] / LONGEST_SEARCH) ** 2)
        size = np.maximum(size, kick * (ticks % KICK_EVERY < KICK_TICKS))
    return np.sign(pwm) * size
