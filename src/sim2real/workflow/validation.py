"""`sim2real.validate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real.core.errors import UserError, notify
from sim2real.core.figures import Figure
from sim2real.core.sheets import Sheet, parameter_sheet, with_interval
from sim2real.deploy.validation import Outcome, Validator
from sim2real.identify.cases import read_cases
from sim2real.rig.registry import find_rig
from sim2real.sim.evaluation import part_of
from sim2real.ui.console import progress
from sim2real.ui.page import Part, write_page
from sim2real.workflow import arguments
from sim2real.workflow.arguments import ParamsLike, PathLike, RigLike, public
from sim2real.workflow.result import Result, simulated_note


@dataclass(frozen=True, repr=False, eq=False)
class ValidateResult(Result):
    """Whether the simulator predicts how some real runs turned out.

    Attributes:
        cases: For each run, its `real` score, the `predicted` one, and whether each `agrees`.
    """

    cases: list[Outcome]
    _validator: Validator
    _file: Path

    @property
    def good(self) -> bool:
        """Whether the simulator predicts every run."""
        return all(each.agrees for each in self.cases)

    @property
    def verdict(self) -> str:
        """How many it predicts, in words."""
        counts = [
            f"{sum(agreements)} of {len(agreements)} {kind} runs"
            for kind, simulated in (("real", False), ("simulated", True))
            if (agreements := [each.agrees for each in self.cases if each.simulated == simulated])
        ]
        verdict = f"The simulator predicts {', and '.join(counts)}."
        verdict += simulated_note([each.case.bag for each in self.cases if each.simulated])
        if wrong := [each.case.bag for each in self.cases if not each.agrees]:
            verdict += f" It disagrees with: {', '.join(wrong)}; `compare` says why."
        return verdict

    def as_json(self) -> dict[str, Any]:
        cases = [each.as_json() for each in self.cases]
        return {"cases": cases, "verdict": self.verdict, "warnings": self._validator.warnings}

    def figures(self) -> list[Figure]:
        return [figure for each in self.cases for figure in each.figures()]

    def summary(self) -> list[Sheet | str]:
        cases = [each.as_json() for each in self.cases]
        rows = [
            [
                each["bag"] + (" (simulated)" if each["simulated"] else ""),
                *(each["policy"], each["real"], with_interval(each, "predicted")),
                *(each["single_runs"], each["tolerance"], each["agrees"]),
            ]
            for each in cases
        ]
        header = ["bag", "policy", "recorded", "predicted", "95% of runs", "tolerance", "agrees"]
        title = f"Recorded against predicted, over {self._validator.episodes} episodes"
        sheets = [Sheet(title, header, rows)]
        keys = ["unit", "real", "predicted", "error", "tolerance", "agrees"]
        if rows := [
            [each["bag"], name, *(measured[key] for key in keys)]
            for each in cases
            for name, measured in each["measured"].items()
        ]:
            title = "What the rig measured, against a replay of its commands (RMS)"
            sheets.append(Sheet(title, ["bag", "signal", "unit", "recorded", *keys[2:]], rows))
        return [*sheets, self.verdict]

    def _write_report(self, path: Path) -> None:
        parts: list[Part] = [*self._validator.warnings, *self.summary(), *self.figures()]
        parts += [parameter_sheet(p.described()) for p in self._validator.params_by_rig.values()]
        write_page(path, f"validate {self._file.name}", self.verdict, self.good, parts)


@public()
def validate(
    rig: RigLike | None,
    cases: PathLike,
    *,
    params: ParamsLike = None,
    tolerance: float | None = None,
    episodes: int = 100,
    seed: int = 0,
    report: PathLike | None = None,
    force: bool = False,
    quiet: bool = False,
) -> ValidateResult:
    """Simulate the policies of real runs, and check that they score as they really did.

    Args:
        rig: A `Rig`, the name of one, or its folder. None takes the installed rig that a bag names.
        cases: A YAML file that lists the runs, each as `{bag, policy}`.
        params: `Params` or a file. By default, those that `setup` saved, or else the rig's own.
        tolerance: How far the main score may differ, from 0 to 1. By default, the rig's own.
        episodes: How many to simulate for each run.
        seed: Of the randomisation. The same seed gives the same result.
        report: An HTML page to write.
        force: Whether to replace `report` if it exists.
        quiet: Whether to hide progress. Warnings are still given.

    Returns:
        Each of the `.cases`, and whether all agree, as `.good`.
    """
    file, report = arguments.as_path(cases, "cases"), arguments.output(report, "report", force)
    episodes = arguments.whole_number(episodes, "episodes", 2, arguments.MOST_EPISODES)
    seed = arguments.whole_number(seed, "seed", 0, arguments.LARGEST_SEED)
    if tolerance is not None and not 0 <= tolerance <= 1:
        raise UserError(f"tolerance must be from 0 to 1, not {tolerance!r}")
    rig, listed = find_rig(rig) if rig else None, read_cases(file)
    validator = Validator(file.parent, rig, params, episodes, seed, tolerance)
    with progress("validating", 1, quiet) as update:
        outcomes = [
            validator.check(case, part_of(update, index, len(listed)))
            for index, case in enumerate(listed)
        ]
    notify(*validator.warnings)
    result = ValidateResult(outcomes, validator, file)
    if report:
        result._write_report(report)
    return result
