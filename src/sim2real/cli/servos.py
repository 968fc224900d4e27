"""limp."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from sim2real.cli import common
from sim2real.cli.common import Output, command
from sim2real.core.errors import UserError, unknown_name
from sim2real.deploy.graph.arguments import split_words
from sim2real.rig.registry import find_rig


@command()
def limp(
    rig_name: common.RigName,
    words: common.LaunchArguments = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask: the robot is supported")] = False,
) -> Output:
    """Switch off the torque of every servo on the robot's bus. It falls, unless you hold it.

    It takes port:= and calibration:=. A robot that is being run must be ended first.
    """
    from sim2real.cli.guided.calibrating import make_limp
    from sim2real.robots.jointed.real.servos.bus import servo_bus_of

    rig, given = find_rig(rig_name), split_words(words or [])
    if fault := unknown_name(given, ["port", "calibration"], "argument"):
        raise UserError(f"limp: {fault}")
    if not (bus := servo_bus_of(rig)):
        raise UserError(f"the {rig.name} has no ServoBus, so its torque is not ours to switch")
    search = bus.search(rig, Path(given["calibration"]) if given.get("calibration") else None)
    chain, ids = search.find_any(given.get("port", ""))
    with closing(chain):
        is_limp = make_limp(chain, ids, is_agreed=yes)
    said = f"Servos {', '.join(map(str, ids))} are limp." if is_limp else "Nothing was changed."
    return Output({"limp": is_limp, "ids": ids}, [said], status=not is_limp)
