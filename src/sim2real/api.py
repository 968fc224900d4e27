"""Gathers the public API, which `sim2real/__init__.py` lists and loads from here on first use."""

# ruff: noqa: F401

from sim2real.control.policy import Baseline
from sim2real.core.angles import wrap_angle
from sim2real.core.errors import UserError
from sim2real.core.figures import Figure, Line
from sim2real.core.files import Strict, read_yaml, validated
from sim2real.core.params import Params
from sim2real.core.shipped import CONFIG
from sim2real.core.signals import Array, Sample, Signals, gather
from sim2real.data.bags.pictures import read_pictures
from sim2real.data.bags.recording import Recording, read_recording
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.typed import columns_in, read_table
from sim2real.deploy.avr.bench import Bench
from sim2real.deploy.avr.board import Board
from sim2real.deploy.avr.image import Image
from sim2real.deploy.avr.toolchain import build_firmware
from sim2real.deploy.drivers.board_clock import BoardClock
from sim2real.deploy.drivers.driver import Driver, LinkError, RigStopped
from sim2real.deploy.drivers.experiment import Experiment, Script
from sim2real.deploy.drivers.hardware import Connection, Hardware, Placement
from sim2real.deploy.drivers.requests import Requests
from sim2real.deploy.drivers.stillness import Stillness
from sim2real.deploy.drivers.student import StudentDriver
from sim2real.deploy.drivers.ticker import Ticker
from sim2real.deploy.drivers.transports import Transport, open_transport
from sim2real.identify.channel import Channel, open_loop_channels
from sim2real.identify.estimation import solve
from sim2real.identify.fit import Estimate, Fit, pooled
from sim2real.identify.fitting import Fitting, read_for_fit
from sim2real.identify.held_out import split
from sim2real.identify.prior import Unknown
from sim2real.identify.probe import Probe
from sim2real.identify.problem import Problem
from sim2real.identify.replay import Replay, hold_from_rest
from sim2real.identify.run import Run
from sim2real.identify.stage import Stage
from sim2real.rig.belief import Belief
from sim2real.rig.bodies import Frame
from sim2real.rig.camera import Camera, Extractor, View
from sim2real.rig.choices import Choices
from sim2real.rig.columns import Column, Converted, LogFormat
from sim2real.rig.conventions import Conventions
from sim2real.rig.course_line import CourseLine
from sim2real.rig.curriculum import Curriculum
from sim2real.rig.declaration import Rig
from sim2real.rig.mirror import Mirror
from sim2real.rig.mobile import Mobile
from sim2real.rig.on_board import OnBoard
from sim2real.rig.registry import find_rig
from sim2real.rig.scenario import Scenario
from sim2real.rig.settings import Settings
from sim2real.rig.specs.robot import CLOCK
from sim2real.rig.steering import Steering
from sim2real.rig.task import Task
from sim2real.rig.terms import Command, Courses, Goal, Score, Sensor, Stop, Timing
from sim2real.rig.topics import Joints, Named, Topic
from sim2real.rig.world import Part, World
from sim2real.robots.jointed.identify.fitting import JointFitting
from sim2real.robots.jointed.real.hardware import RealRobot
from sim2real.robots.jointed.real.ros_topics import RosTopics
from sim2real.robots.jointed.real.servos.bus import ServoBus
from sim2real.robots.jointed.robot import Robot
from sim2real.robots.legged.identify.fitting import StandFitting
from sim2real.robots.legged.real.hardware import RealLegs
from sim2real.robots.legged.real.imu import Imu
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.robots.wheeled.real.ros_topics import WheeledTopics
from sim2real.robots.wheeled.robot import WheeledRobot
from sim2real.robots.wheeled.sim.motors import Motors
from sim2real.robots.wheeled.twist import TwistDrive
from sim2real.sim.evaluation import run_episodes
from sim2real.sim.plant import Plant
from sim2real.sim.servo import PathServo
from sim2real.tasks.joints import joints_task
from sim2real.tasks.mobile_base import MobileBase
from sim2real.tasks.path import path_task
from sim2real.tasks.point import point_task
from sim2real.tasks.push.task import push_task
from sim2real.tasks.velocity import velocity_task
from sim2real.workflow.comparison import CompareResult, compare
from sim2real.workflow.connecting import RunningRig, connect
from sim2real.workflow.controlling import PolicyController, export_controller, load_controller
from sim2real.workflow.evaluation import EvaluateResult, evaluate
from sim2real.workflow.fitting import FitResult, fit
from sim2real.workflow.prediction import PredictResult, predict
from sim2real.workflow.sensitivity import SensitivityResult, sensitivity
from sim2real.workflow.training import TrainResult, train
from sim2real.workflow.validation import ValidateResult, validate
