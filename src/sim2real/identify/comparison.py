"""Says what is wrong about a recording, with the evidence and what to do next."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.figures import Figure
from sim2real.core.params import Params
from sim2real.core.sheets import Sheet
from sim2real.data.bags.recording import Recording
from sim2real.identify.channel import Channel
from sim2real.identify.diagnosis import Diagnosis, one_delay
from sim2real.identify.finding import Finding, FindingWriter
from sim2real.identify.fitting import Fitting, fitting_of

LEAST_FRACTION = 0.005  # of a channel's samples that a regime needs before it is judged
Errors = dict[str, float]  # RMS, by channel


@dataclass(frozen=True)
class Condition:
    """A parameter's value in one run, beside the range that the policy was trained on."""

    value: float
    range: tuple[float, float]
    outside: float  # how far outside the range; 0 if that is within the run's uncertainty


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

    @property
    def good(self) -> bool | None:
        """True if there is no finding and all errors are tolerable; None if none were compared."""
        if not (self.channels or self.findings):
            return None
        return not self.findings and self.worst[0] <= 1

    @property
    def worst(self) -> tuple[float, str, str]:
        """The largest error in tolerances, with its regime and its channel."""
        excesses = [
            (rms / self.channels[name].tolerance, regime, name)
            for regime, errors in self.regimes.items()
            for name, rms in errors.items()
        ]
        return max(excesses, default=(0.0, "", ""))

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "good": self.good,
            "findings": [each.as_json() for each in self.findings],
            "notes": self.notes,
            "rms": {name: channel.rms for name, channel in self.channels.items()},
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
        sheets = [
            Sheet(
                "Open-loop RMS error",
                ["channel", "unit", "tolerance", "all", *self.regimes],
                errors,
            ),
            Sheet(
                "Conditions", ["parameter", "in this run", "trained on", "outside by"], conditions
            ),
        ]
        return [each for each in sheets if each.rows]

    def figures(self) -> list[Figure]:
        traces = [figure for name, each in self.channels.items() for figure in each.figures(name)]
        return [*self.evidence, *traces]


@dataclass(frozen=True)
class Summary:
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
        pooled = {
            channel: float(
                np.sqrt(np.mean([r["rms"][channel] ** 2 for r in runs if channel in r["rms"]]))
            )
            for channel in self._channels
        }
        return {"verdict": self.verdict, "good": self.good, "rms": pooled, "runs": runs}

    def lines(self) -> list[str]:
        return [
            "\n".join([f"{name}:", *each.lines(), ""]) for name, each in self.comparisons.items()
        ]

    def sheet(self) -> Sheet:
        rows = [
            [
                name,
                each.good,
                *(c.rms if (c := each.channels.get(n)) else None for n in self._channels),
            ]
            for name, each in self.comparisons.items()
        ]
        return Sheet("Open-loop RMS error", ["run", "good", *self._channels], rows)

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
    except UserError as error:
        found.notes = [f"Nothing could be replayed: {error}."]
    found.regimes = _errors_by_regime(fitting, found.channels)
    found.conditions = _conditions(diagnosis, recording, params, trained_on)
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
        found.notes[:0] = _differences_from_params(diagnosis, writer)
    elif found.channels:
        found.verdict = "No fault was found. The simulator follows this run within its tolerances."
    elif found.conditions:
        found.verdict = "No fault was found in what it shows, but it has no motion to compare."
    else:
        found.verdict = "This recording shows nothing that can be compared with the simulator."


def _differences_from_params(diagnosis: Diagnosis, writer: FindingWriter) -> list[str]:
    params = diagnosis.params
    differences = [
        f"{name} is {writer.quantity(name, each.value)}, not {writer.quantity(name, params[name])}"
        for name, each in diagnosis.estimates.items()
        if diagnosis.outside(name, (params[name], params[name]))
    ]
    return [f"In this run, {'; '.join(differences)}."] if differences else []


def _errors_by_regime(fitting: Fitting, channels: dict[str, Channel]) -> dict[str, Errors]:
    found = {}
    for index, regime in enumerate(fitting.regimes):
        found[regime] = {
            name: channel.rms_in(within)
            for name, channel in channels.items()
            if (within := channel.regimes == index).mean() >= LEAST_FRACTION
        }
    return {regime: errors for regime, errors in found.items() if errors}


def _conditions(
    diagnosis: Diagnosis, recording: Recording, params: Params, trained_on: Params | None
) -> dict[str, Condition]:
    """The training ranges are those of the policy named, or else of the one that drove."""
    ranges = {name: entry.range for name, entry in (trained_on or params).parameters.items()}
    if not trained_on:
        ranges |= recording.details("policy").get("ranges", {})
    whole = one_delay(recording, params, ranges)
    return {
        name: Condition(each.value, whole[name], diagnosis.outside(name, whole[name]))
        for name, each in diagnosis.estimates.items()
    }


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
