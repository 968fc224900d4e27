"""From measurements of a cheap robot to a learned controller that works on it.

These names are the public API, which docs/rig-api.md describes. All else is internal.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# ruff: noqa: F403, F405, RUF022
# fmt: off
__all__ = [
    # Declaring a rig. Most need only these.
    "Rig", "Sensor", "Command", "Timing", "Stop", "Score", "World", "Belief", "Part",
    "Array", "Signals", "Sample", "Params", "UserError", "find_rig",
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
    "OnBoard", "Image", "Watcher", "Report",
    # A camera.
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
