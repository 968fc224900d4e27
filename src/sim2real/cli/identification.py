"""fit, compare and validate."""

from pathlib import Path
from typing import Annotated

import typer

from sim2real.cli import common
from sim2real.cli.common import app, progress, show, warn
from sim2real.cli.importing import with_log_flags
from sim2real.core.outputs import reserve
from sim2real.core.sheets import Sheet, parameter_sheet, shown, with_interval
from sim2real.logs.options import LogOptions
from sim2real.rig.registry import find_rig

RigFolder = Annotated[
    str | None, typer.Option("--rig", metavar="FOLDER", help="The rig, if it is not installed")
]


@app.command()
@with_log_flags
def fit(
    rig_name: common.RigName,
    inputs: Annotated[list[Path], typer.Argument(help="Bags, logs, or the rig's own tables")],
    out: Annotated[Path, typer.Option(help="The params file to write")],
    logs: LogOptions,
    params: Annotated[Path | None, typer.Option(help="The prior; default: the rig's own")] = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Fit the simulator to measurements. What they cannot determine keeps its prior."""
    from sim2real.bags.recording import is_simulated
    from sim2real.fit.fitting import fitting_of
    from sim2real.views.page import write_page

    reserve(out, report, force=force)
    rig = find_rig(rig_name)
    prior = rig.params(params)
    with progress("fitting") as update:
        found = fitting_of(rig).fit(rig, inputs, prior, update, logs)
    flags = found.flags(prior)
    warn(flags)
    made_from = list(dict.fromkeys([*prior.made_from, *(path.name for path in inputs)]))
    simulated = [*(prior.simulated or []), *(path.name for path in inputs if is_simulated(path))]
    simulated = list(dict.fromkeys(simulated))
    origin = {"made_from": made_from, "simulated": simulated or None}
    fitted = found.applied_to(prior).model_copy(update=origin)
    fitted.save(out)
    parameters = fitted.described(identified=found.identified)
    verdict = f"{len(found.identified)} of {len(found.estimates)} fitted parameters were identified"
    verdict += f", with {len(flags)} warning(s)." if flags else "."
    findings = dict(found.findings)
    if held_out := findings.pop("held_out", None):
        before, after = (
            f"{shown(held_out[key])} {held_out['unit']}" for key in ("before", "after")
        )
        verdict += f" On data that was not fitted, the RMS error went from {before} to {after}."
        findings["held out"] = {key: held_out[key] for key in ("seconds", "runs")}
    verdict += _not_real(simulated)
    remarks = common.lines(findings)
    if report:
        title, good = f"sim2real fit {rig.name}", bool(found.identified) and not flags
        good = good and not (held_out and held_out["after"] > held_out["before"])
        sheets = [parameter_sheet(parameters)]
        write_page(report, title, verdict, good, [*flags, *remarks], [*found.figures, *sheets])
    estimated = parameter_sheet({name: parameters[name] for name in found.estimates})
    result = {"parameters": parameters, **found.findings, "simulated": simulated, "warnings": flags}
    show(result, as_json, estimated, *remarks, f"{verdict} Wrote {out}")


@app.command()
@with_log_flags
def compare(
    bag: Annotated[Path, typer.Argument(help="A bag or a log")],
    logs: LogOptions,
    params: common.ParamsFile = None,
    policy: Annotated[str | None, typer.Option(help="Take training ranges from this")] = None,
    folder: RigFolder = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Say what is wrong in a run or an experiment, with the evidence and what to do next."""
    from sim2real.control.loading import load_policy
    from sim2real.fit import comparison
    from sim2real.logs.importing import read_bag_or_log
    from sim2real.sources import saved
    from sim2real.students.finding import params_of_run
    from sim2real.views.report import write_report

    reserve(report, force=force)
    recording = read_bag_or_log(bag, find_rig(folder) if folder else None, logs)
    warn(recording.warnings)
    params = params or saved.params_for(recording)
    loaded = params_of_run(recording, recording.rig.params(params))
    trained_on = load_policy(recording.rig, policy, loaded).trained_on if policy else None
    with progress("comparing"):
        found = comparison.compare(recording, loaded, trained_on, params)
    if recording.simulated:
        found.notes.insert(0, _not_real([str(bag)]).strip())
    if report:
        write_report(report, recording, loaded, found)
    result = {**found.as_json(), "simulated": recording.simulated, "warnings": recording.warnings}
    show(result, as_json, *found.lines(), *found.sheets())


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
    from sim2real.fit.validation import Validator, read_cases
    from sim2real.simulation.evaluation import part_of
    from sim2real.views.page import write_page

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
