"""`measure`, `fit` and `export` on a stand, with stock MuJoCo as the robot and as the judge."""

import mujoco
import numpy as np
import pytest

from sim2real import find_rig, read_recording
from sim2real.robots.legged.real.hardware import RealLegs
from sim2real.scaffold.new import make_rig
from support.lockstep import record
from support.on_a_stand import MOTOR, OnStand, degrees_off, fixed, planted, write_sweep
from support.planted import columns_of, with_columns

HIP, KNEE = "leg_front_r_1", "leg_front_r_3"


@pytest.fixture(scope="module")
def model_file(data):
    return data / "pupper" / "pupper_v3.xml"


@pytest.fixture(scope="module")
def pup(model_file, tmp_path_factory):
    make_rig(folder := tmp_path_factory.mktemp("rigs") / "pup", model_file)
    return find_rig(folder)


@pytest.fixture(scope="module")
def upkie(data, tmp_path_factory):
    make_rig(folder := tmp_path_factory.mktemp("rigs") / "upkie", data / "upkie" / "robot.xml")
    return find_rig(folder)


def with_motors(rig, path, **motor):
    joints = [name.removesuffix(".command") for name in rig.commands]
    rig.params().fixing(**{f"{j}.{k}": v for j in joints for k, v in motor.items()}).save(path)
    return path


def imu(gyro=(0, 0, 0), gravity=(0, 0, -1)):
    values = {"gyro": gyro, "gravity": gravity}
    return {f"{name}.{a}": each[i] for name, each in values.items() for i, a in enumerate("xyz")}


def test_a_log_is_replayed_with_the_base_held_as_gravity_says(pup, model_file, cli, tmp_path):
    on_its_tail = planted(fixed(model_file, quat=[1, 0, -1, 0]), **MOTOR | {"gain": 1}).compile()
    whole = write_sweep(tmp_path / "whole.csv", on_its_tail, HIP, 2, more=imu(gravity=(-1, 0, 0)))
    params = with_motors(pup, tmp_path / "true.yaml", **MOTOR | {"gain": 1})

    def error(name, is_kept):
        def cut(columns):
            blank = np.where(columns["time"] < 0.5, 0, np.nan)
            kept = {n: each for n, each in columns.items() if is_kept(n)}
            return {n: v if n in ("time", f"{HIP}.command") else v + blank for n, v in kept.items()}

        log = with_columns(whole, tmp_path / name, cut)
        cli("predict", pup.folder, log, "--params", params, "--out", tmp_path / f"{name}.out")
        filled = columns_of(tmp_path / f"{name}.out" / name)
        assert np.isfinite(list(filled.values())).all()
        return np.abs(filled[f"{HIP}.position"] - columns_of(whole)[f"{HIP}.position"]).mean()

    assert error("imu.csv", lambda name: True) < 0.003
    assert error("bare.csv", lambda name: not name.startswith("g")) > 0.03


@pytest.mark.parametrize(
    ("signal", "values", "why"),
    [
        ("gyro.y", lambda time: 0.6 * np.sin(15 * time), "its base rocks"),
        ("gyro.z", lambda time: 0.5 + 0 * time, "its base turns"),
        ("gravity.x", lambda time: 0.2 * np.sin(3 * time), "its base tilts"),
    ],
)
def test_a_log_in_which_the_base_moved_is_refused(
    pup, model_file, cli, tmp_path, signal, values, why
):
    log = write_sweep(tmp_path / "a.csv", fixed(model_file).compile(), HIP, 3, more=imu())
    with_columns(log, log, lambda columns: columns | {signal: values(columns["time"])})
    assert why in cli.refusal("fit", pup.folder, log, "--out", tmp_path / "fit.yaml")


def test_a_log_on_the_floor_is_refused_though_it_has_no_imu(pup, cli, tmp_path):
    model = mujoco.MjModel.from_xml_path(str(pup.model_file))
    data, rows = mujoco.MjData(model), []
    mujoco.mj_resetDataKeyframe(model, data, 0)
    names = [model.actuator(index).name for index in range(model.nu)]
    for time in np.arange(0, 3, 0.02):
        data.ctrl = 0.2 * np.sin(12 * time + np.arange(model.nu))
        rows.append([time, *(data.joint(name).qpos[0] for name in names), *data.ctrl])
        mujoco.mj_step(model, data, 10)
    header = ["time", *(f"{n}.{kind}" for kind in ("position", "command") for n in names)]
    np.savetxt(log := tmp_path / "a.csv", rows, "%.5f", ",", header=",".join(header), comments="")
    assert "the feet carried" in cli.refusal("fit", pup.folder, log, "--out", tmp_path / "fit.yaml")


def assert_stands_still(file, keyframe):
    model = mujoco.MjModel.from_xml_path(str(file))
    data = mujoco.MjData(model)
    if keyframe:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, round(2 / model.opt.timestep))
    settled = data.qpos.copy()
    mujoco.mj_step(model, data, round(3 / model.opt.timestep))
    assert np.abs(data.qpos[:3] - settled[:3]).max() < 0.003 and np.abs(data.qvel).max() < 0.02
    assert data.qpos[2] > 0.8 * model.key_qpos[0, 2] and data.qpos[3] > 0.99


def test_the_export_keeps_the_makers_model_and_stands_still(pup, model_file, cli, tmp_path):
    params = with_motors(pup, tmp_path / "true.yaml", **MOTOR, lag=0.005)
    cli("export", pup.folder, "--params", params, "--out", out := tmp_path / "pup.xml")
    model, makers = (mujoco.MjModel.from_xml_path(str(each)) for each in (out, model_file))
    assert (model.nq, model.nsensor) == (makers.nq, makers.nsensor)
    assert not model.dof_armature[:6].any() and model.opt.disableflags == 0
    for option in "timestep", "cone", "impratio", "tolerance":
        assert getattr(model.opt, option) == getattr(makers.opt, option)
    on_robot = model.geom_bodyid > 0
    assert (model.geom_condim[on_robot] == makers.geom_condim).all()
    assert (model.geom_conaffinity[on_robot] == makers.geom_conaffinity).all()
    assert_stands_still(out, keyframe=True)
    assert_stands_still(out, keyframe=False)


def excited(rig, robot, path, seconds):
    rig = rig.feature(RealLegs).in_experiments(rig)
    return record(rig, robot, rig.params(), path, "excite", str(seconds))


@pytest.mark.long
def test_excite_is_fast_and_keeps_the_legs_apart(pup, model_file, tmp_path):
    robot = OnStand(fixed(model_file), zeros=0.08 * (-1) ** np.arange(12))
    excited(pup, robot, tmp_path / "bag", 15)
    poses = np.array(robot.poses)
    assert len(poses) > 500 and not any(robot.touches)
    speeds = np.abs(np.diff(poses, axis=0)).max(axis=0) * 50
    assert speeds.min() > 2.5 and speeds[2::3].min() > 4.5  # the knees have most room
    assert np.abs(poses).max() < 0.8 and np.abs(poses[-1]).max() < 0.1


@pytest.mark.long
def test_measure_holds_a_simulated_robot_and_spins_its_wheels(upkie, cli, tmp_path):
    words = "measure", upkie.folder, "excite", "--out", tmp_path / "bag", "--no-ros"
    result = cli(*words, "port:=sim", "pace:=0", "seconds:=12")
    fastest = {row["joint"]: row["fastest"] for row in result["runs"]}
    assert fastest["left_wheel"] > 10 and fastest["right_knee"] > 1
    raw = read_recording(tmp_path / "bag", upkie)[upkie.topics.raw]
    assert raw["gravity.z"].max() < -0.9


def fit_and_export(cli, rig, logs, folder):
    fit = cli("fit", rig.folder, *logs, "--out", folder / "fit.yaml")
    cli("export", rig.folder, "--params", folder / "fit.yaml", "--out", folder / "fit.xml")
    assert fit["good"], fit["warnings"]
    return rig.params(folder / "fit.yaml"), folder / "fit.xml"


def assert_recovered(params, joints, motor=MOTOR):
    for name, truth in ((f"{j}.{kind}", v) for j in joints for kind, v in motor.items()):
        low, high = params.parameters[name].range
        assert low <= truth <= high < 3 * truth, (name, low, high)
    for kind, truth in motor.items():
        found = [params[f"{joint}.{kind}"] for joint in joints]
        print(f"{kind}: {min(found):.4g} to {max(found):.4g} for {truth}")
        assert found == pytest.approx([truth] * len(joints), rel=0.2), kind


@pytest.mark.study
def test_the_real_left_leg_is_predicted_from_the_right(pup, data, model_file, cli, tmp_path):
    params, exported = fit_and_export(cli, pup, sorted(data.glob("pupper/fit/*.csv")), tmp_path)
    check = data / "pupper" / "check" / "leg_front_l_1.csv"
    before, after = degrees_off(model_file, check), degrees_off(exported, check)
    print(f"the makers' model: {before:.2f}°; the fitted one: {after:.2f}°")
    assert before == pytest.approx(8.6, abs=0.1) and after < 1.25
    for joint in (name.removesuffix(".command") for name in pup.commands):
        low, high = params.parameters[f"{joint}.gain"].range
        assert params[f"{joint}.gain"] == pytest.approx(5, rel=0.2) and 2.5 < low < 5 < high < 10
        assert params[f"{joint}.force_limit"] > 2.5 and params[f"{joint}.speed_limit"] > 20
    for name in "latency", "payload", "floor.friction", "gyro.noise", "leg_front_l_1.bias":
        assert params.parameters[name].range == pup.params().parameters[name].range
    assert_stands_still(exported, keyframe=True)
    assert_stands_still(exported, keyframe=False)


@pytest.mark.study
def test_two_planted_joints_serve_all_twelve(pup, model_file, cli, tmp_path):
    truth = planted(fixed(model_file), **MOTOR).compile()
    logs = [write_sweep(tmp_path / f"{joint}.csv", truth, joint) for joint in (HIP, KNEE)]
    params, exported = fit_and_export(cli, pup, logs, tmp_path)
    joints = [name.removesuffix(".command") for name in pup.commands]
    errors = [degrees_off(exported, write_sweep(tmp_path / "b.csv", truth, j, 4)) for j in joints]
    print(f"the worst joint: {max(errors):.2f}°")
    assert max(errors) < 0.3
    assert_recovered(params, joints)


@pytest.mark.study
def test_excite_and_fit_recover_a_quadrupeds_motors(pup, model_file, cli, tmp_path):
    robot = OnStand(planted(fixed(model_file), **MOTOR))
    params, _ = fit_and_export(cli, pup, [excited(pup, robot, tmp_path / "bag", 30)], tmp_path)
    assert_recovered(params, robot.names)
    assert all(params[f"{joint}.speed_limit"] > 20 for joint in robot.names)


@pytest.mark.study
def test_excite_and_fit_recover_legs_and_wheels(upkie, data, cli, tmp_path):
    motor = MOTOR | {"gain": 11, "armature": 0.01}
    spec, wheels = (
        planted(fixed(data / "upkie" / "robot.xml"), **motor),
        ["left_wheel", "right_wheel"],
    )
    for wheel in map(spec.actuator, wheels):
        wheel.gainprm[0], wheel.biasprm[2] = 0.08, -0.08
    robot = OnStand(spec)
    params, _ = fit_and_export(cli, upkie, [excited(upkie, robot, tmp_path / "bag", 30)], tmp_path)
    assert_recovered(params, [name for name in robot.names if name not in wheels], motor)
    for wheel in wheels:  # whose own inertia is far less than its motor's, so only ratios show
        assert params[f"{wheel}.armature"] / params[f"{wheel}.gain"] == pytest.approx(
            0.005 / 0.08, rel=0.1
        )
        assert params[f"{wheel}.friction"] / params[f"{wheel}.gain"] == pytest.approx(
            0.1 / 0.08, rel=0.2
        )
