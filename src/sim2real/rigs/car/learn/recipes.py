"""The car's recipes, and the settings that follow from its measurements."""

import math
from typing import Any

from sim2real import Choices
from sim2real.rigs.car.control.action import KICK_GROWTH, SPREAD_MARGIN
from sim2real.rigs.car.hardware import FULL_PWM, RATE, REFERENCE_VOLTS, TICK, speed_per_count

OVERRUN = 0.09  # m past a corner, from which the line is easily found again
REACTION = 0.13  # s that it takes to see a corner and to stop, beyond the link's delay
TAPE_FRACTION = 0.9  # of the tape's width that it may move in a tick, and still see what it crosses
SLOWEST = 0.35  # of full drive, that the smallest action must get down to
FEWEST_STEPS, USUAL_DELAY = 1_100_000, 0.08  # a longer delay (s) takes longer to learn

PPO: dict[str, Any] = {
    "worlds": 1024,
    "layers": "96,64",
    "critic_layers": "64,48",
    "rollout": 8,
    "batch": 1024,
    "epochs": 2,
    "learning_rate": 3e-3,
    "timestep": TICK,
    "mirror": True,
    "extras": True,
    "gyro": True,
    "gyro_failures": 0.3,
    "hairpins": 0.5,
    "caution": 60,
    "tutoring": 15,
    "tutor_until": 1,
    "exploration": 0.25,
    "entropy": 0.001,
    "gae_lambda": 0.92,
    "weave_penalty": 0.3,
    "overrun_penalty": 30,
    "curriculum": 0.05,
    "choose_from": 0.9,
}
LSTM = {
    **PPO,
    "steps": 6_000_000,
    "worlds": 512,
    "frames": 1,
    "layers": "128",
    "memory": 128,
    "rollout": 64,
    "batch": 2048,
    "entropy": 0.002,
}
# Trains for far longer, and drops the tutor early.
THOROUGH = {
    "steps": 30_000_000,
    "layers": "128,128",
    "critic_layers": "128,128",
    "frames": 8,
    "rollout": 32,
    "batch": 4096,
    "epochs": 3,
    "learning_rate": 2e-3,
    "gyro_failures": 0.5,
    "gamma": 0.995,
    "entropy": 0.003,
    "tutoring": 1,
    "tutor_until": 0.07,
    "caution": 250,
    "weave_penalty": 0.6,
}
# Likewise with the camera, which sees corners coming, so the car need not slow down for its link.
CAMERA = {
    **THOROUGH,
    "steps": 24_000_000,
    "frames": 6,
    "camera": True,
    "camera_failures": 0.25,
    "full_speed_age": 0.6,
    "tutoring": 3,
    "tutor_until": 0.17,
    "caution": 140,
    "weave_penalty": 0.2,
}
RECIPES = {"ppo": PPO, "lstm": LSTM, "thorough": THOROUGH, "camera": CAMERA}


def choose(choices: Choices) -> None:
    """Works out the speed, the PWM limits and the length of training from the car's params."""
    params = choices.params
    low, high = params.lowest, params.highest
    rate = choices.take("rate", RATE, "the firmware's control rate, in Hz")
    choices.look_ahead(4.0, "long enough to find a lost line again")
    middle = (low["speed_difference"] + high["speed_difference"]) / 2
    faster = f"the {'left' if middle > 0 else 'right'} side is {abs(middle):.1%} faster"
    why = f"{faster}, so it gets less drive" if round(middle, 3) else "both sides are equally fast"
    trim = choices.take("side_trim", round(middle, 3), why)

    per_count, shortest = speed_per_count(params), f"{1000 * low['delay']:.0f} ms"
    speed, why = min(
        (TAPE_FRACTION * params["tape_width"] * rate, "it could cross the tape between readings"),
        (OVERRUN / (low["delay"] + REACTION), f"{shortest} of delay makes it overrun corners"),
    )
    why = f"any faster, and {why}"
    stiction = math.ceil(params["stiction"])
    # What starts a wheel on a tired battery. Any more makes the car lurch.
    to_start = min(math.ceil(high["stiction"] * REFERENCE_VOLTS / low["battery"]), FULL_PWM)
    drive = min(round(speed / per_count), choices.values.get("pwm_cap") or FULL_PWM)
    if drive <= (least := choices.values.get("dead_zone") or 0):
        drive, why = least + 1, "the stated dead zone allows no less"
    drive = choices.take("full_drive", drive, f"the PWM for {drive * per_count:.2f} m/s; {why}")
    cap = min(math.ceil(max(drive, to_start * (1 + KICK_GROWTH)) / (1 - abs(trim) / 2)), FULL_PWM)
    choices.take("pwm_cap", cap, "the most PWM that either side needs, at full drive or to start")

    slowest = round(SLOWEST * drive)
    if stiction > slowest:
        why = f"lets it roll slower than the {stiction * per_count:.2f} m/s at which wheels start"
        if choices.take("dead_zone", slowest, why) < stiction:
            choices.take("kick", to_start, "the PWM that starts a wheel, which then needs less")
    least = choices.take("dead_zone", stiction, "the PWM at which the wheels start to turn")

    # A command waits for half of a busy link's time, on average, and then holds for a tick.
    oldest = choices.delay - high["busy_time"] / 2 + TICK
    throttle = (OVERRUN / (oldest + REACTION) / per_count - least) / max(drive - least, 1)
    # About how far ages stray from their mean, on the busiest link that drops the most.
    spread = high["busy_time"] / 4 + TICK * high["drop_rate"]
    margin = SPREAD_MARGIN * spread if choices.values.get("gyro") else 0
    age = round((oldest + margin) * max(throttle, 0.1), 3)
    why = f"it slows down when commands are older than this; they may be {oldest:.2f} s old"
    choices.take("full_speed_age", age, why)
    steps = round(FEWEST_STEPS * min(max(low["delay"] / USUAL_DELAY, 1), 4), -5)
    choices.take("steps", int(steps), f"enough to learn to drive with {shortest} of delay or more")
    frames = 1 + math.ceil(oldest * RATE / 4)
    why = f"{frames / rate:.2g} s of history; older readings are summarised"
    choices.take("frames", frames, why)
