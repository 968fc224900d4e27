"""`sim2real.validate`."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.core.errors import UserError, notify
from sim2real.core.figures import Figure, Line
from sim2real.core.sheets import Sheet, parameter_sheet, with_interval, with_unit
from sim2real.deploy.validation import CliffWarning, Outcome, Validator, central_95
from sim2real.identify.cases import read_cases
from sim2real.identify.likelihood import LEVEL
from sim2real.identify.oscillation import mean_of_known
from sim2real.rig.registry import find_rig
from sim2real.ui.console import progress
from sim2real.ui.page import Part, write_page
from sim2real.workflow import arguments
from sim2real.workflow.arguments import ParamsLike, PathLike, RigLike, public
from sim2real.workflow.result import Result, simulated_note

MOST_DRAWN = 6  # runs that a report shows in full: the least likely
FEWEST_TO_PLOT = 3  # runs of one rig, for predicted against real


@dataclass(frozen=True, repr=False, eq=False)
class ValidateResult(Result):
    """Whether the simulator predicts how some real runs turned out.

    Attributes:
        cases: For each run, its `real` score, the `predicted` one, and whether each `agrees`.
        cliffs: Each policy whose score hangs on one parameter, with a `sentence` that says so.
    """

    cases: list[Outcome]
    cliffs: list[CliffWarning]
    _together: float  # the p-value of all the runs
    _validator: Validator
    _file: Path

    @property
    def good(self) -> bool:
        """Whether the simulator predicts every run, and all of them together."""
        return self._agree_together and all(each.agrees for each in self.cases)

    @property
    def p_value(self) -> float:
        """The chance of runs as unlike the prediction as these, if the simulator were right."""
        return min(self._together, *(each.p_value for each in self.cases))

    @property
    def verdict(self) -> str:
        """How many it predicts, in words."""
        counts = [
            f"{sum(agreements)} of {len(agreements)} {kind} runs"
            for kind, simulated in (("real", False), ("simulated", True))
            if (agreements := [each.agrees for each in self.cases if each.simulated == simulated])
        ]
        verdict = f"The simulator predicts {', and '.join(counts)}"
        wrong = [each.case.bag for each in self.cases if not each.agrees]
        if not (self.good or wrong):
            verdict += f" one by one, but together they are unlikely (p = {self._together:.2g})"
        verdict += "." + simulated_note([each.case.bag for each in self.cases if each.simulated])
        if wrong:
            verdict += f" It disagrees with: {', '.join(wrong)}; `compare` says why."
        if not self.good:
            verdict += f" To learn from the runs, give {self._file.name} to `fit`."
        return verdict

    def as_json(self) -> dict[str, Any]:
        return {
            "good": self.good,
            "p_value": self.p_value,
            "cases": [each.as_json() for each in self.cases],
            "policies": self._policies(self.cases),
            "cliffs": [each.as_json() for each in self.cliffs],
            "verdict": self.verdict,
            "warnings": self._validator.warnings,
        }

    def figures(self) -> list[Figure]:
        rigs = _grouped(self.cases, lambda each: each.rig.name)
        figures = [self._against_real(runs) for runs in rigs if len(runs) >= FEWEST_TO_PLOT]
        figures += [each.figure for each in self.cliffs[:MOST_DRAWN]]
        drawn = self.cases
        if len(drawn) > MOST_DRAWN:
            drawn = sorted(drawn, key=lambda each: (each.agrees, each.as_extreme))[:MOST_DRAWN]
        return figures + [figure for each in drawn for figure in each.figures()]

    def summary(self) -> list[Sheet | str]:
        cases = [each.as_json() for each in self.cases]
        test = "p_value" if self._validator.tolerance is None else "tolerance"
        rows = [
            [
                each["bag"] + (" (simulated)" if each["simulated"] else ""),
                *(each["policy"], each["real"], with_interval(each, "predicted")),
                *(each["single_runs"], each[test], each["agrees"]),
            ]
            for each in cases
        ]
        header = ["bag", "policy", "recorded", "predicted", "95% of runs", test.replace("_", "-")]
        title = f"Recorded against predicted, over {self._validator.episodes} episodes"
        wrong = [index for index, each in enumerate(cases) if not each["agrees"]]
        sheets = [Sheet(title, [*header, "agrees"], rows, wrong)]
        if len(policies := self._policies(self.cases)) < len(cases):
            header = ["policy", "runs", "recorded", "predicted", "95% of such means"]
            rows = [list(each.values()) for each in policies]
            sheets.append(Sheet("The mean of each policy's runs", header, rows))
        keys = ["unit", "real", "predicted", "error", "tolerance", "agrees"]
        if rows := [
            [each["bag"], name, *(measured[key] for key in keys)]
            for each in cases
            for name, measured in each["measured"].items()
        ]:
            title = "What the rig measured, against a replay of its commands (RMS)"
            sheets.append(Sheet(title, ["bag", "signal", "unit", "recorded", *keys[2:]], rows))
        return [*sheets, *(each.sentence for each in self.cliffs), self.verdict]

    @property
    def _agree_together(self) -> bool:
        return self._together > LEVEL or self._validator.tolerance is not None

    def _policies(self, cases: Sequence[Outcome]) -> list[dict[str, Any]]:
        """The mean score of each policy's runs, beside that of each simulated robot's."""
        rows = []
        for runs in _grouped(cases, lambda each: (each.rig.name, each.case.policy)):
            means = mean_of_known(np.array([each.scores for each in runs], float))
            real, predicted = np.mean([(each.real, each.predicted.value) for each in runs], axis=0)
            row = {"policy": runs[0].case.policy, "runs": len(runs), "real": float(real)}
            rows.append(row | {"predicted": float(predicted), "interval": list(central_95(means))})
        return rows

    def _against_real(self, runs: Sequence[Outcome]) -> Figure:
        policies, rig = self._policies(runs), runs[0].rig
        means = np.array([(each["real"], each["predicted"]) for each in policies])
        # A NaN lifts the pen between one policy's interval and the next.
        bars = np.array([(p["real"], end) for p in policies for end in (*p["interval"], np.nan)])
        real, predicted = np.transpose([(each.real, each.predicted.value) for each in runs])
        agrees = np.array([each.agrees for each in runs])
        shown = np.r_[real, predicted, bars[:, 1]]
        ends = np.array([np.nanmin(shown), np.nanmax(shown)])
        lines = [
            Line("", ends, ends, "k:"),
            Line("one run", real[agrees], predicted[agrees], "C7."),
            Line("a run that disagrees", real[~agrees], predicted[~agrees], "C3x"),
            Line("a policy's mean", means[:, 0], means[:, 1], "C0o"),
            Line("95% of such means", bars[:, 0], bars[:, 1], "C0-", 0.8),
        ]
        label = with_unit(rig.main_score, rig.scores[rig.main_score].unit)
        labels = "Predicted against real", f"real {label}", f"predicted {label}"
        return Figure(*labels, [line for line in lines if len(line.x)], to_scale=True)

    def _write_report(self, path: Path) -> None:
        parts: list[Part] = [*self._validator.warnings, *self.summary(), *self.figures()]
        parts += [parameter_sheet(p.described()) for p in self._validator.params_by_rig.values()]
        write_page(path, f"validate {self._file.name}", self.verdict, self.good, parts)


def _grouped(cases: Sequence[Outcome], key: Callable[[Outcome], Hashable]) -> list[list[Outcome]]:
    groups = defaultdict(list)
    for each in cases:
        groups[key(each)].append(each)
    return list(groups.values())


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
        tolerance: How far the main score may differ. By default there is no fixed limit, and a
            run is judged by how likely the simulator finds it.
        episodes: How many to simulate for each run. If a run lies beyond all of them, at least 100.
        seed: Of the randomisation. The same seed gives the same result.
        report: An HTML page to write.
        force: Whether to replace `report` if it exists.
        quiet: Whether to hide progress. Warnings are still given.

    Returns:
        Each of the `.cases`, and whether all agree, as `.good`; and any `.cliffs`.
    """
    file, report = arguments.as_path(cases, "cases"), arguments.output(report, "report", force)
    episodes = arguments.whole_number(episodes, "episodes", 2, arguments.MOST_EPISODES)
    seed = arguments.whole_number(seed, "seed", 0, arguments.LARGEST_SEED)
    if tolerance is not None and not 0 <= tolerance < np.inf:
        raise UserError(f"tolerance must be 0 or more, not {tolerance!r}")
    rig, listed = find_rig(rig) if rig else None, read_cases(file)
    validator = Validator(file.parent, rig, params, episodes, seed, tolerance)
    with progress("validating", 1, quiet) as update:
        outcomes, together = validator.check(listed, update)
    notify(*validator.warnings)
    cliffs = [each for each in validator.cliffs.values() if each]
    result = ValidateResult(outcomes, cliffs, together, validator, file)
    if report:
        result._write_report(report)
    return result
