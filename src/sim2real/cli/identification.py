"""fit, predict, compare and validate."""

from pathlib import Path
from typing import Annotated

import typer

import sim2real
from sim2real.cli import common
from sim2real.cli.common import app, show, show_result
from sim2real.cli.importing import with_log_flags
from sim2real.core.errors import UserError
from sim2real.data.logs.options import LogOptions


@app.command()
@with_log_flags
def fit(
    rig_name: common.RigName,
    inputs: Annotated[list[Path], typer.Argument(help="Bags, logs, or tables of measurements")],
    out: Annotated[Path, typer.Option(help="The params file to write")],
    logs: LogOptions,
    params: Annotated[
        Path | None, typer.Option(help="The first guesses; default: the rig's own")
    ] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[LOG@]FROM:TO", help="Seconds to leave out, such as when the robot was touched"
        ),
    ] = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Fit the simulator to measurements, and check it on a held-out part of them."""
    result = sim2real.fit(
        rig_name,
        inputs,
        params=params,
        skip=skip or (),
        log_options=logs,
        out=out,
        report=report,
        force=force,
    )
    show_result(result, as_json, f"Wrote {out}")


@app.command()
@with_log_flags
def predict(
    rig_name: common.RigName,
    logs: LogOptions,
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
    as_json: common.Json = False,
) -> None:
    """Fill in a log's blank readings by simulating its commands from its last measured row."""
    from sim2real.cli.car import steady_motion

    if pwm and not (tables or out):
        return show(steady_motion(rig_name, pwm, params, overrides or []), as_json)
    if pwm or not (tables and out):
        raise UserError("give logs and --out FOLDER, or for the car only --pwm LEFT RIGHT")
    result = sim2real.predict(
        rig_name,
        tables,
        params=params,
        overrides=overrides or (),
        log_options=logs,
        out=out,
        force=force,
    )
    show_result(result, as_json)


@app.command()
@with_log_flags
def compare(
    inputs: Annotated[list[Path], typer.Argument(help="Bags or logs")],
    logs: LogOptions,
    params: common.ParamsFile = None,
    policy: Annotated[
        str | None, typer.Option(help="Check the runs against this policy's training ranges")
    ] = None,
    folder: common.RigFolder = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Replay recorded runs in the simulator, and say where they differ, why, and what to do."""
    result = sim2real.compare(
        folder, inputs, params=params, policy=policy, log_options=logs, report=report, force=force
    )
    show_result(result, as_json)


@app.command()
def validate(
    cases: Annotated[
        Path, typer.Argument(help="A YAML file that lists real runs as {bag, policy}")
    ],
    params: common.ParamsFile = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            callback=common.finite,
            help="How far the score may differ; default: the rig's",
        ),
    ] = None,
    episodes: Annotated[
        int, typer.Option(min=2, max=100_000, help="To simulate for each run")
    ] = 100,
    seed: common.Seed = 0,
    folder: common.RigFolder = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Check that the simulator predicts the scores of real runs. Exits with 1 if it does not."""
    result = sim2real.validate(
        folder,
        cases,
        params=params,
        tolerance=tolerance,
        episodes=episodes,
        seed=seed,
        report=report,
        force=force,
    )
    show_result(result, as_json)
    raise typer.Exit(not result.good)
