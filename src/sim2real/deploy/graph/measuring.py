"""Runs one experiment to its end, and analyses its bag."""

import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from sim2real.core.errors import UserError, notify
from sim2real.core.files import set_aside
from sim2real.core.sheets import Sheet
from sim2real.data.bags.recording import read_recording
from sim2real.deploy.graph.doctor import require_directions
from sim2real.deploy.graph.running import run_graph
from sim2real.deploy.graph.setup import Setup
from sim2real.identify.run import refuse_cut_short


class ExperimentFailed(UserError):
    """An experiment gave no result. `outcome` is the run's, or None if an error ended it."""

    def __init__(self, cause: str, bag: Path, outcome: str | None) -> None:
        super().__init__(
            f"{cause}. What was recorded is in {bag}, so the same command can be repeated"
        )
        self.cause, self.bag, self.outcome = cause, bag, outcome


def measure(setup: Setup, ros: bool) -> dict[str, Any]:
    """Run and analyse the experiment. If it fails, its bag is renamed so that it can be rerun."""
    bag, experiment = setup.arguments.record, setup.experiment
    assert bag and experiment
    setup.check()
    if setup.real and setup.armed and experiment.moves:
        require_directions(setup, partial(print, file=sys.stderr))
    outcome = None
    try:
        if (outcome := run_graph(setup.graph, ros)["outcome"]) != "completed":
            raise UserError(f"the experiment did not finish ({outcome})")
        recording = read_recording(bag, setup.rig)
        refuse_cut_short(recording)  # now, while it is easy to repeat
        for warning in recording.warnings:
            notify(warning)
        return experiment.analyse(recording)
    except UserError as error:
        if bag.exists():
            kept = set_aside(bag, "failed")
            cause = str(error).replace(str(bag), str(kept)).rstrip(".")
            raise ExperimentFailed(cause, kept, outcome) from None
        if outcome == "interrupted":
            raise KeyboardInterrupt from None
        raise


def sheets_of(experiment: str, result: Mapping[str, Any]) -> list[Sheet]:
    predicted = result["predicted"]
    rows = [
        [key, value, predicted.get(key)]
        for key, value in result.items()
        if key not in ("predicted", "runs", "warnings")
    ]
    sheets = [Sheet(f"{experiment}, in SI units", ["figure", "measured", "simulator"], rows)]
    if runs := result.get("runs"):
        sheets.append(Sheet("Each run", list(runs[0]), [list(each.values()) for each in runs]))
    return sheets
