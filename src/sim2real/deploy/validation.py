"""Runs real runs' policies closed loop in the simulator, and sets predicted against real."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.control.loading import SHIPPED
from sim2real.control.policy import Policy
from sim2real.core.errors import UserError
from sim2real.core.figures import Figure, Line
from sim2real.core.params import Params
from sim2real.core.sheets import with_unit
from sim2real.core.signals import Array, Signals
from sim2real.data.bags.recording import Recording
from sim2real.data.logs.importing import read_bag_or_log
from sim2real.deploy.drivers import saved
from sim2real.deploy.drivers.hardware import WIRING, hardware_of
from sim2real.deploy.students.finding import driver_of, params_of_run
from sim2real.identify.cases import Case
from sim2real.identify.channel import Channel
from sim2real.identify.cliffs import Cliff, find_cliff
from sim2real.identify.finding import FindingWriter
from sim2real.identify.fitting import fitting_of
from sim2real.identify.likelihood import LEVEL, likelihood
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario
from sim2real.sim.evaluation import Progress, part_of, run_episodes, summarise, trace_episodes
from sim2real.sim.loop import Simulation
from sim2real.sim.statistics import Statistic

TRACED = 3  # episodes that a report draws
ENOUGH = 100  # episodes: with fewer, even a run beyond all of them might not be an alarm
FEWEST_FOR_CLIFFS, CLIFF_EPISODES = 50, 200


@dataclass(frozen=True)
class Measured:
    """Something that the rig's own sensor saw, beside the simulator's replay. Each is an RMS."""

    real: float
    predicted: float
    error: float
    tolerance: float
    unit: str

    @classmethod
    def of(cls, channel: Channel) -> "Measured":
        signals = channel.measured, channel.predicted, channel.measured - channel.predicted
        real, predicted, error = np.sqrt(np.mean(np.square(signals), axis=1)).tolist()
        return cls(real, predicted, error, channel.tolerance, channel.unit)

    @property
    def agrees(self) -> bool:
        return self.error <= self.tolerance


@dataclass(frozen=True)
class Outcome:
    """A case's main score, as it really was and as the simulator predicts it.

    Attributes:
        scores: That of each simulated robot.
        simulated: Whether the run itself was, and so is no evidence about the real rig.
        figures: Simulates a few more episodes, and draws them beside the run.
        as_extreme: The fraction of `scores` that lie as far out as `real`, on its side.
        p_value: Of this run or of its policy's runs together, allowing for all the other cases.
    """

    case: Case
    rig: Rig = field(repr=False)
    real: float
    predicted: Statistic
    scores: Array = field(repr=False)
    tolerance: float | None
    measured: dict[str, Measured]
    simulated: bool
    figures: Callable[[], list[Figure]] = field(repr=False)
    as_extreme: float = 1.0
    p_value: float = 1.0

    @property
    def single_runs(self) -> tuple[float, float]:
        return central_95(self.scores)

    @property
    def agrees(self) -> bool:
        scores_alike = self.p_value > LEVEL
        if self.tolerance is not None:
            scores_alike = abs(self.predicted.value - self.real) <= self.tolerance
        return scores_alike and all(each.agrees for each in self.measured.values())

    def as_json(self) -> dict[str, Any]:
        return {
            "bag": self.case.bag,
            "policy": self.case.policy,
            "simulated": self.simulated,
            "real": self.real,
            **self.predicted.as_json("predicted"),
            "single_runs": list(self.single_runs),
            "as_extreme": self.as_extreme,
            "p_value": self.p_value,
            "tolerance": self.tolerance,
            "agrees": self.agrees,
            "measured": {
                name: asdict(each) | {"agrees": each.agrees} for name, each in self.measured.items()
            },
        }


@dataclass(frozen=True)
class CliffWarning:
    """A policy whose score hangs on one parameter, within the range that the params give it.

    Attributes:
        value: The parameter's, in the params.
        command: That measures it, if the rig has such an experiment.
    """

    policy: str
    cliff: Cliff
    value: float
    unit: str
    command: str | None
    sentence: str
    figure: Figure = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        step = {key: getattr(self.cliff, key) for key in ("parameter", "edge", "below", "above")}
        own = {key: getattr(self, key) for key in ("value", "unit", "command", "sentence")}
        return {"policy": self.policy, **step, **own}


def central_95(scores: Array) -> tuple[float, float]:
    """The interval that holds 95% of simulated scores. Its ends are among them."""
    scores = scores.astype(float)
    low = np.nanquantile(scores, 0.025, method="lower")
    return float(low), float(np.nanquantile(scores, 0.975, method="higher"))


@dataclass
class Validator:
    folder: Path  # that the cases' paths start from
    rig: Rig | None  # if it is not installed
    params: Params | str | Path | None
    episodes: int
    seed: int
    tolerance: float | None
    warnings: list[str] = field(default_factory=list)
    params_by_rig: dict[str, Params] = field(default_factory=dict)
    # By rig, policy and course.
    cliffs: dict[tuple[str, str, str | None], CliffWarning | None] = field(default_factory=dict)

    def check(self, cases: Sequence[Case], advance: Progress) -> tuple[list[Outcome], float]:
        """Each case's outcome, and the p-value of all of them together."""
        outcomes = self._simulate(cases, advance)
        is_beyond = any((e.scores < e.real).all() or (e.scores > e.real).all() for e in outcomes)
        if is_beyond and self.episodes < ENOUGH and self.tolerance is None:
            more = replace(self, episodes=ENOUGH, warnings=[])
            outcomes, self.episodes = more._simulate(cases, advance, seeks_cliffs=False), ENOUGH
        groups = [(each.rig.name, each.case.policy) for each in outcomes]
        found = likelihood([e.real for e in outcomes], [e.scores for e in outcomes], groups)
        judged = zip(outcomes, found.as_extreme, found.runs, groups, strict=True)
        return [
            replace(each, as_extreme=as_extreme, p_value=min(p_value, found.groups[group]))
            for each, as_extreme, p_value, group in judged
        ], found.together

    def _simulate(
        self, cases: Sequence[Case], advance: Progress, seeks_cliffs: bool = True
    ) -> list[Outcome]:
        seeks_cliffs &= self.episodes >= FEWEST_FOR_CLIFFS
        bags = [case.bag for case in cases]  # a run that is listed twice is no more evidence
        return [
            self._outcome(
                case, bags.index(case.bag), seeks_cliffs, part_of(advance, index, len(cases))
            )
            for index, case in enumerate(cases)
        ]

    def _outcome(self, case: Case, run: int, seeks_cliffs: bool, advance: Progress) -> Outcome:
        recording = read_bag_or_log(self.folder / case.bag, self.rig)
        rig, fitting = recording.rig, fitting_of(recording.rig)
        self.warnings += recording.warnings
        params = params_of_run(recording, rig.params(self.params or saved.params_for(recording)))
        self.params_by_rig[rig.name] = params
        policy: Policy
        if recording.student_id:
            choice = case.policy if case.policy == SHIPPED else str(self.folder / case.policy)
            policy = student = driver_of(recording, choice)
            rig = student.rig
        else:
            policy = case.driver(self.folder, recording, params)
        as_run, scenario, real = case.conditions(self.folder, recording, params)
        assert real is not None
        # Every run has the same robots, and chance of its own.
        believed, scenario = as_run.believed(), replace(scenario, seed=self.seed + (run << 52))
        repeated = replace(scenario, robots=self._robots(rig, believed, self.episodes))
        key = rig.name, case.policy, scenario.course
        parts = 2 if seeks_cliffs and key not in self.cliffs else 1

        progress = part_of(advance, 0, parts)
        episodes = run_episodes(rig, policy, believed, self.episodes, repeated, progress)
        name, scores = rig.main_score, episodes[rig.main_score]
        if not (predicted := summarise(rig, episodes).get(name)):
            raise UserError(f"{case.bag} is too short: no simulated run like it has a {name}")
        if (scores.dtype == bool or rig.scores[name].during == "share") and not 0 <= real <= 1:
            raise UserError(f"{case.bag}: `real` is its {name}, from 0 to 1, not {real:g}")
        if parts == 2:
            cliff = self._cliff(rig, policy, as_run, scenario, part_of(advance, 1, parts))
            self.cliffs[key] = (
                self._warning(cliff, case.policy, recording, as_run) if cliff else None
            )
        channels = fitting.validation_channels(recording, params)

        def figures() -> list[Figure]:
            simulation = Simulation(rig, believed, policy.settings, TRACED, scenario)
            traces = trace_episodes(simulation, policy)
            drawn = fitting.outcome_figures(recording, params, traces, scenario.course)
            drawn += [each for key, channel in channels.items() for each in channel.figures(key)]
            return [replace(each, title=f"{case.bag}. {each.title}") for each in drawn]

        measured = {key: Measured.of(channel) for key, channel in channels.items()}
        simulated = recording.simulated
        return Outcome(
            case, rig, real, predicted, scores, self.tolerance, measured, simulated, figures
        )

    def _robots(self, rig: Rig, params: Params, count: int) -> Signals:
        rng = np.random.default_rng([self.seed, 1])
        return rig.curriculum.draw(params, rng, count, level=1, training=False)

    def _cliff(
        self, rig: Rig, policy: Policy, params: Params, scenario: Scenario, advance: Progress
    ) -> Cliff | None:
        """Over the training ranges, which hold what was never measured and what may change."""
        robots = self._robots(rig, params, CLIFF_EPISODES)
        seconds = min(scenario.seconds or rig.seconds, rig.seconds)
        scenario = replace(scenario, robots=robots, seconds=seconds)
        scores = run_episodes(rig, policy, params, CLIFF_EPISODES, scenario, advance)
        return find_cliff({name: robots[name] for name in params.varying}, scores[rig.main_score])

    def _warning(
        self, cliff: Cliff, policy: str, recording: Recording, params: Params
    ) -> CliffWarning:
        rig, name = recording.rig, cliff.parameter
        file = Path(self.params) if isinstance(self.params, str | Path) else None
        writer, entry = FindingWriter(recording, file), params.parameters[name]
        experiments = [each for each in hardware_of(rig).experiments if each != WIRING]
        experiment = writer.experiment_for(name) or (len(experiments) == 1 and experiments[0])
        command = writer.command(f"measure {experiment}") if experiment else None
        known = f"The params have {writer.quantity(name, entry.value)}, which was not measured"
        if entry.identified and entry.likely:
            known = f"It was measured as {writer.quantity(name, *entry.likely)}"
        step = f"run `{command}`, and fit its bag" if command else f"measure {name}"
        sentence = (
            f"{policy} is near a cliff: its {rig.main_score} is {cliff.below:.3g} where {name} is "
            f"under {writer.quantity(name, cliff.edge)}, and {cliff.above:.3g} where it is over. "
            f"{known}. To settle which side the {rig.name} is on now, {step}."
        )
        ends = cliff.values[0], cliff.edge, cliff.edge, cliff.values[-1]
        span = np.array([cliff.scores.min(), cliff.scores.max()])
        lines = [
            Line("episodes", cliff.values, cliff.scores, "C0."),
            Line("mean", np.array(ends), np.repeat([cliff.below, cliff.above], 2), "C1-"),
            Line("the params' value", np.full(2, entry.value), span, "k:"),
        ]
        score = with_unit(rig.main_score, rig.scores[rig.main_score].unit)
        figure = Figure(f"The cliff of {policy}", with_unit(name, entry.unit), score, lines)
        return CliffWarning(policy, cliff, entry.value, entry.unit, command, sentence, figure)
