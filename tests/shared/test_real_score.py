"""A real run of a ready task is scored from its bag, and is simulated with its own goals."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from sim2real import Plant, find_rig, read_recording
from sim2real.control.loading import load_policy
from sim2real.identify.fitting import fitting_of
from sim2real.scaffold.new import make_rig
from sim2real.scaffold.wheeled import make_wheeled_rig
from support.lockstep import InSimulator, record
from support.policies import random_policy

LONG_ARM = Path(__file__).parents[1] / "support" / "long_arm.xml"


def recorded(rig, policy, bag, seconds, **truth):
    """The robot, and what its bag gives. As with a real one, nothing but a stop ends its run."""
    params = rig.params()
    policy, course = load_policy(rig, policy, params), rig.courses.default
    truth = params.believed().fixing(**truth)
    how = {"course": course, "randomise": True, "seed": 3, "judged": False}
    robot = InSimulator(rig, truth, policy.settings, **how)
    record(rig, robot, params, bag, policy=policy, seconds=seconds)
    _, scenario, score = fitting_of(rig).as_recorded(read_recording(bag, rig), params, course)
    return robot.plant, scenario, score


def rover(folder, task):
    make_wheeled_rig(folder / "rover", "differential", {"track": 0.15}, task=task)
    return find_rig(folder / "rover")


@pytest.mark.parametrize(("task", "policy"), [("joints", "direct"), ("point", "ik")])
def test_an_arms_bag_shows_whether_it_reached_its_target(task, policy, tmp_path):
    make_rig(tmp_path / "arm", LONG_ARM, task=task)
    rig = find_rig(tmp_path / "arm")
    for driver, reached in (policy, True), (random_policy(rig, tmp_path, bias=1.0), False):
        robot, _, score = recorded(rig, driver, tmp_path / str(reached), 1)
        assert score == robot.scores()["reached"][0] == reached


@pytest.mark.long
def test_a_path_is_completed_or_left_and_a_run_that_was_ended_early_is_neither(tmp_path):
    rig = rover(tmp_path, "path")
    robot, _, score = recorded(rig, "pursuit", tmp_path / "lap", 36)
    assert score == 1 and robot.truth()["yaw"][0] > 2 * np.pi - 0.1
    robot, _, score = recorded(rig, "pursuit", tmp_path / "wild", 36, delay=0.4)
    assert score == 0 and robot.world.time[0] < 15
    assert recorded(rig, "pursuit", tmp_path / "brief", 1)[2] is None


def test_a_copy_of_a_run_is_given_its_goals_and_settles_when_it_did(tmp_path):
    rig = rover(tmp_path, "velocity")
    _, scenario, score = recorded(rig, "pi", tmp_path / "bag", 4)
    assert score is None  # the sensors' noise would count as error
    goals, params = scenario.like.goals["asked.turn"], rig.params()
    plant = Plant(rig, params, rig.settings(params), 2, replace(scenario, seed=9))
    plant.reset()
    assert np.ptp(goals) > 0.2
    for before, goal in pairwise(goals):
        plant.step(dict.fromkeys(rig.commands, np.zeros(2)))
        assert (plant.raw["asked.turn"] == goal).all()
        assert abs(goal - before) < 0.2 or not plant.world.memory["steady_for"].any()
    assert plant.world.memory["steady_for"].all()
