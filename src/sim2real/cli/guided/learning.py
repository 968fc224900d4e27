"""The steps that need no rig: `fit` and `train`, as the user would run them."""

from pathlib import Path

from sim2real.cli.guided.prompts import Paused, heading, say
from sim2real.cli.guided.session import TRAINING_ARGUMENTS, Phase, Session
from sim2real.core.files import is_unused, set_aside
from sim2real.learn.run import FILE as RUN_FILE


def fit(session: Session) -> None:
    heading("Fit")
    rig, report = session.rig, session.folder / "fit.html"
    earlier = [path for path in (session.params, session.training, report) if path.exists()]
    kept = {path: set_aside(path, "old") for path in earlier}
    if bags := session.measurements():
        say(f"The measuring is done. The {rig.name} is not needed until its first run.")
        files = "--params", session.prior, "--out", session.params, "--report", report
        if not session.call("fit", rig.address, *bags, *files)["good"]:
            rejected = set_aside(session.params, "rejected")
            for path in kept.keys() - {report}:  # the real rig may be using them
                kept[path].rename(path)
            raise Paused(
                f"the fit is not good, so the {rig.name} will not use it. It is in {rejected}, "
                f"and {report} shows why. Fix the cause, or delete a bag to measure it again"
            )
    else:
        say(f"Nothing was measured, so the {rig.name} keeps the params that it had.")
        rig.params(session.prior).save(session.params)
    for path, now in kept.items():
        say(f"The earlier {path.name} is kept as {now}.")
    session.state.good = session.state.agrees = None
    session.state.judged = session.state.runs
    session.state.forget_rounds()
    session.advance_to(Phase.TRAINING)
    session.save_as_defaults()


def train(session: Session) -> None:
    heading("Train")
    say("Ctrl-C pauses the training, and saves it.")
    flags = training_flags(session, session.training, session.params)
    result = session.call("train", session.rig.address, *flags)
    session.state.forget_rounds()
    session.state.good = result.get("good")
    session.advance_to(Phase.READY)


def training_flags(session: Session, folder: Path, params: Path, *if_new: object) -> list[object]:
    """Those that begin a training in `folder`, or resume it."""
    given = session.given
    if (folder / RUN_FILE).exists():
        steps = ["--steps", given["steps"]] if "steps" in given else []
        return ["--out", folder, "--resume", *steps]
    if not is_unused(folder):
        set_aside(folder, "old")
    flags: list[object] = ["--params", params, "--out", folder, *if_new]
    flags += [f"--{name}={given[name]}" for name in TRAINING_ARGUMENTS if name in given]
    return flags + [f"--set={override}" for override in session.overrides]
