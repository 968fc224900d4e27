"""train."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from sim2real.cli import common
from sim2real.cli.common import app, progress, show
from sim2real.core.errors import UserError
from sim2real.core.files import is_unused
from sim2real.core.interrupts import catching_interrupts
from sim2real.rig.registry import find_rig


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
        lines.append(result["verdict"])
        lines += [f"- {advice}" for advice in result["advice"]]
    return lines
