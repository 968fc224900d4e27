"""fit, predict, compare and validate."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from sim2real.cli import common
from sim2real.cli.common import app, progress, show, warn
from sim2real.cli.importing import with_log_flags
from sim2real.core.errors import UserError
from sim2real.core.files import write_atomically
from sim2real.core.outputs import reserve
from sim2real.core.sheets import Sheet, parameter_sheet, with_interval
from sim2real.data.logs.options import LogOptions
from sim2real.rig.registry import find_rig

RigFolder = Annotated[
    str | None, typer.Option("--rig", metavar="FOLDER", help="The rig, if it is not installed")
]
WORKBOOKS = (".xlsx", ".xls", ".ods")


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
    from sim2real.data.bags.recording import is_simulated
    from sim2real.identify.fitting import fitting_of
    from sim2real.ui.page import write_page

    reserve(out, report, force=force)
    rig = find_rig(rig_name)
    prior = rig.params(params)
    with progress("fitting") as update:
        found = fitting_of(rig).fit(rig, inputs, prior, update, replace(logs, skip=skip or ()))
    flags = found.flags(prior)
    warn(flags)
    made_from = list(dict.fromkeys([*prior.made_from, *(path.name for path in inputs)]))
    simulated = [*(prior.simulated or []), *(path.name for path in inputs if is_simulated(path))]
    simulated = list(dict.fromkeys(simulated))
    origin = {"made_from": made_from, "simulated": simulated or None}
    fitted = found.applied_to(prior).model_copy(update=origin)
    fitted.save(out)
    parameters = fitted.described(identified=found.identified)
    verdict, held_out = found.verdict + _not_real(simulated), found.held_out
    count = f"{len(found.identified)} of {len(found.estimates)} parameters were identified."
    remarks = [*common.lines({key: each for key, each in found.findings.items() if each}), count]
    sheets = [held_out.sheet()] if held_out else []
    if report:
        figures = [*found.figures, *(held_out.figures() if held_out else ())]
        parts = [*sheets, *figures, parameter_sheet(parameters)]
        notes = [flag for flag in (*flags, *remarks) if flag not in verdict]
        write_page(report, f"sim2real fit {rig.name}", verdict, found.good, notes, parts)
    estimated = parameter_sheet({name: parameters[name] for name in found.estimates})
    result = {
        "good": found.good,
        "verdict": verdict,
        "held_out": held_out and held_out.described(),
        "mistake": found.mistake and asdict(found.mistake),
        "parameters": parameters,
        **found.findings,
        "simulated": simulated,
        "warnings": flags,
    }
    show(result, as_json, estimated, *sheets, *remarks, f"{verdict} Wrote {out}")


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
    from sim2real.data.logs.unfinished import read_unfinished
    from sim2real.identify import prediction

    if pwm and not (tables or out):
        return show(steady_motion(rig_name, pwm, params, overrides or []), as_json)
    if pwm or not (tables and out):
        raise UserError("give logs and --out FOLDER, or for the car only --pwm LEFT RIGHT")
    is_text = [path.suffix.lower() not in WORKBOOKS for path in tables]
    paths = [
        out / (t.name if text else f"{t.stem}.csv") for t, text in zip(tables, is_text, strict=True)
    ]
    reserve(*paths, force=force)
    rig, texts = find_rig(rig_name), []
    loaded = rig.params(params, overrides or [])
    with progress("predicting", len(tables)) as update:
        for table in (read_unfinished(path, rig, logs) for path in tables):
            warn(table.recording.warnings)
            texts.append(table.filled(prediction.predict(table.recording, table.measured, loaded)))
            update(len(texts))
    for path, text in zip(paths, texts, strict=True):
        write_atomically(path, text)
    show({"written": list(map(str, paths))}, as_json, f"Wrote {len(paths)} table(s) in {out}")


@app.command()
@with_log_flags
def compare(
    inputs: Annotated[list[Path], typer.Argument(help="Bags or logs")],
    logs: LogOptions,
    params: common.ParamsFile = None,
    policy: Annotated[str | None, typer.Option(help="Take training ranges from this")] = None,
    folder: RigFolder = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Say what is wrong in runs or experiments, with the evidence and what to do next."""
    from sim2real.control.loading import load_policy
    from sim2real.data.logs.importing import read_bag_or_log
    from sim2real.deploy.drivers import saved
    from sim2real.deploy.students.finding import params_of_run
    from sim2real.identify import comparison
    from sim2real.ui.report import write_report, write_summary

    reserve(report, force=force)
    compared = {}
    for path in dict.fromkeys(inputs):
        recording = read_bag_or_log(path, find_rig(folder) if folder else None, logs)
        warn(recording.warnings)
        file = params or saved.params_for(recording)
        loaded = params_of_run(recording, recording.rig.params(file))
        trained_on = load_policy(recording.rig, policy, loaded).trained_on if policy else None
        with progress(f"comparing {path.name}"):
            compared[str(path)] = found = comparison.compare(recording, loaded, trained_on, file)
        if recording.simulated:
            found.notes.insert(0, _not_real([str(path)]).strip())
        found.extras |= {"simulated": recording.simulated, "warnings": recording.warnings}
    if len(compared) > 1:
        together = comparison.Summary(compared)
        if report:
            write_summary(report, together)
        return show(
            together.as_json(), as_json, *together.lines(), together.sheet(), together.verdict
        )
    if report:
        write_report(report, recording, loaded, found)
    show(found.as_json(), as_json, *found.lines(), *found.sheets())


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
    folder: RigFolder = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Does the simulator predict what real runs did? Exits with 1 if it does not."""
    from sim2real.deploy.validation import Validator, read_cases
    from sim2real.sim.evaluation import part_of
    from sim2real.ui.page import write_page

    reserve(report, force=force)
    rig = find_rig(folder) if folder else None
    listed, outcomes = read_cases(cases), []
    validator = Validator(cases.parent, rig, params, episodes, seed, tolerance, bool(report))
    with progress("validating", 1) as update:
        for index, case in enumerate(listed):
            outcomes.append(validator.check(case, part_of(update, index, len(listed))))
    warn(validator.warnings)
    wrong = [each.case.bag for each in outcomes if not each.agrees]
    counts = [
        f"{sum(agreements)} of {len(agreements)} {kind} runs"
        for kind, simulated in (("real", False), ("simulated", True))
        if (agreements := [each.agrees for each in outcomes if each.simulated == simulated])
    ]
    verdict = f"The simulator predicts {', and '.join(counts)}."
    verdict += _not_real([each.case.bag for each in outcomes if each.simulated])
    verdict += f" It disagrees with: {', '.join(wrong)}; `compare` says why." if wrong else ""
    results = [each.as_json() for each in outcomes]
    rows = [
        [
            each["bag"] + (" (simulated)" if each["simulated"] else ""),
            *(each["policy"], each["real"], with_interval(each, "predicted")),
            *(each["single_runs"], each["tolerance"], each["agrees"]),
        ]
        for each in results
    ]
    header = ["bag", "policy", "recorded", "predicted", "95% of runs", "tolerance", "agrees"]
    sheets = [Sheet(f"Recorded against predicted, over {episodes} episodes", header, rows)]
    header = ["unit", "real", "predicted", "error", "tolerance", "agrees"]
    if rows := [
        [each["bag"], name, *(measured[key] for key in header)]
        for each in results
        for name, measured in each["measured"].items()
    ]:
        title = "What the rig measured, against a replay of its commands (RMS)"
        sheets.append(Sheet(title, ["bag", "of", "unit", "recorded", *header[2:]], rows))
    if report:
        title, notes = f"sim2real validate {cases.name}", validator.warnings
        used = [parameter_sheet(each.described()) for each in validator.params_by_rig.values()]
        write_page(report, title, verdict, not wrong, notes, [*sheets, *validator.figures, *used])
    result = {"cases": results, "verdict": verdict, "warnings": validator.warnings}
    show(result, as_json, *sheets, verdict)
    raise typer.Exit(bool(wrong))


def _not_real(simulated: list[str]) -> str:
    """A sentence to add to a verdict."""
    if not simulated:
        return ""
    return f" Simulated, and so no evidence about the real rig: {', '.join(simulated)}."
