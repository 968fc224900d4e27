"""Runs real runs' policies closed loop in the simulator, and sets predicted against real."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, RootModel

from sim2real.control.loading import SHIPPED, load_policy, named_policies
from sim2real.control.policy import Policy, hand_written_names
from sim2real.core.errors import UserError, unknown_name
from sim2real.core.figures import Figure
from sim2real.core.files import read_yaml, validated
from sim2real.core.params import Params
from sim2real.data.bags.origin import own_params
from sim2real.data.bags.recording import Recording, read_recording
from sim2real.deploy.drivers import saved
from sim2real.deploy.provenance import find_driver
from sim2real.deploy.students.finding import driver_of, params_of_run
from sim2real.identify.channel import Channel
from sim2real.identify.fitting import fitting_of
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario
from sim2real.sim.evaluation import Progress, run_episodes, summarise, trace_episodes
from sim2real.sim.loop import Simulation
from sim2real.sim.statistics import Statistic

TRACED = 3  # episodes that a report draws


class Case(BaseModel):
    """One real run. If its bag does not name its course, the rig's word for one is a key too."""

    # A bag may be named 1.
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow", allow_inf_nan=False)

    bag: str
    policy: str = SHIPPED
    real: float | None = None  # the main score as you saw it; it overrules the bag

    def course(self, rig: Rig) -> str | None:
        words = [rig.courses.word] if rig.courses.names else []
        others = self.model_extra or {}
        if fault := unknown_name(others, [*Case.model_fields, *words], "key"):
            raise UserError(f"the case of {self.bag}, a {rig.name}, has an {fault}")
        return None if (course := others.get(rig.courses.word)) is None else str(course)


class Cases(RootModel[list[Case]]):
    root: list[Case] = Field(min_length=1, max_length=1000)


def read_cases(path: Path) -> list[Case]:
    return validated(Cases, read_yaml(path), path).root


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
        recording = read_recording(self.folder / case.bag, self.rig)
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
            policies = self._policies(case, recording, params)
            policy = find_driver(recording, policies, params, case.policy)
        believed, scenario, real = self._conditions(case, recording, params)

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

    def _policies(self, case: Case, recording: Recording, params: Params) -> Iterator[Policy]:
        """Those that the case may mean. A shipped one may be that of an earlier release."""
        rig, path = recording.rig, self.folder / case.policy
        is_in_a_clone = Path(case.policy).parts[-3:] == ("config", rig.name, "policy.onnx")
        if case.policy == SHIPPED or is_in_a_clone:
            yield load_policy(rig, path if is_in_a_clone and path.exists() else SHIPPED, params)
            for earlier in sorted(rig.folder.glob("earlier/policy-*.onnx")):
                yield load_policy(rig, earlier, params)
        elif case.policy in named_policies(rig):
            yield load_policy(rig, case.policy, params)
            for earlier in sorted(rig.folder.glob(f"earlier/{case.policy}-*.onnx")):
                yield load_policy(rig, earlier, params)
        elif case.policy not in hand_written_names(rig):
            yield load_policy(rig, path, params)
        else:  # the rig's own are made from params, and it was the run's own that drove
            settings = recording.details("policy").get("settings", params.settings)
            driven_by = (own_params(recording) or params).model_copy(update={"settings": settings})
            yield load_policy(rig, case.policy, driven_by)

    def _conditions(
        self, case: Case, recording: Recording, params: Params
    ) -> tuple[Params, Scenario, float]:
        """The params and scenario to predict with, and the real score."""
        rig = recording.rig
        course, word = case.course(rig), rig.courses.word
        if course and (self.folder / course).is_file():
            course = str(self.folder / course)
        believed, scenario, shown = fitting_of(rig).as_recorded(
            recording, params.believed(), course
        )
        real, needed = shown if case.real is None else case.real, []
        if real is None:
            needed.append(f"`real:` with its score for `{rig.main_score}` (1 for yes, 0 for no)")
        if rig.courses.names and not scenario.course:
            needed.append(f"`{word}:` with a {word} file or one of {', '.join(rig.courses.names)}")
        if real is None or needed:
            raise UserError(
                f"{case.bag} does not record enough; add to its case {', and '.join(needed)}"
            )
        return believed, replace(scenario, seed=self.seed), real
