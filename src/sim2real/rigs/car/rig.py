"""The car, declared."""

import math
from pathlib import Path

import numpy as np

from sim2real import CONFIG, Command, Courses, Hardware, Rig, Timing
from sim2real.rigs.car import topics
from sim2real.rigs.car.camera import model
from sim2real.rigs.car.camera.declaration import CAMERA
from sim2real.rigs.car.control import action, baseline, calibration, observation, safety
from sim2real.rigs.car.control.settings import CarSettings
from sim2real.rigs.car.control.velocity import MOBILE
from sim2real.rigs.car.deploy import placements
from sim2real.rigs.car.deploy.bench import CarBench
from sim2real.rigs.car.deploy.driver import WIRING, CarDriver
from sim2real.rigs.car.deploy.on_board import ON_BOARD
from sim2real.rigs.car.deploy.student_driver import CarStudentDriver
from sim2real.rigs.car.hardware import FULL_PWM, RATE, SIDES, TICK, WATCHDOG
from sim2real.rigs.car.identify import replay
from sim2real.rigs.car.identify.experiments import EXPERIMENTS
from sim2real.rigs.car.identify.experiments.wiring import check_reading
from sim2real.rigs.car.identify.fitting import FITTING
from sim2real.rigs.car.identify.logs import LOGS
from sim2real.rigs.car.learn import recipes, task
from sim2real.rigs.car.learn.tutor import tutor
from sim2real.rigs.car.sim import physics, referee, scene
from sim2real.rigs.car.sim.ground import Ground, add_boxes
from sim2real.rigs.car.sim.sensors import SENSORS, GyroModel, Infrared, Sonar

COURSES = ("l_track", "oval", "square", "s_curves", "crossings", "gaps", "boxes", "zigzag")
HARDWARE = Hardware(
    driver=CarDriver,
    wiring=WIRING,
    experiments=EXPERIMENTS,
    experiment_argument=("pwm", "The experiment's PWM values, with commas"),
    check_reading=check_reading,
    bench=CarBench,
    student_driver=CarStudentDriver,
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
    options=CarSettings,
    sensors=SENSORS | model.SENSORS,
    commands={side: Command(None, "PWM", limit=FULL_PWM) for side in SIDES},
    timing=Timing(
        delay="delay",
        delay_step=TICK / 2,
        drops="drop_rate",
        busy="busy_time",
        stall_rate="stall_rate",
        stall_time="stall_time",
        watchdog=WATCHDOG,
    ),
    calibrate=calibration.calibrate,
    observe=observation.observe,
    remember=observation.remember,
    act=action.act,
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
        GyroModel,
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
    choose=recipes.choose,
    mirror=task.MIRROR,
    tutor=tutor,
    recipes=recipes.RECIPES,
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
