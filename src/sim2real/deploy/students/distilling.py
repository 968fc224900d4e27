"""Makes a student: taught by a policy, trained on for life on the board, and rounded."""

import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.policy_file import PolicyFile
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.deploy.students.network import WIDEST, InputScaling, IntegerNetwork, Layer
from sim2real.deploy.students.step import LoweredStep, play, trace_step
from sim2real.deploy.students.student import Content, Student
from sim2real.learn.run import TrainingRun, plan_run
from sim2real.learn.warm_start import WarmStart, find_warm_start
from sim2real.rig.declaration import Rig
from sim2real.rig.on_board import on_board_of, params_on_board, rig_on_board
from sim2real.rig.scenario import Scenario
from sim2real.sim.evaluation import Evaluation, Progress, evaluate, on_each_course
from sim2real.sim.loop import Simulation
from sim2real.sim.plant import Plant

RECIPE = {"layers": "64,64", "minutes": 7}  # on a slow computer, the clock ends it
WORLDS, TICKS = 128, 400  # of the examples that the rounding is trained on
EPISODES = 100


class Distillation:
    """`params` stand in for those that the policy was trained on."""

    def __init__(
        self,
        rig: Rig,
        policy: str,
        params: Params | None = None,
        overrides: Sequence[str] = (),
        seed: int = 0,
        command: str = "",
    ) -> None:
        self._rig = rig
        self._teacher = teacher = find_warm_start(rig, policy, params or rig.params())
        self._params = params or teacher.policy.trained_on or rig.params()
        recipe = {**RECIPE, **on_board_of(rig).recipe(teacher.policy.settings)}
        changes = [*(f"{name}={value}" for name, value in recipe.items()), *overrides]
        on_board = params_on_board(rig, self._params)
        self.run = plan_run(
            rig_on_board(rig), on_board, "ppo", seed, changes, command, None, teacher
        )

    def blank(self) -> Student:
        """One of the same size that has learnt nothing, to try whether it would fit."""
        run, rng = self.run, np.random.default_rng(0)
        observations = _observations(run, None)
        places = np.flatnonzero(np.ptp(observations, axis=0) > 0).tolist()
        widths = [len(places), *run.recipe.layers, len(run.rig.action_names)]
        if max(widths) > WIDEST:
            raise UserError(
                f"a student has at most {WIDEST} inputs, and as many units in a layer, not "
                f"{max(widths)}: use --set frames=N or --set layers=N,N"
            )
        layers = [
            Layer(weights=rng.integers(-99, 99, (after, before)).tolist(), biases=[0] * after)
            for before, after in pairwise(widths)
        ]
        inputs = [InputScaling(place=place, exponent=10, low=-9999, high=9999) for place in places]
        return self._student(
            IntegerNetwork(inputs=inputs, layers=layers, scales=[1e-3] * widths[-1])
        )

    def student(self, report: Callable[[float, str], None]) -> Student:
        from sim2real.deploy.students.rounding import rounded
        from sim2real.learn.training import train

        run = self.run
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*so it teaches a new network")
            learnt = train(run, Path(folder), report, judged=False)["policy"]
            trained = find_warm_start(run.rig, learnt, run.params)
        report(1.0, "rounding to integers")
        assert isinstance(trained.policy, PolicyFile)
        scaling = trained.policy.metadata.normalisation
        student = self._student(rounded(trained.layers, scaling, _observations(run, trained)))
        report(1.0, "scoring the student and its teacher")
        scores = {
            "student": _score(student, self._rig),
            "teacher": evaluate(
                self._teacher.rig, self._teacher.policy, self._params, EPISODES, Scenario()
            ),
        }
        update = {"scores": {name: each.as_json() for name, each in scores.items()}}
        return Student(student.content.model_copy(update=update), self._rig, "the student")

    def _student(self, network: IntegerNetwork) -> Student:
        run, settings = self.run, self.run.rig.settings(self.run.params)
        content = Content(
            rig=run.rig.name,
            task=run.rig.task,
            made_from=run.plan.command,
            settings=settings.model_dump(),
            observation=PolicyAdapter(run.rig, run.params, settings).layout.described(),
            params=run.stated_params.model_dump(mode="json", exclude_none=True),
            network=network,
        )
        return Student(content, self._rig, "the student")


def _score(student: Student, rig: Rig) -> Evaluation:
    """In the simulator, with the same arithmetic as a board."""

    @cache
    def step_on(course: str | None) -> LoweredStep:
        return trace_step(student.for_rig(rig.on_course(course)))

    def run_episodes(scenario: Scenario, advance: Progress) -> Signals:
        step = step_on(scenario.course if rig.courses.read else None)
        plant = Plant(student.rig, student.trained_on, student.settings, EPISODES, scenario)
        for _ in play(step, plant):
            pass
        return plant.scores()

    return on_each_course(student.rig, run_episodes, Scenario())


def _observations(run: TrainingRun, driver: WarmStart | None) -> Array:
    """Of training episodes, in which `driver` or else chance gives the actions."""
    scenario = Scenario(seed=run.plan.seed, training=True, threads=1, timestep=run.recipe.timestep)
    simulation = Simulation(run.rig, run.params, run.rig.settings(run.params), WORLDS, scenario)
    seen, shape = [simulation.reset()], (WORLDS, len(run.rig.action_names))
    for _ in range(TICKS if driver else TICKS // 8):
        action = driver.policy.act(seen[-1]) if driver else simulation.world.rng.normal(size=shape)
        observation, _ = simulation.step(action)
        if len(ended := np.flatnonzero(~simulation.world.running)):
            observation[ended] = simulation.reset(ended)
        seen.append(observation)
    return np.concatenate(seen)
