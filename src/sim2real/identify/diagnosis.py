"""What is wrong with a rig, from what a real bag holds. docs/reports.md explains the method."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.figures import Figure, Line
from sim2real.core.params import Params
from sim2real.core.signals import Array, rms
from sim2real.data.bags.recording import Recording
from sim2real.identify.channel import Channel
from sim2real.identify.fault_isolation import Explanation, Ranges, explain
from sim2real.identify.finding import Finding, FindingWriter
from sim2real.identify.fit import Estimate
from sim2real.identify.fitting import fitting_of
from sim2real.identify.probe import Probe
from sim2real.identify.run import Span, Window

SLACK = 0.02  # of the plausible range: how far outside its range an estimate may lie
SEARCH_SECONDS = 300.0  # of windows that one search step simulates, over all its trials
SURVEY_SECONDS = 300.0  # of windows that are checked for sudden errors
FEWEST_WINDOWS = 4
# In tolerances. A window's start is fitted here, which about halves its error.
TOO_LARGE, SUDDEN, NOTICEABLE = 0.5, 0.35, 0.15
GROSS = 3.0  # tolerances: an error so large that fitting again is unlikely to help
FOLLOWED_FRACTION = 0.85  # of the windows that must fit well before a cause is named
MOSTLY_NOISE = 0.8  # the fraction of an error that must be noise, to blame the sensor
OUTLIER = 3.0  # times the error of a calm window
MOST_EXAMINED = 8  # windows with a sudden error
FROZEN = 0.02  # of its tolerance, within which a reading has not changed
SIMULATOR_EVENTS = ("simulating", "params")  # events that tell what a simulated rig really was


@dataclass(frozen=True)
class Condition:
    """A parameter's value in one run, beside the range that the policy was trained on."""

    value: float
    range: tuple[float, float]
    outside: float  # how far outside the range; 0 if that is within the run's uncertainty


class Diagnosis:
    """Looks for the causes of the differences between one recording and the simulator.

    Attributes:
        findings: Direct measurements come first, and unexplained errors last.
        estimates: The parameters that the recording shows.
        params: The given params, with the delays that no recording can tell apart added into one.
    """

    def __init__(self, recording: Recording, params: Params, writer: FindingWriter) -> None:
        self._recording, self._writer = _as_if_real(recording), writer
        self._given, self._fitting = params, fitting_of(recording.rig)
        self._ranges = self._with_one_delay(_ranges_of(params))
        values = self._with_one_delay({name: (params[name],) * 2 for name in self._ranges})
        self.params = params.replacing(
            {
                name: {"value": values[name][0], "range": limits}
                for name, limits in self._ranges.items()
                if limits != params.parameters[name].range
            }
        )
        self._channels: Mapping[str, Channel] = {}
        self.findings: list[Finding] = []
        self.estimates: dict[str, Estimate] = {}
        self.figures: list[Figure] = []
        self.notes: list[str] = []

    def measure(self) -> None:
        """Check the parameters that the readings show directly, with no simulation."""
        self.estimates = self._fitting.observed(self._recording, self.params)
        beyond = {name: self._outside(name, self._ranges[name]) for name in self.estimates}
        sizes = {n: abs(by) / np.ptp(self.params.plausible(n)) for n, by in beyond.items() if by}
        for name in sorted(sizes, key=lambda name: -sizes[name]):
            seen = self.estimates[name]
            statement = self._writer.statement(name, seen.value, beyond[name] < 0)
            evidence = f"{self._against_range(name, seen.value)} It was {seen.source}."
            self.findings.append(self._writer.finding([name], statement, evidence))

    def search(self, channels: Mapping[str, Channel]) -> None:
        """Look for causes in the simulator's prediction errors."""
        found, self._channels = [], channels
        tolerances = {name: each.tolerance for name, each in channels.items()}
        for run, stage in self._fitting.probes(self._recording, self.params, tolerances):
            probe = Probe(run, stage, self.params)
            try:
                found += self._examine(probe)
            except UserError as error:  # such as a trial that diverges
                self.notes.append(f"The search for a cause in {probe.signals} failed: {error}.")
        # One probe may settle what another could not.
        for each in sorted(found, key=lambda f: (f.cause == "unexplained", bool(f.rivals))):
            named = {other.cause for other in self.findings} - {"unexplained"}
            if not named & {each.cause, *each.rivals}:
                self.findings.append(each)

    def conditions(self, trained_on: Params | None) -> dict[str, Condition]:
        """The training ranges are those of the policy named, or else of the one that drove."""
        recorded = {} if trained_on else self._recording.details("policy").get("ranges", {})
        covered = self._fitting.covered_by(_ranges_of(trained_on or self._given) | recorded)
        ranges = self._with_one_delay(covered)
        return {
            name: Condition(each.value, ranges[name], self._outside(name, ranges[name]))
            for name, each in self.estimates.items()
        }

    def differences(self) -> list[str]:
        """A note on the estimates that are clearly not the params' own values."""
        params, quantity = self.params, self._writer.quantity
        differences = [
            f"{name} is {quantity(name, each.value)}, not {quantity(name, params[name])}"
            for name, each in self.estimates.items()
            if self._outside(name, (params[name], params[name]))
        ]
        return [f"In this run, {'; '.join(differences)}."] if differences else []

    def _outside(self, name: str, limits: tuple[float, float]) -> float:
        """How far an estimate lies outside these limits; 0 if that is within its uncertainty."""
        seen, slack = self.estimates[name], SLACK * np.ptp(self.params.plausible(name))
        is_clear = seen.low > limits[1] + slack or seen.high < limits[0] - slack
        return float(seen.value - np.clip(seen.value, *limits)) if is_clear else 0.0

    def _examine(self, probe: Probe) -> list[Finding]:
        run, stage = probe.run, probe.stage
        trials = 1 + len(stage.unknowns) + len(stage.starts)
        windows = stage.windows([run], SEARCH_SECONDS / trials)
        if len(windows) < FEWEST_WINDOWS:
            return []
        unknowns, ranges = stage.all_unknowns(self.params), {}
        for name, unknown in unknowns.items():
            low, high = self._ranges.get(name, (unknown.guess, unknown.guess))
            if seen := self.estimates.get(name):  # whatever is wrong with it is already said
                unknowns[name] = replace(unknown, guess=seen.value)
                low, high = min(low, seen.low), max(high, seen.high)
            ranges[name] = low, high
        found = explain(replace(stage.problem(windows, self.params), unknowns=unknowns), ranges)
        values = {name: each.value for name, each in found.estimates.items()}
        everywhere = [span for _, span in stage.windows([run], SURVEY_SECONDS)]
        errors = probe.errors(everywhere, values)

        outliers = self._outliers(probe, everywhere, errors, values)
        is_explained = np.quantile(errors, 0.5 if outliers else FOLLOWED_FRACTION) < TOO_LARGE
        if frozen := self._frozen(probe, found, windows):
            return frozen
        if not is_explained:  # then a parameter that helps may only be standing in for the cause
            return [*outliers, *self._poorly_followed(probe, found, errors)]
        if len(found.causes) > 1 and rms(found.before) < NOTICEABLE:
            found = replace(found, causes=[])  # likelier than faults that hide each other
        self._keep_estimates(probe, found)
        if found.causes:
            self.figures.append(_figure(probe, windows, found))
        causes = [self._cause_finding(probe, found, each) for each in found.causes]
        causes = list({each.statement: each for each in reversed(causes)}.values())[::-1]
        return [*outliers, *causes, *([] if outliers else self._sudden(probe, everywhere, errors))]

    def _keep_estimates(self, probe: Probe, found: Explanation) -> None:
        sure = {name for each in found.causes if len(each) == 1 for name in each}
        for name, each in found.estimates.items():
            if name in self._ranges and (each.identified or name in sure):
                resolution = probe.stage.all_unknowns(self.params)[name].resolution
                low = min(each.low, each.value - resolution)
                high = max(each.high, each.value + resolution)
                fitted = Estimate(each.value, low, high, f"fitted to {probe.signals}")
                self.estimates.setdefault(name, fitted)

    def _cause_finding(self, probe: Probe, found: Explanation, values: dict[str, float]) -> Finding:
        statements = dict.fromkeys(
            self._writer.statement(name, value, value < self._ranges.get(name, (0, 0))[0])
            for name, value in values.items()
        )
        (best, value), *rivals = values.items()
        before, after = probe.in_units(found.before), probe.in_units(found.after)
        evidence = (
            f"{self._against_range(best, value)} The error in {probe.signals} is {before} at best "
            f"within the ranges, and {after} with the values found."
        )
        if rivals:
            others = [f"{name} at {self._writer.quantity(name, v)}" for name, v in rivals]
            evidence += f" This recording fits as well with {', or '.join(others)}."
        statement = " Alternatively: ".join(statements)
        return self._writer.finding(list(values), statement, evidence)

    def _outliers(
        self, probe: Probe, spans: list[Span], errors: Array, values: dict[str, float]
    ) -> list[Finding]:
        sudden = errors > max(OUTLIER * np.quantile(errors, 0.25), NOTICEABLE)
        worst = np.argsort(-errors)[: min(sudden.sum(), MOST_EXAMINED)]
        found = self._fitting.explain_outliers(probe, [spans[i] for i in sorted(worst)], values)
        if not found:
            return []
        cause, statement, evidence = found
        jumps = f"The error in {probe.signals} jumps in {sudden.sum()} of {len(spans)} windows."
        return [self._writer.finding([cause], statement, f"{jumps} {evidence}")]

    def _frozen(self, probe: Probe, found: Explanation, windows: list[Window]) -> list[Finding]:
        """A dead sensor would otherwise pass for friction, or for a motor with no strength."""
        predicts, run = probe.stage.predicts, probe.run
        spreads = {name: np.nanstd(run[name]) / tolerance for name, tolerance in predicts.items()}
        frozen = [name for name, spread in spreads.items() if spread < FROZEN]
        if not frozen or rms(found.before) < NOTICEABLE:
            return []
        # A joint that is held still is no fault, so the simulator's must have moved.
        guesses = {n: each.guess for n, each in probe.stage.all_unknowns(self.params).items()}
        errors = probe.residuals(windows, guesses).errors.reshape(len(windows), len(predicts), -1)
        missed = {name: rms(errors[:, index]) for index, name in enumerate(predicts)}
        if not (frozen := [name for name in frozen if missed[name] > NOTICEABLE]):
            return []
        finding = self._writer.unexplained(
            f"The reading of {', '.join(frozen)} does not change, though the rig was driven.",
            f"That leaves an error of {probe.in_units(found.before)} in {probe.signals}.",
            "If nothing moved, check the motors' power and plugs. If it did, check the sensor.",
        )
        return [replace(finding, cause="no_motion")]

    def _poorly_followed(self, probe: Probe, found: Explanation, errors: Array) -> list[Finding]:
        sensor = probe.run.rig.sensors.get(probe.signals)
        if sensor and isinstance(sensor.noise, str) and found.noise > MOSTLY_NOISE * rms(errors):
            evidence = f"It scatters by {probe.in_units(found.noise)} from one reading to the next."
            statement = f"The reading of {probe.signals} is noisy."
            return [self._writer.finding([sensor.noise], statement, evidence)]
        compared = {n: self._channels[n] for n in probe.stage.predicts if n in self._channels}
        poor = [name for name, each in compared.items() if each.rms > each.tolerance]
        if compared and not poor:
            return []
        signals = ", ".join(poor) or probe.signals
        evidence = (
            f"The error is still {probe.in_units(errors)} with the best values of "
            f"{len(found.estimates)} parameters, even if a few may leave their ranges."
        )
        if not self._given.made_from or rms(errors) < GROSS:
            statement = f"The simulator does not predict {signals} well yet."
            advice = "Fit it. The fit also looks for mistakes such as a wrong sign or unit."
            return [self._writer.with_step("fit", "not_fitted", statement, evidence, advice)]
        statement = f"The simulator does not predict {signals}, and no cause was found."
        advice = (
            "Check the wiring and directions, that nothing is loose or touched the rig, and that "
            "the params are this rig's."
        )
        return [self._writer.unexplained(statement, evidence, advice)]

    def _sudden(self, probe: Probe, spans: list[Span], errors: Array) -> list[Finding]:
        sudden = np.flatnonzero(errors > max(SUDDEN, 2 * OUTLIER * np.median(errors)))
        if len(sudden) < 2:
            return []
        times = ", ".join(f"{probe.run.seconds[spans[i][0]]:.1f}" for i in sudden[:MOST_EXAMINED])
        finding = self._writer.unexplained(
            f"{probe.signals} briefly departs from the simulation, for no known cause.",
            f"The error jumps to as much as {probe.in_units(errors.max())} at {times} s. It is "
            f"usually {probe.in_units(float(np.median(errors)))}.",
            "Check whether something touched the rig then, or a part or a cable is loose.",
        )
        return [finding]

    def _against_range(self, name: str, value: float) -> str:
        said = f"{name} is {self._writer.quantity(name, value)}"
        if name not in self._ranges:
            return f"{said}."
        allowed = f"the params allow {self._writer.quantity(name, *self._ranges[name])}"
        is_a_sum = self._ranges[name] != self._given.parameters[name].range
        return f"{said}{' in all' * is_a_sum}, where {allowed}."

    def _with_one_delay(self, ranges: Ranges) -> Ranges:
        """Ranges in which `delay` is the whole time from a reading to its command's effect."""
        rig, settings = self._recording.rig, self._recording.details("policy").get("settings", {})
        delay, staleness, ticks = rig.timing.delay, rig.timing.staleness, rig.timing.delay_ticks
        if not isinstance(delay, str):
            return ranges
        rate = settings.get("rate") or rig.settings(self._given).rate
        whole, counted = np.array(ranges[delay]), {}
        if isinstance(ticks, str):
            whole, counted[ticks] = np.maximum(whole, np.round(ranges[ticks]) / rate), (0.0, 0.0)
        if isinstance(staleness, str):
            whole, counted[staleness] = whole + ranges[staleness], (0.0, 0.0)
        return {**ranges, **counted, delay: (float(whole[0]), float(whole[1]))}


def _as_if_real(recording: Recording) -> Recording:
    """The recording without the truth that only a simulator can record."""
    truth = recording.rig.topics.truth.name
    return replace(
        recording,
        series={name: each for name, each in recording.series.items() if name != truth},
        events=[event for event in recording.events if event.word not in SIMULATOR_EVENTS],
    )


def _ranges_of(params: Params) -> dict[str, tuple[float, float]]:
    return {name: entry.range for name, entry in params.parameters.items()}


def _figure(probe: Probe, windows: list[Window], found: Explanation) -> Figure:
    seconds = np.array([run.seconds[start] for run, (start, _) in windows])
    names = " and ".join(next(iter(each)) for each in found.causes)
    lines = [
        Line("at best within the ranges", seconds, found.before, "C3o"),
        Line(f"with {names} free", seconds, found.after, "C2."),
    ]
    return Figure(f"The error of each window, in {probe.signals}", "s", "tolerances", lines)
