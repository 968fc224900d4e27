"""`fit` and `export` on robots that stock MuJoCo simulated, judged by stock MuJoCo."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest

import sim2real
from benchmarks.robots import dfki, stock
from sim2real import Replay, find_rig, read_for_fit
from sim2real.identify.fitting import fitting_of
from support import loose, planted
from support.planted import with_columns
from support.stock import rig_of
from support.unknown_robots import about, from_model


@pytest.fixture
def fitted(cli, tmp_path):
    """From a first guess and logs to the fit's JSON, the export's JSON and the exported model."""

    def run(guess, logs, *options):
        (tmp_path / "guess.xml").write_text(guess)
        rig, params, out = tmp_path / "bot", tmp_path / "fit.yaml", tmp_path / "fitted.xml"
        cli("new", rig, "--model", tmp_path / "guess.xml")
        fit = cli("fit", rig, *logs, "--out", params, *options)
        exported = cli("export", rig, "--params", params, "--out", out)
        return fit, exported, mujoco.MjModel.from_xml_path(str(out))

    run.folder = tmp_path
    return run


def holds(fit, name, truth):
    found = fit["parameters"][name]
    return found["identified"] and found["low"] <= truth <= found["high"]


def error_on(model, path, rows=None):
    return stock.rms(stock.errors(model, stock.read_log(path), rows))


@pytest.mark.long
def test_an_arm_is_found_from_a_poor_guess_and_one_irregular_log(fitted, tmp_path):
    truth = planted.arm(force=1.6, delay=0.045, zero=0.15)
    log = planted.write_log(tmp_path / "a.csv", truth, planted.moves(0, 0.9, 2), 16, irregular=True)
    fresh = planted.write_log(tmp_path / "b.csv", truth, planted.moves(1, 0.7, 2), 8)
    guess = planted.arm(gain=300, damping=0.02, friction=0, force=8)
    fit, exported, model = fitted(guess, [log], "--report", tmp_path / "fit.html")

    planted_values = {"gain": 12, "damping": 0.5, "friction": 0.1, "delay": 0.045}
    for kind, value in (planted_values | {"force_limit": 1.6}).items():
        assert holds(fit, f"shoulder.{kind}", value), (kind, fit["parameters"][f"shoulder.{kind}"])
    zero = fit["parameters"]["shoulder.zero"]
    assert 0.05 < zero["low"] < 0.15 < zero["high"]
    assert fit["effects"] == exported["left_out"] == fit["warnings"] == []
    sideways = fit["parameters"]["lower.com_y"]  # along both axes, so nothing can show it
    assert (sideways["identified"], sideways["value"]) == (False, 0)
    assert fit["good"] and fit["mistake"] is None
    assert fit["held_out"]["after"] < 0.004 < 0.02 < fit["held_out"]["before"]
    assert error_on(model, fresh) < 0.001
    assert model.actuator_delay[0] == pytest.approx(0.045, abs=0.003)


@pytest.mark.long
def test_effects_are_kept_only_where_they_are_and_export_says_their_cost(fitted, tmp_path):
    def dead_shoulder(model, data, command):
        return command - [np.clip(command[0] - data.qpos[0], -0.03, 0.03), 0]

    logs = [
        planted.write_log(
            tmp_path / f"{seed}.csv",
            planted.arm(),
            planted.moves(seed, 0.6, 2),
            7,
            shape=dead_shoulder,
        )
        for seed in range(3)
    ]
    fit, exported, model = fitted(planted.arm(), logs[:2])
    assert fit["effects"] == exported["left_out"] == ["shoulder.dead_band"]
    assert holds(fit, "shoulder.dead_band", 0.03)
    error = error_on(model, logs[2])
    assert error < 0.8 * error_on(mujoco.MjModel.from_xml_string(planted.arm()), logs[2])
    assert error / 3 < exported["cost"] < 3 * error


@pytest.mark.long
def test_an_unstable_robot_with_a_slide_and_a_passive_joint(fitted, tmp_path):
    truth, guess = planted.cart_pole(), planted.cart_pole(1.5, 0.25, damping=0, friction=0)
    logs = [
        planted.write_log(tmp_path / f"{seed}.csv", truth, planted.moves(seed, 3, 1), 5, 0.01)
        for seed in range(2)
    ]
    fit, _, model = fitted(guess, logs)
    assert fit["good"]
    assert fit["held_out"]["after"] < fit["held_out"]["before"] / 10
    assert holds(fit, "rail.friction", 0.3) and holds(fit, "rail.damping", 2.0)
    fresh = planted.write_log(tmp_path / "fresh.csv", truth, planted.moves(5, 3, 1), 0.5, 0.01)
    assert error_on(model, fresh) < error_on(mujoco.MjModel.from_xml_string(guess), fresh) / 20
    inertia = np.sort(model.body("pole").inertia)
    assert 0 < inertia[2] <= inertia[0] + inertia[1] + 1e-9


def test_a_joint_that_never_moved_keeps_its_guesses_in_a_short_log(fitted, tmp_path):
    level = planted.arm(gain=20).replace('"elbow" axis="0 1 0"', '"elbow" axis="1 0 0"')
    swing = planted.moves(0, 0.6, 2)
    log = planted.write_log(tmp_path / "a.csv", level, lambda time: swing(time) * [1, 0], 3)
    fit, _, _ = fitted(level.replace('kp="20"', 'kp="10"').replace('kp="8"', 'kp="5"'), [log])
    assert fit["warnings"] == ["elbow never moved, so it keeps its first guesses"]
    assert fit["parameters"]["elbow.gain"]["value"] == 5
    assert fit["parameters"]["elbow.gain"]["range"] == [2.5, 10]
    assert fit["held_out"]["after"] < fit["held_out"]["before"] / 3


def test_logs_in_which_nothing_moves_are_refused(cli, tmp_path):
    (tmp_path / "bot.xml").write_text(xml := planted.cart_pole())
    log = planted.write_log(tmp_path / "a.csv", xml, lambda time: [0], 2)
    cli("new", tmp_path / "bot", "--model", tmp_path / "bot.xml")
    assert "no joint moves" in cli.refusal("fit", tmp_path / "bot", log, "--out", tmp_path / "p")


def test_the_exported_file_moves_as_the_plant_does(cli, tmp_path, monkeypatch):
    sprung = planted.arm().replace('armature="0.01"', 'armature="0.01" stiffness="2"')
    (tmp_path / "arm.xml").write_text(sprung)
    cli("new", tmp_path / "arm", "--model", tmp_path / "arm.xml")
    rig = find_rig(tmp_path / "arm")
    drawn = rig.reference.draw(np.random.default_rng(0), 1)
    values = {name: each[0] for name, each in drawn.items()}
    values |= {"shoulder.delay": 0.017, "elbow.delay": 0, "elbow.lag": 0.02, "elbow.zero": 0.3}
    rig.reference.fixing(**values).save(tmp_path / "drawn.yaml")
    cli("export", rig.folder, "--params", tmp_path / "drawn.yaml", "--out", tmp_path / "out.xml")

    log = planted.write_log(tmp_path / "a.csv", sprung, planted.moves(0, 0.8, 2), 3)
    params = rig.params(tmp_path / "drawn.yaml")
    run = fitting_of(rig).run(read_for_fit(log, rig), params)
    names = ["shoulder.position", "elbow.position"]
    at_rest = {name: np.zeros((1, 1)) for name in ("shoulder.velocity", "elbow.velocity")}
    replay = Replay(params, [(run, (0, len(run.seconds)))])
    ours = replay.simulate({name: rig.sensors[name] for name in names}, starts=at_rest)
    monkeypatch.chdir("/")
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "out.xml"))
    theirs = stock.errors(model, stock.read_log(log))
    assert stock.rms(theirs) > 0.02
    for index, name in enumerate(names):
        assert ours[name][0, 0] - run[name] == pytest.approx(theirs[:, index], abs=1e-4)
    assert "already exists" in cli.refusal("export", rig.folder, "--out", tmp_path / "out.xml")


def test_creep_is_the_softness_of_friction_and_not_of_a_limit(cli, tmp_path):
    (tmp_path / "arm.xml").write_text(planted.arm(friction=2, gain=0.01))
    cli("new", tmp_path / "arm", "--model", tmp_path / "arm.xml")
    slid = {}
    for creep in 0.1, 0.001:
        out = tmp_path / f"{creep}.xml"
        cli("export", tmp_path / "arm", "--set", f"shoulder.creep={creep}", "--out", out)
        data = mujoco.MjData(model := mujoco.MjModel.from_xml_path(str(out)))
        mujoco.mj_step(model, data, 400)
        slid[creep] = data.qpos[0]
    assert 0 < slid[0.001] < slid[0.1] / 30


def test_a_rig_that_is_driven_by_code_is_not_exported(cli, tmp_path):
    assert "Python code" in cli.refusal("export", "pendulum", "--out", tmp_path / "out.xml")


def test_the_scorer_gives_the_published_error_of_the_stock_arm(data):
    model = mujoco.MjModel.from_xml_path(str(data / "so101" / "so101_new_calib.xml"))
    errors = stock.errors(model, stock.read_log(data / "so101" / "check" / "staircase_motion.csv"))
    assert np.degrees(stock.rms(errors[:, :5])) == pytest.approx(2.18, abs=0.02)


@pytest.mark.study
def test_the_real_double_pendulum_is_predicted_better_than_by_its_makers(cli, data, tmp_path):
    """Each run is predicted from the other four, and held against the best of their four sets."""
    runs, rig, wins = sorted((data / "double-pendulum").glob("run*.csv")), tmp_path / "bot", []
    cli("new", rig, "--model", data / "double-pendulum" / "model.xml")
    for run in runs:
        params, out = tmp_path / f"{run.stem}.yaml", tmp_path / f"{run.stem}.xml"
        assert cli("fit", rig, *(each for each in runs if each != run), "--out", params)["good"]
        cli("export", rig, "--params", params, "--out", out)
        ours = error_on(mujoco.MjModel.from_xml_path(str(out)), run, 125)
        theirs = stock.rms(dfki.errors(dfki.PUBLISHED["2.0"], stock.read_log(run), 125))
        print(run.name, np.degrees([ours, theirs]))
        wins.append(ours < theirs)
    assert len(wins) == 5 and sum(wins) >= 4


@pytest.mark.study
def test_the_real_arm_is_fitted_without_the_moments_at_which_it_met_its_table(
    cli, fitted_so101, data, tmp_path
):
    (rig, result), folder = fitted_so101, data / "so101"
    result.params.save(tmp_path / "fit.yaml")
    cli("export", rig, "--params", tmp_path / "fit.yaml", "--out", tmp_path / "fitted.xml")
    fit, model = result.as_json(), mujoco.MjModel.from_xml_path(str(tmp_path / "fitted.xml"))
    assert fit["good"] and fit["mistake"]["cause"] == "touch"
    assert fit["mistake"]["declaration"].count("workspace_sweep") >= 5
    errors = [
        stock.rms(stock.errors(model, stock.read_log(path))[:, :5])
        for path in sorted(folder.glob("check/*.csv"))
    ]
    print(np.degrees(errors), np.degrees(np.mean(errors)))
    assert np.degrees(np.mean(errors)) < 0.42


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(2, marks=pytest.mark.long),
        *(pytest.param(seed, marks=pytest.mark.study) for seed in (0, 1, 3, 4, 5)),
    ],
)
def test_a_servo_with_play_and_load_friction_is_found_from_two_short_logs(cli, tmp_path, seed):
    rng, on_output = np.random.default_rng(seed), seed % 2 == 1
    play, binding = rng.uniform(0.015, 0.05), rng.uniform(0.1, 0.4)
    truth = planted.servo(**about(rng, gain=10, damping=0.5, friction=0.06, armature=0.02))
    *logs, fresh = (
        loose.write_log(
            tmp_path / f"{k}.csv",
            truth,
            {"shaft": play},
            planted.moves(10 * seed + k, 1, 1),
            4,
            on_output,
            load_friction=binding,
            noise=4e-4,
        )
        for k in range(3)
    )
    rig = from_model(tmp_path, planted.servo(gain=40, damping=0.1, friction=0, armature=0.005))

    def fitted_with(**choices):
        fitting = replace(fitting_of(rig), **choices)
        fit = fitting.fit(rig, logs, rig.params(), lambda **_: None)
        channels = fitting.channels(read_for_fit(fresh, rig), fit.applied_to(rig.params()))
        return fit, channels["shaft.position"].rms

    (fit, error), (_, rough) = fitted_with(), fitted_with(effects=())
    print(seed, error, rough, fit.findings)
    found = fit.estimates["shaft.backlash" if on_output else "shaft.outer_backlash"]
    assert fit.good and play / 2 < found.value < 1.5 * play
    assert error < 0.75 * rough


@pytest.mark.long
def test_what_one_joints_log_shows_of_its_motor_serves_its_twin(cli, tmp_path):
    def twins(**own):
        return (
            planted.arm(**own)
            .replace('damping="0.3" armature="0.01"', f'damping="{own["damping"]}" armature="0.02"')
            .replace('"0.04"', '"0.1"')
            .replace('kp="8"', f'kp="{own["gain"]}"')
        )

    swing, truth = planted.moves(0, 0.7, 2), twins(gain=12, damping=0.5)
    whole = planted.write_log(tmp_path / "whole.csv", truth, lambda time: swing(time) * [1, 0], 8)
    log = with_columns(
        whole, tmp_path / "a.csv", lambda log: {n: v for n, v in log.items() if "elbow" not in n}
    )
    rig = from_model(tmp_path, twins(gain=60, damping=0.05))
    fit = cli("fit", rig.folder, log, "--out", tmp_path / "p.yaml")
    assert fit["good"] and list(fit["held_out"]["signals"]) == ["shoulder.position"]
    assert "elbow was not logged, so it copies similar motors' values" in fit["warnings"]
    assert fit["parameters"]["elbow.gain"]["value"] == pytest.approx(12, rel=0.25)


def test_what_is_held_out_leaves_every_joint_something_to_fit(fitted, tmp_path):
    """The elbow moves in only one of three logs, which is otherwise the middling one."""
    logs = []
    for seed, sizes in enumerate([(0.3, 0), (0.3, 0.4), (0.9, 0)]):
        swing = planted.moves(seed, np.array(sizes), 2)
        logs.append(planted.write_log(tmp_path / f"{seed}.csv", planted.arm(), swing, 3))
    fit, _, _ = fitted(planted.arm().replace('kp="8"', 'kp="300"'), logs)
    assert fit["good"] and fit["parameters"]["elbow.gain"]["value"] == pytest.approx(8, rel=0.25)


def log_of_a_slow_servo(folder, fastest):
    """Its firmware moves its target at up to 4.7 rad/s, and its commands move at `fastest`."""
    target, sent, aims = np.zeros(1), np.zeros(1), planted.moves(0, 0.9, 1)

    def ramped(model, data, command):
        target[:] += np.clip(command - target, -4.7 * 0.005, 4.7 * 0.005)
        return target

    def commands(time):
        sent[:] += np.clip(aims(time) - sent, -0.02 * fastest, 0.02 * fastest)
        return sent.copy()

    servo = planted.servo(gain=30, armature=0.005, delay=0.01)
    return planted.write_log(folder / "a.csv", servo, commands, 10, shape=ramped)


@pytest.mark.study
@pytest.mark.parametrize("fastest", [1.5, 15])
def test_a_speed_limit_is_fitted_only_if_the_logs_reach_it(tmp_path, fastest):
    rig, log = rig_of(tmp_path, planted.servo(gain=30)), log_of_a_slow_servo(tmp_path, fastest)
    fitting = replace(fitting_of(rig), effects=["speed_limit"])
    result = sim2real.fit(replace(rig, features=[fitting]), [log])
    expected = 4.7 if fastest > 4.7 else 1000
    assert result.good and result.params["shaft.speed_limit"] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(("fastest", "reached"), [(1.5, [1.0]), (15, [1.0, 1.8, 3.1, 4.7])])
def test_a_speed_limit_is_reached_only_if_the_commands_outrun_it(tmp_path, fastest, reached):
    rig, log = rig_of(tmp_path, planted.servo(gain=30)), log_of_a_slow_servo(tmp_path, fastest)
    fitting, params = fitting_of(rig), rig.params()
    runs, name = [fitting.run(read_for_fit(log, rig), params)], "shaft.speed_limit"
    hints = fitting.hints(fitting.robot.joints, params)
    tried = 1.0, 1.8, 3.1, 4.7, 10
    assert [each for each in tried if hints.reaches(runs, name, {name: each})] == reached
