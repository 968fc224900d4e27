"""setup: the guided way from the box to a policy."""

import shlex
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from sim2real.cli import common
from sim2real.cli.common import app, messages, show

STATUSES = {"completed": 0, "paused": 1, "interrupted": common.INTERRUPTED}


@app.command()
def setup(
    rig_name: common.RigName,
    out: Annotated[Path, typer.Option(help="A new folder, or that of a setup to go on with")],
    words: common.Words = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", help="NAME=VALUE, as `train` takes it")
    ] = None,
    no_ros: common.NoRos = False,
    as_json: common.Json = False,
) -> None:
    """Connect, check the wiring, measure, fit, train and try the policy, step by step.

    It asks before each motion, and the same command goes on from where it stopped. The real rig
    then uses the port, wiring, params and policy from here.

    \b
    port:=      Where the rig is; sim to rehearse with no rig
    params:=    The params to start from
    steps:=     How long to train, with algo:= and seed:=
    policy:=    Skip training, and try this one
    duration:=  Seconds of the first run; viewer:=web shows it live
    """
    from sim2real.cli.guided import connecting, learning, measuring, trying
    from sim2real.cli.guided.conversation import Paused
    from sim2real.cli.guided.session import Stage, open_session
    from sim2real.deploy.graph.arguments import split_words
    from sim2real.rig.registry import find_rig

    rig, given = find_rig(rig_name), split_words(words or [])
    with (
        open_session(rig, given, overrides or [], out, not no_ros) as session,
        redirect_stdout(sys.stderr) if as_json else nullcontext(),
    ):
        try:
            if session.progress.stage is Stage.MEASURING:
                measuring.measure_all(session, connecting.connect(session))
            if session.progress.stage is Stage.FITTING:
                learning.fit(session)
            if session.progress.stage is Stage.TRAINING and "policy" not in session.given:
                learning.train(session)
            session.adopt()
            trying.offer_run(session)
            outcome = "completed"
        except Paused as pause:
            messages.print(f"\nPaused: {pause}.")
            outcome = "paused"
        except KeyboardInterrupt:
            messages.print("\nInterrupted.")
            outcome = "interrupted"
    again = shlex.join(["sim2real", *sys.argv[1:]])
    last_words = session.summary() if outcome == "completed" else [f"Go on with: {again}"]
    show({"outcome": outcome, **session.as_json()}, as_json, *last_words)
    raise typer.Exit(STATUSES[outcome])
