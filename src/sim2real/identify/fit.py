"""What a fit finds, how it checks itself, and how that becomes a params file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sim2real.core.figures import Figure
from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.identify.channel import Channel
from sim2real.identify.finding import Mistake
from sim2real.identify.held_out import HeldOut
from sim2real.identify.left_out import LeftOut
from sim2real.identify.run import Run

CHECKS = "Check the units, that the inputs are all of this robot, and that its model lacks no part."


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval.

    Attributes:
        identified: Whether the data determine it.
        at_bound: Whether it lies at a bound of the search.
        together: Whether it is only determined in combination with others. It is then saved,
            though it is not identified.
        draws: Samples from the joint posterior. A direct measurement has none.
        plain: Its best value without the effects that MJCF cannot hold, if the fit kept any.
    """

    value: float
    low: float
    high: float
    source: str
    identified: bool = True
    at_bound: bool = False
    together: bool = False
    draws: tuple[float, ...] = ()
    plain: float | None = None

    @classmethod
    def within(cls, value: float, half_width: float, source: str) -> "Estimate":
        """A quantity that cannot be negative, known to within `half_width` either way."""
        return cls(value, max(value - half_width, 0), value + half_width, source)

    @property
    def is_written(self) -> bool:
        return self.identified or self.together

    def narrowed(self, low: float, high: float) -> "Estimate":
        """A copy whose interval is cut to these limits.

        A value beyond them has proved them wrong, so it gets half their width on its far side.
        """
        room = 0 if low <= self.value <= high else (high - low) / 2
        low = max(self.low, min(low, self.value - room))
        high = min(self.high, max(high, self.value + room))
        draws = tuple(min(max(draw, low), high) for draw in self.draws)
        return replace(self, low=low, high=high, draws=draws)


@dataclass
class Fit:
    """What a fit found, and how far it can be trusted.

    Attributes:
        estimates: By the name of each parameter.
        findings: Results that are not parameters, such as a pendulum's period.
        faults: Why the fit is not to be trusted, a sentence each.
        mistake: What is wrong with the logs or the rig's declaration, if that explains the error.
        touched: For each run, the readings at which something touched the robot.
        kept_guesses: Whether any first guesses are kept, as the fitted values predicted no better.
    """

    estimates: dict[str, Estimate] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    findings: dict[str, Any] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    mistake: Mistake | None = None
    touched: list[Array] = field(default_factory=list)
    held_out: HeldOut | LeftOut | None = None
    kept_guesses: bool = False

    @property
    def identified(self) -> list[str]:
        return [name for name, estimate in self.estimates.items() if estimate.identified]

    @property
    def good(self) -> bool:
        """Whether its params can be trained on."""
        return not self.faults and (not self.mistake or self.mistake.is_harmless)

    @property
    def verdict(self) -> str:
        sentences = ["The fit is good." if self.good else "The fit is not good."]
        if self.mistake and not self.mistake.is_harmless:
            sentences += [self.mistake.statement, self.mistake.advice]
        elif self.faults:
            sentences.append(f"The main problem: {self.faults[0]}. {CHECKS}")
        unchecked = "There was too little motion to hold any out, so it was not checked."
        sentences.append(self.held_out.sentence if self.held_out else unchecked)
        if self.kept_guesses:
            sentences.append("Where fitted values predicted no better, the first guesses are kept.")
        return " ".join(sentences)

    def applied_to(self, prior: Params) -> Params:
        """A copy of `prior` with the estimates. Other parameters keep their values and ranges."""
        changes = {
            name: prior.measured(name, each.value, (each.low, each.high), each.source, each.draws)
            | {"identified": each.identified, "plain": each.plain and float(f"{each.plain:.4g}")}
            for name, each in self.estimates.items()
            if each.is_written
        }
        return prior.replacing(changes)

    def check(
        self,
        prior: Params,
        predict: Callable[[Params], Mapping[str, Channel]],
        runs: Sequence[Run] = (),
        feedback: bool = False,
    ) -> None:
        """Score the params on held-out data, and drop the estimates that make that score worse.

        Args:
            prior: The params before the fit.
            predict: Given some params, returns the held-out measurements beside their predictions.
            runs: The held-out runs, for the report.
            feedback: Whether a controller drove them. An open-loop score is then biased, so it
                drops nothing.
        """
        if not (before := predict(prior)):
            return

        def score() -> HeldOut:
            return HeldOut(before, predict(self.applied_to(prior)), runs)

        self.held_out = score()
        self.faults += self._implausible(prior)
        if self.held_out.is_worse and not feedback:
            is_near_tie = not self.held_out.misses()
            found, self.estimates = self.estimates, {}
            for kept in _fallbacks(found, prior, is_near_tie):
                self.estimates |= kept
                if score().is_worse:
                    self.estimates = {n: e for n, e in self.estimates.items() if n not in kept}
            self.held_out, self.kept_guesses = score(), True
        self.faults += self.held_out.misses()

    def flags(self, prior: Params) -> list[str]:
        """All warnings, with one for each value that is at a bound or implausible."""
        at_bounds = [
            f"{_shown(prior, name, each)} is at a bound of the search, so the model may be wrong"
            for name, each in self.estimates.items()
            if each.at_bound and _is_plausible(prior, name, each)
        ]
        mistakes = [f"{self.mistake.statement} {self.mistake.advice}"] if self.mistake else []
        flags = [*mistakes, *self._implausible(prior), *self.faults, *at_bounds, *self.warnings]
        return list(dict.fromkeys(flags))

    def _implausible(self, prior: Params) -> list[str]:
        return [
            f"{_shown(prior, name, each)} is physically implausible "
            "({:g} to {:g} is usual): ".format(*prior.plausible(name))
            + "check the inputs' units and the rig's geometry"
            for name, each in self.estimates.items()
            if not _is_plausible(prior, name, each)
        ]


def pooled(estimates: list[Estimate]) -> Estimate:
    """The mean of several runs' estimates, with an interval that covers all of theirs."""
    return Estimate(
        value=sum(each.value for each in estimates) / len(estimates),
        low=min(each.low for each in estimates),
        high=max(each.high for each in estimates),
        source="measured in " + ", ".join(each.source for each in estimates),
    )


def _fallbacks(
    estimates: Mapping[str, Estimate], prior: Params, is_near_tie: bool
) -> list[dict[str, Estimate]]:
    """Groups of estimates that may still help, after a fit that was worse than its guesses.

    Each direct measurement is tried alone. If the fit was nearly as good, the first guesses are
    also tried with the fitted intervals.
    """
    parts = [{name: each} for name, each in estimates.items() if not each.draws]
    guesses = {
        name: Estimate(prior[name], each.low, each.high, each.source, each.identified)
        for name, each in estimates.items()
        if each.draws and each.low <= prior[name] <= each.high and is_near_tie
    }
    return [guesses, *parts]


def _is_plausible(prior: Params, name: str, estimate: Estimate) -> bool:
    low, high = prior.plausible(name)
    return not estimate.identified or low <= estimate.value <= high


def _shown(prior: Params, name: str, estimate: Estimate) -> str:
    return f"{name} = {estimate.value:.3g} {prior.parameters[name].unit}"
