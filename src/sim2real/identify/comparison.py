"""Says what is wrong about a recording, with the evidence and what to do next."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sim2real.core.errors import UserError
from sim2real.core.figures import Figure
from sim2real.core.params import Params
from sim2real.core.sheets import Sheet
from sim2real.core.signals import rms
from sim2real.data.bags.recording import Recording
from sim2real.identify.channel import Channel
from sim2real.identify.diagnosis import Condition, Diagnosis
from sim2real.identify.finding import Finding, FindingWriter
from sim2real.identify.fitting import Fitting, fitting_of

LEAST_FRACTION = 0.005  # of a channel's samples that a regime needs before it is judged
RMS_TITLE = "Open-loop RMS error"
Errors = dict[str, float]  # RMS, by channel


@dataclass
class Comparison:
    """What `compare` found in one recording."""

    verdict: str = ""
    findings: list[Finding] = field(default_factory=list)
    channels: dict[str, Channel] = field(default_factory=dict)
    regimes: dict[str, Errors] = field(default_factory=dict)
    conditions: dict[str, Condition] = field(default_factory=dict)
    next_experiment: str | None = None
    extras: dict[str, object] = field(default_factory=dict)  # the rig's own keys for the JSON
    notes: list[str] = field(default_factory=list)
    evidence: list[Figure] = field(default_factory=list)
    overview: list[Figure] = field(default_factory=list)

    @property
    def good(self) -> bool | None:
        """True if there is no finding and all errors are tolerable; None if none were compared."""
        if not (self.channels or self.findings):
            return None
        return not self.findings and self.worst[0] <= 1

    @property
    def errors(self) -> Errors:
        return {name: channel.rms for name, channel in self.channels.items()}

    @property
    def worst(self) -> tuple[float, str, str]:
        """The largest error in tolerances, with its regime and its channel."""
        excesses = [
            (error / self.channels[name].tolerance, regime, name)
            for regime, errors in self.regimes.items()
            for name, error in errors.items()
        ]
        return max(excesses, default=(0.0, "", ""))

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "good": self.good,
            "findings": [each.as_json() for each in self.findings],
            "notes": self.notes,
            "rms": self.errors,
            "regimes": self.regimes,
            "conditions": {name: asdict(each) for name, each in self.conditions.items()},
            **self.extras,
            "next_experiment": self.next_experiment,
        }

    def lines(self) -> list[str]:
        """For a terminal: the findings, or else the verdict, and then the notes."""
        lines = [
            f"Finding {number}: {each.statement}\n  Evidence: {each.evidence}\n"
            f"  What to do: {each.advice}\n  Next: {each.command}\n"
            for number, each in enumerate(self.findings, 1)
        ]
        return [*(lines or [self.verdict]), *self.notes]

    def sheets(self) -> list[Sheet]:
        errors = [
            [name, each.unit, each.tolerance, each.rms]
            + [errors.get(name) for errors in self.regimes.values()]
            for name, each in self.channels.items()
        ]
        conditions = [[name, c.value, c.range, c.outside] for name, c in self.conditions.items()]
        of_errors = ["channel", "unit", "tolerance", "all", *self.regimes]
        of_conditions = ["parameter", "in this run", "trained on", "outside by"]
        sheets = Sheet(RMS_TITLE, of_errors, errors), Sheet("Conditions", of_conditions, conditions)
        return [each for each in sheets if each.rows]

    def figures(self) -> list[Figure]:
        traces = [figure for name, each in self.channels.items() for figure in each.figures(name)]
        return [*self.overview, *self.evidence, *traces]


@dataclass(frozen=True)
class Comparisons:
    """The comparisons of several recordings, by their names."""

    comparisons: Mapping[str, Comparison]

    @property
    def good(self) -> bool | None:
        known = [each.good for each in self.comparisons.values() if each.good is not None]
        return all(known) if known else None

    @property
    def verdict(self) -> str:
        followed = sum(bool(each.good) for each in self.comparisons.values())
        return f"The simulator follows {followed} of {len(self.comparisons)} runs with no fault."

    def as_json(self) -> dict[str, Any]:
        runs = [{"run": name, **each.as_json()} for name, each in self.comparisons.items()]
        pooled = {n: rms([r["rms"][n] for r in runs if n in r["rms"]]) for n in self._channels}
        return {"verdict": self.verdict, "good": self.good, "rms": pooled, "runs": runs}

    def lines(self) -> list[str]:
        return [
            "\n".join([f"{name}:", *each.lines(), ""]) for name, each in self.comparisons.items()
        ]

    def sheet(self) -> Sheet:
        rows = [
            [name, each.good, *map(each.errors.get, self._channels)]
            for name, each in self.comparisons.items()
        ]
        return Sheet(RMS_TITLE, ["run", "good", *self._channels], rows)

    @property
    def _channels(self) -> list[str]:
        return list(dict.fromkeys(n for each in self.comparisons.values() for n in each.channels))


def compare(
    recording: Recording,
    params: Params,
    trained_on: Params | None = None,
    params_file: Path | None = None,
) -> Comparison:
    """Compare a recording with the simulator. What it cannot show is said in the notes.

    Args:
        recording: The run to check.
        params: The simulator's parameters.
        trained_on: The params that give the training ranges, in place of those in the recording.
        params_file: Where `params` were read from, for the suggested commands.
    """
    fitting, writer = fitting_of(recording.rig), FindingWriter(recording, params_file)
    diagnosis, found = Diagnosis(recording, params, writer), Comparison()
    try:
        diagnosis.measure()
        channels = fitting.channels(recording, params)
        found.channels = {name: each for name, each in channels.items() if len(each.seconds)}
        diagnosis.search(found.channels)
        found.extras, found.notes = fitting.remarks(recording)
        found.overview = fitting.overview_of(recording, params)
    except UserError as error:
        found.notes = [f"Nothing could be replayed: {error}."]
    found.regimes = _errors_by_regime(fitting, found.channels)
    found.conditions = diagnosis.conditions(trained_on)
    found.findings = [*_lost_link(recording, writer), *diagnosis.findings]
    found.findings += _untrained(found, writer)
    found.notes += [*diagnosis.notes, *_stops(recording)]
    found.evidence = diagnosis.figures
    _conclude(found, fitting, diagnosis, writer)
    return found


def _conclude(
    found: Comparison, fitting: Fitting, diagnosis: Diagnosis, writer: FindingWriter
) -> None:
    excess, regime, channel = found.worst
    experiment = fitting.regimes[regime] if excess > 1 else None
    found.next_experiment = next((f.experiment for f in found.findings if f.experiment), experiment)
    if found.findings:
        first, *more = found.findings
        found.verdict = first.statement + f" There are {len(more) + 1} findings." * bool(more)
    elif excess > 1:
        command = writer.command(f"measure {experiment}" if experiment else "fit")
        found.verdict = (
            f"The simulator does not follow this run closely enough: its error in {channel} when "
            f"{regime} is {excess:.1f} times the tolerance. No fault of the rig was found. "
            f"{'Measure it, and then fit it' if experiment else 'Fit it'}: `{command}`"
        )
        found.notes[:0] = diagnosis.differences()
    elif found.channels:
        found.verdict = "No fault was found. The simulator follows this run within its tolerances."
    elif found.conditions:
        found.verdict = "No fault was found in what it shows, but it has no motion to compare."
    else:
        found.verdict = "This recording shows nothing that can be compared with the simulator."


def _errors_by_regime(fitting: Fitting, channels: dict[str, Channel]) -> dict[str, Errors]:
    found = {}
    for index, regime in enumerate(fitting.regimes):
        found[regime] = {
            name: channel.rms_in(within)
            for name, channel in channels.items()
            if (within := channel.regimes == index).mean() >= LEAST_FRACTION
        }
    return {regime: errors for regime, errors in found.items() if errors}


def _untrained(found: Comparison, writer: FindingWriter) -> list[Finding]:
    """Findings for values that the params allow, but that the policy was not trained on."""
    named = {cause for each in found.findings for cause in (each.cause, *each.rivals)}
    return [
        writer.with_step(
            "train",
            name,
            f"The policy was not trained for this rig's {name}.",
            f"{name} is {writer.quantity(name, each.value)}, which the params allow, but the "
            f"policy was trained on {writer.quantity(name, *each.range)}.",
            "Train a policy on these params.",
        )
        for name, each in found.conditions.items()
        if each.outside and name not in named
    ]


def _lost_link(recording: Recording, writer: FindingWriter) -> list[Finding]:
    if not (losses := [event for event in recording.events if event.word == "link_lost"]):
        return []
    evidence = f"It was lost {len(losses)} time(s). The first: {losses[0].details.get('why')}."
    advice = "Check the cable or the radio's reach, and the rig's power."
    return [writer.with_step("doctor", "link_lost", "The link went down.", evidence, advice)]


def _stops(recording: Recording) -> list[str]:
    """A stop is a symptom and not a cause, so it is a note and not a finding."""
    stops = [each.details for each in recording.events if each.word == "disarmed"]
    whys = dict.fromkeys(each.get("why") for each in stops if each.get("by_rule", True))
    return [f"The rig was stopped: {why}." for why in whys if why]
