"""Runs real runs' policies closed loop in the simulator, and sets predicted against real."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.control.loading import SHIPPED
from sim2real.control.policy import Policy
from sim2real.core.errors import UserError
from sim2real.core.figures import Figure
from sim2real.core.params import Params
from sim2real.data.logs.importing import read_bag_or_log
from sim2real.deploy.drivers import saved
from sim2real.deploy.students.finding import driver_of, params_of_run
from sim2real.identify.cases import Case
from sim2real.identify.channel import Channel
from sim2real.identify.fitting import fitting_of
from sim2real.rig.declaration import Rig
from sim2real.sim.evaluation import Progress, run_episodes, summarise, trace_episodes
from sim2real.sim.loop import Simulation
from sim2real.sim.statistics import Statistic

TRACED = 3  # episodes that a report draws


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
    """A case's main score, as it really was and as the simulator predicts it."""

    case: Case
    real: float
    predicted: Statistic
    single_runs: tuple[float, float]  # holds 95% of the simulated episodes
    tolerance: float
    measured: dict[str, Measured]
    simulated: bool  # the run itself, which is then no evidence about the real rig
    figures: Callable[[], list[Figure]] = field(repr=False)  # simulates a few more episodes

    @property
    def agrees(self) -> bool:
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
            "tolerance": self.tolerance,
            "agrees": self.agrees,
            "measured": {
                name: asdict(each) | {"agrees": each.agrees} for name, each in self.measured.items()
            },
        }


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

    def check(self, case: Case, advance: Progress) -> Outcome:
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
        believed, scenario, real = case.conditions(self.folder, recording, params.believed())
        assert real is not None
        scenario = replace(scenario, seed=self.seed)

        episodes = run_episodes(rig, policy, believed, self.episodes, scenario, advance)
        name, scores = rig.main_score, episodes[rig.main_score]
        if not (predicted := summarise(rig, episodes).get(name)):
            raise UserError(f"{case.bag} is too short: no simulated run like it has a {name}")
        if (scores.dtype == bool or rig.scores[name].during == "share") and not 0 <= real <= 1:
            raise UserError(f"{case.bag}: `real` is its {name}, from 0 to 1, not {real:g}")
        channels = fitting.validation_channels(recording, params)

        def figures() -> list[Figure]:
            simulation = Simulation(rig, believed, policy.settings, TRACED, scenario)
            traces = trace_episodes(simulation, policy)
            drawn = fitting.outcome_figures(recording, params, traces, scenario.course)
            drawn += [each for key, channel in channels.items() for each in channel.figures(key)]
            return [replace(each, title=f"{case.bag}. {each.title}") for each in drawn]

        low, high = np.nanquantile(scores.astype(float), [0.025, 0.975]).tolist()
        tolerance = fitting.agrees_within if self.tolerance is None else self.tolerance
        measured = {key: Measured.of(channel) for key, channel in channels.items()}
        return Outcome(
            case, real, predicted, (low, high), tolerance, measured, recording.simulated, figures
        )
