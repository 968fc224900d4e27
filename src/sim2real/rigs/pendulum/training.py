"""The pendulum's recipes, and the settings that follow from its measurements."""

import math
from typing import Any

from sim2real import Choices
from sim2real.rigs.pendulum.hardware import longest_delay, small_swing_period

TICKS_A_SWING = 26
SLOWEST, FASTEST, RATE_STEP = 20, 60, 5  # Hz, that the stops and the serial link allow
# A longer pendulum has slower swings and needs more of them, so the time grows as period².
USUAL_PERIOD, USUAL_SWING_UP, USUAL_STEPS = 0.5, 1.1, 3_300_000  # s, s and steps
HARD_SWING_UP = 2.5  # s, from which a learner needs its tutor to the end

PPO: dict[str, Any] = {
    "worlds": 1024,
    "layers": "64,64",
    "rollout": 16,
    "epochs": 3,
    "learning_rate": 3e-3,
    "gae_lambda": 0.9,
    "entropy": 0.02,
    "entropy_fade": 0.3,
    "exploration": 0.3,
    "mirror": True,
    "choose_from": 0.9,
}
SAC = {"steps": 1_500_000, "tutoring": 0, "choose_from": 0.7}
# The one that made the shipped policy.
THOROUGH = {"steps": 10_000_000, "layers": "128,64", "learning_rate": 2e-3, "tutor_until": 0.1}
RECIPES = {"ppo": PPO, "sac": SAC, "thorough": THOROUGH}


def choose(choices: Choices) -> None:
    period = small_swing_period(choices.params)
    # In steps, so that a rig near another gets the same rate, and can carry on from its policy.
    rate = RATE_STEP * round(TICKS_A_SWING / period / RATE_STEP)
    rate = min(max(rate, SLOWEST), FASTEST)
    rate = choices.take("rate", rate, f"about {TICKS_A_SWING} ticks in a swing of {period:.2f} s")
    choices.take("timestep", round(min(0.5 / rate, period / 45), 5), "two steps a tick, or more")
    delay = longest_delay(choices.params, 1 / rate)
    frames = 3 + math.ceil(delay * rate)
    choices.take("frames", frames, f"three, and the commands of {delay:.2g} s of delay")

    slowness = min(max(period / USUAL_PERIOD, 1), 2)
    swing_up = USUAL_SWING_UP * slowness**2
    why = f"a swing-up takes about {swing_up:.1f} s"
    choices.look_ahead(swing_up, "about one swing-up")
    choices.take("seconds", round(3 * swing_up, 1), f"{why}, and short episodes have more of them")
    choices.take("steps", int(round(USUAL_STEPS * slowness**1.5, -5)), why)
    if choices.values.get("mode", "accel") == "accel":
        choices.take("tutoring", 0.7, "it starts by copying a controller that knows the truth")
        choices.take("tutor_until", round(min((swing_up / HARD_SWING_UP) ** 2, 1), 2), why)
