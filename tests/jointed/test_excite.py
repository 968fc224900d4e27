"""`excite`, on robots that stock MuJoCo simulates, in lock step."""

import mujoco
import numpy as np
import pytest

from sim2real import UserError, find_rig, read_recording
from sim2real.deploy.drivers.hardware import make_experiment
from sim2real.robots.jointed.real import hardware
from sim2real.scaffold.new import make_rig
from support.lockstep import record
from support.ros_robot import ARM
from support.stock import (
    OPEN,
    PARKED,
    RATE,
    TORQUE,
    VELOCITY,
    Loop,
    changed,
    rig_of,
    stock_arm,
    stock_so101,
)

ON_THE_TABLE = 0.3, 1.4, -0.6


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return rig_of(tmp_path_factory.mktemp("arm"))


def run(rig, robot, seconds, params=None, guarded=True):
    script = make_experiment(rig, "excite", params or rig.params(), str(seconds)).script()
    loop = Loop(rig, robot, params)
    next(script)
    while True:
        try:
            request = script.send(reading := robot.read())
        except StopIteration:
            return robot
        loop.answer(reading, request) if guarded else robot.send(request, reading)
        if reason := loop.safety.reason():
            raise UserError(reason.why)


def path_from(rig, start, seconds=30, params=None):
    excite = make_experiment(rig, "excite", params or rig.params(), str(seconds))
    return excite.plan(np.array(start))


def test_it_starts_and_ends_where_the_robot_stands_and_keeps_its_limits(arm):
    params = arm.params(overrides=["lift.upper=0.4", "pan.speed_limit=0.5"])
    path = path_from(arm, OPEN, params=params)
    assert np.allclose(path[[0, -1]], OPEN, atol=1e-3)
    assert np.all(path.min(axis=0) > [-1.85, -1.55, -1.35])
    assert np.all(path.max(axis=0) < [1.85, 0.3, 1.35])
    assert np.allclose(np.abs(np.diff(path, axis=0)).max(axis=0) * RATE, [0.5, 1.5, 1.5])
    assert np.all(np.ptp(path, axis=0) > 0.7)


def touches_with_wrong_zeros(arm):
    touches, near_the_table = 0, arm.params(overrides=["lift.lower=0.8", "elbow.lower=-0.9"])
    for seed in range(2):
        rig = changed(arm, seed=seed, span=1.0)
        robot = stock_arm(OPEN, zeros=(0.1, -0.1, -0.1))
        touches += sum(run(rig, robot, 60, near_the_table, guarded=False).touches)
    return touches


def test_the_margin_keeps_an_arm_with_wrong_zeros_off_the_table(arm, monkeypatch):
    monkeypatch.setattr(hardware, "AMPLITUDE", 0.01)  # whose room would be a second margin
    assert touches_with_wrong_zeros(arm) == 0
    monkeypatch.setattr(hardware, "UNFITTED_ZERO", 0)
    assert touches_with_wrong_zeros(arm) > 0  # so it was the margin that did it


@pytest.mark.parametrize("zero", [-0.1, 0, 0.1])
def test_an_arm_that_lies_on_the_table_lifts_off_and_lies_down_again(arm, zero):
    robot = stock_arm((0.3, 1.3, -0.7), zeros=zero)
    robot.data.ctrl = ON_THE_TABLE
    mujoco.mj_step(robot.model, robot.data, 400)
    assert robot.data.ncon
    start = robot.data.qpos.copy()
    free = np.flatnonzero(np.logical_not(run(arm, robot, 20, guarded=False).touches))
    assert len(free) > 15 * RATE
    assert not any(robot.touches[free[0] + RATE : free[-1] - RATE])
    assert np.allclose(robot.poses[-1], start, atol=0.05)


def test_the_guard_lets_it_lift_off_and_holds_it_just_above_the_table_at_the_end(arm):
    robot = stock_arm((0.3, 1.37, -0.63))
    touches = run(arm, robot, 8).touches
    assert touches[0] and not any(touches[-8 * RATE :])
    assert np.ptp(robot.poses, axis=0)[1] > 0.5
    assert np.allclose(robot.poses[-1], robot.poses[0], atol=0.2)


def test_a_joint_that_is_left_uncommanded_is_planned_to_stay(arm):
    path = path_from(changed(arm, uncommanded=["elbow"]), OPEN, 10)
    assert np.ptp(path, axis=0)[2] < 1e-6 < 0.3 < np.ptp(path, axis=0)[:2].min()


@pytest.mark.long
def test_a_parked_so101_unfolds_without_pressing_on_anything(data, tmp_path):
    """By the makers' own file, every shape of it, and zeros that are off by up to 0.1 rad."""
    file = data / "so101" / "so101_new_calib.xml"
    make_rig(tmp_path / "so101", file)
    truth = stock_so101(file, 0)

    def overlap(pose):
        truth.data.qpos = pose
        mujoco.mj_kinematics(truth.model, truth.data)
        mujoco.mj_collision(truth.model, truth.data)
        return -truth.data.contact.dist.min(initial=0)

    rng, touched = np.random.default_rng(1), 0
    for start in PARKED:
        path = path_from(find_rig(tmp_path / "so101"), start)[::4]
        for error in rng.uniform(-0.1, 0.1, (10, 6)):
            overlaps = np.array([overlap(pose + error) for pose in path])
            touched += overlaps[0] > 0
            assert overlaps.max() <= 1.1 * overlaps[0] + 0.001
            assert not overlaps[len(path) // 8 : -len(path) // 8].any()
    assert touched


def test_a_joint_beyond_its_limit_is_not_moved_before_the_plan_is_made(arm, tmp_path):
    robot = stock_arm((2.15, 0, 0), ARM.replace('range="-2 2"', 'range="-2.5 2.5"'))
    record(arm, robot, arm.params(), tmp_path / "bag", "excite", "5")
    pans = np.array(robot.commands)[:, 0]
    assert pans[0] == pytest.approx(2.15, abs=0.002)
    assert pans.max() == pans[0] and np.abs(np.diff(pans)).max() <= 1.5001 / RATE


@pytest.mark.parametrize(
    ("start", "limits", "message"),
    [
        ((0, 1.5, 0.2), [], r"the table and lower \d+ cm into each other"),
        (
            OPEN,
            ["lift.lower=1.2", "elbow.lower=-0.5", "elbow.upper=0.5"],
            "no motion from this pose keeps the table",
        ),
    ],
)
def test_nothing_moves_if_no_motion_is_safe(arm, start, limits, message):
    robot = stock_arm(start)
    robot.model.opt.disableflags = mujoco.mjtDisableBit.mjDSBL_CONTACT.value
    with pytest.raises(UserError, match=message):
        run(arm, robot, 10, arm.params(overrides=limits))
    assert all(np.allclose(command, start, atol=0.002) for command in robot.commands)


def test_a_joint_that_does_not_follow_ends_it(arm):
    robot = stock_arm(OPEN)
    robot.model.dof_damping[0] = 1e3
    with pytest.raises(UserError, match="pan does not follow its commands"):
        run(arm, robot, 30)
    assert np.abs(np.array(robot.commands)[:, 0] - 0.3).max() < 0.4


@pytest.mark.parametrize("xml", [VELOCITY, TORQUE], ids=["velocity", "torque"])
def test_motors_follow_the_same_path(tmp_path, xml):
    robot = stock_arm(OPEN, xml.replace('mass="0.2"', 'mass="0.22"'), delay=1)
    poses = np.array(run(rig_of(tmp_path, xml), robot, 30).poses)
    assert not any(robot.touches)
    assert np.all(np.ptp(poses, axis=0) > 0.7) and np.allclose(poses[-1], OPEN, atol=0.1)


def test_a_joint_with_no_motor_is_refused(tmp_path):
    rig = rig_of(tmp_path, ARM.replace('<position name="elbow" joint="elbow"/>', ""))
    with pytest.raises(UserError, match="elbow has no motor"):
        make_experiment(rig, "excite", rig.params())


@pytest.mark.parametrize("seconds", ["1", "nan", "soon", "1e9"])
def test_a_bad_length_is_refused(arm, cli, tmp_path, seconds):
    words = "measure", arm.folder, "excite", "--out", tmp_path / "bag", "port:=sim"
    assert "seconds must be a number from 5 to 600" in cli.refusal(*words, f"seconds:={seconds}")


def test_it_runs_in_simulation_with_no_driver(arm, cli, tmp_path):
    words = "measure", arm.folder, "excite", "--out", tmp_path / "bag", "--no-ros"
    assert "names no driver" in cli.refusal(*words)
    result = cli(*words, "port:=sim", "pace:=0", "seconds:=5")
    assert [row["joint"] for row in result["runs"]] == ["pan", "lift", "elbow"]
    positions = read_recording(tmp_path / "bag", arm)[arm.topics.raw]["lift.position"]
    assert result["runs"][1]["highest"] == positions.max() > positions.min() + 0.2


@pytest.mark.study
def test_fit_recovers_planted_parameters_from_its_bag(arm, cli, tmp_path):
    """Only ratios to the gain show in positions, as masses are in doubt too."""
    planted = ARM.replace('kp="8"', 'kp="12"').replace('damping="0.3"', 'damping="0.8"')
    planted = planted.replace('frictionloss="0.02"', 'frictionloss="0.06"')
    robot = stock_arm(OPEN, planted, zeros=(0, 0.08, -0.06), delay=2)
    record(arm, robot, arm.params(), tmp_path / "bag", "excite", "35")
    result = cli("fit", arm.folder, tmp_path / "bag", "--out", tmp_path / "fit.yaml")
    assert result["held_out"]["after"] < 0.003 < 0.02 < result["held_out"]["before"]
    fitted = arm.params(tmp_path / "fit.yaml")
    for joint in "pan", "lift", "elbow":
        gain = fitted[f"{joint}.gain"]
        damping = fitted[f"{joint}.damping"] + fitted[f"{joint}.active_damping"]
        assert damping / gain == pytest.approx(0.8 / 12, rel=0.1)
        assert fitted[f"{joint}.friction"] / gain == pytest.approx(0.06 / 12, rel=0.3)
        assert fitted[f"{joint}.delay"] == pytest.approx(2 / RATE, abs=0.008)
