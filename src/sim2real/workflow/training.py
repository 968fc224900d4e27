"""`sim2real.train`."""

import threading
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real.core.errors import UserError
from sim2real.core.figures import Figure
from sim2real.core.files import is_unused
from sim2real.core.interrupts import catching_interrupts
from sim2real.core.sheets import Sheet, shown
from sim2real.core.signals import Signals
from sim2real.rig.registry import find_rig
from sim2real.ui.console import messages, progress
from sim2real.ui.plots import curve_figures, read_curves
from sim2real.workflow import arguments
from sim2real.workflow.arguments import Overrides, ParamsLike, PathLike, RigLike, public
from sim2real.workflow.result import Result

MOST_STEPS = 10**12


@dataclass(frozen=True, repr=False, eq=False)
class TrainResult(Result):
    """A training run.

    Attributes:
        policy: The policy file, which is that of the best checkpoint. It is in the run's folder.
        steps: How many were taken, over all worlds.
        seconds: How long this call took.
        good: Whether its scores in simulation are within the rig's `good` ranges.
        verdict: That in words.
        scores: Each of the rig's scores, as `evaluate` gives them, on its first course.
    """

    policy: Path
    steps: int
    seconds: float
    good: bool
    verdict: str
    scores: dict[str, float]
    _record: dict[str, Any]

    @property
    def curves(self) -> Signals:
        """The learning curves: `steps`, `return`, `success`, and `reward_NAME` for each term."""
        return read_curves(self.policy.parent)

    def as_json(self) -> dict[str, Any]:
        return dict(self._record)

    def summary(self) -> list[Sheet | str]:
        record = self._record
        opening = "Interrupted after" if record["outcome"] == "interrupted" else "Trained for"
        lines: list[Sheet | str] = [f"{opening} {self.steps:,} steps in {self.seconds:.0f} s."]
        if record["stopped_early"]:
            lines.append("It stopped early, as it had stopped improving.")
        if record["kept_step"] not in (None, self.steps):
            lines.append(f"The policy is that of step {record['kept_step']:,}, which did best.")
        lines.append(f"Policy: {self.policy}")
        if self.verdict:
            lines += [f"Scores: {shown(self.scores)}", self.verdict]
            lines += [f"- {advice}" for advice in record["advice"]]
        return lines

    def figures(self) -> list[Figure]:
        if not len(self.curves["steps"]):
            raise UserError("there are no learning curves, as the run ended before any episode did")
        return curve_figures(self.curves)


class TrainingInterrupted(KeyboardInterrupt):
    """Ctrl-C, once the run has been saved. `result` is the run so far."""

    def __init__(self, result: TrainResult) -> None:
        super().__init__(f"the run is saved in {result.policy.parent}; resume=True continues it")
        self.result = result


def reasons_text(choices: Mapping[str, Mapping[str, Any]]) -> str:
    """A line for each setting that a run chose by itself."""
    return "\n".join(
        f"{name} = {each['value']}: {each['reason']}" for name, each in choices.items()
    )


@public()
def train(
    rig: RigLike,
    *,
    out: PathLike,
    params: ParamsLike = None,
    steps: int | None = None,
    algo: str | None = None,
    recipe: str | None = None,
    start: PathLike | None = None,
    overrides: Overrides = (),
    seed: int = 0,
    device: str | None = None,
    resume: bool = False,
    command: str = "sim2real.train",
    quiet: bool = False,
) -> TrainResult:
    """Train a policy in the simulator, randomised over the params' ranges, and score it.

    Ctrl-C, or a notebook's stop button, saves the run and then raises `KeyboardInterrupt`.

    Args:
        rig: A `Rig`, the name of one, or its folder.
        out: A new folder, for policy.onnx, checkpoints and learning curves.
        params: `Params` or a file. By default, the rig's own.
        steps: How many to take, over all worlds. By default, the recipe's number, or fewer if
            the policy stops improving.
        algo: "ppo", "lstm" or "sac". By default, the rig's own.
        recipe: The name of one of the rig's recipes.
        start: A policy file, or "shipped", to adapt instead of starting from nothing.
        overrides: Changes to parameters, settings or the recipe, as in
            `{"delay": (0.02, 0.1), "frames": 8, "layers": (256, 128)}`.
        seed: The same seed gives the same policy.
        device: "cpu" or "cuda", for the learner. The simulator always runs on the CPU.
        resume: Whether to continue the run in `out`, with its own params, recipe and seed.
        command: What run.yaml and the policy record as having made them.
        quiet: Whether to hide progress, and the reasons for the settings that were chosen.

    Returns:
        The `.policy` file, its `.scores`, and whether it is `.good`.
    """
    from sim2real.learn.run import load_run, plan_run

    rig, folder = find_rig(rig), arguments.as_path(out, "out")
    seed = arguments.whole_number(seed, "seed", 0, arguments.LARGEST_SEED)
    start = arguments.policy_name(start) if start else None
    changes = arguments.override_texts(rig, overrides)
    if steps is not None:
        changes.append(f"steps={arguments.whole_number(steps, 'steps', 1, MOST_STEPS)}")
    if device:
        changes.append(f"device={device}")
    if resume:
        run = load_run(folder, rig)
        plan = run.plan
        same = algo in (None, plan.algo) and seed in (0, plan.seed) and start in (None, plan.start)
        if params or recipe or not same:
            raise UserError("--resume takes the run's own params, algorithm, recipe and seed")
        run = run.resumed(changes, command)
    else:
        if not is_unused(folder):
            raise UserError(f"{folder} already exists; choose another folder or add --resume")
        run = plan_run(rig, rig.params(params), algo, seed, changes, command, recipe, start)
        if run.choices and not quiet:
            messages.print(reasons_text(run.choices))

    from sim2real.learn import training  # with torch, so only once the arguments are known good

    gets_signals = threading.current_thread() is threading.main_thread()
    with (
        catching_interrupts() if gets_signals else nullcontext(bool) as interrupted,
        progress("training", 1, quiet) as update,
    ):
        record = training.train(run, folder, update, interrupted, resume)
    result = TrainResult(
        policy=Path(record["policy"]),
        steps=record["steps"],
        seconds=record["seconds"],
        good=record.get("good", False),  # an interrupted run is not scored
        verdict=record.get("verdict", ""),
        scores=record.get("scores", {}),
        _record=record,
    )
    if record["outcome"] == "interrupted":
        raise TrainingInterrupted(result)
    return result
