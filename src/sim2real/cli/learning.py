"""train and eval."""

import shlex
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sim2real.cli import common
from sim2real.cli.common import app, progress, show
from sim2real.core.errors import UserError, notify
from sim2real.core.figures import check_picture_suffix
from sim2real.core.files import is_unused, refuse_existing
from sim2real.core.interrupts import catching_interrupts
from sim2real.core.params import Params
from sim2real.core.sheets import Sheet, parameter_sheet, with_interval
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import find_rig
from sim2real.rig.scenario import Scenario

if TYPE_CHECKING:
    from sim2real.control.policy import Pilot
    from sim2real.simulation.evaluation import Evaluation


@app.command()
def train(
    rig_name: common.RigName,
    out: Annotated[Path, typer.Option(help="A new folder, which gets policy.onnx")],
    params: common.ParamsFile = None,
    algo: Annotated[str | None, typer.Option(help="ppo, lstm or sac; default: the rig's")] = None,
    recipe: Annotated[str | None, typer.Option(help="One of the rig's named recipes")] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="POLICY", help="A file, or shipped, to adapt")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Take them all, and no fewer")] = None,
    seed: common.Seed = 0,
    device: Annotated[str | None, typer.Option(help="cpu or cuda, for the learner")] = None,
    overrides: common.Overrides = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out")] = False,
    as_json: common.Json = False,
) -> None:
    """Train a policy. --set also takes the recipe's names, as listed in a run's run.yaml."""
    from sim2real.learn.run import load_run, plan_run

    rig, flags = find_rig(rig_name), {"steps": steps, "device": device}
    changes = [*(overrides or []), *(f"{name}={value}" for name, value in flags.items() if value)]
    command = shlex.join(["sim2real", *sys.argv[1:]])
    if resume:
        run = load_run(out, rig)
        plan = run.plan
        same = algo in (None, plan.algo) and seed in (0, plan.seed) and start in (None, plan.start)
        if params or recipe or not same:
            raise UserError("--resume takes the run's own params, algorithm, recipe and seed")
        run = run.resumed(changes, command)
    else:
        if not is_unused(out):
            raise UserError(f"{out} already exists; choose another folder or add --resume")
        run = plan_run(rig, params, algo, seed, changes, command, recipe, start or None)
        for name, choice in run.choices.items():
            common.messages.print(f"{name} = {choice['value']}: {choice['reason']}")

    from sim2real.learn import training

    with catching_interrupts() as interrupted, progress("training", 1) as update:
        result = training.train(run, out, update, interrupted, resume)
    show(result, as_json, *_account(result))
    if result["outcome"] == "interrupted":
        words = ["sim2real", "train", rig_name, "--out", str(out), "--resume"]
        common.messages.print(f"go on with: {shlex.join(words)}")
        raise typer.Exit(130)


def _account(result: dict[str, Any]) -> list[str]:
    """The figures, and last of all the verdict."""
    keys = "outcome", "steps", "seconds", "policy", "scores"
    lines = common.lines({key: result[key] for key in keys if key in result})
    if result["stopped_early"]:
        lines.append("It stopped early, as it had stopped improving.")
    if result["kept_step"] not in (None, result["steps"]):
        lines.append(f"The policy is that of step {result['kept_step']:,}, which did best.")
    if "good" in result:
        lines.append(f"The policy is {'good' if result['good'] else 'poor'}. {result['verdict']}")
        lines += [f"- {advice}" for advice in result["advice"]]
    return lines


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
    task: Annotated[
        list[str] | None, typer.Option("--task", "--course", help="A name or file; default: all")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="For each task")] = 100,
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
    from sim2real.learn.comparison import compare
    from sim2real.simulation.evaluation import sample_figures

    refuse_existing(report, force)
    refuse_existing(plot, force)
    if plot:
        check_picture_suffix(plot)
    names = policies or ["shipped"]
    if (plot and not vary) or (vary and (report or len(names) > 1)):
        raise UserError("--vary goes with --plot, and not with --report or several policies")
    rig = find_rig(rig_name)
    if task and not rig.tasks.names:
        raise UserError(f"the {rig.name} has no tasks to choose from")
    tasks, scenario = task or rig.tasks.names, Scenario(seed=seed)
    if firmware:
        if policies or vary or report:
            raise UserError("--firmware does not go with --policy, --vary or --report")
        result = _in_the_emulator(rig, firmware, params, overrides or [], episodes, scenario, tasks)
        title = f"{firmware}, emulated: {episodes} randomised episodes, with 95% intervals"
        return show(
            {**result.as_json(), "episodes": episodes}, as_json, _score_sheet(title, result)
        )
    pilots, loaded = _pilots_and_params(rig, names, params, overrides or [])
    if vary:
        on = task or tasks[:1]
        return _along(vary, rig, pilots[0], loaded, episodes, scenario, on, plot, as_json)

    with progress("evaluating", 1) as update:
        results, differences = compare(rig, pilots, loaded, episodes, scenario, tasks, update)
    titles = ["the shipped policy" if name == "shipped" else name for name in names]
    sheets = [
        _score_sheet(f"{title}: {episodes} randomised episodes, with 95% intervals", result)
        for title, result in zip(titles, results, strict=True)
    ]
    sheets += [
        _score_sheet(f"{title} minus {titles[0]}, in the same episodes", difference)
        for title, difference in zip(titles[1:], differences, strict=True)
    ]
    if report:
        from sim2real.views.page import write_page

        good, verdict = results[0].verdict()
        verdict = f"{titles[0]}: {verdict}" if differences else verdict
        notes = [f"{t}: {r.verdict()[1]}" for t, r in zip(titles[1:], results[1:], strict=True)]
        figures = sample_figures(rig, pilots[0], loaded, scenario, tasks)
        parts = [*sheets, *figures, parameter_sheet(loaded.described())]
        write_page(report, f"sim2real eval {rig.name}", verdict, good, notes, parts)  # type: ignore[arg-type]
    content = _side_by_side(names, results, differences) if differences else results[0].as_json()
    show({**content, "episodes": episodes}, as_json, *sheets)


def _in_the_emulator(
    rig: Rig,
    path: Path,
    params: Path | None,
    overrides: list[str],
    episodes: int,
    scenario: Scenario,
    tasks: Sequence[str],
) -> "Evaluation":
    from sim2real.simulation.evaluation import on_each_task
    from sim2real.sources.avr.image import read_image
    from sim2real.students.finding import student_with_id
    from sim2real.students.lockstep import run_episodes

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
        return on_each_task(rig, play, scenario, tasks, update)


def _pilots_and_params(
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
    tasks: Sequence[str],
    plot: Path | None,
    as_json: bool,
) -> None:
    from sim2real.simulation import evaluation

    def score(fixed: Params, advance: evaluation.Progress) -> "Evaluation":
        return evaluation.evaluate(rig, pilot, fixed, episodes, scenario, tasks, advance)

    with progress("evaluating", 1) as update:
        points, figure = evaluation.vary(rig, params, vary, score, update)
    if plot:
        figure.save(plot)
    names = list({name: None for point in points for name in point})  # some lack a score
    sheet = Sheet(figure.title, names, [list(map(point.get, names)) for point in points])
    show({"points": points, "episodes": episodes}, as_json, sheet)


def _side_by_side(
    names: list[str], results: list["Evaluation"], differences: list["Evaluation"]
) -> dict[str, Any]:
    against_first = [None, *(difference.as_json() for difference in differences)]
    rows = zip(names, results, against_first, strict=True)
    return {"policies": [{"policy": n, **r.as_json(), "difference": d} for n, r, d in rows]}


def _score_sheet(title: str, result: "Evaluation") -> Sheet:
    """A row for each task, or for each score if the rig has no tasks."""
    cells = {
        task: {name: with_interval(each.as_json(name), name) for name, each in scores.items()}
        for task, scores in result.scores.items()
    }
    if None in cells:
        return Sheet(title, ["figure", "value"], list(cells[None].items()))
    names = list(result.means())
    rows = [[task, *map(row.get, names)] for task, row in cells.items()]
    return Sheet(title, [result.rig.tasks.word, *names], rows)
