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
    inputs: Annotated[list[Path], typer.Argument(help="Bags, logs, or the rig's own tables")],
    out: Annotated[Path, typer.Option(help="The params file to write")],
    logs: LogOptions,
    params: Annotated[Path | None, typer.Option(help="The prior; default: the rig's own")] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="[LOG@]FROM:TO", help="Seconds to leave out, as when it was touched"),
    ] = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Fit the simulator to measurements, and check it on a part of them that is left out."""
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
        typer.Argument(metavar="[LOG]...", help="Tables whose measured cells end early"),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the filled tables")] = None,
    pwm: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LEFT RIGHT", help="In place of logs: the car's steady motion"),
    ] = None,
    params: common.ParamsFile = None,
    overrides: common.Overrides = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Fill in a log's blank readings, from its last measured row and its commands."""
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
    policy: Annotated[str | None, typer.Option(help="Take training ranges from this")] = None,
    folder: common.RigFolder = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Say what is wrong in runs or experiments, with the evidence and what to do next."""
    result = sim2real.compare(
        folder, inputs, params=params, policy=policy, log_options=logs, report=report, force=force
    )
    show_result(result, as_json)


@app.command()
def validate(
    cases: Annotated[Path, typer.Argument(help="A YAML list of {bag, policy}")],
    params: common.ParamsFile = None,
    tolerance: Annotated[
        float | None,
        typer.Option(min=0, max=1, callback=common.finite, help="Default: the rig's own"),
    ] = None,
    episodes: Annotated[int, typer.Option(min=2, max=100_000)] = 100,
    seed: common.Seed = 0,
    folder: common.RigFolder = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Does the simulator predict what real runs did? Exits with 1 if it does not."""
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
