"""fit, predict, compare and validate. Each one's parameters are named as in `sim2real`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import sim2real
from sim2real.cli import common
from sim2real.cli.common import Output, command
from sim2real.cli.importing import log_flags
from sim2real.core.errors import UserError
from sim2real.data.logs.options import LogOptions


@command(log_options=log_flags)
def fit(
    rig: common.RigName,
    logs: Annotated[
        list[Path], typer.Argument(help="Bags, logs, tables of measurements, or cases files")
    ],
    out: Annotated[Path, typer.Option(help="The params file to write")],
    log_options: LogOptions,
    params: Annotated[
        Path | None, typer.Option(help="The first guesses; default: the rig's own")
    ] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[LOG@]FROM:TO", help="Seconds to leave out, such as when the robot was touched"
        ),
    ] = None,
    folds: Annotated[
        int, typer.Option(help="Groups of a cases file's policies to leave out in turn; 0 for none")
    ] = 3,
    report: common.ReportFile = None,
    force: common.Force = False,
) -> Output:
    """Fit the simulator to measurements, and check it on a held-out part of them."""
    return Output.of(sim2real.fit(**locals()), f"Wrote {out}")


@command(log_options=log_flags)
def predict(
    rig: common.RigName,
    log_options: LogOptions,
    tables: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[LOG]...", help="Tables whose readings end before their commands do"
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the filled tables")] = None,
    pwm: Annotated[
        tuple[float, float] | None,
        typer.Option(
            metavar="LEFT RIGHT", help="Instead of logs: predict the car's speed and turning"
        ),
    ] = None,
    params: common.ParamsFile = None,
    overrides: common.Overrides = None,
    force: common.Force = False,
) -> Output:
    """Fill in a log's blank readings by simulating its commands from its last measured row."""
    from sim2real.cli.car import steady_motion

    if pwm and not (tables or out):
        return Output(steady_motion(rig, pwm, params, overrides or []))
    if pwm or not (tables and out):
        raise UserError("give logs and --out FOLDER, or for the car only --pwm LEFT RIGHT")
    flags: dict[str, Any] = {"params": params, "overrides": overrides, "force": force}
    return Output.of(sim2real.predict(rig, tables, log_options=log_options, out=out, **flags))


@command(log_options=log_flags)
def compare(
    logs: Annotated[list[Path], typer.Argument(help="Bags or logs")],
    log_options: LogOptions,
    params: common.ParamsFile = None,
    policy: Annotated[
        str | None, typer.Option(help="Check the runs against this policy's training ranges")
    ] = None,
    rig: common.RigFolder = None,
    report: common.ReportFile = None,
    force: common.Force = False,
) -> Output:
    """Replay recorded runs in the simulator, and say where they differ, why, and what to do."""
    return Output.of(sim2real.compare(**locals()))


@command()
def validate(
    cases: Annotated[
        Path, typer.Argument(help="A YAML file that lists real runs as {bag, policy}")
    ],
    params: common.ParamsFile = None,
    tolerance: Annotated[
        float | None,
        common.number("Judge by this difference in the score, and not by likelihood", 0, 1e9),
    ] = None,
    episodes: Annotated[
        int, typer.Option(min=2, max=100_000, help="Episodes to simulate for each run")
    ] = 100,
    seed: common.Seed = 0,
    rig: common.RigFolder = None,
    report: common.ReportFile = None,
    force: common.Force = False,
) -> Output:
    """Check that the simulator predicts the scores of real runs. Exits with 1 if it does not."""
    result = sim2real.validate(**locals())
    return Output.of(result, status=not result.good)
