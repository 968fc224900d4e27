"""Turns a graph into what `ros2 launch` runs.

This runs under ROS's own Python, which lacks our dependencies. So it imports nothing of ours, and
asks the nodes' executable for the graph.
"""

import json
import os
import shutil
import subprocess
from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

EXECUTABLE = "sim2real-node"


def launch_description(name: str) -> LaunchDescription:
    def nodes(context: Any) -> list[Node]:
        given = context.launch_configurations
        words = [f"{key}:={value}" for key, value in given.items() if isinstance(value, str)]
        # When any node ends, for whatever reason, they all do, and the source stops the motors.
        return [
            Node(
                executable=EXECUTABLE,
                exec_name=role,
                arguments=arguments,
                parameters=[{"use_sim_time": True}]
                if _is_true(given.get("use_sim_time"))
                else None,
                additional_env={"SIM2REAL_LAUNCHER": str(os.getpid())},
                output="screen",
                on_exit=Shutdown(reason=f"{role} ended"),
            )
            for role, arguments in _ask("--nodes", name, *words).items()
        ]

    declarations = [
        DeclareLaunchArgument(key, default_value="", description=meaning)
        for key, meaning in _ask("--arguments", name).items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=nodes)])


def _is_true(value: object) -> bool:
    return str(value).lower() == "true"


def _ask(*words: str) -> dict[str, Any]:
    if not (executable := shutil.which(EXECUTABLE)):
        raise RuntimeError(f"{EXECUTABLE} is not on the PATH: source sim2real's install/setup.bash")
    asked = subprocess.run([executable, *words], stdout=subprocess.PIPE, encoding="utf-8")
    lines = [line for line in asked.stdout.splitlines() if line.startswith("{")]
    answer: dict[str, Any] = json.loads(lines[-1]) if lines else {}
    if asked.returncode:
        raise RuntimeError(answer.get("error", f"{EXECUTABLE} failed"))
    return answer
