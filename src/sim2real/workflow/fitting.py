"""`sim2real.fit`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from sim2real.core.errors import UserError, notify
from sim2real.core.figures import Figure
from sim2real.core.params import Params
from sim2real.core.servos import ServoSettings, settings_difference
from sim2real.core.sheets import Sheet, parameter_sheet, shown
from sim2real.data.bags.recording import is_simulated, servo_settings
from sim2real.data.logs.options import LogOptions
from sim2real.identify.cases import is_cases_file
from sim2real.identify.closed_loop import fit_trials
from sim2real.identify.fit import Fit
from sim2real.identify.fitting import fitting_of
from sim2real.identify.held_out import HeldOut
from sim2real.identify.left_out import LeftOut
from sim2real.identify.trials import read_trials
from sim2real.rig.registry import find_rig
from sim2real.ui.console import progress
from sim2real.ui.page import Part, write_page
from sim2real.workflow import arguments
from sim2real.workflow.arguments import ParamsLike, PathLike, Paths, RigLike, public
from sim2real.workflow.result import Result, simulated_note

MOST_FOLDS = 1000


@dataclass(frozen=True, repr=False, eq=False)
class FitResult(Result):
    """What `fit` found.

    Attributes:
        params: The fitted params, with the ranges that training draws from.
        held_out: The RMS error on data that was not fitted: `.before` and `.after` the fit, in
            `.unit`. None if there was too little data to hold any out. For a cases file with
            several policies, it is the mean error in the main score of those that were left out.
        good: Whether the params can be trained on.
        verdict: That in words, with the reason.
        warnings: Whatever was doubtful about the inputs or the fitted values.
    """

    params: Params
    held_out: HeldOut | LeftOut | None
    good: bool
    verdict: str
    warnings: list[str]
    _fit: Fit

    def as_json(self) -> dict[str, Any]:
        return {
            "good": self.good,
            "verdict": self.verdict,
            "held_out": self.held_out and self.held_out.described(),
            "mistake": self._fit.mistake and asdict(self._fit.mistake),
            "parameters": self._parameters(),
            **self._fit.findings,
            "simulated": self.params.simulated or [],
            "warnings": self.warnings,
        }

    def summary(self) -> list[Sheet | str]:
        parameters = self._parameters()
        estimated = parameter_sheet({name: parameters[name] for name in self._fit.estimates})
        return [estimated, *self._errors(), *self._notes(), self.verdict]

    def figures(self) -> list[Figure]:
        return [*self._fit.figures, *(self.held_out.figures() if self.held_out else ())]

    def _parameters(self) -> dict[str, dict[str, Any]]:
        return self.params.described(identified=self._fit.identified)

    def _errors(self) -> list[Sheet]:
        return [self.held_out.sheet()] if self.held_out else []

    def _notes(self) -> list[str]:
        fit = self._fit
        findings = [f"{name}: {shown(value)}" for name, value in fit.findings.items() if value]
        count = f"{len(fit.identified)} of {len(fit.estimates)} parameters were identified."
        return [*findings, count]

    def _write(self, path: Path) -> None:
        return self.params.save(path) if path.suffix in (".yaml", ".yml") else super()._write(path)

    def _write_report(self, path: Path) -> None:
        parts: list[Part] = [*self.warnings, *self._notes(), *self._errors(), *self.figures()]
        parts.append(parameter_sheet(self._parameters()))
        write_page(path, f"fit {self.params.rig}", self.verdict, self.good, parts)


@public()
def fit(
    rig: RigLike,
    logs: Paths,
    *,
    params: ParamsLike = None,
    skip: str | Iterable[str] | None = (),
    folds: int = 3,
    log_options: LogOptions | None = None,
    out: PathLike | None = None,
    report: PathLike | None = None,
    force: bool = False,
    quiet: bool = False,
) -> FitResult:
    """Fit the simulator to measurements, and check it on a part of them that is held out.

    Args:
        rig: A `Rig`, the name of one, or its folder.
        logs: One path or several: bags, logs, the rig's own tables of measurements, or cases files.
        params: The first guesses, as `Params` or a file. By default, the rig's own.
        skip: Seconds to leave out, as "FROM:TO" or "LOG@FROM:TO", such as when it was touched.
        folds: For a cases file: into how many groups its policies are split, to be left out in
            turn and predicted. Each costs one more fit. With 0, none is left out.
        log_options: Columns, units and zeros, where a log leaves them unclear.
        out: A file to write the fitted params to.
        report: An HTML page to write.
        force: Whether to replace `out` and `report` if they exist. An input is never replaced.
        quiet: Whether to hide progress. Warnings are still given.

    Returns:
        The fitted `.params`, the `.held_out` error, and whether the fit is `.good`.
    """
    out, report = arguments.output(out, "out", force), arguments.output(report, "report", force)
    inputs, rig = arguments.as_paths(logs, "logs"), find_rig(rig)
    prior, options = rig.params(params), arguments.with_printing(log_options, quiet)
    options = replace(options, skip=[*options.skip, *arguments.one_or_many(skip)])
    folds = arguments.whole_number(folds, "folds", 0, MOST_FOLDS)
    if folds == 1:
        raise UserError("folds must be 2 or more, or 0 to leave no policy out")
    cases = [path for path in inputs if is_cases_file(path)]
    others = [path for path in inputs if path not in cases]
    with progress("fitting", quiet=quiet) as update:
        if trials := read_trials(cases, rig, prior, options, update):
            servos = _servo_settings(recorded := [*others, *(p for t in trials for p in t.logs)])
            found = fit_trials(rig, trials, others, prior, options, folds, update)
        else:
            servos = _servo_settings(recorded := others)
            found = fitting_of(rig).fit(rig, others, prior, update, options)
    notify(*(warnings := found.flags(prior)))

    made_from = [*prior.made_from, *(path.name for path in inputs)]
    simulated = [*(prior.simulated or []), *(path.name for path in recorded if is_simulated(path))]
    simulated = list(dict.fromkeys(simulated))
    origin = {"made_from": list(dict.fromkeys(made_from)), "simulated": simulated or None}
    fitted = found.applied_to(prior).model_copy(update=origin | {"servos": servos or prior.servos})
    verdict = found.verdict + simulated_note(simulated)
    result = FitResult(fitted, found.held_out, found.good, verdict, warnings, found)
    if out:
        fitted.save(out)
    if report:
        result._write_report(report)
    return result


def _servo_settings(inputs: list[Path]) -> ServoSettings | None:
    """Those of the inputs that record them. One set of parameters cannot describe two."""
    recorded = [(path, found) for path in inputs if (found := servo_settings(path))]
    for path, found in recorded[1:]:
        if change := settings_difference(recorded[0][1], found):
            raise UserError(
                f"{path} was recorded with the servos set differently than {recorded[0][0]}: "
                f"{change}. Fit only runs that have the same settings"
            )
    return recorded[0][1] if recorded else None
