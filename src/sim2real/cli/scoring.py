"""eval."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sim2real.cli import common
from sim2real.cli.common import app, progress, show
from sim2real.core.errors import UserError, notify
from sim2real.core.figures import check_picture_suffix
from sim2real.core.outputs import reserve
from sim2real.core.params import Params
from sim2real.core.sheets import Sheet, parameter_sheet, with_interval, with_unit
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import find_rig
from sim2real.rig.scenario import Scenario
from sim2real.rig.terms import Score

if TYPE_CHECKING:
    from sim2real.control.policy import Pilot
    from sim2real.sim.evaluation import Evaluation
    from sim2real.sim.verdict import Verdict


@app.command("eval")
def evaluate(
    rig_name: common.RigName,
    policies: Annotated[
        list[str] | None,
        typer.Option("--policy", help="A file, a baseline or shipped. Give several to compare"),
    ] = None,
    firmware: Annotated[
        Path | None, typer.Option(help="A .hex file with a student, to run in the emulator")
    ] = None,
    params: common.ParamsFile = None,
    course: Annotated[
        list[str] | None, typer.Option("--course", "--task", help="A name or file; default: all")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="For each course")] = 100,
    seed: common.Seed = 0,
    overrides: common.Overrides = None,
    vary: Annotated[
        str | None, typer.Option(metavar="NAME=LOW:HIGH", help="Score along this")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="A picture of --vary to write")] = None,
    report: common.ReportFile = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Score a policy under full randomisation: of --params, or else of what it was trained on."""
    from sim2real.learn.advice import Trial
    from sim2real.learn.comparison import compare
    from sim2real.sim.evaluation import MOST_WORLDS

    reserve(report, plot, force=force)
    if plot:
        check_picture_suffix(plot)
    names = policies or ["shipped"]
    if (plot and not vary) or (vary and (report or len(names) > 1)):
        raise UserError("--vary goes with --plot, and not with --report or several policies")
    rig = find_rig(rig_name)
    if course and not rig.courses.names:
        raise UserError(f"the {rig.name} has no courses to choose from")
    courses, scenario = course or rig.courses.names, Scenario(seed=seed)
    if firmware:
        if policies or vary or report:
            raise UserError("--firmware does not go with --policy, --vary or --report")
        result = _in_the_emulator(
            rig, firmware, params, overrides or [], episodes, scenario, courses
        )
        title = f"{firmware}, emulated: {episodes} randomised episodes, with 95% intervals"
        verdict = result.verdict()
        content = {**result.as_json(), "episodes": episodes, **_judged(verdict)}
        return show(content, as_json, _score_sheet(title, result, verdict), verdict.text)
    pilots, loaded = pilots_and_params(rig, names, params, overrides or [])
    if vary:
        on = course or courses[:1]
        return _along(vary, rig, pilots[0], loaded, episodes, scenario, on, plot, as_json)

    with progress("evaluating", 1) as update:
        results, differences = compare(rig, pilots, loaded, episodes, scenario, courses, update)
    titles = ["the shipped policy" if name == "shipped" else name for name in names]
    verdicts = [result.verdict() for result in results]
    sheets = [
        _score_sheet(f"{title}: {episodes} randomised episodes, with 95% intervals", *both)
        for title, both in zip(titles, zip(results, verdicts, strict=True), strict=True)
    ]
    sheets += [
        _score_sheet(f"{title} minus {titles[0]}, in the same episodes", difference)
        for title, difference in zip(titles[1:], differences, strict=True)
    ]
    first, advice = verdicts[0], []
    on_worst = replace(scenario, course=first.worst)
    if not first.good:
        trial = Trial(rig, pilots[0], loaded, min(episodes, MOST_WORLDS), on_worst)
        verdicts[0] = first._replace(text=" ".join([first.text, *trial.about_failures()]))
        steps = _next_steps(rig, names[0], pilots[0], params, overrides or [], first.worst)
        advice = [*steps, *trial.about_the_ranges()]
    said = [
        f"{t}: {v.text}" if differences else v.text for t, v in zip(titles, verdicts, strict=True)
    ]
    if report:
        from sim2real.ui.page import write_page
        from sim2real.ui.plots import sample_figures

        figures = sample_figures(rig, pilots[0], loaded, on_worst, courses)
        parts = [*sheets, *figures, parameter_sheet(loaded.described())]
        title, notes = f"sim2real eval {rig.name}", [*advice, *said[1:]]
        write_page(report, title, said[0], first.good, notes, parts)  # type: ignore[arg-type]
    scores = [r.as_json() | _judged(v) for r, v in zip(results, verdicts, strict=True)]
    content = _side_by_side(names, scores, differences) if differences else scores[0]
    lines = [said[0], *(f"- {each}" for each in advice), *said[1:]]
    show({**content, "episodes": episodes, "advice": advice}, as_json, *sheets, *lines)


def _judged(verdict: "Verdict") -> dict[str, Any]:
    return {"good": verdict.good, "verdict": verdict.text}


def _next_steps(
    rig: Rig,
    name: str,
    pilot: "Pilot",
    params: Path | None,
    overrides: list[str],
    course: str | None,
) -> list[str]:
    """Commands that train a better policy, and that show this one."""
    from sim2real.learn.advice import longer
    from sim2real.learn.run import FILE, load_run

    def command(word: str, *more: object) -> str:
        return f"`{shlex.join(['sim2real', word, rig.address or rig.name, *map(str, more)])}`"

    folder, given = Path(name).parent, ["--params", params] if params else []
    flags = [*given, *(f"--set={each}" for each in overrides)]
    if pilot.trained_on and flags:
        why, words = "Adapt it to these params", ["--from", name, *flags, "--out", "adapted"]
    elif pilot.trained_on and Path(name).is_file() and (folder / FILE).is_file():
        steps = longer(load_run(folder, rig).recipe.steps)
        why, words = "Train it for longer", ["--out", folder, "--resume", "--steps", steps]
    else:
        why = "Train a new policy" + ("" if params else ", adding `--params` if you have a fit")
        words = [*flags, "--out", "retrained"]
    watch = [
        "--policy",
        name,
        *given,
        *(["--course", course] if course else []),
        "--out",
        "episode.mp4",
    ]
    return [f"{why}: {command('train', *words)}", f"Watch an episode: {command('render', *watch)}"]


def _in_the_emulator(
    rig: Rig,
    path: Path,
    params: Path | None,
    overrides: list[str],
    episodes: int,
    scenario: Scenario,
    courses: Sequence[str],
) -> "Evaluation":
    from sim2real.deploy.avr.image import read_image
    from sim2real.deploy.students.finding import student_with_id
    from sim2real.deploy.students.lockstep import run_episodes
    from sim2real.sim.evaluation import on_each_task

    image, loaded = read_image(path, rig.name), rig.params(params, overrides)
    if loaded.settings != rig.params(params).settings:
        raise UserError("a binary fixes its own settings; --set can change only parameters")
    if not params and (student := student_with_id(rig, image.student, path)):
        loaded = student.trained_on.overriding(overrides)
    elif not params:
        notify(f"{path} has no student file beside it, so it is scored on the rig's own params")
    loaded = loaded.model_copy(update={"settings": {}})
    with progress("emulating", 1) as update:
        play = partial(run_episodes, rig, image, loaded, episodes)
        return on_each_task(rig, play, scenario, courses, update)


def pilots_and_params(
    rig: Rig, names: list[str], params: Path | None, overrides: list[str]
) -> tuple[list["Pilot"], Params]:
    """All are scored on the same params: those given, or else those of the first's training."""
    from sim2real.control.loading import SHIPPED, load_policy

    loaded = rig.params(params, overrides)
    first = load_policy(rig, names[0], loaded)
    changes_settings = loaded.settings != rig.params(params).settings
    if first.trained_on and names[0] != SHIPPED and not params:
        loaded = loaded.model_copy(
            update={"parameters": first.trained_on.overriding(overrides).parameters}
        )
    pilots = [first, *(load_policy(rig, name, loaded) for name in names[1:])]
    if changes_settings and any(pilot.trained_on for pilot in pilots):
        raise UserError("a policy file fixes its own settings; --set can change only parameters")
    return pilots, loaded


def _along(
    vary: str,
    rig: Rig,
    pilot: "Pilot",
    params: Params,
    episodes: int,
    scenario: Scenario,
    courses: Sequence[str],
    plot: Path | None,
    as_json: bool,
) -> None:
    from sim2real.sim import evaluation

    def score(fixed: Params, advance: evaluation.Progress) -> "Evaluation":
        return evaluation.evaluate(rig, pilot, fixed, episodes, scenario, courses, advance)

    with progress("evaluating", 1) as update:
        points, figure = evaluation.vary(rig, params, vary, score, update)
    if plot:
        figure.save(plot)
    names = list({name: None for point in points for name in point})  # some lack a score
    sheet = Sheet(figure.title, names, [list(map(point.get, names)) for point in points])
    show({"points": points, "episodes": episodes}, as_json, sheet)


def _side_by_side(
    names: list[str], scores: list[dict[str, Any]], differences: list["Evaluation"]
) -> dict[str, Any]:
    against_first = [None, *(difference.as_json() for difference in differences)]
    rows = zip(names, scores, against_first, strict=True)
    return {"policies": [{"policy": n, **s, "difference": d} for n, s, d in rows]}


def _score_sheet(title: str, result: "Evaluation", verdict: "Verdict | None" = None) -> Sheet:
    """A row for each course, or for each score if the rig has no courses."""
    from sim2real.sim.verdict import aim

    cells = {
        course: {name: with_interval(each.as_json(name), name) for name, each in scores.items()}
        for course, scores in result.scores.items()
    }
    declared, names = result.rig.scores, list(result.means())
    if None in cells:
        header = ["score", "value", "unit"]
        units = {n: _unit(declared[n], result.scores[None][n].runs) for n in names}
        rows = [[name, cells[None][name], units[name]] for name in names]
        subjects: list[tuple[str | None, list[str]]] = [(None, [name]) for name in names]
    else:
        header = [result.rig.courses.word, *(with_unit(n, declared[n].unit) for n in names)]
        rows = [[str(course), *(row.get(n, "–") for n in names)] for course, row in cells.items()]
        subjects = [(course, list(declared)) for course in cells]
    if not verdict or not any(score.good for score in declared.values()):
        return Sheet(title, header, rows)
    marked = []
    for index, (course, judged) in enumerate(subjects):
        if aims := [
            f"{n} must be {aim(declared[n])}" for n in verdict.faults[course] if n in judged
        ]:
            marked.append(index)
            rows[index].append(f"poor: {'; '.join(aims)}")
        else:
            rows[index].append("good" if any(declared[n].good for n in judged) else "")
    return Sheet(title, [*header, "verdict"], rows, marked)


def _unit(score: Score, runs: int | None) -> str:
    if score.during == "share":
        return "share of the time"
    return "share of runs" if runs else score.unit
