"""Whatever is asked of a jointed robot, as stock MuJoCo with contacts then sees it move."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest

from sim2real import Plant, RealRobot, Scenario, UserError, find_rig
from sim2real.control.safety import Safety
from sim2real.core.errors import Notice
from sim2real.deploy.students.step import Runner, trace_step
from sim2real.scaffold.new import make_rig
from support.ros_robot import ARM
from support.stock import (
    OPEN,
    PARKED,
    RATE,
    TORQUE,
    VELOCITY,
    Loop,
    Stock,
    changed,
    rig_of,
    stock_arm,
    stock_so101,
)
from support.students import untrained

IN_THE_TABLE = 0.3, 1.5, 0.5
KINDS = "position", "command"
SOFT = ARM.replace('kp="8"', 'kp="4"')
BOUNCY = ARM.replace('kp="8"', 'kp="12"').replace('damping="0.3"', 'damping="0.15"')
# Its forearm can fold into its turret.
FOLDING = ARM.replace('range="-1.5 1.5"', 'range="-1.5 2.2"').replace("0.2 0 0", "0.15 0 0")
WITH_JAW = ARM.replace(
    '0.2 0 0" mass="0.2"/>',
    """0.2 0 0" mass="0.2"/>
    <body name="moving_jaw" pos="0.15 0 0.03">
      <joint name="j4" axis="0 -1 0" range="-0.2 1.5"/>
      <geom fromto="0 0 0 0.05 0 0" size="0.005" mass="0.01"/>
    </body>""",
).replace("</actuator>", '<position name="j4" joint="j4"/></actuator>')


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return rig_of(tmp_path_factory.mktemp("arm"))


@pytest.fixture(scope="module")
def so101(data, tmp_path_factory):
    file, folder = data / "so101" / "so101_new_calib.xml", tmp_path_factory.mktemp("so") / "so101"
    make_rig(folder, file)
    return find_rig(folder), file


def flail(rig, robot, moves):
    """Random commands over their whole ranges. Returns why the robot was stopped, if it was."""
    rng, loop = np.random.default_rng(0), Loop(rig, robot)
    low, high = np.transpose([command.range for command in rig.commands.values()])
    reasons = [loop.ask(rng.uniform(low, high), rng.uniform(0.2, 1.5)) for _ in range(moves)]
    return next(filter(None, reasons), None)


def tip_height(robot):
    mujoco.mj_kinematics(robot.model, robot.data)
    lower = robot.data.body("lower")
    return (lower.xpos + lower.xmat.reshape(3, 3) @ [0.2, 0, 0])[2] - 0.015


def test_a_target_in_the_table_is_approached_and_never_touched(arm):
    unguarded = stock_arm()
    Loop(changed(arm, table=None), unguarded).ask(IN_THE_TABLE, 1)
    assert any(unguarded.touches)
    robot = stock_arm(delay=1)
    loop = Loop(arm, robot)
    assert not loop.ask(IN_THE_TABLE, 3) and not any(robot.touches)
    assert 0.005 < tip_height(robot) < 0.04
    assert not loop.ask(OPEN, 1.5) and robot.data.qpos == pytest.approx(OPEN, abs=0.06)


def test_measured_zeros_let_it_come_nearer(arm):
    robot, exact = stock_arm(), [f"{name}.zero=0:0" for name in ("pan", "lift", "elbow")]
    Loop(arm, robot, arm.params(overrides=exact)).ask(IN_THE_TABLE, 3)
    assert not any(robot.touches) and tip_height(robot) < 0.012


def test_it_does_not_fold_into_itself(tmp_path):
    rig, folded = changed(rig_of(tmp_path, FOLDING), table=None), (0, 0, 2.2)
    robots = stock_arm(xml=FOLDING), stock_arm(xml=FOLDING, delay=1)
    Loop(changed(rig, keeps_clear=False), robots[0]).ask(folded, 1.5)
    assert not Loop(rig, robots[1]).ask(folded, 2)
    assert any(robots[0].touches) and not any(robots[1].touches)
    assert robots[1].data.qpos[2] > 1.1


@pytest.mark.parametrize(
    ("model", "truth", "options"),
    [
        (ARM, SOFT, {"delay": 2, "zeros": (0.05, -0.05, -0.05)}),
        (ARM, BOUNCY, {"delay": 2}),
        (VELOCITY, VELOCITY, {"delay": 1}),
        (TORQUE, TORQUE.replace('mass="0.2"', 'mass="0.24"'), {"delay": 1}),
    ],
    ids=["sagging", "overshooting", "velocity", "torque"],
)
def test_no_command_brings_an_arm_against_anything(tmp_path, model, truth, options):
    robot = stock_arm(xml=truth, **options)
    assert not flail(rig_of(tmp_path, model), robot, 25)
    assert not any(robot.touches)
    assert np.all(np.ptp(robot.poses, axis=0) > 2) and np.max(robot.poses, axis=0)[1] > 1


@pytest.mark.parametrize("xml", [VELOCITY, TORQUE], ids=["velocity", "torque"])
def test_a_motor_is_braked_before_its_limit(tmp_path, xml):
    robot = stock_arm((0, 0, -1.4), xml.replace('range="-2 2"', 'range="-3 3"'), delay=1)
    assert not Loop(rig_of(tmp_path, xml), robot).ask((3, 0, 0), 2)
    assert 1.9 < np.max(robot.poses, axis=0)[0] < 2.02


@pytest.mark.parametrize("drive", ["position", "velocity", "torque"])
def test_a_models_speed_limits_are_kept_whatever_the_rig_allows(samples, tmp_path, drive):
    make_rig(tmp_path / "slow", samples / "reported" / "robots" / "slow.urdf", drive=drive)
    rig = find_rig(tmp_path / "slow")
    wide = {name: replace(each, slew=np.inf, limit=3) for name, each in rig.commands.items()}
    robot = Stock(mujoco.MjSpec.from_file(str(rig.model_file)), (0, 0, 0))
    assert not Loop(replace(rig, commands=wide), robot).ask((1.9, 0, 0), 2)
    pans = np.array(robot.poses)[:, 0]
    assert pans[-1] > 0.8 and np.diff(pans[::5]).max() * RATE / 5 < 0.56


@pytest.mark.parametrize("xml", [ARM, VELOCITY, TORQUE], ids=["position", "velocity", "torque"])
def test_a_joint_that_does_not_follow_stops_the_robot(tmp_path, xml):
    robot = stock_arm((0.3, 0, -1.5), xml)
    robot.model.dof_damping[0] = 1e4
    reason = Loop(rig_of(tmp_path, xml), robot).ask((-3, 0, -1.5 * (xml == ARM)), 0.8)
    assert reason.disarms and reason.why.startswith("pan does not follow")
    pans = np.array(robot.commands)[:, 0]
    assert pans[-1] == pytest.approx(0.3 * (xml == ARM), abs=0.01)
    assert xml != ARM or np.abs(pans - 0.3).max() < 0.4


def test_a_joint_that_runs_off_stops_it_at_once(arm):
    robot = stock_arm()
    robot.data.qfrc_applied[0] = 6
    assert Loop(arm, robot).ask(OPEN, 0.3).why.startswith("pan does not follow")
    assert np.allclose(np.array(robot.commands)[:3], OPEN, atol=0.002)


def test_a_slow_and_weak_servo_is_waited_for(arm):
    robot = stock_arm(xml=ARM.replace('kp="8"', 'kp="3"').replace('damping="0.3"', 'damping="5"'))
    assert not Loop(arm, robot).ask((-0.5, 0.2, 0), 8)
    assert robot.data.qpos[0] == pytest.approx(-0.5, abs=0.06)


def test_a_gripper_may_hold_something(tmp_path):
    rig, pose = rig_of(tmp_path, WITH_JAW), (*OPEN, 1.2)
    holding = WITH_JAW.replace('range="-0.2 1.5"', 'range="0.8 1.5"')
    holding = holding.replace('joint="j4"/>', 'joint="j4" inheritrange="0"/>')
    robot = stock_arm(pose, holding)
    assert not Loop(rig, robot).ask((*OPEN, -0.2), 1.5)
    assert 0.25 < robot.data.qpos[3] - robot.commands[-1][3] < 0.45
    assert Loop(changed(rig, grippers=[]), stock_arm(pose, holding)).ask((*OPEN, -0.2), 1.5)


def test_an_uncommanded_joint_is_left_alone(arm):
    robot = stock_arm()
    assert not Loop(changed(arm, uncommanded=["pan"]), robot).ask((-1.5, -0.6, -0.2), 1)
    assert robot.data.qpos == pytest.approx((0.3, -0.6, -0.2), abs=0.06)


def test_an_arm_on_the_table_may_leave_but_not_press(arm):
    robot = stock_arm((0.3, 1.4, -0.72))
    for _ in range(30):
        robot.read()
    assert robot.touches[-1]
    start, loop = robot.data.qpos.copy(), Loop(arm, robot)
    assert not loop.ask(IN_THE_TABLE, 1)
    assert np.abs(robot.commands - start).max() < 0.015
    assert not loop.ask(OPEN, 1.5) and robot.data.qpos == pytest.approx(OPEN, abs=0.06)


@pytest.mark.long
def test_the_task_asks_for_clear_poses(so101):
    rig, file = so101
    params, truth = rig.params(), stock_so101(file, 0)
    plant = Plant(rig, params, rig.settings(params), 150, Scenario(randomise=False))
    plant.reset()

    def touches(pose):
        truth.data.qpos = pose
        mujoco.mj_fwdPosition(truth.model, truth.data)
        return truth.data.ncon > 0

    for read in plant.world.position, lambda name: plant.raw[f"{name}.target"]:
        poses = np.column_stack([*map(read, truth.names)])
        assert not any(map(touches, poses)) and np.all(np.ptp(poses, axis=0) > 0.9)
    low, high = np.transpose([joint.span(0.5) for joint in rig.feature(RealRobot).robot.driven])
    assert sum(map(touches, np.random.default_rng(0).uniform(low, high, (150, 6)))) > 10


@pytest.mark.long
def test_a_parked_so101_unfolds_and_then_touches_nothing(so101):
    rig, file = so101
    robot = stock_so101(file, PARKED[0], gain=15, delay=2)
    for _ in range(20):
        robot.read()
    assert robot.touches[-1]
    assert not Loop(rig, robot).ask(np.zeros(6), 2) and np.abs(robot.data.qpos).max() < 0.08
    robot.touches.clear()
    assert not flail(rig, robot, 15) and not any(robot.touches)


@pytest.mark.long
def test_a_real_so101_is_stopped_only_where_it_was_sent_into_its_table(so101, data):
    """In `workspace_sweep` the elbow stalls 0.2 rad short, and the shoulder is pushed back up."""
    rig, logs = changed(so101[0], keeps_clear=False), sorted((data / "so101").glob("*/*.csv"))
    runs = [np.genfromtxt(log, delimiter=",", names=True, deletechars="") for log in logs]
    params = rig.params()
    safety = Safety(rig, params, rig.settings(params), len(runs))
    for tick in range(max(map(len, runs))):
        rows = np.array([run[min(tick, len(run) - 1)] for run in runs])
        safety.filter(*({n: rows[n] for n in rows.dtype.names if kind in n} for kind in KINDS))
    stopped = {log.stem: safety.reason(n).why for n, log in enumerate(logs) if safety.reason(n)}
    assert len(runs) == 10 and list(stopped) == ["workspace_sweep"]
    assert stopped["workspace_sweep"].startswith("elbow_flex does not follow")
    real, row = rig.feature(RealRobot), runs[-1][1120]
    asked = np.array([[row[joint.command] for joint in real.robot.driven]])
    assert real.collisions.intrusions(asked)[0, real.collisions.is_table].max() > 0.02


def test_gaps_are_mujocos_for_every_kind_of_shape(tmp_path):
    shapes = [
        'type="box" size="0.03 0.02 0.05"',
        'type="cylinder" size="0.03 0.05"',
        'type="ellipsoid" size="0.03 0.02 0.06"',
        'type="sphere" size="0.03"',
        'type="mesh" mesh="wedge"',
    ]
    mesh = '<asset><mesh name="wedge" vertex="0 0 0 .08 0 0 0 .05 0 0 0 .06"/></asset><worldbody>'
    for index, shape in enumerate(shapes):
        xml = ARM.replace('fromto="0 0 0 0.2 0 0"', f'{shape} pos="0.12 0 0" euler="1 2 3"')
        xml = xml.replace("<worldbody>", mesh).replace('"-1.5 1.5"', '"-1.5 2.5"')
        (folder := tmp_path / str(index)).mkdir()
        collisions = rig_of(folder, xml).feature(RealRobot).collisions
        truth = stock_arm(xml=xml)
        model, data = truth.model, truth.data
        poses = np.random.default_rng(0).uniform((-2, 0, 0), (2, 1.7, 2.5), (100, 3))
        tip = model.body("lower").geomadr[0]
        others = np.flatnonzero(model.geom_bodyid < model.body("upper").id)
        pairs = [n for n in range(len(collisions.clearances)) if "lower" in collisions.describe(n)]
        for pose, gaps in zip(poses, collisions.gaps(poses, 1)[0], strict=True):
            data.qpos = pose
            mujoco.mj_kinematics(model, data)
            gap = min(mujoco.mj_geomDistance(model, data, tip, each, 1, None) for each in others)
            assert gap - 0.002 - 0.2 * max(-gap, 0) < gaps[pairs].min() < gap + 1e-4


def test_a_released_folder_is_guarded_as_it_stands(samples, cli):
    released = samples / "released" / "second"
    rig = find_rig(released / "arm")
    words = "--policy", released / "arm.onnx", "--params", released / "arm.yaml"
    assert cli("eval", rig.folder, *words, "--episodes", 20)
    for table, lowest in (0.0, 0.12), (0.25, 0.265):
        robot = Stock(mujoco.MjSpec.from_file(str(rig.model_file)), (0, 0))
        assert not Loop(changed(rig, table=table), robot).ask((1.57, 0), 2)
        assert np.abs(np.subtract(robot.commands[1:], robot.poses)).max() < 0.42
        shoulder, elbow = robot.data.qpos
        tip = 0.4 - 0.14 * (np.sin(shoulder) + np.sin(shoulder + elbow))
        assert lowest - 0.001 < tip < lowest + 0.03


def test_a_student_keeps_the_guard_or_is_refused(arm):
    with pytest.raises(UserError, match="keeps_clear=False"):
        trace_step(untrained(arm))
    runner = Runner(trace_step(untrained(changed(arm, keeps_clear=False))))
    frozen = {name: np.full(1, 1.5 * name.endswith("target")) for name in arm.all_sensors}
    commands, stops = zip(*(runner(frozen) for _ in range(40)), strict=True)
    assert 0.3 < max(each["pan.command"][0] for each in commands) < 0.4
    assert not stops[10] and stops[-1] and commands[-1]["pan.command"] == 0


def test_a_robot_that_hangs_below_the_default_table_has_none(tmp_path):
    xml = ARM.replace(
        'name="turret" pos="0 0 0.06"', 'name="turret" pos="0 0 -0.06" euler="3.14 0 0"'
    )
    with pytest.warns(Notice, match="first link is not above its table"):
        assert not rig_of(tmp_path, xml).feature(RealRobot).collisions.is_table.any()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"uncommanded": "pan"}, "write a list"),
        ({"grippers": ["pam"]}, "grippers: unknown driven joint 'pam'"),
        ({"table": np.nan}, "a height in m"),
    ],
)
def test_a_wrong_declaration_is_refused(arm, fields, message):
    with pytest.raises(UserError, match=message):
        changed(arm, **fields)
