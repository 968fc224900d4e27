"""The steps that need no rig: `fit` and `train`, as the user would run them."""

from sim2real.cli.guided.conversation import Paused, heading, say
from sim2real.cli.guided.session import OF_TRAINING, Session, Stage
from sim2real.core.files import is_unused, set_aside
from sim2real.deploy.drivers.hardware import WIRING
from sim2real.learn.run import FILE as RUN_FILE


def fit(session: Session) -> None:
    heading("Fit")
    rig, report = session.rig, session.folder / "fit.html"
    earlier = [path for path in (session.params, session.training, report) if path.exists()]
    kept = {path: set_aside(path, "old") for path in earlier}
    # The wiring check ran before the wiring was corrected.
    bags = [session.bag_of(name) for name in session.progress.measured if name != WIRING]
    if bags:
        say(f"The measuring is done. The {rig.name} is not needed until its first run.")
        files = "--params", session.prior, "--out", session.params, "--report", report
        if not session.call("fit", rig.address, *bags, *files)["good"]:
            rejected = set_aside(session.params, "rejected")
            for path in kept.keys() - {report}:  # which the rig may have as its defaults
                kept[path].rename(path)
            raise Paused(
                f"the fit is not good, so the {rig.name} will not use it. It is in {rejected}, "
                f"and {report} shows why. Mend the cause, or delete a bag to measure it again"
            )
    else:
        say(f"Nothing was measured, so the params stay as they were for the {rig.name}.")
        rig.params(session.prior).save(session.params)
    for path, now in kept.items():
        say(f"The earlier {path.name} is kept as {now}.")
    session.progress.good = session.progress.agrees = None
    session.progress.judged = session.progress.runs
    session.reach(Stage.TRAINING)
    session.adopt()


def train(session: Session) -> None:
    heading("Train")
    say("Ctrl-C pauses it, and loses nothing.")
    result = session.call("train", session.rig.address, *_training_flags(session))
    session.progress.good = result.get("good")
    session.reach(Stage.READY)


def _training_flags(session: Session) -> list[object]:
    given, folder = session.given, session.training
    if (folder / RUN_FILE).exists():
        steps = ["--steps", given["steps"]] if "steps" in given else []
        return ["--out", folder, "--resume", *steps]
    if not is_unused(folder):
        set_aside(folder, "old")
    flags: list[object] = ["--params", session.params, "--out", folder]
    flags += [f"--{name}={given[name]}" for name in OF_TRAINING if name in given]
    return flags + [f"--set={override}" for override in session.overrides]
