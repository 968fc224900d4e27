"""doctor, ports and emulate."""

import math
from pathlib import Path
from typing import Annotated

import typer

from sim2real.cli import common
from sim2real.cli.common import Output, command, messages
from sim2real.core.errors import UserError, notify
from sim2real.core.interrupts import catching_interrupts
from sim2real.core.outputs import refuse_existing
from sim2real.deploy.graph.arguments import split_words
from sim2real.rig.on_board import params_on_board
from sim2real.rig.registry import find_rig
from sim2real.rig.scenario import Scenario


@command()
def doctor(
    rig_name: common.RigName,
    words: common.LaunchArguments = None,
    no_ros: common.NoRos = False,
) -> Output:
    """Check the installation and the link, and save a port that works.

    With armed:=true, it also moves the robot to check its wiring.
    """
    from sim2real.deploy.graph.doctor import examine

    found = examine(find_rig(rig_name), split_words(words or []), not no_ros, messages.print)
    problems, notes = found.problems, found.notes
    lines = [*notes, *(f"problem: {problem}" for problem in problems)]
    lines.append(f"{len(problems)} problem(s)")
    return Output({"problems": problems, "notes": notes}, lines, status=bool(problems))


@command()
def ports() -> Output:
    """List USB serial devices, and scan for Bluetooth ones."""
    from sim2real.deploy.drivers.ports import serial_candidates

    found = serial_candidates() + (bluetooth_devices() or [])
    return Output({"ports": found}, found or ["nothing found"])


def bluetooth_devices() -> list[str] | None:
    """None, with a warning, if this computer cannot scan."""
    from sim2real.deploy.drivers.driver import LinkError

    try:
        from sim2real.deploy.drivers.ble import scan

        return scan()
    except (LinkError, ModuleNotFoundError) as error:
        notify(f"no Bluetooth scan: {error}")
        return None


@command()
def emulate(
    rig_name: common.RigName,
    link: Annotated[
        Path | None, typer.Option(help="A path to give the emulated serial port")
    ] = None,
    params: common.ParamsFile = None,
    overrides: common.Overrides = None,
    course: common.Course = None,
    experiment: Annotated[
        str | None, typer.Option(help="Place the robot as this experiment needs")
    ] = None,
    variant: common.Variant = None,
    firmware: Annotated[
        Path | None, typer.Option(help="A .hex file with an on-board policy")
    ] = None,
    start_after: Annotated[
        float, typer.Option(min=0, help="Start that policy this many seconds after the port opens")
    ] = math.inf,
    seed: common.Seed = 0,
) -> Output:
    """Run the compiled firmware against the simulator, on a serial port, until Ctrl-C."""
    from sim2real.deploy.avr.image import read_image
    from sim2real.deploy.drivers.emulated_port import serve
    from sim2real.deploy.drivers.hardware import hardware_of, make_experiment

    refuse_existing(link)
    rig = find_rig(rig_name)
    loaded = rig.params(params, overrides or [])
    if not (bench := hardware_of(rig).bench):
        raise UserError(f"the {rig.name} declares no firmware to emulate")
    if experiment:
        make_experiment(rig, experiment, loaded)
    course = course or rig.courses.default
    scenario = Scenario(seed, False, course=course, experiment=experiment, threads=1)
    if firmware:
        image = read_image(firmware, rig.name)
        wired = bench(rig, params_on_board(rig, loaded), scenario, variant or image.variant, image)
    elif math.isfinite(start_after):
        raise UserError("--start-after goes with --firmware")
    else:
        wired = bench(rig, loaded, scenario, variant)
    with catching_interrupts() as interrupted:
        return Output(serve(wired, link, messages.print, interrupted, start_after))
