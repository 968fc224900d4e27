"""The pendulum, declared."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from sim2real import (
    CONFIG,
    Command,
    Figure,
    Hardware,
    Joints,
    Line,
    Rig,
    Sensor,
    Signals,
    Timing,
    World,
)
from sim2real.rigs.pendulum import control, driver, hardware, stepper, task, training
from sim2real.rigs.pendulum.bench import PendulumBench
from sim2real.rigs.pendulum.experiments import EXPERIMENTS, FIRST_RUN, VARIANTS
from sim2real.rigs.pendulum.fitting import FITTING
from sim2real.rigs.pendulum.logs import LOGS, params_from_sysid
from sim2real.rigs.pendulum.on_board import ON_BOARD
from sim2real.rigs.pendulum.steering import STEERING
from sim2real.rigs.pendulum.student_driver import PendulumStudentDriver
from sim2real.rigs.pendulum.tutor import tutor

STEP_COUNT = Sensor(
    lambda world: world.part(stepper.Stepper).angle,
    "rad",
    step=lambda values: math.tau / values["steps_per_turn"],
    noise="angle_noise",
)
ENCODER = Sensor(
    "pendulum.position",
    "rad",
    lag="encoder_lag",
    step=math.tau / hardware.ENCODER_COUNTS,
    bias="angle_bias",
    noise="angle_noise",
)
HARDWARE = Hardware(
    driver=driver.PendulumDriver,
    wiring=driver.WIRING,
    experiments=EXPERIMENTS,
    bench=PendulumBench,
    student_driver=PendulumStudentDriver,
    first_run=FIRST_RUN,
    variants=VARIANTS,
)


def without_firmware_model(rig: Rig, settings: control.PendulumSettings) -> Rig:
    """Unless the settings ask for that model, readings are the fresh truth plus noise."""
    if settings.firmware_model:
        return rig
    sensors = {
        "arm": Sensor("arm.position", "rad", noise="angle_noise"),
        "pendulum": replace(ENCODER, lag=0),
        "arm_speed": Sensor("arm.velocity", "rad/s", noise="plain_speed_noise"),
        "pendulum_speed": Sensor("pendulum.velocity", "rad/s", noise="plain_speed_noise"),
    }
    return replace(rig, sensors=sensors, timing=replace(rig.timing, staleness=0))


def dress(spec: mujoco.MjSpec, world: World) -> None:
    spec.geom("arm").fromto[3] = world.values["arm_length"][0] - 0.008
    spec.geom("pendulum").fromto[5] = -2 * world.values["com"][0]


def figures(traces: Sequence[Signals], _: str | None) -> list[Figure]:
    leans = [np.abs(hardware.from_upright(trace["pendulum"])) for trace in traces]
    lean = [Line("", trace["time"], np.degrees(y)) for trace, y in zip(traces, leans, strict=True)]
    arm = [Line("", trace["time"], np.degrees(trace["arm"])) for trace in traces]
    return [
        Figure("The pendulum, from upright", "s", "degrees", lean),
        Figure("The arm", "s", "degrees", arm),
    ]


RIG = Rig(
    name="pendulum",
    folder=CONFIG / "pendulum",
    model=Path(__file__).with_name("model.xml"),
    rate=50,
    frames=4,
    options=control.PendulumSettings,
    usual={"extras": True},
    sensors={
        "arm": STEP_COUNT,
        "pendulum": ENCODER,
        "arm_speed": STEP_COUNT.rate(over=hardware.SPEED_WINDOW, noise="speed_noise"),
        "pendulum_speed": ENCODER.rate(
            over=hardware.SPEED_WINDOW,
            noise=lambda values: np.hypot(values["speed_noise"], values["vibration"]),
        ),
    },
    # Zero acceleration keeps the arm moving, so it is the mode of 0 that stops it.
    commands={
        "acceleration": Command(None, "rad/s²", limit=hardware.FULL_ACCELERATION),
        "target": Command(None, "rad", limit=hardware.SOFT_LIMIT, blend=False, default=0),
        "mode": Command(None, "flag", blend=False, default=hardware.ACCELERATING),
    },
    timing=Timing(
        staleness="staleness",
        delay="delay",
        delay_jitter="delay_jitter",
        delay_ticks="tick_delay",
        tick_jitter="step_jitter",
        tick_lateness="tick_lateness",
        missed_ticks="drop_rate",
    ),
    variant=without_firmware_model,
    observe=control.observe,
    remember=control.remember,
    actions=("action",),
    act=control.act,
    guard=control.guard,
    stops=control.STOPS,
    # A stepper that is let go at speed loses its place, so every stop needs a new arming.
    stale_after=0.12,
    disarm_after=0.12,
    derive=stepper.derive,
    parts=(stepper.Stepper, stepper.Base),
    reset=task.reset,
    rewards=task.REWARDS,
    failures=task.FAILURES,
    seconds=20,
    training_seconds=8,
    scores=task.SCORES,
    curriculum=task.CURRICULUM,
    critic=task.critic,
    known_to_critic=task.KNOWN_TO_CRITIC,
    choose=training.choose,
    mirror=task.MIRROR,
    tutor=tutor,
    recipes=training.RECIPES,
    controllers={"lqr": CONFIG / "pendulum" / "swing_up.py"},
    sensor_topics={"encoder": Joints.of("/pendulum/joint_states", ("arm", "pendulum"))},
    dress=dress,
    figures=figures,
    foreign_params=params_from_sysid,
    features=(HARDWARE, FITTING, LOGS, STEERING, ON_BOARD),
)
