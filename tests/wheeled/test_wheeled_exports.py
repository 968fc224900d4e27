"""A wheeled rig's exported controller and its student's C command as the policy does."""

import math
import runpy
from itertools import islice

import numpy as np
import pytest

import sim2real
from sim2real import Plant, Scenario, find_rig
from sim2real.control.adapter import PolicyAdapter
from sim2real.control.safety import Safety
from sim2real.core.signals import batch_of_one, sample_at
from sim2real.deploy.students.step import play, trace_step
from sim2real.scaffold.wheeled import make_wheeled_rig
from support.policies import random_policy
from support.students import run_c, untrained

pytestmark = pytest.mark.long
TICKS = 150


@pytest.fixture(
    params=["differential:velocity", pytest.param("ackermann:path", marks=pytest.mark.study)]
)
def rig(request, tmp_path):
    kind, task = request.param.split(":")
    make_wheeled_rig(tmp_path / "robot", kind, {}, task=task)
    return find_rig(tmp_path / "robot")


def as_on_the_robot(rig, raw):
    """It lacks the sensors that it does not use."""
    used = "speed", "yaw_rate", "board_time", *rig.goals, *rig.supplied
    return {name: value if name in used else math.nan for name, value in sample_at(raw).items()}


def test_the_python_file_commands_and_stops_as_the_policy_does(rig, tmp_path):
    policy, out = random_policy(rig, tmp_path), tmp_path / "controller.py"
    sim2real.export_controller(rig, policy, out=out)
    exported, loaded = (
        runpy.run_path(str(out))["Controller"](),
        sim2real.load_controller(rig, policy),
    )
    scenario = Scenario(seed=3, course=rig.courses.default, threads=1)
    plant = Plant(rig, rig.params(), rig.settings(rig.params()), 1, scenario)
    plant.reset()
    strongest = 0
    for tick in range(TICKS):
        readings = as_on_the_robot(rig, plant.raw) | {"time": tick / rig.rate}
        command = exported.step(readings)
        assert command == pytest.approx(loaded.step(readings), abs=1e-4)
        plant.step(batch_of_one(command))
        strongest = max(strongest, *map(abs, command.values()))
    assert strongest > 0.1
    lost, stop = ("y", "no_y") if rig.supplied else ("yaw_rate", "invalid")
    for controller in exported, loaded:
        controller.reset()
        assert not any(controller.step(readings | {lost: math.nan}).values())
        assert controller.stopped == stop


def test_the_c_commands_as_its_student_does_on_the_host(rig, tmp_path):
    step = trace_step(student := untrained(rig).for_params(rig.params().believed()))
    rig, params = student.rig, student.trained_on
    plant = Plant(rig, params, student.settings, 1, Scenario(course=rig.courses.default, threads=1))
    raws = [as_on_the_robot(rig, raw) for raw, *_ in islice(play(step, plant), TICKS)]
    raws.append(raws[-1] | {"y" if rig.supplied else "speed": math.nan})
    adapter, safety = (kind(rig, params, student.settings) for kind in (PolicyAdapter, Safety))
    on_host = []
    for raw in raws:
        readings = rig.readings(batch_of_one(raw), params)
        asked = adapter.command(student.act(adapter.observe(readings)))
        on_host.append(list(sample_at(safety.filter(readings, asked)).values()))
    given = [(not tick, [raw[name] for name in step.readings]) for tick, raw in enumerate(raws)]
    in_c = run_c(step, given, tmp_path, on_avr=False)
    # Single precision may round one of the network's inputs the other way, now and then.
    assert np.mean(np.abs(in_c[:, :2] - on_host) < 0.01) > 0.98 and np.abs(on_host).max() > 0.1
    assert not in_c[-1, :2].any() and in_c[-1, -1] == safety.holding[0] > 0
