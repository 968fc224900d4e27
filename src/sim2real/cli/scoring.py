"""eval."""

from pathlib import Path
from typing import Annotated, Any

import typer

import sim2real
from sim2real.cli import common
from sim2real.cli.common import app, show_result
from sim2real.core.errors import UserError


@app.command("eval")
def evaluate(
    rig_name: common.RigName,
    policies: Annotated[
        list[str] | None,
        typer.Option("--policy", help="A file, a name or shipped; repeat it to compare several"),
    ] = None,
    firmware: Annotated[
        Path | None,
        typer.Option(help="A .hex file with an on-board policy, to run in the emulator"),
    ] = None,
    params: common.ParamsFile = None,
    course: Annotated[
        list[str] | None, typer.Option("--course", "--task", help="A name or file; default: all")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="For each course")] = 100,
    seed: common.Seed = 0,
    overrides: common.Overrides = None,
    vary: Annotated[
        str | None,
        typer.Option(metavar="NAME=LOW:HIGH", help="Score at several values of one parameter"),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="A picture file for the results of --vary")
    ] = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Score a policy in the randomised simulator.

    The ranges are those in --params, or else those that the policy was trained on.
    """
    policy, *others = policies or ["shipped"]
    if (plot and not vary) or (vary and (report or others)):
        raise UserError("--vary goes with --plot, and not with --report or several policies")
    if firmware and (policies or vary or report):
        raise UserError("--firmware does not go with --policy, --vary or --report")
    if firmware and firmware.suffix != ".hex":
        raise UserError(f"--firmware takes a .hex file, not {firmware}")
    shared: dict[str, Any] = {"params": params, "overrides": overrides or (), "courses": course}
    shared |= {"episodes": episodes, "seed": seed, "force": force}
    if vary:
        show_result(sim2real.sensitivity(rig_name, policy, vary=vary, plot=plot, **shared), as_json)
        return
    result = sim2real.evaluate(
        rig_name, firmware or policy, against=others, report=report, **shared
    )
    show_result(result, as_json)
