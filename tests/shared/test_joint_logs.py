"""One planted run of a jointed robot, saved as a table, a bag or a LeRobot dataset."""

import json
import math
import re
from dataclasses import replace

import mujoco
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import scipy.io
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.data.bags.writer import BagWriter
from sim2real.data.logs.formats.lerobot_clipping import apparent_limit
from sim2real.data.logs.importing import import_log, read_bag_or_log, read_runs
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.speeds import speed_fault
from sim2real.data.logs.unfinished import read_unfinished
from sim2real.rig.conventions import Conventions
from sim2real.rig.registry import find_rig
from sim2real.scaffold.new import make_rig

RANGES = {"shoulder_lift": (-1.5, 2.0), "elbow_flex": (-1.2, 1.2), "gripper": (-0.2, 1.7)}
JOINTS, BENCH_JOINTS = list(RANGES), ["shoulder", "elbow"]
LOW, HIGH = np.array(list(RANGES.values())).T
TICK, COUNT = 0.02, math.tau / 4095  # s; rad, of a servo's encoder
TIME = TICK * np.arange(150)


def path_of(time):
    return [0.1, -0.3, 0.7] + 0.6 * np.sin(np.outer(time, [2, 3, 5]) + np.array([0, 1, 2]))


COMMANDS, POSITIONS = path_of(TIME), COUNT * np.round(path_of(TIME - 0.06) / COUNT)


def rig_of(folder, joints, actuator, driven=None):
    bodies = "".join(
        f'<body pos="0 0 .1"><geom size=".02"/><joint name="{name}" axis="0 1 0" '
        + (f'range="{limits[0]} {limits[1]}"/>' if limits else "/>")
        for name, limits in joints.items()
    )
    actuators = "".join(f'<{actuator} name="{name}" joint="{name}"/>' for name in driven or joints)
    (folder / "robot.xml").write_text(
        f'<mujoco><compiler angle="radian"/><worldbody>{bodies}{"</body>" * len(joints)}'
        f"</worldbody><actuator>{actuators}</actuator></mujoco>"
    )
    make_rig(folder / "robot", folder / "robot.xml")
    return find_rig(folder / "robot")


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return rig_of(tmp_path_factory.mktemp("arm"), RANGES, 'position kp="5"')


@pytest.fixture(scope="module")
def reported(samples):
    return samples / "reported" / "robots"


@pytest.fixture(scope="module")
def bench(reported, tmp_path_factory):
    """The arm of the reported logs."""
    folder = tmp_path_factory.mktemp("bench") / "bench"
    make_rig(folder, reported / "arm.xml")
    return find_rig(folder)


def motion(recording, joints=JOINTS):
    """Positions and commands, row × joint."""
    raw, sent = (recording[t] for t in (recording.rig.topics.raw, recording.rig.topics.command))
    return (
        np.column_stack([raw[f"{joint}.position"] for joint in joints]),
        np.column_stack([sent[f"{joint}.command"] for joint in joints]),
    )


def assert_is_the_run(recording, rows=slice(None)):
    positions, commands = motion(recording)
    assert positions == pytest.approx(POSITIONS[rows], abs=1e-5)
    assert commands == pytest.approx(COMMANDS[rows], abs=1e-5)
    seconds = recording[recording.rig.topics.raw].seconds
    assert seconds == pytest.approx(TIME[rows] - TIME[rows][0], abs=1e-5)


def named(pattern, values, joints=JOINTS):
    return {pattern.format(joint): column for joint, column in zip(joints, values.T, strict=True)}


def saved(folder, *columns, time=TIME):
    table = {"time": time} | {name: each for part in columns for name, each in part.items()}
    rows = (",".join(map(str, row)).replace("nan", "") for row in zip(*table.values(), strict=True))
    (folder / "log.csv").write_text("\n".join([",".join(table), *rows, ""]))
    return folder / "log.csv"


# Tables.


@pytest.mark.parametrize(
    ("position", "command", "size"),
    [
        ("{}.position", "{}.command", 1),
        ("{}_pos", "{}_cmd", 1),
        ("{}", "{}.target", 1),
        ("{}.position (deg)", "goal_{} [°]", math.pi / 180),
        ("/joint_states/{}_joint/position", "/joint_commands/{}_joint/position", 1),
        ("observation.state.{}.pos", "action.{}.pos", 1),
        ("{}_actual", "{}_desired", 1),
        ("actual_{}_deg", "desired_{}_deg", math.pi / 180),
        ("follower_{}", "leader_{}", 1),
        ("follower_{}.pos", "leader_{}.pos", 1),
        ("follower.{}.position", "leader.{}.position", 1),
        ("{}.actual", "{}.desired", 1),
        ("Present_Position.{}", "Goal_Position.{}", 1),
        ("{}CurrentPos", "{}CommandedPos", 1),
    ],
)
def test_a_joint_log_is_read_by_its_names(arm, tmp_path, position, command, size):
    log = saved(tmp_path, named(command, COMMANDS / size), named(position, POSITIONS / size))
    recording = read_bag_or_log(log, arm)
    assert_is_the_run(recording)
    assert not recording.warnings
    assert np.isnan(recording[arm.topics.raw]["gripper.velocity"]).all()


@pytest.mark.parametrize(
    "joints",
    [["1", "2", "3"], ["j_1_2", "j_2_1", "joint"], ["time", "goal", "t"], ["arm", "arm_m", "Arm"]],
)
def test_joints_may_have_any_names(tmp_path, joints):
    rig = rig_of(tmp_path, dict(zip(joints, RANGES.values(), strict=True)), "position")
    columns = named("{}.position", POSITIONS, joints), named("{}.command", COMMANDS, joints)
    found = motion(read_bag_or_log(saved(tmp_path, *columns), rig), joints)
    assert np.array_equal(found, [POSITIONS, COMMANDS])


def test_short_and_irregular_logs_keep_every_row(arm, tmp_path):
    rows = [0, 1, 2, 9, 10, 30, 31, 32, 33, 100, 140, 141]
    columns = named("{}.position", POSITIONS[rows]), named("{}.command", COMMANDS[rows])
    assert_is_the_run(read_bag_or_log(saved(tmp_path, *columns, time=TIME[rows]), arm), rows)


def test_unlabelled_degrees_and_counts_are_refused_until_one_flag_declares_them(arm, tmp_path):
    def log(scale):
        columns = named("{}.position", scale(POSITIONS)), named("{}.command", scale(COMMANDS))
        return saved(tmp_path, *columns)

    with pytest.raises(UserError, match=r"--unit '\*=deg'"):
        read_bag_or_log(log(np.degrees), arm)
    assert_is_the_run(read_bag_or_log(log(np.degrees), arm, LogOptions(unit={"*": "deg"})))
    counts = log(lambda angles: np.round(2048 + angles / math.tau * 4096))
    with pytest.raises(UserError, match=r"--zero shoulder_lift.position=2048.*rev/4096"):
        read_bag_or_log(counts, arm)
    options = LogOptions(unit={"*": "rev/4096"}, zero={"*": "2048"})
    found = motion(read_bag_or_log(counts, arm, options))
    assert np.array(found) == pytest.approx(np.array([POSITIONS, COMMANDS]), abs=COUNT)


def test_a_share_of_a_joints_range_can_be_declared(arm, tmp_path):
    shares = [(values - LOW) / (HIGH - LOW) for values in (POSITIONS, COMMANDS)]
    log = saved(tmp_path, named("{}.position", shares[0]), named("{}.command", shares[1]))
    assert_is_the_run(read_bag_or_log(log, arm, LogOptions(unit={"*": "0..1"})))


def test_other_names_for_the_joints_are_refused_until_they_are_paired(arm, tmp_path):
    theirs = ["Pitch", "Elbow", "Jaw"]
    log = saved(
        tmp_path, named("{}.position", POSITIONS, theirs), named("{}.command", COMMANDS, theirs)
    )
    with pytest.raises(UserError, match=r"no column for shoulder_lift\.position.*--joints"):
        read_bag_or_log(log, arm)
    assert_is_the_run(read_bag_or_log(log, arm, LogOptions(joints=JOINTS)))
    log = saved(tmp_path, named("so_{}_x", POSITIONS), named("so_{}_u", COMMANDS))
    patterns = {"*.position": "so_*_x", "*.command": "so_*_u"}
    assert_is_the_run(read_bag_or_log(log, arm, LogOptions(column=patterns)))


def test_a_joint_with_no_command_rests_and_is_told_of(arm, tmp_path):
    late = np.where(TIME[:, None] < 1, np.nan, COMMANDS)[:, :2]
    log = saved(tmp_path, named("{}.position", POSITIONS), named("{}.command", late, JOINTS[:2]))
    recording = read_bag_or_log(log, arm)
    commands = motion(recording)[1]
    assert np.array_equal(commands[:50], POSITIONS[:50])
    assert np.array_equal(commands[50:], np.column_stack([COMMANDS[50:, :2], POSITIONS[50:, 2]]))
    assert "until the first" in recording.warnings[0] and "gripper.command" in recording.warnings[1]


def test_a_wheel_is_unwrapped_and_a_passive_joint_may_be_absent(tmp_path):
    rig = rig_of(tmp_path, {"wheel": None, "caster": None}, "motor", driven=["wheel"])
    time = np.where(TIME < 2, TIME, TIME + 0.22)  # in which it turns by more than half
    for logged, seconds in (20 * time, time), ((20 * TIME + np.pi) % math.tau - np.pi, TIME):
        log = saved(tmp_path, {"wheel.position": logged, "wheel.command": 0 * TIME}, time=seconds)
        raw = read_bag_or_log(log, rig)[rig.topics.raw]
        assert raw["wheel.position"] == pytest.approx(20 * seconds)
        assert np.isnan(raw["caster.position"]).all()


def test_plotjuggler_keeps_commands_on_rows_of_their_own(arm, tmp_path):
    """Few of them, with no header's stamp, each just after the reading that it answers."""
    blank, sent = np.full_like(POSITIONS, np.nan), COMMANDS[::15]
    time = np.concatenate([TIME, TIME[::15] + 0.002])
    order = np.argsort(time)
    log = saved(
        tmp_path,
        {"/joint_states/header/stamp": np.concatenate([TIME, blank[::15, 0]])[order]},
        named("/joint_states/{}/position", np.vstack([POSITIONS, blank[::15]])[order]),
        named(
            "/forward_position_controller/commands/data[{}]", np.vstack([blank, sent])[order], "012"
        ),
        time=time[order],
    )
    positions, commands = motion(read_bag_or_log(log, arm))
    assert np.array_equal(positions, POSITIONS)
    assert np.array_equal(commands, np.repeat(sent, 15, axis=0))


def test_matrices_in_an_npz_file_are_taken_in_the_rigs_order(arm, tmp_path):
    np.savez(tmp_path / "a.npz", t=TIME, qpos=POSITIONS, ctrl=COMMANDS)
    recording = read_bag_or_log(tmp_path / "a.npz", arm)
    assert_is_the_run(recording)
    assert "--joints shoulder_lift,elbow_flex,gripper" in recording.warnings[0]


def test_a_rig_with_other_sensors_is_read_by_their_names(pendulum, tmp_path):
    rig = replace(pendulum, features=())
    columns = {"Arm (deg)": 90 * TIME, "pendulum": TIME, "arm_speed_rpm": 15 + 0 * TIME}
    log = saved(tmp_path, columns, {"pendulum_speed": 1 + 0 * TIME, "target_cmd_mrad": TIME})
    recording = read_bag_or_log(log, rig)
    assert recording[rig.topics.raw]["arm"] == pytest.approx(np.pi / 2 * TIME)
    assert recording[rig.topics.raw]["arm_speed"] == pytest.approx(np.pi / 2)
    assert recording[rig.topics.command]["target"] == pytest.approx(TIME / 1000)


# Logs that were once misread. Stock MuJoCo made them from the model beside them.


def rows_of(path):
    """Positions and commands, as `motion` gives them."""
    logged = np.loadtxt(path, delimiter=",", skiprows=1)
    return np.array([logged[:, 1:3], logged[:, 3:5]])


def read_rows(path, rig, joints=BENCH_JOINTS, **flags):
    recording = read_bag_or_log(path, rig, LogOptions(**flags))
    return np.array(motion(recording, joints)), recording.warnings


@pytest.mark.parametrize("name", ["present_and_goal.csv", "state_and_actions", "run.mat"])
def test_other_programs_layouts_give_the_clean_rows(bench, reported, name):
    rows, _ = read_rows(reported / name, bench)
    assert rows == pytest.approx(rows_of(reported / "clean.csv"), abs=1e-6)


def test_a_matlab_file_may_hold_structs_and_rows(arm, tmp_path):
    log = {"t": TIME, "q": POSITIONS.T, "q_des": COMMANDS.T, "note": "run 3", "gains": [1, 2]}
    scipy.io.savemat(tmp_path / "a.mat", {"log": log}, do_compression=True)
    assert_is_the_run(read_bag_or_log(tmp_path / "a.mat", arm))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400), "again with -v7"),
        (b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM" + b"\7" * 99, "must hold arrays"),
        (b"\x89HDF\r\n" + np.random.default_rng(0).normal(size=2**17).tobytes(), "binary"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
    ],
    ids=["7.3", "damaged", "binary", "pointer"],
)
def test_a_file_of_another_kind_is_refused_by_its_cause(arm, tmp_path, content, cause):
    (tmp_path / "run").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_runs(tmp_path / "run", arm)


def test_a_dataset_that_was_never_downloaded_says_so(bench, reported):
    with pytest.raises(UserError, match="git lfs pull"):
        read_runs(reported / "lfs_dataset", bench)


def test_failed_reads_are_named_and_left_out(bench, reported):
    with pytest.raises(UserError, match=r"--unit '\*=rev/4096'"):
        read_runs(reported / "failed_reads.csv", bench)
    flags = {"unit": {"*": "rev/4096"}, "zero": {"*": "2048"}}
    rows, (warning,) = read_rows(reported / "failed_reads.csv", bench, **flags)
    clean = np.delete(rows_of(reported / "clean.csv"), [133, 301], axis=1)
    assert rows == pytest.approx(clean, abs=COUNT) and "line(s) 135, 303" in warning


@pytest.mark.parametrize(
    ("lost", "value"),
    [
        ([0], 0),
        ([149], -3),
        ([20], 0),
        ([50, 51, 52, 120], 0),
        ([70], 9999),
        (range(40, 54), -3.1),
        ([10, *range(60, 140, 3)], -3.1),
    ],
)
def test_a_failed_read_may_be_any_value_anywhere(arm, tmp_path, lost, value):
    positions = POSITIONS.copy()
    positions[lost, 2] = value
    log = saved(tmp_path, named("{}.position", positions), named("{}.command", COMMANDS))
    recording = read_bag_or_log(log, arm)
    assert_is_the_run(recording, np.delete(np.arange(150), lost))
    assert f"left out {len(lost)} row(s)" in recording.warnings[0]


def test_long_steps_of_a_fast_joint_in_a_slow_log_are_kept(tmp_path):
    rig = rig_of(tmp_path, {"pan": (-2.6, 2.6)}, "position")
    targets = np.repeat(np.random.default_rng(0).choice([-2.5, 0, 2.5], 30), 5)
    steps = {"pan.position": np.roll(targets, 1), "pan.command": targets}
    rows, warnings = read_rows(saved(tmp_path, steps, time=5 * TIME), rig, ["pan"])
    assert np.array_equal(rows[..., 0], list(steps.values())) and not warnings


def test_a_wrapped_wrist_gives_the_unwrapped_rows(reported, tmp_path):
    make_rig(tmp_path / "rig", reported / "wrist.xml")
    rig, joints = find_rig(tmp_path / "rig"), ["shoulder", "wrist"]
    truth, time = rows_of(reported / "wrist_unwrapped.csv"), TICK * np.arange(500)
    rows, warnings = read_rows(reported / "wrist_wrapped.csv", rig, joints)
    assert rows == pytest.approx(truth, abs=2e-5) and not warnings
    wrapped = np.degrees(truth) % 360
    for positions, commands in (
        wrapped,
        (wrapped[0], np.degrees(truth[1])),
        (np.degrees(truth[0]), wrapped[1]),
    ):
        columns = named("{}_deg", positions, joints), named("{}_goal_deg", commands, joints)
        rows, warnings = read_rows(saved(tmp_path, *columns, time=time), rig, joints)
        assert rows == pytest.approx(truth) and not warnings


def test_a_slow_heading_in_unlabelled_degrees_is_known_by_its_wrap(samples, tmp_path):
    rig = find_rig(samples / "released/second/racer")
    log = saved(tmp_path, {"yaw": (10 * TIME - 10) % 360, "throttle": TIME, "steering": TIME})
    with pytest.raises(UserError, match="--unit yaw=deg"):
        read_runs(log, rig)
    (run,) = read_runs(log, rig, LogOptions(unit={"yaw": "deg"}))
    assert run[rig.topics.raw]["yaw"] == pytest.approx(np.radians(10 * TIME - 10))


def test_a_small_motion_in_degrees_is_too_wide_for_its_joint(bench, reported):
    path = reported / "small_degrees.csv"
    with pytest.raises(UserError, match=r"model's joint has 3\.4.*--unit '\*=deg'"):
        read_runs(path, bench)
    with pytest.raises(UserError, match=r"shoulder\.command.*times as far.*=deg"):
        read_runs(path, bench, LogOptions(unit={"*.position": "deg"}))
    rows, warnings = read_rows(path, bench, unit={"*": "deg"})
    assert rows == pytest.approx(np.radians(rows_of(path))) and not warnings
    assert "goes from -1.7 to 1.7" in read_rows(path, bench, unit={"*": "rad"})[1][0]


def test_speeds_that_are_all_zero_are_left_out(bench, reported):
    recording = read_bag_or_log(reported / "velocity_all_zero.csv", bench)
    assert np.isnan(recording[bench.topics.raw]["elbow.velocity"]).all()
    assert "elbow.velocity never changes" in recording.warnings[1]
    assert np.array_equal(motion(recording, BENCH_JOINTS), rows_of(reported / "clean.csv"))


def test_a_speed_whose_sign_bit_was_not_read_is_replaced(cli, bench, reported, tmp_path):
    path = reported / "speed_sign_bit.csv"
    result = cli("import", bench.address, path, "--out", tmp_path / "bag")
    assert "elbow.velocity is not the speed" in result["warnings"][1] and "replaced" in cli.errors
    logged = np.loadtxt(path, delimiter=",", skiprows=1)[:, 6]
    truth = np.where(logged > 50, 50.265 - logged, logged)
    speed = read_bag_or_log(tmp_path / "bag", bench)[bench.topics.raw]["elbow.velocity"]
    assert np.std(speed - truth) < 0.15 * np.std(truth)


SPEEDS = (path_of(TIME - 0.059) - path_of(TIME - 0.061)) / 0.002
WRONG_SPEEDS = {
    "unsigned": np.abs(SPEEDS),
    "16 bits, unsigned": SPEEDS % (2**16 * 0.024),
    "doubled": 2 * SPEEDS,
    "of another joint": np.roll(SPEEDS, 1, axis=1),
    "frozen half way": SPEEDS[np.minimum(np.arange(150), 75)],
}


@pytest.mark.parametrize("kind", WRONG_SPEEDS)
def test_any_wrong_speed_is_replaced(arm, tmp_path, kind):
    log = saved(tmp_path, named("{}", POSITIONS), named("{}_vel", WRONG_SPEEDS[kind]))
    recording = read_bag_or_log(log, arm)
    speeds = [recording[arm.topics.raw][f"{joint}.velocity"] for joint in JOINTS]
    assert np.transpose(speeds) == pytest.approx(SPEEDS, abs=0.2)
    assert len(recording.warnings) == 3


def test_a_sign_bit_is_not_taken_for_a_unit_when_a_joint_only_moves_back(arm, tmp_path):
    log = saved(tmp_path, {"gripper": 1.5 - TIME**2 / 6, "gripper_vel": 50.27 + TIME / 3})
    speed = read_bag_or_log(log, arm)[arm.topics.raw]["gripper.velocity"]
    assert speed == pytest.approx(-TIME / 3, abs=0.01)


def test_a_late_and_noisy_speed_is_kept_and_a_dead_position_is_not(arm, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.15, SPEEDS.shape)
    speeds = (SPEEDS[np.maximum(np.arange(150) - 4, 0)] + noise) * [1, 0, 1] + noise / 2
    positions = POSITIONS * [1, 0, 0]
    log = saved(tmp_path, named("{}", positions), named("{}_vel", speeds))
    recording = read_bag_or_log(log, arm)
    raw, (warning,) = recording[arm.topics.raw], recording.warnings
    assert np.array_equal([raw[f"{joint}.velocity"] for joint in JOINTS], speeds.T)
    assert np.isnan(raw["gripper.position"]).all() and "gripper never changes" in warning


def test_real_speeds_are_found_sound(data):
    for folder, pattern in ("double-pendulum", "*.csv"), ("pupper", "*/*.csv"):
        for path in (data / folder).glob(pattern):
            log = np.genfromtxt(path, delimiter=",", names=True, deletechars="")
            for name in (each for each in log.dtype.names if each.endswith(".velocity")):
                position = log[name.replace("velocity", "position")]
                assert speed_fault(log["time"], position, log[name], "rad/s") is None, path


# Logs of a part of a robot.


def test_a_log_may_hold_one_joint(arm, tmp_path):
    heard, one = [], JOINTS[1:2]
    columns = named("{}.position", POSITIONS[:, 1:2], one), named("{}_cmd", COMMANDS[:, 1:2], one)
    log = saved(tmp_path, *columns, {"elbow_flex.effort": TIME})
    recording = read_bag_or_log(log, arm, LogOptions(tell=heard.append))
    found = np.array(motion(recording))
    assert np.array_equal(found[..., 1], [POSITIONS[:, 1], COMMANDS[:, 1]])
    assert np.isnan(found[..., ::2]).all() and not recording.warnings
    assert "not in the log: shoulder_lift.position, gripper.position" in "".join(heard)


@pytest.mark.parametrize(
    "heading", ["griper.position", "gripper_enc", "Jaw.position", "griper_deg"]
)
def test_a_near_miss_is_not_taken_for_a_joint_that_was_not_logged(arm, tmp_path, heading):
    log = saved(tmp_path, named("{}", POSITIONS[:, :2], JOINTS[:2]), {heading: POSITIONS[:, 2]})
    with pytest.raises(UserError, match=rf"no column for gripper.position.* may be {heading}"):
        read_runs(log, arm)
    (run,) = read_runs(log, arm, LogOptions(column={"gripper.position": "none"}))
    assert np.isnan(run[arm.topics.raw]["gripper.position"]).all()


def test_a_command_to_a_joint_with_no_readings_is_kept_and_told_of(arm, tmp_path):
    log = saved(tmp_path, named("{}", POSITIONS * [1, 1, np.nan]), named("{}_cmd", COMMANDS))
    rows, (warning,) = read_rows(log, arm, JOINTS)
    assert np.array_equal(rows[1], COMMANDS) and "gripper.command, but no readings" in warning


def test_a_log_needs_something_that_was_measured(arm, tmp_path):
    commands = named("{}.command", COMMANDS)
    with pytest.raises(UserError, match=r"no column for shoulder_lift\.position"):
        read_runs(saved(tmp_path, commands), arm)
    with pytest.raises(UserError, match=r"gripper\.position is empty"):
        read_runs(saved(tmp_path, commands, {"gripper.position": np.nan * TIME}), arm)


def test_a_real_cars_log_lacks_what_only_its_task_reads_and_its_yaw_is_unwrapped(samples, data):
    rig, path = find_rig(samples / "released/second/racer"), data / "racer/fit/fast.csv"
    (run,) = read_runs(path, rig)
    raw, logged = run[rig.topics.raw], np.genfromtxt(path, delimiter=",", names=True)
    assert np.isnan(raw["asked_speed"]).all() and not run.warnings
    assert np.ptp(raw["yaw"]) > 10 and raw["yaw"] == pytest.approx(np.unwrap(logged["yaw"]))
    assert all(np.array_equal(raw[name], logged[name]) for name in ("x", "speed", "yaw_rate"))


# Conventions.

CONVENTIONS = Conventions(
    reversed=["shoulder_lift"],
    swapped=[("elbow_flex", "gripper")],
    scales={"shoulder_lift": math.pi / 180},
    zeros={"shoulder_lift": 90, "gripper": 0.5},
)


def as_the_robot_gives(values):
    return np.column_stack([90 - np.degrees(values[:, 0]), values[:, 2] + 0.5, values[:, 1]])


def declaring(rig, conventions=CONVENTIONS):
    return replace(rig, features=[*rig.features, conventions])


def robots_log(folder, unit=""):
    columns = named("{}.position", as_the_robot_gives(POSITIONS))
    columns |= named("{}.command", as_the_robot_gives(COMMANDS))
    return saved(folder, {h + unit * ("shoulder" in h): each for h, each in columns.items()})


@pytest.mark.parametrize(
    ("unit", "flags"),
    [
        ("", {}),
        (" (deg)", {}),
        ("", {"unit": {"shoulder_lift.*": "deg"}}),
        ("", {"unit": {"shoulder_lift.*": "-deg"}, "zero": {"shoulder_lift.position": "90"}}),
        ("", {"column": {"gripper.position": "elbow_flex.position", "elbow_flex.position": "4"}}),
    ],
)
def test_conventions_are_applied_once_whatever_else_says_the_same(arm, tmp_path, unit, flags):
    log = robots_log(tmp_path, unit)
    assert_is_the_run(read_bag_or_log(log, declaring(arm), LogOptions(**flags)))


def test_a_gear_ratio_holds_for_a_log_that_names_its_unit(arm, tmp_path):
    log = saved(
        tmp_path,
        named("{}.position (deg)", np.degrees(POSITIONS) * [1, 1, 2]),
        named("{}.command (rad)", COMMANDS * [1, 1, 2]),
    )
    assert_is_the_run(read_bag_or_log(log, declaring(arm, Conventions(scales={"gripper": 0.5}))))


def test_a_rig_with_its_own_format_takes_conventions_too(car, tmp_path):
    sensors = {
        f"ir_{place}": 100 * at + 0 * TIME for at, place in enumerate(["left", "centre", "right"])
    }
    log = saved(tmp_path, sensors, {"left": 90 + 0 * TIME, "right": 50 + 0 * TIME, "range": TIME})
    conventions = Conventions(
        swapped=[("ir_left", "ir_right")], reversed=["left"], zeros={"range_mm": -5}
    )
    run = read_bag_or_log(log, declaring(car, conventions))
    raw, sent = run[car.topics.raw], run[car.topics.command]
    assert (raw["ir_left"][1], raw["range_mm"][1], sent["left"][1]) == (200, 25, -90)


@pytest.mark.parametrize("rows", [3, -2])
def test_commands_that_are_logged_late_or_early_are_moved(arm, tmp_path, rows):
    late = named("{}.command", np.roll(COMMANDS, rows, axis=0))
    log = saved(tmp_path, named("{}.position", POSITIONS), late)
    rig = declaring(arm, Conventions(commands_late=rows * TICK))
    import_log(arm, log, tmp_path / "before")
    import_log(rig, log, tmp_path / "after")
    for path in log, tmp_path / "before", tmp_path / "after":
        assert np.array_equal(motion(read_bag_or_log(path, rig))[1][3:-3], COMMANDS[3:-3])


def recorded(path, rig, convert, *events, speeds=np.nan * SPEEDS):
    stamps, topics = np.round(1e9 * (1 + TIME)).astype(int), rig.topics
    raw = dict.fromkeys(topics.raw.signals, TIME) | named("{}.position", convert(POSITIONS))
    raw |= named("{}.velocity", speeds)
    with BagWriter(path, topics, "a test", stamps[0]) as bag:
        for event in events:
            bag.write_event(stamps[0], event)
        bag.write_signals(topics.raw, stamps, raw)
        bag.write_signals(topics.command, stamps, named("{}.command", convert(COMMANDS)))
    return path


def test_a_bag_is_converted_from_the_conventions_that_it_was_recorded_under(arm, tmp_path):
    rig = declaring(arm, replace(CONVENTIONS, commands_late=0.1))
    under = Event("bridge", "conventions", {"conversions": CONVENTIONS.conversions(arm)})
    for bag in (
        recorded(tmp_path / "before", arm, as_the_robot_gives),
        recorded(tmp_path / "simulated", arm, np.array, Event("simulator", "simulating")),
        recorded(tmp_path / "after", arm, np.array, under),
    ):
        assert_is_the_run(read_bag_or_log(bag, rig))
    assert motion(read_bag_or_log(bag, arm))[0] == pytest.approx(as_the_robot_gives(POSITIONS))


def test_a_unit_that_a_bag_was_imported_with_is_not_applied_again_when_declared(arm, tmp_path):
    import_log(arm, robots_log(tmp_path, " (deg)"), tmp_path / "bag")
    assert_is_the_run(read_bag_or_log(tmp_path / "bag", declaring(arm)))


def test_a_wrong_speed_is_replaced_in_a_bag_of_a_real_robot_too(arm, tmp_path):
    bag = recorded(tmp_path / "bag", arm, np.array, speeds=np.abs(SPEEDS) + 50.27 * (SPEEDS < 0))
    recording = read_bag_or_log(bag, arm)
    assert recording[arm.topics.raw]["gripper.velocity"] == pytest.approx(SPEEDS[:, 2], abs=0.2)
    assert "replaced" in recording.warnings[0]


# Tables to fill in.


def cut(text, rows, columns, separator=","):
    """The table with these columns blank after so many rows."""
    lines = [line.split(separator) for line in text.splitlines()]
    for cells in lines[rows + 1 :]:
        cells[columns] = [""] * len(cells[columns])
    return "".join(separator.join(cells) + "\n" for cells in lines)


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("marks", [",.", ";,"])
def test_blanks_are_filled_in_the_logs_own_terms(arm, tmp_path, rows, marks):
    rig, log = declaring(arm), robots_log(tmp_path)
    whole = log.read_text().translate(str.maketrans(",.", marks)).replace(",position", ".position")
    whole = whole.replace(",command", ".command")
    log.write_text(cut(whole, rows, slice(1, 4), marks[0]))
    table = read_unfinished(log, rig)
    positions, commands = motion(table.recording)
    assert table.measured == rows and np.isnan(positions[rows:]).all()
    assert positions[:rows] == pytest.approx(POSITIONS[:rows])
    assert commands == pytest.approx(COMMANDS)
    filled = table.filled(named("{}.position", POSITIONS))
    assert cut(filled, rows, slice(1, 4), marks[0]) == log.read_text()
    log.write_text(filled)
    assert_is_the_run(read_bag_or_log(log, rig))


@pytest.mark.parametrize("lowest", [-180, 0])
def test_a_wrapped_angle_is_filled_in_wrapped(tmp_path, lowest):
    rig, angles = rig_of(tmp_path, {"wheel": None}, "position"), 0.01 + 9 * TIME
    logged = lowest + (np.degrees([angles, angles + 0.2]) - lowest) % 360
    log = saved(tmp_path, dict(zip(["wheel_deg", "wheel_goal_deg"], logged, strict=True)))
    log.write_text(cut(log.read_text(), 60, slice(1, 2)))
    table = read_unfinished(log, rig)
    assert motion(table.recording, ["wheel"])[1][:, 0] == pytest.approx(angles + 0.2)
    filled = table.filled({"wheel.position": angles}).splitlines()
    assert np.loadtxt(filled, delimiter=",", skiprows=1)[:, 1] == pytest.approx(logged[0])


# Bags.

STORE = get_typestore(Stores.ROS2_JAZZY)
POINT, CONTROLLER = (
    "trajectory_msgs/JointTrajectoryPoint",
    "control_msgs/msg/JointTrajectoryControllerState",
)
STORE.register(
    get_types_from_msg(
        f"std_msgs/Header header\nstring[] joint_names\n{POINT} reference\n{POINT} feedback",
        CONTROLLER,
    )
)
EPOCH, NONE = 1_700_000_000, np.array([])


def message(kind, *fields):
    package, name = kind.split("/")
    return STORE.types[f"{package}/msg/{name}"](*fields)


def moment(seconds, kind="Time"):
    return message(f"builtin_interfaces/{kind}", *divmod(round(seconds * 1e9), 10**9))


def header(seconds):
    return message("std_msgs/Header", moment(seconds), "")


def joint_state(seconds, values, joints=JOINTS, field=0):
    lists = [np.array(values) if at == field else NONE for at in range(3)]
    return message("sensor_msgs/JointState", header(seconds), list(joints), *lists)


def numbers(values):
    layout = message("std_msgs/MultiArrayLayout", [], 0)
    return message("std_msgs/Float64MultiArray", layout, np.array(values))


def point(seconds, *derivatives):
    lists = [*(np.array(each, float) for each in derivatives), NONE, NONE, NONE][:4]
    return message(POINT, *lists, moment(seconds, "Duration"))


def trajectory(*points, stamp=0, joints=JOINTS):
    return message("trajectory_msgs/JointTrajectory", header(stamp), joints, list(points))


def bag_of(folder, *others, positions=POSITIONS, storage=StoragePlugin.MCAP):
    """Joint states in alphabetical order, stamped by a clock of their own, and other messages."""
    order = np.argsort(JOINTS)
    states = [
        (t, "/joint_states", joint_state(500 + t, row[order], sorted(JOINTS)))
        for t, row in zip(TIME, positions, strict=True)
    ]
    with Writer(folder / "bag", version=8, storage_plugin=storage) as writer:
        topics = {}
        for t, topic, each in sorted([*states, *others], key=lambda entry: entry[0]):
            if topic not in topics:
                topics[topic] = writer.add_connection(topic, each.__msgtype__, typestore=STORE)
            data = STORE.serialize_cdr(each, each.__msgtype__)
            writer.write(topics[topic], EPOCH * 10**9 + round(t * 1e9), data)
    return folder / "bag"


def answers(topic, make, commands=COMMANDS):
    return [(t + 0.003, topic, make(row)) for t, row in zip(TIME, commands, strict=True)]


FORWARD, TRAJECTORIES = "/forward_position_controller/commands", "/arm_controller/joint_trajectory"
COMMAND_TOPICS = {
    "a forward controller": answers(FORWARD, numbers),
    "one in another order": answers(FORWARD, lambda row: numbers(row[[2, 0, 1]])),
    "two of them": answers("/gripper_controller/commands", lambda row: numbers(row[2:]))
    + answers("/arm_controller/commands", lambda row: numbers(row[:2])),
    "joint states": answers("/joint_commands", lambda row: joint_state(0, row[::-1], JOINTS[::-1])),
    "a leader arm": answers("/leader/joint_states", lambda row: joint_state(0, row)),
    "points for now": answers(TRAJECTORIES, lambda row: trajectory(point(0, row))),
    "points for the next tick": answers(TRAJECTORIES, lambda row: trajectory(point(TICK, row))),
    "points under any name": answers("/plan", lambda row: trajectory(point(0, row))),
    "a whole trajectory": [
        (0.001, TRAJECTORIES, trajectory(*map(point, TIME + TICK, COMMANDS))),
    ],
}


@pytest.mark.parametrize("form", COMMAND_TOPICS)
def test_each_kind_of_command_topic_gives_the_run(arm, tmp_path, form):
    storage = StoragePlugin.SQLITE3 if "joint" in form else StoragePlugin.MCAP
    assert_is_the_run(
        read_bag_or_log(bag_of(tmp_path, *COMMAND_TOPICS[form], storage=storage), arm)
    )


def test_a_controllers_own_reference_is_preferred_to_its_trajectories(arm, tmp_path):
    def state(row):
        return STORE.types[CONTROLLER](header(0), JOINTS, point(0, row), point(0, 0 * row))

    reported = answers("/arm_controller/controller_state", state, np.roll(COMMANDS, 1, axis=0))
    bag = bag_of(tmp_path, *reported, (0, TRAJECTORIES, trajectory(point(1, [0, 0, 0]))))
    assert motion(read_bag_or_log(bag, arm))[1][:-1] == pytest.approx(COMMANDS[:-1])


@pytest.mark.parametrize(
    ("orders", "shape"),
    [
        (1, lambda s: s),
        (2, lambda s: 3 * s**2 - 2 * s**3),
        (3, lambda s: 10 * s**3 - 15 * s**4 + 6 * s**5),
    ],
)
def test_a_trajectory_is_joined_by_a_line_a_cubic_or_a_quintic(arm, tmp_path, orders, shape):
    rest = [[0, 0, 0]] * (orders - 1)
    ends = point(0.5, [0, 0, 0], *rest), point(1.5, [1, 1, 1], *rest)
    bag = bag_of(
        tmp_path, (0, TRAJECTORIES, trajectory(*ends, stamp=500.5)), positions=0 * POSITIONS
    )
    commands = motion(read_bag_or_log(bag, arm))[1]
    assert commands[:, 0] == pytest.approx(shape(np.clip(TIME + TICK - 1, 0, 1)), abs=1e-6)


def test_a_new_trajectory_starts_from_where_the_joint_is(arm, tmp_path):
    sent = [(t, TRAJECTORIES, trajectory(point(2, [goal] * 3))) for t, goal in ((0, 1), (1, -1))]
    commands = motion(read_bag_or_log(bag_of(tmp_path, *sent), arm))[1]
    assert commands[50:, 0] == pytest.approx(np.linspace(POSITIONS[50, 0], -1, 101)[1:], abs=1e-6)


def test_a_lists_order_is_told_of_and_can_be_given(arm, tmp_path):
    bag = bag_of(tmp_path, *COMMAND_TOPICS["one in another order"])
    assert "--joints gripper,shoulder_lift,elbow_flex" in read_bag_or_log(bag, arm).warnings[0]
    told = read_bag_or_log(bag, arm, LogOptions(joints=JOINTS))
    assert motion(told)[1] == pytest.approx(COMMANDS[:, [2, 0, 1]]) and not told.warnings


def test_a_list_is_taken_for_commands_only_by_its_name_or_the_users_word(arm, tmp_path):
    bag = bag_of(tmp_path, *answers("/servos", numbers))
    assert arm.topics.command not in read_bag_or_log(bag, arm)
    assert_is_the_run(read_bag_or_log(bag, arm, LogOptions(joints=JOINTS)))


def test_trajectories_that_a_controller_refuses_are_passed_over(arm, tmp_path):
    refused = (
        trajectory(),
        trajectory(point(1, []), joints=[]),
        trajectory(*[point(1, [1, 1, 1])] * 2),
    )
    bag = bag_of(
        tmp_path,
        *COMMAND_TOPICS["a whole trajectory"],
        *((1, TRAJECTORIES, each) for each in refused),
    )
    recording = read_bag_or_log(bag, arm)
    assert_is_the_run(recording)
    assert "skipped 3 message(s)" in recording.warnings[0]


def test_torques_are_taken_only_from_a_topic_of_torques(tmp_path):
    rig = rig_of(tmp_path, RANGES, "motor")
    efforts = answers("/effort_controller/commands", numbers)
    decoy = answers(FORWARD, numbers, -COMMANDS)
    assert_is_the_run(read_bag_or_log(bag_of(tmp_path, *efforts, *decoy), rig))


@pytest.mark.parametrize("rival", ["a leader arm", "points for now"])
def test_rival_topics_are_refused_until_one_is_chosen(arm, tmp_path, rival):
    bag = bag_of(tmp_path, *COMMAND_TOPICS["joint states"], *COMMAND_TOPICS[rival])
    with pytest.raises(UserError, match=r"could both be .*--topic"):
        read_bag_or_log(bag, arm)
    chosen = LogOptions(topic=["/joint_states", "/joint_commands"])
    assert_is_the_run(read_bag_or_log(bag, arm, chosen))


# LeRobot datasets.

EPISODES = [slice(0, 60), slice(60, 150)]


def in_range(values):
    share = (values - LOW) / (HIGH - LOW)
    return np.column_stack([200 * share[:, :2] - 100, 100 * share[:, 2]])


def in_degrees(values):
    return np.column_stack([np.degrees(values[:, :2]), in_range(values)[:, 2]])


def in_early_degrees(values):
    return in_degrees(values) * [-1, 1, 1] + [90, 90, 0]


def dataset(
    folder,
    version,
    robot,
    scale,
    names="{}.pos",
    positions=POSITIONS,
    commands=COMMANDS,
    joints=JOINTS,
):
    """As LeRobot writes one, but for its videos and statistics."""
    feature = {
        "dtype": "float32",
        "shape": [len(joints)],
        "names": names and list(map(names.format, joints)),
    }
    info = {"codebase_version": version, "robot_type": robot, "fps": 50, "total_frames": 150}
    features = {"action": feature, "observation.state": feature}
    features["observation.images.top"] = {
        "dtype": "video",
        "names": ["height", "width", "channels"],
    }
    (folder / "set" / "meta").mkdir(parents=True)
    (folder / "set" / "meta" / "info.json").write_text(json.dumps(info | {"features": features}))
    vector = pyarrow.list_(pyarrow.float32(), len(joints) if version == "v2.1" else -1)
    tables = [
        pyarrow.table(
            {
                "action": pyarrow.array(scale(commands[rows]).tolist(), vector),
                "observation.state": pyarrow.array(scale(positions[rows]).tolist(), vector),
                "timestamp": np.float32(TIME[: rows.stop - rows.start]),
                "episode_index": np.full(rows.stop - rows.start, episode),
            }
        )
        for episode, rows in enumerate(EPISODES)
    ]
    files = {f"episode_{episode:06}": table for episode, table in enumerate(tables)}
    (chunk := folder / "set" / "data" / "chunk-000").mkdir(parents=True)
    for name, table in (
        files if version == "v2.1" else {"file-000": pyarrow.concat_tables(tables)}
    ).items():
        pyarrow.parquet.write_table(table, chunk / f"{name}.parquet")
    return folder / "set"


@pytest.mark.parametrize(
    ("version", "robot", "scale", "names", "said"),
    [
        ("v2.1", "so101_follower", in_range, "{}.pos", "-100 to 100"),
        ("v3.0", "so101_follower", in_range, "{}.pos", "-100 to 100"),
        ("v3.0", "koch_follower", in_range, "{}.pos", "-100 to 100"),
        ("v3.0", "so_follower", in_degrees, "{}.pos", "in degrees"),
        ("v2.1", "so100", in_early_degrees, "main_{}", "present zeros"),
        ("v3.0", "openarm_follower", np.degrees, "{}.pos", "in degrees"),
    ],
)
def test_a_dataset_is_scaled_as_lerobot_scales_that_robot(
    arm, tmp_path, version, robot, scale, names, said
):
    heard, smooth = [], path_of(TIME - 0.06)  # with no steps, which would give the scale away
    path = dataset(tmp_path, version, robot, scale, names, smooth)
    runs = read_runs(path, arm, LogOptions(tell=heard.append))
    assert [run.path.name for run in runs] == ["set episode 0", "set episode 1"]
    for run, rows in zip(runs, EPISODES, strict=True):
        assert np.array(motion(run)) == pytest.approx(
            np.array([smooth[rows], COMMANDS[rows]]), abs=1e-5
        )
    assert said in heard[0] and "by default" in heard[0] and "--motors" in heard[0]


@pytest.mark.parametrize(
    ("robot", "scale", "meant"),
    [("so101_follower", in_degrees, "degrees"), ("so_follower", in_range, "range")],
)
def test_a_servos_steps_show_that_its_owner_changed_the_default(arm, tmp_path, robot, scale, meant):
    first, second = read_runs(dataset(tmp_path, "v3.0", robot, scale), arm)
    assert_is_the_run(second, EPISODES[1])
    assert f"taken as --motors {meant}" in first.warnings[0]


def test_a_range_that_is_not_the_models_is_told_of_with_its_cure(arm, tmp_path):
    def scale(values):  # the elbow calibrated to a half turn
        return np.column_stack(
            [in_range(values)[:, 0], values[:, 1] / np.pi * 200, in_range(values)[:, 2]]
        )

    path = dataset(tmp_path, "v2.1", "so101_follower", scale)
    (warning,) = read_runs(path, arm)[0].warnings
    assert "calibrated to 180°" in warning and "--unit 'elbow_flex.*=0.9000deg'" in warning
    first, _ = read_runs(path, arm, LogOptions(unit={"elbow_flex.*": "0.9000deg"}))
    assert_is_the_run(first, EPISODES[0])
    assert not first.warnings


def test_an_unknown_robots_scale_is_asked_for(arm, tmp_path):
    path = dataset(tmp_path, "v3.0", "mine", in_range, positions=COMMANDS)
    with pytest.raises(UserError, match="--motors degrees, range"):
        read_runs(path, arm)
    (run,) = read_runs(path, arm, LogOptions(motors="range", episode=[1]))
    assert motion(run)[0] == pytest.approx(COMMANDS[60:], abs=1e-5)


def test_entries_without_names_are_in_the_rigs_order_or_are_asked_for(arm, bench, tmp_path):
    path = dataset(tmp_path, "v2.1", "so101_follower", in_range, names=None)
    first, _ = read_runs(path, arm)
    assert_is_the_run(first, EPISODES[0])
    assert "--joints shoulder_lift,elbow_flex,gripper" in first.warnings[0]
    with pytest.raises(UserError, match=r"does not name its 3 entries.*--joints"):
        read_runs(path, bench)
    assert_is_the_run(read_runs(path, arm, LogOptions(joints=JOINTS))[0], EPISODES[0])


@pytest.mark.parametrize(
    ("robot", "scale", "positions"),
    [
        ("aloha", np.array, POSITIONS),
        ("aloha", np.array, COMMANDS),
        ("aloha", np.array, COMMANDS / 10),
        ("aloha", in_degrees, POSITIONS),
        ("so100", np.array, POSITIONS),
        ("koch", np.degrees, POSITIONS),
    ],
)
def test_the_evidence_wins_in_early_datasets(arm, tmp_path, robot, scale, positions):
    path = dataset(tmp_path, "v2.0", robot, scale, "left_{}", positions)
    first, _ = read_runs(path, arm, LogOptions(joints=JOINTS))
    assert motion(first)[0] == pytest.approx(positions[EPISODES[0]], abs=1e-5)


def test_a_gripper_from_0_to_1_beside_radians_is_spread_over_its_travel(tmp_path):
    rig = rig_of(tmp_path, RANGES | {"gripper": (0.02, 0.06)}, "position")
    path = dataset(tmp_path, "v2.0", "aloha", lambda values: values / [1, 1, 1.3])
    positions, commands = motion(read_runs(path, rig)[0])
    assert positions[:, 2] == pytest.approx(0.02 + 0.04 * POSITIONS[:60, 2] / 1.3)
    assert commands[:, 2] == pytest.approx(0.02 + 0.04 * COMMANDS[:60, 2] / 1.3)


def test_a_grippers_calibrated_range_is_told_of_with_its_cure(arm, tmp_path):
    def scale(values):
        opening = 100 * (values[:, 2] - LOW[2]) / np.radians(127)
        return np.column_stack([in_range(values)[:, :2], opening])

    path = dataset(tmp_path, "v2.1", "so101_follower", scale)
    (warning,) = read_runs(path, arm)[0].warnings
    assert "range of 109°" in warning and "calibrated to 127°" in warning
    assert "--unit 'gripper.*=0..85.72'" in warning
    first, _ = read_runs(path, arm, LogOptions(unit={"gripper.*": "0..85.72"}))
    assert motion(first)[0] == pytest.approx(POSITIONS[:60], abs=1e-4)
    assert not first.warnings


def teleoperated(samples, limit):
    """Stock MuJoCo's arm, sent what LeRobot's `ensure_safe_goal_position` lets through."""
    model = mujoco.MjModel.from_xml_path(str(samples / "reported/robots/arm.xml"))
    state, rows = mujoco.MjData(model), []
    for asked in 0.8 * np.tanh(4 * np.sin(np.outer(TIME, [4, 5]))):
        position = COUNT * np.round(state.qpos / COUNT)
        sent = position + np.clip(asked - position, -np.radians(limit), np.radians(limit))
        rows.append([position, asked, sent])
        mujoco.mj_step(model, state, 5)
        state.ctrl = sent
        mujoco.mj_step(model, state, 5)
    return np.transpose(rows, (1, 0, 2))


@pytest.mark.parametrize("limit", [3, 5, 10, math.inf])
def test_actions_that_lerobot_clipped_are_noticed(bench, samples, tmp_path, limit):
    positions, asked, sent = teleoperated(samples, limit)
    path = dataset(
        tmp_path, "v3.0", "so_follower", np.degrees, "{}.pos", positions, asked, BENCH_JOINTS
    )
    warnings = read_runs(path, bench)[0].warnings
    if math.isinf(limit):
        assert not warnings
        return
    shown = re.search(r"over about ([\d.]+) away.*max_relative_target", warnings[0])
    assert float(shown[1]) == pytest.approx(limit, rel=0.3)
    first, _ = read_runs(path, bench, LogOptions(max_relative_target=limit))
    assert motion(first, BENCH_JOINTS)[1] == pytest.approx(sent[:60], abs=1e-5)
    assert not first.warnings


def test_a_real_servo_that_was_not_clipped_is_not_said_to_be(data):
    for path in (data / "so101").glob("*/*.csv"):
        logged = np.degrees(np.loadtxt(path, delimiter=",", skiprows=1))
        for states, actions in zip(logged.T[1:6], logged.T[7:12], strict=True):
            assert apparent_limit(states, actions, 0 * states) is None, path


def test_a_dataset_that_is_not_whole_says_so(arm, tmp_path):
    path = dataset(tmp_path, "v2.1", "so101_follower", in_range)
    first, second = sorted(path.rglob("*.parquet"))
    assert_is_the_run(read_bag_or_log(second, arm), EPISODES[1])
    second.write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(UserError, match=r"episode_000001.*git lfs pull"):
        read_runs(path, arm)
    second.unlink()
    assert "lists 150 frames, but its files hold 60" in read_bag_or_log(path, arm).warnings[0]
    first.unlink()
    with pytest.raises(UserError, match="no Parquet files"):
        read_runs(path, arm)


def test_an_imported_dataset_keeps_its_episodes_and_compares_alike(cli, arm, tmp_path):
    path = dataset(tmp_path, "v3.0", "so_follower", in_degrees)
    result = cli("import", arm.address, path, "--out", tmp_path / "bag")
    assert (result["runs"], result["rows"]) == (2, 150) and "in degrees" in result["notes"][0]
    for run, rows in zip(read_runs(tmp_path / "bag", arm), EPISODES, strict=True):
        assert_is_the_run(run, rows)
    direct = cli("compare", path, "--rig", arm.address)
    assert "longest of 2 runs" in cli.errors
    through_bag = cli("compare", tmp_path / "bag", "--rig", arm.address, "--episode", 1)
    assert through_bag["rms"] == pytest.approx(direct["rms"])


def test_a_real_arms_log_is_read_whole(data, tmp_path):
    model = mujoco.MjSpec.from_file(str(data / "so101" / "so101_new_calib.xml"))
    rig = rig_of(tmp_path, {joint.name: tuple(joint.range) for joint in model.joints}, "position")
    path = data / "so101" / "check" / "staircase_motion.csv"
    recording = read_bag_or_log(path, rig)
    joints = [name.removesuffix(".position") for name in path.read_text().split(",", 7)[1:7]]
    logged = np.loadtxt(path, delimiter=",", skiprows=1)
    assert np.array_equal(np.hstack(motion(recording, joints)), logged[:, 1:])
    assert not recording.warnings
