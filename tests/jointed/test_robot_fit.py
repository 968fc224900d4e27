"""`fit` and `export` on robots that stock MuJoCo simulated, judged by stock MuJoCo."""

import mujoco
import numpy as np
import pytest

from sim2real import Replay, find_rig, read_for_fit
from sim2real.benchmarks.robots import dfki, stock
from sim2real.fit.fitting import fitting_of
from support import planted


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

    return run


def holds(fit, name, truth):
    found = fit["parameters"][name]
    return found["identified"] and found["low"] <= truth <= found["high"]


def error_on(model, path, rows=None):
    return stock.rms(stock.errors(model, stock.read_log(path), rows))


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
    assert fit["held_out"]["whole_runs"]
    assert fit["held_out"]["after"] < 0.004 < 0.02 < fit["held_out"]["before"]
    assert error_on(model, fresh) < 0.001
    assert model.actuator_delay[0] == pytest.approx(0.045, abs=0.003)


@pytest.mark.study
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


def test_an_unstable_robot_with_a_slide_and_a_passive_joint(fitted, tmp_path):
    truth, guess = planted.cart_pole(), planted.cart_pole(1.5, 0.25, damping=0, friction=0)
    logs = [
        planted.write_log(tmp_path / f"{seed}.csv", truth, planted.moves(seed, 3, 1), 5, 0.01)
        for seed in range(2)
    ]
    fit, _, model = fitted(guess, logs)
    assert not fit["held_out"]["whole_runs"]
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
def test_the_real_double_pendulum_is_predicted_better_than_by_its_makers(fitted, data):
    folder = data / "double-pendulum"
    others = [folder / f"run{number}.csv" for number in (2, 3, 4, 5)]
    _, _, model = fitted((folder / "model.xml").read_text(), others)
    log = stock.read_log(folder / "run1.csv")
    published = min(stock.rms(dfki.errors(each, log, 125)) for each in dfki.PUBLISHED.values())
    assert error_on(model, folder / "run1.csv", 125) < published
