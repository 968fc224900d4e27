"""The pendulum with a student on its Nano: strict ticks, no link, and an end to vain tries."""

from typing import Any

import numpy as np

from sim2real import Array, Belief, OnBoard, Stop
from sim2real.rigs.pendulum import control, task
from sim2real.rigs.pendulum.hardware import SAMPLE_RATE

FEWEST_SAMPLES = 10  # in a tick, so that a step takes under a quarter of one
PATIENCE = 20.0  # s
OF_THE_HOST = ("delay_jitter", "tick_delay", "step_jitter", "tick_lateness", "drop_rate")


def is_stuck(belief: Belief) -> Array:
    is_up = task.is_balanced(belief.readings["pendulum"], belief.readings["pendulum_speed"])
    down_for = np.where(is_up, 0, belief.memory["down_for"] + 1 / belief.settings.rate)
    belief.memory["down_for"] = down_for
    return down_for > PATIENCE


def recipe(teacher: control.PendulumSettings) -> dict[str, Any]:
    return {
        "rate": SAMPLE_RATE / max(round(SAMPLE_RATE / teacher.rate), FEWEST_SAMPLES),
        "layers": "32,20",
        "critic_layers": "64,64",
        "frames": 2,
        "extras": True,
        "steps": 3_000_000,
        "worlds": 1024,
        "learning_rate": 2e-3,
        "exploration": 0.2,
        "choose_from": 0.8,
    }


STUCK = Stop(is_stuck, f"the pendulum has not been up for {PATIENCE:g} s: is it held, or loose?")
ON_BOARD = OnBoard(
    timing={"delay": (0.002, 0.008), **dict.fromkeys((*OF_THE_HOST, "staleness"), (0.0, 0.0))},
    changes={"stops": {**control.STOPS, "stuck": STUCK}},
    recipe=recipe,
)
