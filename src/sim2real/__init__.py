"""From measurements of a cheap robot to a learned controller that works on it.

    fitted = sim2real.fit(rig, logs)
    trained = sim2real.train(rig, params=fitted.params, out="run")
    sim2real.evaluate(rig, trained.policy).scores
    controller = sim2real.load_controller(rig, trained.policy)

The names in `__all__` are the public API, and all else is internal. docs/python.md is the guide.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# ruff: noqa: F403, F405, RUF022
# fmt: off
__all__ = [
    # FOR MOST PEOPLE. From measurements to a controller:
    "fit", "train", "evaluate", "compare", "predict", "load_controller", "export_controller",
    "connect",
    # Declaring a robot and its task:
    "Rig", "find_rig", "Robot", "RealRobot", "Task", "joints_task", "Goal", "Score",
    "WheeledRobot", "TwistDrive", "LeggedRobot", "RealLegs", "Imu",
    "Sensor", "Command", "Timing", "Stop", "World", "Belief", "Part", "Params", "UserError",
    "point_task", "push_task", "velocity_task", "path_task", "MobileBase",

    # NEEDED LESS OFTEN. More checks, and what the functions return:
    "validate", "sensitivity", "FitResult", "TrainResult", "EvaluateResult", "CompareResult",
    "PredictResult", "ValidateResult", "SensitivityResult", "PolicyController", "RunningRig",
    # Types, settings, training, topics and pictures:
    "Array", "Signals", "Sample", "Frame", "gather", "wrap_angle", "Motors",
    "Settings", "Curriculum", "Courses", "Scenario", "Choices", "Mirror", "PathServo",
    "CourseLine",
    "CLOCK", "CONFIG", "Strict", "read_yaml", "validated", "Plant", "Baseline", "run_episodes",
    "Topic", "Named", "Joints", "RosTopics", "WheeledTopics", "ServoBus", "Figure", "Line",
    # A fit of your own:
    "Fitting", "JointFitting", "StandFitting", "Stage", "Unknown", "Fit", "Estimate", "pooled",
    "Problem", "Probe", "solve", "split", "open_loop_channels",
    "Recording", "Run", "Replay", "Channel", "hold_from_rest", "read_for_fit", "read_recording",
    # Logs:
    "Conventions", "LogOptions", "LogFormat", "Column", "Converted", "read_table", "columns_in",

    # FOR WRITERS OF DRIVERS AND FIRMWARE (docs/driver-api.md). Drivers and experiments:
    "Hardware", "Connection", "Driver", "LinkError", "RigStopped", "Mobile", "Steering",
    "Transport", "open_transport", "Requests", "Ticker", "BoardClock", "Stillness",
    "Experiment", "Script", "Placement",
    # Firmware, and policies that run on the board:
    "build_firmware", "Board", "Bench", "OnBoard", "Image", "StudentDriver",
    # Cameras:
    "Camera", "Extractor", "View", "read_pictures",
]
# fmt: on

# ONNX Runtime reads this when it is imported. Otherwise it starts a thread that reports to its
# makers over the internet.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from sim2real.api import *
else:

    def __getattr__(name):
        """Launch files import this package under ROS's own Python, which has no MuJoCo."""
        if name not in __all__:
            raise AttributeError(f"sim2real has no {name!r}")
        return getattr(import_module("sim2real.api"), name)

    def __dir__():
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
