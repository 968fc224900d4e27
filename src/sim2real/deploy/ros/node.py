"""The `sim2real-node` executable, which the launch files and `sim2real run` start."""

import io
import json
import os
import sys
from contextlib import ExitStack, suppress
from typing import Any

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.interrupts import catching, catching_interrupts
from sim2real.deploy.ros.launcher import Launcher

USAGE = """\
usage: sim2real-node GRAPH ROLE RUN [NAME:=VALUE ...]   run one node of a graph
       sim2real-node --arguments GRAPH                  list the graph's arguments, as JSON
       sim2real-node --nodes GRAPH [NAME:=VALUE ...]    list its nodes' command lines, as JSON

The launch files run this for you. To start a graph, try `sim2real run car_sim`."""


def main() -> None:
    """Ends with one line of JSON: the node's report, or what was asked for."""
    for stream in sys.stdout, sys.stderr:  # launchers read UTF-8, whatever the system's code page
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    split = sys.argv.index("--ros-args") if "--ros-args" in sys.argv else len(sys.argv)
    words, ros_arguments = sys.argv[1:split], sys.argv[split:]
    if {"-h", "--help"} & set(words):
        print(USAGE)
        return
    is_question = words[:1] in (["--arguments"], ["--nodes"])
    if len(words) < (2 if is_question else 3):
        sys.exit(USAGE)
    # Under `ros2 launch` Ctrl-Z reaches the nodes too. They stay awake, to stop the motors.
    with catching_interrupts() as interrupted, catching("SIGTSTP", "SIGCONT") as suspensions:
        launcher = Launcher(interrupted, suspensions)
        with ExitStack() as closing:
            try:
                if is_question:
                    report = _describe(*words)
                else:
                    report = _run(words, ros_arguments, launcher, closing)
            except (UserError, OSError) as error:
                report = {"error": str(error)}
            if report:
                with suppress(BrokenPipeError):  # the launcher was killed
                    print(json.dumps(report, ensure_ascii=False), flush=True)
        # Python's own exit would restore the signal handlers, and a launcher's late signal would
        # then turn a clean end into a death.
        os._exit("error" in report)


# These import the rest when they run, which takes a while, so that a signal meanwhile is caught.


def _describe(question: str, name: str, *words: str) -> dict[str, Any]:
    from sim2real.deploy.graph.arguments import KINDS, argument_help_for, split_words
    from sim2real.deploy.graph.description import Graph
    from sim2real.deploy.graph.ros_environment import check_ros
    from sim2real.deploy.graph.setup import Setup

    if question == "--arguments":
        return argument_help_for(name) if name in KINDS else Graph(name, {}).argument_help
    # A launch file that includes ours hands on its own arguments too.
    given = split_words(list(words))
    known = Graph(name, {"rig": given.get("rig", "")}).argument_help
    setup = Setup(Graph(name, {key: value for key, value in given.items() if key in known}))
    setup.check()
    check_ros()
    return setup.node_arguments()


def _run(
    words: list[str], ros_arguments: list[str], launcher: Launcher, closing: ExitStack
) -> dict[str, Any]:
    from sim2real.deploy.graph.arguments import split_words
    from sim2real.deploy.graph.description import Graph
    from sim2real.deploy.graph.setup import SETTINGS_ARGUMENT, Setup

    name, role, run, *rest = words
    given = split_words(rest)
    settings_json = given.pop(SETTINGS_ARGUMENT, None)
    setup = Setup(Graph(name, given), settings_json)
    if fault := unknown_name([role], setup.graph.roles, "role"):
        raise UserError(fault)
    setup.confine_discovery()

    from sim2real.deploy.ros.host import run_node

    return run_node(setup, role, run, ros_arguments, launcher, closing)


if __name__ == "__main__":
    main()
