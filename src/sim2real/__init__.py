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
    # From measurements to a controller. Most people need only these and the next group.
    "fit", "train", "evaluate", "load_controller", "export_controller",
    "compare", "predict", "validate", "sensitivity",
    # Declaring a rig.
    "Rig", "Sensor", "Command", "Timing", "Stop", "Score", "World", "Belief", "Part",
    "Array", "Signals", "Sample", "Params", "UserError", "find_rig",

    # What the functions return.
    "FitResult", "TrainResult", "EvaluateResult", "CompareResult", "PredictResult",
    "ValidateResult", "SensitivityResult", "PolicyController",
    # Its tasks, and the ready ones.
    "Task", "Goal", "Frame", "joints_task",
    # Its settings, courses, topics and pictures.
    "Settings", "Curriculum", "Courses", "Scenario", "PathServo", "CLOCK", "CONFIG",
    "Topic", "Named", "Joints", "Figure", "Line", "Strict", "read_yaml", "validated",
    "Mobile", "Steering", "Plant", "Baseline", "run_episodes", "gather", "Choices", "Mirror",
    # Holding it to recordings in a way of its own.
    "Fitting", "Stage", "Unknown", "Fit", "Estimate", "pooled",
    "Problem", "Probe", "solve", "split", "open_loop_channels",
    "Recording", "Run", "Replay", "Channel", "hold_from_rest", "read_for_fit", "read_recording",
    # A jointed robot, from its model.
    "Robot", "JointFitting", "RealRobot", "RosTopics",
    # Its logs.
    "Conventions", "LogFormat", "Column", "Converted", "LogOptions", "read_table", "columns_in",
    # The real thing.
    "Hardware", "Connection", "Driver", "LinkError", "RigStopped", "Experiment", "Script", "Bench",
    "Board", "build_firmware", "BoardClock", "Requests", "Stillness", "Ticker",
    "Transport", "open_transport", "Placement",
    # A student on its own board.
    "OnBoard", "Image", "StudentDriver",
    # A camera.
    "Camera", "Extractor", "View", "read_pictures",
]
# fmt: on

# ONNX Runtime reads this when it is imported. Otherwise it starts a thread that reports to its
# makers over the internet.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# torch reads this when it is imported. Otherwise its idle threads spin on the simulator's cores.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")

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
