"""The car with a student on its UNO: twice the rate, no link, and an eye on the battery."""

from typing import Any

import numpy as np
from pydantic import Field

from sim2real import Array, Belief, Choices, OnBoard, Params, Signals, Stop
from sim2real.rigs.car.control import calibration, safety
from sim2real.rigs.car.control.commands import OLDEST_COMMAND
from sim2real.rigs.car.control.settings import CarSettings
from sim2real.rigs.car.hardware import BOARD_RATE, FULL_PWM, speed_per_count
from sim2real.rigs.car.learn import recipes

FASTEST = 0.42  # m/s. Beyond it, a small network gains little, and the tyres spin.
FLAT_VOLTS, FLAT_TIME = 6.2, 0.5  # under load, for two lithium cells; and s, so no dip counts


class BoardSettings(CarSettings):
    rate: float = Field(BOARD_RATE, ge=BOARD_RATE, le=BOARD_RATE)


def calibrate(raw: Signals, params: Params) -> Signals:
    return calibration.calibrate({**raw, "command_age": np.zeros(len(raw["battery"]))}, params)


def is_flat(belief: Belief[BoardSettings]) -> Array:
    """At the start one reading is enough, as no motor has run yet."""
    memory, is_low = belief.memory, belief.readings["battery"] < FLAT_VOLTS
    memory["low_time"] = np.where(is_low, memory["low_time"] + 1 / BOARD_RATE, 0)
    return is_low & ((memory["low_time"] > FLAT_TIME) | (belief.ticks == 1))


def choose(choices: Choices) -> None:
    choices.take("rate", BOARD_RATE, "the firmware fixes it")
    drive = round(FASTEST / speed_per_count(choices.params))
    if 2 * choices.params["stiction"] < drive <= (choices.values.get("pwm_cap") or FULL_PWM):
        choices.take("full_drive", drive, f"{FASTEST} m/s, which needs no link to wait for")
    choices.take("full_speed_age", OLDEST_COMMAND, "there is no link to slow down for")
    recipes.choose(choices)


def recipe(teacher: CarSettings) -> dict[str, Any]:
    return {
        "layers": "32,16",  # as much as fits in a quarter of a tick
        "critic_layers": "96,64",
        "frames": 1,
        "extras": not teacher.gyro,  # a step has no time for both
        "camera": False,  # its pictures never reach the UNO
        "timestep": 1 / BOARD_RATE,
        "steps": 5_000_000,
        "worlds": 1024,
        "rollout": 32,
        "batch": 4096,
        "learning_rate": 3e-3,
        "exploration": 0.25,
        "entropy": 0.002,
        "gae_lambda": 0.95,
        "tutoring": 3,
        "tutor_until": 0.4,
        "gyro_failures": 0.3,
        "caution": 100,
        "weave_penalty": 0.3,
        "choose_from": 0.8,
    }


NO_LINK = dict.fromkeys(("drop_rate", "busy_time", "stall_rate"), (0.0, 0.0))
FLAT = Stop(is_flat, f"the battery is under {FLAT_VOLTS} V, or is switched off: charge it")
ON_BOARD = OnBoard(
    timing={"delay": (0.0, 0.015), **NO_LINK},
    changes={
        "rate": BOARD_RATE,
        "options": BoardSettings,
        "calibrate": calibrate,
        "stops": {"battery": FLAT, **safety.STOPS},
        "choose": choose,
    },
    recipe=recipe,
)
