"""Scores a student in the simulator, with the same arithmetic as a board."""

from collections.abc import Iterator

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.deploy.students.step import Runner, Step
from sim2real.rig.scenario import Scenario
from sim2real.sim.evaluation import Evaluation, Progress, on_each_task
from sim2real.sim.plant import Plant


def play(step: Step, plant: Plant) -> Iterator[tuple[Signals, Signals, Array]]:
    """One episode in each world. Yields each tick's raw readings, commands and stops."""
    world, runner = plant.world, Runner(step, plant.world.count)
    disarms = np.array([bool(reason and reason.disarms) for reason in step.reasons])
    plant.reset()
    while world.running.any():
        commands, stops = runner(plant.raw)
        yield plant.raw, commands, stops
        world.previous_action, world.action = world.action, runner.actions
        plant.step({name: each.astype(float) for name, each in commands.items()}, disarms[stops])


def score(step: Step, episodes: int) -> Evaluation:
    student = step.student

    def run_episodes(scenario: Scenario, advance: Progress) -> Signals:
        plant = Plant(student.rig, student.trained_on, student.settings, episodes, scenario)
        for _ in play(step, plant):
            pass
        return plant.scores()

    return on_each_task(student.rig, run_episodes, Scenario())
