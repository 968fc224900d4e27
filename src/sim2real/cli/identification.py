"""fit and predict."""

from pathlib import Path
from typing import Annotated

import typer

from sim2real.cli import common
from sim2real.cli.common import app, progress, show, warn
from sim2real.files import refuse_existing
from sim2real.reports.sheets import parameter_sheet
from sim2real.rigs import find_rig


@app.command()
def fit(
    rig_name: common.RigName,
    inputs: Annotated[list[Path], typer.Argument(help="Bags and, for the car, CSV tables")],
    out: Annotated[Path, typer.Option(help="The params file to write")],
    params: Annotated[Path | None, typer.Option(help="The prior; default: the shipped")] = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Fit the simulator to measurements. What they cannot determine keeps its prior."""
    from sim2real.identification.fit import describe

    refuse_existing(out, force)
    refuse_existing(report, force)
    rig = find_rig(rig_name)
    prior = rig.params(params)
    with progress("fitting") as update:
        found = rig.fit(inputs, prior, update)
    flags = found.flags(prior)
    warn(flags)
    made_from = list(dict.fromkeys([*prior.made_from, *(path.name for path in inputs)]))
    fitted = found.applied_to(prior).model_copy(update={"made_from": made_from})
    fitted.save(out)
    parameters = describe(found, fitted)
    identified = [name for name, entry in parameters.items() if entry["identified"]]
    verdict = f"{len(identified)} of {len(found.estimates)} fitted parameters were identified"
    verdict += f", with {len(flags)} warning(s)." if flags else "."
    if report:
        from sim2real.reports.page import write_page

        parts = [*found.figures, parameter_sheet(parameters)]
        good = bool(identified) and not flags
        write_page(report, f"sim2real fit {rig.name}", verdict, good, flags, parts)
    sheet = parameter_sheet({name: parameters[name] for name in found.estimates})
    findings = [f"{name}: {value:.4g}" for name, value in found.findings.items()]
    result = {"parameters": parameters, **found.findings, "warnings": flags}
    show(result, as_json, sheet, *findings, f"{verdict} Wrote {out}")


@app.command()
def predict(
    rig_name: common.RigName,
    pwm: Annotated[tuple[float, float], typer.Option(metavar="LEFT RIGHT")],
    params: common.ParamsFile = None,
    overrides: common.Overrides = None,
    as_json: common.Json = False,
) -> None:
    """The steady speed (m/s) and yaw rate (rad/s, left positive) for a command held from rest."""
    rig = find_rig(rig_name)
    show(rig.predict(rig.params(params, overrides or []), pwm), as_json)
