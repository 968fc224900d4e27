"""The page about one recording: findings, residuals, and then all that it holds."""

from dataclasses import replace
from pathlib import Path

from sim2real.core.params import Params
from sim2real.core.sheets import parameter_sheet
from sim2real.data.bags.recording import Recording
from sim2real.identify.comparison import Comparison, Summary
from sim2real.ui.page import Part, write_page
from sim2real.ui.plots import figures_of

MOST_FIGURES = 60


def write_report(path: Path, recording: Recording, params: Params, found: Comparison) -> None:
    parts: list[Part] = [*found.sheets(), *found.figures(), *figures_of(recording)]
    parts.append(parameter_sheet(params.described()))
    title, notes = f"sim2real compare {recording.path.name}", [*found.notes, *recording.warnings]
    write_page(path, title, found.verdict, bool(found.good), notes, parts, found.findings)


def write_summary(path: Path, found: Summary) -> None:
    """Of several recordings: what each showed, and then its traces."""
    runs = found.comparisons.items()
    parts: list[Part] = [found.sheet()]
    parts += [
        replace(figure, title=f"{name}. {figure.title}")
        for name, each in runs
        for figure in [channel.figure(signal) for signal, channel in each.channels.items()]
    ][:MOST_FIGURES]
    findings = [
        replace(finding, statement=f"{name}: {finding.statement}")
        for name, each in runs
        for finding in each.findings
    ]
    notes = [f"{name}: {note}" for name, each in runs for note in each.notes]
    write_page(path, "sim2real compare", found.verdict, bool(found.good), notes, parts, findings)
