"""The ready task `velocity` on wheeled robots. tests/examples has it on the balancer."""

import runpy

import numpy as np
import pytest

import sim2real
from sim2real import Baseline, Plant, Scenario, UserError, WheeledRobot, velocity_task
from sim2real.control.adapter import PolicyAdapter
from sim2real.control.loading import load_policy
from sim2real.control.policy import Policy
from sim2real.deploy.students.step import trace_step
from sim2real.scaffold.wheeled import make_wheeled_rig
from support.policies import random_policy
from support.students import untrained

KINDS = "differential", "skid", "ackermann"
SENSORS = {
    "speed and gyro": ["speed", "yaw_rate"],
    "encoders": ["left.velocity", "right.velocity"],
    "pose": ["x", "y", "yaw"],
}


@pytest.fixture(scope="module")
def rig_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("velocity")
    for kind in KINDS:
        make_wheeled_rig(folder / kind, kind, {"mass": 1})

    def made(kind, on_board=("speed", "yaw_rate"), **options):
        robot = WheeledRobot(folder / kind, kind, on_board)
        return robot.rig(name=kind, rate=25, tasks={"velocity": velocity_task(robot, **options)})

    return made


class Untrained(Policy):
    """It leaves everything to the predictor."""

    def __init__(self, rig):
        self.settings = rig.settings(rig.params())

    def act(self, observation):
        return np.zeros((len(observation), 2))


def driven(rig, *legs, policy=None, hidden=(), **truth):
    """Holds each leg's asks, one for each world, for 3 s. Returns the last second of the last."""
    params, count = rig.params().believed(), len(legs[0])
    policy = policy or Baseline(rig, "pi", params)
    plant = Plant(rig, params.fixing(**truth), policy.settings, count, Scenario(seconds=99))
    adapter, seen = PolicyAdapter(rig, params, policy.settings, count), []
    plant.reset()
    for asks in legs:
        goals = dict(zip(rig.goals, np.transpose(asks).astype(float), strict=True))
        for _ in range(75):
            raw = plant.raw | goals | dict.fromkeys(hidden, np.full(count, np.nan))
            sent = policy.request(adapter, adapter.observe(rig.readings(raw, params)))
            plant.step(sent)
            seen.append(plant.truth() | sent)
    return {name: np.array([tick[name] for tick in seen[-25:]]) for name in seen[0]}


def motions(last):
    return np.column_stack([last["speed"].mean(axis=0), last["yaw_rate"].mean(axis=0)])


@pytest.mark.parametrize("sensors", SENSORS)
@pytest.mark.parametrize("kind", KINDS)
def test_it_corrects_a_weak_robot_from_whichever_sensors_it_has(rig_of, kind, sensors):
    rig, asks = rig_of(kind, SENSORS[sensors]), [(0.3, 0), (0.3, -0.3), (-0.3, 0.3)]
    hidden = rig.sensors.keys() - SENSORS[sensors]
    weak = {"top_speed": 0.7 * rig.params()["top_speed"], "friction": 0.08}
    for policy in None, Untrained(rig):
        last = driven(rig, asks, policy=policy, hidden=hidden, **weak)
        assert (np.abs(motions(last) - asks) < [0.02, 0.06]).all(), policy


def test_with_no_sensors_it_has_only_feed_forward(rig_of):
    rig = rig_of("differential", [])
    for policy in None, Untrained(rig):
        last = driven(rig, [(0.3, 0.5)], policy=policy, hidden=rig.sensors)
        assert motions(last)[0] == pytest.approx([0.3, 0.5], rel=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_asked_to_stand_still_any_policy_switches_the_motors_off(rig_of, kind, tmp_path):
    rig = rig_of(kind)
    policy = load_policy(rig, random_policy(rig, tmp_path, 0.3), rig.params())
    last = driven(rig, [(9, 0), (-0.3, 0.4), (0, 0)], [(0, 0)] * 3, policy=policy)
    assert not any(last[name].any() for name in rig.commands)
    assert np.abs(motions(last)).max() < 1e-3


def test_asked_for_too_much_it_keeps_the_arc_and_slows_down(rig_of):
    (forward, turn), spin = motions(driven(rig_of("differential"), [(4, 8), (0, -50)]))
    assert 0.1 < forward < 0.8 and turn / forward == pytest.approx(2, rel=0.05)
    assert abs(spin[0]) < 0.02 and spin[1] < -2


def test_a_steered_robot_cannot_turn_on_the_spot_and_does_not_try(rig_of):
    rig = rig_of("ackermann", fastest={"forward": 1})
    on_the_spot, too_tight, too_fast = motions(driven(rig, [(0, 2), (0.5, 9), (5, 0)]))
    assert not on_the_spot.any()
    assert too_tight[0] == pytest.approx(0.5, abs=0.03) and 0.6 < too_tight[1] < 1.3
    assert too_fast == pytest.approx([1, 0], abs=0.03)
    assert rig.goals["asked.forward"].range(rig.params()) == (-1, 1)


def test_it_asks_for_rest_reverse_and_both_turns_within_its_limits(rig_of):
    rig = rig_of("ackermann")
    params = rig.params()
    plant = Plant(rig, params, rig.settings(params), 200, Scenario())
    plant.reset()
    for name, asked in plant.world.goals.items():
        low, high = rig.goals[name].range(params)
        assert low <= asked.min() < low / 2 and high / 2 < asked.max() <= high
        assert 0.1 < np.mean(asked == 0) < 0.7


@pytest.mark.long
@pytest.mark.parametrize(("kind", "sensors"), [("ackermann", "pose"), ("skid", "encoders")])
def test_it_can_be_exported_as_python_and_as_c(rig_of, kind, sensors, tmp_path):
    rig, out = rig_of(kind, SENSORS[sensors]), tmp_path / "controller.py"
    sim2real.export_controller(rig, random_policy(rig, tmp_path), out=out)  # which tries it, too
    needed = {*SENSORS[sensors], "asked.forward", "asked.turn"}
    assert set(runpy.run_path(str(out))["Controller"]().readings) == needed
    assert set(trace_step(untrained(rig)).readings) == needed


def test_mistakes_are_named(rig_of):
    with pytest.raises(UserError, match="takes a wheeled robot"):
        velocity_task("robot")
    with pytest.raises(UserError, match="sideways"):
        rig_of("skid", fastest={"sideways": 1})
    with pytest.raises(UserError, match="above 0"):
        rig_of("skid", fastest={"forward": 0})
    rig = rig_of("skid")
    params = rig.params().model_copy(update={"baseline": {"speed_pp": 1}})
    with pytest.raises(UserError, match="speed_pp"):
        sim2real.evaluate(rig, "pi", params=params, episodes=1)
