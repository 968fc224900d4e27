"""The guard and the stops of an exported controller, on a robot in stock MuJoCo."""

import runpy

import numpy as np
import pytest

from sim2real import export_controller
from sim2real.control.arming import Arming, Timeouts
from sim2real.control.safety import Reason, Safety
from support.leg_owner import legged_rig
from support.policies import random_policy
from support.walkers import FOLDED, PUPPER, UPKIE, Walker, tilt_of

ON_ITS_SIDE = {"gravity.x": 0.0, "gravity.y": 1.0, "gravity.z": 0.0}
NO_GRAVITY = dict.fromkeys(ON_ITS_SIDE, 0.0)


def exported(rig, bias=0.0):
    """A network that has learnt nothing leaves the scripted gait much as it is."""
    policy, file = random_policy(rig, rig.folder, bias), rig.folder / "gait.py"
    export_controller(rig, policy=policy, out=file)
    return runpy.run_path(str(file))["Controller"]


@pytest.fixture(scope="module")
def pup(data, tmp_path_factory):
    return legged_rig(tmp_path_factory.mktemp("stops") / "pup", data / PUPPER)


@pytest.fixture(scope="module")
def gait(pup):
    return exported(pup)


def run(controller, walker, ticks, spoilt=None, **asked):
    """The commands and the robot's poses, as tick × entry."""
    commands, poses = [], []
    for _ in range(ticks):
        walker.tick(sent := controller.step(walker.readings(**asked) | (spoilt or {})))
        commands.append([sent[f"{name}.command"] for name in walker.joints])
        poses.append(walker.data.qpos.copy())
    return np.array(commands), np.array(poses)


def test_a_robot_that_lies_folded_rises_gently_and_then_walks(pup, gait, data):
    controller, walker = gait(), Walker(data / PUPPER, FOLDED)
    stance = pup.features[0].robot.stance
    ticks = int(abs(stance - FOLDED).max() * 50) - 1
    commands, _ = run(controller, walker, ticks, forward=0.3)
    assert abs(np.diff([FOLDED, *commands], axis=0)).max() < 1.01 / 50
    assert commands[-1] == pytest.approx(stance, abs=0.041)
    _, poses = run(controller, walker, 100, forward=0.3)
    assert not controller.stopped and poses[-1, 0] - poses[0, 0] > 0.2


@pytest.mark.parametrize("ticks", [60, 63, 66, 69])
def test_a_stop_in_mid_stride_brings_every_foot_down(pup, gait, data, ticks):
    controller, walker = gait(), Walker(data / PUPPER, pup.features[0].robot.stance)
    walking, strides = run(controller, walker, ticks, forward=0.4)
    commands, poses = run(controller, walker, 75, {"gyro.x": None})
    assert controller.stopped == "missing"
    assert abs(np.diff([walking[-1], *commands], axis=0)).max() < 2.51 / 50
    assert np.allclose(commands[25:], pup.features[0].robot.stance)
    assert walker.data.ncon == 4 and tilt_of(walker.data) < 10
    assert np.ptp(poses[50:, 2]) < 0.002 and poses[:, 2].max() < strides[:, 2].max() + 0.005


def test_a_stop_while_it_rises_holds_its_last_commands(gait, data):
    controller, walker = gait(), Walker(data / PUPPER, FOLDED)
    rising, _ = run(controller, walker, 10)
    commands, _ = run(controller, walker, 25, {"gyro.x": None})
    assert np.allclose(commands, rising[-1], atol=0.021)


def test_a_robot_that_is_knocked_over_stops_and_does_not_push(gait, data):
    controller, walker = gait(), Walker(data / PUPPER)
    run(controller, walker, 40, forward=0.3)
    walker.data.qvel[2:4] = 1, 25
    commands, _ = run(controller, walker, 75, forward=0.3)
    assert controller.stopped == "tipped" and controller.disarmed and tilt_of(walker.data) > 60
    assert np.ptp(commands[40:], axis=0).max() == 0
    assert abs(walker.data.actuator_force).max() < 0.6  # N·m, about as in standing


@pytest.mark.parametrize(("spoilt", "stop"), [(ON_ITS_SIDE, "tipped"), (NO_GRAVITY, "bad_imu")])
def test_gravity_must_be_wrong_for_a_while_or_from_the_start(gait, data, spoilt, stop):
    controller, walker = gait(), Walker(data / PUPPER, 0.1)
    commands, _ = run(controller, walker, 1, spoilt)
    assert controller.stopped == stop and np.allclose(commands, 0.1)
    controller.reset()
    for each in None, spoilt, None, spoilt, spoilt:
        run(controller, walker, 1, each)
    assert not controller.stopped
    run(controller, walker, 1, spoilt)
    assert controller.stopped == stop and controller.disarmed


def test_a_joint_that_is_jammed_stops_the_robot_and_is_not_strained(gait, data):
    controller, walker = gait(), Walker(data / PUPPER)
    run(controller, walker, 125, {"leg_back_l_3.position": 1.5})
    assert controller.stopped == "not_following" and "leg_back_l_3" in controller.why
    run(controller, walker, 25)
    assert controller.step({})["leg_back_l_3.command"] == pytest.approx(1.5)


def test_a_balancers_wheels_pass_while_its_legs_are_eased(data, tmp_path):
    rig = legged_rig(tmp_path / "upkie", data / UPKIE)
    safety = Safety(rig, rig.params(), rig.settings(rig.params()))
    readings = Walker(data / UPKIE, [1.2, -2.0, 0, -1.2, 2.0, 0]).readings()
    asked = {name: np.full(1, 3.0 * ("wheel" in name)) for name in rig.commands}
    sent = safety.filter({name: np.full(1, each) for name, each in readings.items()}, asked)
    assert sent["left_wheel.command"] == 3 and sent["left_knee.command"] == pytest.approx(-1.98)
    tipped = {name: np.full(1, each) for name, each in (readings | ON_ITS_SIDE).items()}
    assert [safety.filter(tipped, asked)["left_wheel.command"] for _ in range(3)] == [3, 3, 0]


def test_a_running_rig_settles_with_no_more_readings_and_is_armed_from_where_it_is(pup, data):
    safety = Safety(pup, pup.params(), pup.settings(pup.params()))
    arming = Arming(pup, Timeouts(0.3, 1.0), safety, settling=safety.settling)
    stance = dict(zip(pup.commands, pup.features[0].robot.stance, strict=True))
    standing = Walker(data / PUPPER, list(stance.values())).readings()
    arming.arm()
    arming.ready(0)
    arming.hear(1, standing, 0)
    stride = arming.answer(1, {name: angle + 0.4 for name, angle in stance.items()}, 0)
    assert stride == pytest.approx({name: angle + 0.4 for name, angle in stance.items()})
    arming.watch(0.5)
    assert arming.halt == stride
    assert sum(iter(arming.settle, False)) in (8, 9) and arming.halt == stance

    arming.stop(Reason("stopped", ""))
    arming.arm()
    arming.hear(2, Walker(data / PUPPER, FOLDED).readings(), 2)
    assert list(arming.halt.values()) == FOLDED and not arming.settle()
