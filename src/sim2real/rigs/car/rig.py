"""The car, declared."""

import math
from pathlib import Path

import numpy as np

from sim2real import CONFIG, Command, Courses, Hardware, Rig, Timing
from sim2real.rigs.car import (
    baseline,
    control,
    physics,
    placements,
    referee,
    replay,
    safety,
    scene,
    task,
    topics,
    training,
)
from sim2real.rigs.car.bench import CarBench
from sim2real.rigs.car.camera import model
from sim2real.rigs.car.camera.declaration import CAMERA
from sim2real.rigs.car.driver import WIRING, CarDriver
from sim2real.rigs.car.experiments import EXPERIMENTS
from sim2real.rigs.car.experiments.wiring import check_reading
from sim2real.rigs.car.fitting import FITTING
from sim2real.rigs.car.ground import Ground, add_boxes
from sim2real.rigs.car.hardware import FULL_PWM, RATE, TICK, WATCHDOG
from sim2real.rigs.car.logs import LOGS
from sim2real.rigs.car.on_board import ON_BOARD
from sim2real.rigs.car.sensors import SENSORS, Gyro, Infrared, Sonar
from sim2real.rigs.car.tutor import tutor
from sim2real.rigs.car.velocity import MOBILE
from sim2real.rigs.car.watcher import CarWatcher

COURSES = ("l_track", "oval", "square", "s_curves", "crossings", "gaps", "boxes", "zigzag")
HARDWARE = Hardware(
    driver=CarDriver,
    wiring=WIRING,
    experiments=EXPERIMENTS,
    amounts=("pwm", "The experiment's PWM values, with commas"),
    check_reading=check_reading,
    bench=CarBench,
    watcher=CarWatcher,
    placements=placements.placements,
    first_run=placements.FIRST_RUN,
    variants=placements.VARIANTS,
    links=placements.LINKS,
)

RIG = Rig(
    name="car",
    folder=CONFIG / "car",
    model=Path(__file__).with_name("model.xml"),
    rate=RATE,
    frames=12,
    options=control.CarSettings,
    sensors=SENSORS | model.SENSORS,
    commands={side: Command(None, "PWM", limit=FULL_PWM) for side in physics.SIDES},
    timing=Timing(
        delay="delay",
        delay_step=TICK / 2,
        drops="drop_rate",
        busy="busy_time",
        stall_rate="stall_rate",
        stall_time="stall_time",
        watchdog=WATCHDOG,
    ),
    calibrate=control.calibrate,
    observe=control.observe,
    remember=control.remember,
    act=control.act,
    guard=safety.guard,
    stops=safety.STOPS,
    build=add_boxes,
    derive=physics.derive,
    parts=(
        physics.Drivetrain,
        Ground,
        task.Pushes,
        referee.Referee,
        Infrared,
        Sonar,
        Gyro,
        model.CameraModel,
    ),
    reset=task.reset,
    rewards=task.REWARDS,
    failures=referee.FAILURES,
    completed=lambda world: world.part(referee.Referee).has_completed(),
    # Nothing follows a stop at a box. Left to guess its value, a critic learns to dread it.
    completion_is_final=lambda world: np.isfinite(world.part(Ground).blocked_at),
    seconds=math.inf,
    scores=referee.SCORES,
    courses=Courses(COURSES),
    curriculum=task.CURRICULUM,
    critic=task.critic,
    known_to_critic=task.KNOWN_TO_CRITIC,
    choose=training.choose,
    mirror=task.MIRROR,
    tutor=tutor,
    recipes=training.RECIPES,
    baselines={"pd": baseline.pd},
    sensor_topics={"ir": topics.IR_TOPIC, "ultrasonic": topics.RANGE_TOPIC},
    raw_topics=(topics.IMU_TOPIC,),
    other_topics=(topics.TRACKED, CAMERA.topic),
    truth=physics.truth,
    truth_topic=topics.TRUTH,
    dress=scene.dress,
    figures=scene.figures,
    pose_from=replay.pose_from,
    features=(HARDWARE, FITTING, LOGS, MOBILE, ON_BOARD, CAMERA),
)
