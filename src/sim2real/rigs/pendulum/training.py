"""The pendulum's recipes, and the settings that follow from its measurements."""

from typing import Any

from sim2real import Choices
from sim2real.rigs.pendulum.hardware import small_swing_period

TICKS_A_SWING = 26
SLOWEST, FASTEST, RATE_STEP = 20, 60, 5  # Hz, that the stops and the serial link allow
# A longer pendulum has slower swings and needs more of them, so the time grows as period².
USUAL_PERIOD, USUAL_SWING_UP, USUAL_STEPS = 0.5, 1.1, 2_600_000  # s, s and steps
HARD_SWING_UP = 2.5  # s, from which a learner needs its tutor to the end

PPO: dict[str, Any] = {
    "worlds": 512,
    "batch": 1024,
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
THOROUGH = {
    "steps": 10_000_000,
    "worlds": 1024,
    "batch": 2048,
    "layers": "128,64",
    "learning_rate": 2e-3,
    "tutor_until": 0.1,
}
RECIPES = {"ppo": PPO, "sac": SAC, "thorough": THOROUGH}


def choose(choices: Choices) -> None:
    period = small_swing_period(choices.params)
    # In steps, so that a rig near another gets the same rate, and can carry on from its policy.
    rate = RATE_STEP * round(TICKS_A_SWING / period / RATE_STEP)
    rate = min(max(rate, SLOWEST), FASTEST)
    why = f"about {TICKS_A_SWING} ticks in each swing, which takes {period:.2f} s"
    rate = choices.take("rate", rate, why)
    timestep = round(min(0.5 / rate, period / 45), 5)
    choices.take("timestep", timestep, "training takes at least two physics steps a tick")
    delay = choices.delay + choices.params.highest["lag"]  # the motor lags too
    frames = 3 + round(delay * rate)
    why = f"{frames / rate:.2g} s of history, which covers delays of up to {1000 * delay:.0f} ms"
    choices.take("frames", frames, why)

    slowness = min(max(period / USUAL_PERIOD, 1), 2)
    swing_up = USUAL_SWING_UP * slowness**2
    choices.look_ahead(swing_up, "the time that a swing-up takes")
    choices.take("seconds", round(3 * swing_up, 1), "each episode has time for three swing-ups")
    steps = int(round(USUAL_STEPS * slowness**1.5, -5))
    choices.take("steps", steps, f"enough to learn a swing-up of {swing_up:.1f} s")
    if choices.values.get("mode", "accel") == "accel":
        choices.take("tutoring", 0.7, "it starts by imitating a hand-written controller")
        until = round(min((swing_up / HARD_SWING_UP) ** 2, 1), 2)
        choices.take("tutor_until", until, f"imitation fades out by {until:.0%} of the run")
