"""`sim2real.compare`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sim2real.control.loading import load_policy
from sim2real.core.errors import notify
from sim2real.core.figures import Figure
from sim2real.core.params import Params
from sim2real.core.sheets import Sheet, parameter_sheet
from sim2real.data.bags.recording import Recording
from sim2real.data.logs.importing import read_bag_or_log
from sim2real.data.logs.options import LogOptions
from sim2real.deploy.drivers import saved
from sim2real.deploy.students.finding import params_of_run
from sim2real.identify import comparison
from sim2real.identify.comparison import Comparison, Comparisons
from sim2real.identify.finding import Finding
from sim2real.rig.registry import find_rig
from sim2real.ui.console import progress
from sim2real.ui.page import Part, write_page
from sim2real.ui.plots import figures_of
from sim2real.workflow import arguments
from sim2real.workflow.arguments import ParamsLike, PathLike, Paths, RigLike, public
from sim2real.workflow.result import Result, simulated_note

MOST_FIGURES = 60  # of several runs together


@dataclass(frozen=True, repr=False, eq=False)
class CompareResult(Result):
    """Where the simulator and some recorded runs differ.

    Attributes:
        runs: The comparison of each run, by its path.
    """

    runs: dict[str, Comparison]
    _recording: Recording  # the last one, with its params, for the report of a single run
    _params: Params

    @property
    def good(self) -> bool | None:
        """Whether the simulator follows every run. None if nothing could be compared."""
        return self._whole.good

    @property
    def verdict(self) -> str:
        """The main finding, in words."""
        return self._whole.verdict

    @property
    def rms(self) -> dict[str, float]:
        """The RMS error of each signal, when the runs' commands are replayed open loop."""
        return self.as_json()["rms"]

    @property
    def findings(self) -> list[Finding]:
        """What is wrong. Each has a `cause`, a `statement`, its `evidence` and `advice`."""
        if isinstance(whole := self._whole, Comparison):
            return whole.findings
        return [
            replace(finding, statement=f"{name}: {finding.statement}")
            for name, run in self.runs.items()
            for finding in run.findings
        ]

    @property
    def _whole(self) -> Comparison | Comparisons:
        return Comparisons(self.runs) if len(self.runs) > 1 else next(iter(self.runs.values()))

    def as_json(self) -> dict[str, Any]:
        return self._whole.as_json()

    def summary(self) -> list[Sheet | str]:
        if isinstance(whole := self._whole, Comparison):
            return [*whole.lines(), *whole.sheets()]
        return [*whole.lines(), whole.sheet(), whole.verdict]

    def figures(self) -> list[Figure]:
        if isinstance(whole := self._whole, Comparison):
            return whole.figures()
        overviews = [figure for run in self.runs.values() for figure in run.overview]
        traces = [
            replace(figure, title=f"{name}. {figure.title}")
            for name, run in self.runs.items()
            for figure in [channel.figure(signal) for signal, channel in run.channels.items()]
        ]
        return [*overviews, *traces][:MOST_FIGURES]

    def _write_report(self, path: Path) -> None:
        title, recording, parts = "compare", self._recording, list[Part](self.findings)
        if isinstance(whole := self._whole, Comparison):
            title += f" {recording.path.name}"
            parts += [*whole.notes, *recording.warnings, *whole.sheets(), *self.figures()]
            parts += [*figures_of(recording), parameter_sheet(self._params.described())]
        else:
            parts += [f"{name}: {note}" for name, run in self.runs.items() for note in run.notes]
            parts += [whole.sheet(), *self.figures()]
        write_page(path, title, self.verdict, bool(self.good), parts)


@public()
def compare(
    rig: RigLike | None,
    logs: Paths,
    *,
    params: ParamsLike = None,
    policy: PathLike | None = None,
    log_options: LogOptions | None = None,
    report: PathLike | None = None,
    force: bool = False,
    quiet: bool = False,
) -> CompareResult:
    """Replay recorded runs in the simulator, and say where and why the two differ.

    Args:
        rig: A `Rig`, the name of one, or its folder. None takes the installed rig that a bag names.
        logs: One path or several: bags or logs.
        params: `Params` or a file. By default, those that `setup` saved, or else the rig's own.
        policy: A policy whose training ranges the runs should lie within. By default, the one
            that drove.
        log_options: Columns, units and zeros, where a log leaves them unclear.
        report: An HTML page to write.
        force: Whether to replace `report` if it exists.
        quiet: Whether to hide progress. Warnings are still given.

    Returns:
        The `.findings`, each signal's `.rms` error, and whether the match is `.good`.
    """
    paths, report = arguments.as_paths(logs, "logs"), arguments.output(report, "report", force)
    rig, options = find_rig(rig) if rig else None, arguments.with_printing(log_options, quiet)
    name, runs = policy and arguments.policy_name(policy), {}
    for path in dict.fromkeys(paths):
        recording = read_bag_or_log(path, rig, options)
        notify(*recording.warnings)
        source = params or saved.params_for(recording)
        loaded = params_of_run(recording, recording.rig.params(source))
        file = Path(source) if isinstance(source, str | Path) else None
        trained_on = load_policy(recording.rig, name, loaded).trained_on if name else None
        with progress(f"comparing {path.name}", quiet=quiet):
            runs[str(path)] = found = comparison.compare(recording, loaded, trained_on, file)
        if recording.simulated:
            found.notes.insert(0, simulated_note([str(path)]).strip())
        found.extras |= {"simulated": recording.simulated, "warnings": recording.warnings}
    result = CompareResult(runs, recording, loaded)
    if report:
        result._write_report(report)
    return result
