"""run, measure, arm, stop and drive: the commands that start a graph, or act on one."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sim2real.cli import common
from sim2real.cli.common import Output, command, messages
from sim2real.core.errors import UserError, notify

Namespace = Annotated[str, typer.Option(help="The namespace:= that the rig was started with")]
Network = Annotated[bool, typer.Option("--network", help="Look on other machines too")]


@command()
def run(
    graph: Annotated[
        str, typer.Argument(help="RIG_sim, RIG_real, RIG_replay or RIG_train; RIG may be a folder")
    ],
    words: common.LaunchArguments = None,
    show_args: Annotated[bool, typer.Option("--show-args", help="List its arguments")] = False,
    no_ros: common.NoRos = False,
) -> Output:
    """Run a rig: simulated, real or replayed from a bag.

    It starts the nodes of GRAPH.launch.py, without needing `ros2 launch`.
    """
    from sim2real.deploy.graph.arguments import KINDS, argument_help_for, split_words
    from sim2real.deploy.graph.description import Graph
    from sim2real.deploy.graph.running import run_graph

    if show_args and graph in KINDS and not words:
        return Output(argument_help_for(graph))
    described = Graph(graph, split_words(words or []))
    result = described.argument_help if show_args else run_graph(described, not no_ros)
    return Output(result, status=bool(result.get("may_be_moving")))


@command()
def measure(
    rig_name: common.RigName,
    experiment: Annotated[str, typer.Argument(help="One of the rig's experiments")],
    out: Annotated[Path, typer.Option(help="The bag to write")],
    words: common.LaunchArguments = None,
    no_ros: common.NoRos = False,
) -> Output:
    """Run, record and analyse one experiment. It takes the arguments of RIG_real."""
    from sim2real.deploy.graph import measuring
    from sim2real.deploy.graph.arguments import split_words
    from sim2real.deploy.graph.description import Graph
    from sim2real.deploy.graph.setup import Setup
    from sim2real.rig.registry import find_rig

    rig = find_rig(rig_name)
    given = split_words(words or []) | {"experiment": experiment, "record": str(out)}
    setup = Setup(Graph.real(rig, given))
    setup.check()
    assert setup.experiment
    messages.print(setup.experiment.placement)
    if setup.experiment.moves and not setup.armed:
        if "armed" in given or not sys.stdin.isatty():
            raise UserError(f"this experiment moves the {rig.name}; add armed:=true to allow it")
        messages.input("Press Enter to arm and start, or Ctrl-C to leave. ")
        setup = Setup(Graph.real(rig, given | {"armed": "true"}))
    result = measuring.measure(setup, not no_ros)
    notify(*result.get("warnings", []))
    return Output({**result, "bag": str(out)}, measuring.sheets_of(experiment, result))


@command()
def arm(rig_name: common.RigName, namespace: Namespace = "", network: Network = False) -> Output:
    """Arm a running rig, so that it may move. This also releases a stop."""
    return _ask_graph(rig_name, namespace, network, "arm")


@command()
def stop(rig_name: common.RigName, namespace: Namespace = "", network: Network = False) -> Output:
    """Stop a running rig's motors, and disarm it."""
    return _ask_graph(rig_name, namespace, network, "stop")


@command()
def drive(rig_name: common.RigName, namespace: Namespace = "") -> Output:
    """Steer a running rig from the keyboard, within its limits and stops.

    The rig moves only while a key is held. A policy that follows a velocity is asked for one.
    Any other is taken over from, and then leaving disarms the rig.
    """
    from sim2real.deploy.graph import remote
    from sim2real.deploy.graph.arguments import checked_namespace
    from sim2real.deploy.graph.terminal import driving
    from sim2real.rig.registry import name_of

    name, namespace = name_of(rig_name), checked_namespace(namespace)
    if not (graphs := remote.find(name, namespace, remote.KEYS_TIMEOUT)):
        start = f"sim2real run {rig_name.rstrip('/')}_real policy:=none"
        raise UserError(f"{_no_graph(name, namespace)}; start one first, as with `{start}`")
    if len(graphs) > 1:
        raise UserError(f"two {name} graphs are running; end one, or give it a namespace:=")
    if not sys.stdin.isatty():
        raise UserError("drive reads keys, so its input must be a terminal")
    left_running = f"its policy is still running; to disarm it: sim2real stop {rig_name}"
    answer = "disarmed" if driving.drive(graphs[0]) else left_running
    return Output({"answer": answer}, [answer])


def _ask_graph(rig_name: str, namespace: str, network: bool, word: str) -> Output:
    from sim2real.deploy.graph import remote, ros_environment
    from sim2real.deploy.graph.arguments import checked_namespace
    from sim2real.rig.registry import name_of

    name, namespace = name_of(rig_name), checked_namespace(namespace)
    with remote.Remote(name, namespace, under_ros=True) as nodes:
        has_nodes = nodes.is_listening()
    answer = remote.ask(name, namespace, word)
    # Only ROS can find the nodes of another user or machine, and a stop is for those too.
    may_be_others = word == "stop" and (network or not has_nodes)
    if (answer is None or may_be_others) and ros_environment.has_ros():
        ros_environment.check_ros()
        if not network:
            ros_environment.stay_on_this_machine()
        from sim2real.deploy.ros.clients import call

        answer = call(f"{namespace}/{name}/{word}", discovery_time=2 if answer else 5) or answer
    if answer is None:
        raise UserError(_no_graph(name, namespace))
    return Output({"answer": answer}, [answer])


def _no_graph(name: str, namespace: str) -> str:
    return f"no {name} graph is running" + (f" in {namespace}" if namespace else "")
