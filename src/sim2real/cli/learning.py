"""train and eval."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import sim2real
from sim2real.cli import common
from sim2real.cli.common import Output, command
from sim2real.core.errors import UserError


@command()
def train(
    rig: common.RigName,
    out: Annotated[Path, typer.Option(help="A new folder, for policy.onnx and the curves")],
    params: common.ParamsFile = None,
    algo: Annotated[str | None, typer.Option(help="ppo, lstm or sac; default: the rig's")] = None,
    recipe: Annotated[str | None, typer.Option(help="One of the rig's named recipes")] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="POLICY", help="Adapt this policy: a file, or shipped"),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Train for this many steps, with no early stop")
    ] = None,
    seed: common.Seed = 0,
    device: Annotated[str | None, typer.Option(help="cpu or cuda, for the learner")] = None,
    overrides: common.Overrides = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out")] = False,
) -> Output:
    """Train a policy in the simulator.

    --set also changes the recipe, whose entries a run's run.yaml lists."""
    flags = dict(locals())  # which are named as in `sim2real.train`
    from sim2real.workflow.training import TrainingInterrupted

    try:
        return Output.of(sim2real.train(**flags, command=shlex.join(["sim2real", *sys.argv[1:]])))
    except TrainingInterrupted as interruption:
        again = shlex.join(["sim2real", "train", rig, "--out", str(out), "--resume"])
        return Output.of(interruption.result, f"To continue: {again}", status=common.INTERRUPTED)


@command("eval")
def evaluate(
    rig: common.RigName,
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
) -> Output:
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
    shared: dict[str, Any] = {"params": params, "overrides": overrides, "courses": course}
    shared |= {"episodes": episodes, "seed": seed, "force": force}
    if vary:
        return Output.of(sim2real.sensitivity(rig, policy, vary=vary, plot=plot, **shared))
    chosen = firmware or policy
    return Output.of(sim2real.evaluate(rig, chosen, against=others, report=report, **shared))
