"""train."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

import sim2real
from sim2real.cli import common
from sim2real.cli.common import app, messages, show_result


@app.command()
def train(
    rig_name: common.RigName,
    out: Annotated[Path, typer.Option(help="A new folder, for policy.onnx and the curves")],
    params: common.ParamsFile = None,
    algo: Annotated[str | None, typer.Option(help="ppo, lstm or sac; default: the rig's")] = None,
    recipe: Annotated[str | None, typer.Option(help="One of the rig's named recipes")] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="POLICY", help="Adapt this policy: a file, or shipped"),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Train for this many, without stopping early")
    ] = None,
    seed: common.Seed = 0,
    device: Annotated[str | None, typer.Option(help="cpu or cuda, for the learner")] = None,
    overrides: common.Overrides = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out")] = False,
    as_json: common.Json = False,
) -> None:
    """Train a policy in the simulator.

    --set also changes the recipe, whose entries a run's run.yaml lists."""
    from sim2real.workflow.training import TrainingInterrupted

    try:
        result = sim2real.train(
            rig_name,
            out=out,
            params=params,
            steps=steps,
            algo=algo,
            recipe=recipe,
            start=start,
            overrides=overrides or (),
            seed=seed,
            device=device,
            resume=resume,
            command=shlex.join(["sim2real", *sys.argv[1:]]),
        )
    except TrainingInterrupted as interruption:
        show_result(interruption.result, as_json)
        words = ["sim2real", "train", rig_name, "--out", str(out), "--resume"]
        messages.print(f"To continue: {shlex.join(words)}")
        raise typer.Exit(common.INTERRUPTED) from None
    show_result(result, as_json)
