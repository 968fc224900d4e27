"""setup: the guided way from the box to a policy."""

import shlex
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from sim2real.cli import common
from sim2real.cli.common import Output, command, messages

EXIT_STATUSES = {"completed": 0, "paused": 1, "interrupted": common.INTERRUPTED}


@command()
def setup(
    context: typer.Context,
    rig_name: common.RigName,
    out: Annotated[Path, typer.Option(help="A new folder, or an unfinished setup's")],
    words: common.LaunchArguments = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", help="NAME=VALUE for training, as `train` takes it")
    ] = None,
    no_ros: common.NoRos = False,
) -> Output:
    """Connect, check the wiring, measure, fit, train and try the policy, step by step.

    It asks before each motion. If a run disagrees with the simulator, it offers to learn from it.
    If you stop, run the same command to continue. Afterwards, other commands on the real rig use
    the port, wiring, params and policy that it found.

    \b
    port:=      Where the rig is; sim to rehearse with no rig
    calibration:=  LeRobot's file for a servo bus, if it is not found
    params:=    The params to start from
    steps:=     How long to train, with algo:= and seed:=
    policy:=    Skip training, and try this one
    duration:=  Seconds of the first run; viewer:=web shows it live
    """
    from sim2real.cli.guided import connecting, improving, learning, measuring
    from sim2real.cli.guided.prompts import Paused
    from sim2real.cli.guided.session import Phase, open_session
    from sim2real.deploy.graph.arguments import split_words
    from sim2real.rig.registry import find_rig

    rig, given = find_rig(rig_name), split_words(words or [])
    with (
        open_session(rig, given, overrides or [], out, not no_ros) as session,
        redirect_stdout(sys.stderr) if context.params["as_json"] else nullcontext(),
    ):
        try:
            if session.state.stage is Phase.MEASURING:
                measuring.measure_all(session, connecting.connect(session))
            if session.state.stage is Phase.FITTING:
                learning.fit(session)
            has_policy = "policy" in session.given or session.state.kept
            if session.state.stage is Phase.TRAINING and not has_policy:
                learning.train(session)
            session.save_as_defaults()
            improving.try_and_improve(session)
            outcome = "completed"
        except Paused as pause:
            messages.print(f"\nPaused: {pause}.")
            outcome = "paused"
        except KeyboardInterrupt:
            messages.print("\nInterrupted.")
            outcome = "interrupted"
    again = shlex.join(["sim2real", *sys.argv[1:]])
    closing = session.summary() if outcome == "completed" else [f"To continue: {again}"]
    return Output({"outcome": outcome, **session.as_json()}, closing, EXIT_STATUSES[outcome])
