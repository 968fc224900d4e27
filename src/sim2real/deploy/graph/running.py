"""Runs a graph to its end, with ROS or without."""

from typing import Any

from sim2real.core.errors import notify
from sim2real.deploy.graph.description import Graph
from sim2real.deploy.graph.one_process import run_in_process
from sim2real.deploy.graph.processes import run_as_nodes
from sim2real.deploy.graph.ros_environment import has_ros
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.summary import MAY_BE_MOVING


def run_graph(graph: Graph, ros: bool = True) -> dict[str, Any]:
    """What the steps report, merged. A `summary`, if there is one, comes first.

    Args:
        ros: Whether to run each step as a ROS node, where ROS is installed.
    """
    setup = Setup(graph)
    setup.check()
    if ros and not has_ros():
        notify("rclpy is not installed, so the steps run in one process, with no topics")
    reports = run_as_nodes(setup) if ros and has_ros() else run_in_process(setup)
    result: dict[str, Any] = {"outcome": "interrupted"}
    for report in reports:
        result |= report
    if result.get("may_be_moving"):
        result["summary"] = MAY_BE_MOVING
    return {"summary": result["summary"], **result} if "summary" in result else result
