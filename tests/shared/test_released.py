"""What releases saved still opens, and scores as they scored it.

Their figures are from the same commands, with up to 200 episodes. Random streams may differ, so a
score is allowed three standard errors of the difference between two samples.
"""

import math

import pytest

from sim2real import find_rig, read_recording
from sim2real.control.loading import load_policy
from sim2real.core.files import read_yaml, yaml_text
from sim2real.deploy.students.student import read_student
from sim2real.rig.scenario import Scenario
from sim2real.sim.evaluation import run_episodes

EPISODES = 60
ALLOWED = 3 * math.sqrt(1 / EPISODES + 1 / 200)  # standard deviations of one episode


@pytest.fixture
def released(samples):
    return samples / "released"


@pytest.mark.parametrize(
    ("policy", "params", "course", "completed", "speed", "spread"),
    [
        ("car-ppo.onnx", None, "l_track", 0.985, 0.2054, 0.041),
        ("car-lstm.onnx", "car.yaml", "zigzag", 0.865, 0.1382, 0.041),
    ],
)
def test_the_cars_policies(cli, released, policy, params, course, completed, speed, spread):
    words = ["--policy", released / policy, "--course", course, "--episodes", EPISODES]
    words += ["--params", released / params] if params else []
    scores = cli("eval", "car", *words)["courses"][course]
    allowed = ALLOWED * math.sqrt(completed * (1 - completed))
    assert scores["completed"] == pytest.approx(completed, abs=allowed)
    assert scores["speed"] == pytest.approx(speed, abs=ALLOWED * spread)
    assert scores["crashed"] == 0


@pytest.mark.long
def test_the_pendulums_policy(cli, released):
    words = "--policy", released / "pendulum.onnx", "--params", released / "pendulum.yaml"
    scores = cli("eval", "pendulum", *words, "--episodes", EPISODES)
    assert scores["balanced"] == pytest.approx(0.918, abs=ALLOWED * 0.101)
    assert scores["calm_action"] == pytest.approx(0.0616, abs=ALLOWED * 0.0225)
    assert scores["crashed"] == 0


def test_the_cars_params_predict_the_same_spin(cli, released):
    found = cli("predict", "car", "--params", released / "car.yaml", "--pwm", 60, -60)
    assert found["yaw_rate"] == pytest.approx(-0.9117, rel=0.01)


@pytest.mark.parametrize(
    ("rig", "errors"),
    [
        ("car", {"heading": 0.00363, "offset": 0.00093}),
        ("pendulum", {"arm": 0.0102, "pendulum": 0.0223, "pendulum_speed": 0.250}),
    ],
)
def test_a_run_is_replayed_as_closely(cli, released, rig, errors):
    found = cli("compare", released / f"{rig}-bag", "--params", released / f"{rig}.yaml")
    for channel, error in errors.items():
        assert 0 < found["rms"][channel] < 1.2 * error
    assert found["next_experiment"] is None and not found["warnings"]


def test_the_runs_validate_with_the_policies_that_drove_them(cli, released, tmp_path):
    (tmp_path / "cases.yaml").write_text(
        f"- {{bag: {released}/car-bag, policy: {released}/car-ppo.onnx}}\n"
        f"- {{bag: {released}/pendulum-bag, policy: {released}/pendulum.onnx}}\n"
    )
    car, pendulum = cli("validate", tmp_path / "cases.yaml", "--episodes", 20)["cases"]
    assert car["real"] == 1 and car["predicted"] >= 0.9
    assert (pendulum["real"], pendulum["predicted"]) == pytest.approx((0.647, 0.653), abs=0.02)


@pytest.mark.long
def test_an_experiment_fits_within_the_same_intervals(cli, released, tmp_path):
    words = "--params", released / "car.yaml", "--out", tmp_path / "p.yaml"
    found = cli("fit", "car", released / "car-wall-bag", *words)["parameters"]
    before = {"no_load_speed": (29.78, 31.74), "stiction": (27.79, 29.48), "delay": (0.247, 0.328)}
    for name, (low, high) in before.items():
        assert found[name]["identified"] and low <= found[name]["value"] <= high


def test_cases_can_name_the_shipped_policy_outside_a_clone(cli, released, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.yaml").write_text(
        f"- {{bag: {released}/pendulum-bag, policy: config/pendulum/policy.onnx}}\n"
        f"- {{bag: {released}/pendulum-bag, policy: shipped}}\n"
    )
    by_path, by_name = cli("validate", "cases.yaml", "--episodes", 10)["cases"]
    assert by_path["predicted"] == by_name["predicted"] > 0.5
    (tmp_path / "cases.yaml").write_text(f"- {{bag: {released}/pendulum-bag, polcy: pd}}")
    assert "did you mean policy?" in cli.refusal("validate", "cases.yaml")


def test_entries_added_since_are_filled_in_with_a_notice(cli, released, pendulum, tmp_path):
    """A later pendulum is played by today's, with a parameter and a setting more."""
    content = read_yaml(pendulum.folder / "params.yaml")
    content["parameters"]["drag"] = {"value": 2, "unit": "1", "if_absent": 0}
    (tmp_path / "params.yaml").write_text(yaml_text(content))
    (tmp_path / "rig.py").write_text(
        "from dataclasses import replace; from pathlib import Path; import sim2real\n"
        "TODAY = sim2real.find_rig('pendulum')\n"
        "class Later(TODAY.options): gentle: bool = False\n"
        "RIG = replace(TODAY, folder=Path(__file__).parent, options=Later)\n"
    )
    words = "--policy", released / "pendulum.onnx", "--params", released / "pendulum.yaml"
    assert cli("eval", tmp_path, *words, "--episodes", 8)["balanced"] > 0.7
    assert "older than the parameter drag; taking 0" in cli.errors
    assert "older than the setting gentle; taking False" in cli.errors


# The second release's files, and rigs that were written from its docs.


@pytest.fixture
def second(released):
    return released / "second"


def test_the_second_cars_policy_and_params(cli, second):
    words = "--policy", second / "car.onnx", "--params", second / "car.yaml", "--course", "l_track"
    scores = cli("eval", "car", *words, "--episodes", EPISODES)["courses"]["l_track"]
    assert scores["completed"] == pytest.approx(0.99, abs=ALLOWED * 0.1)
    assert scores["speed"] == pytest.approx(0.2135, abs=ALLOWED * 0.046)
    assert "different robot" not in cli.errors


def test_the_second_arms_policy_and_params(cli, second):
    words = "--policy", second / "arm.onnx", "--params", second / "arm.yaml"
    scores = cli("eval", second / "arm", *words, "--episodes", EPISODES)
    assert scores["reached"] == 1 and "different robot" not in cli.errors
    assert scores["miss"] == pytest.approx(0.0041, abs=ALLOWED * 0.0028)


def test_the_student_drives_as_its_file_says_and_becomes_c(cli, car, second, tmp_path):
    student = read_student(second / "car.student.json", car)
    scenario = Scenario(course="l_track")
    episodes = run_episodes(student.rig, student, student.trained_on, EPISODES, scenario)
    assert episodes["completed"].mean() > 0.95
    assert episodes["speed"].mean() == pytest.approx(0.3505, abs=ALLOWED * 0.032)
    words = "--policy", second / "car.student.json", "--source", tmp_path / "c"
    assert cli("firmware", "car", *words)["good"] and (tmp_path / "c" / "student.h").exists()


@pytest.mark.parametrize(
    ("name", "command", "reading", "low", "high"),
    [
        ("cartpole", {"motor": 0.05}, "x", 0.002, 0.1),
        ("racer", {"throttle": 0.3, "steering": 0}, "speed", 0.2, 1),
    ],
)
def test_a_users_rig_runs_a_controller_and_records(
    cli, second, tmp_path, name, command, reading, low, high
):
    (mine := tmp_path / "mine.py").write_text(
        f"class Controller:\n    def act(self, readings): return {command}"
    )
    words = f"policy:={mine}", f"record:={tmp_path}/bag", "duration:=0.4", "pace:=0", "--no-ros"
    assert cli("run", f"{second / name}_sim", *words)["outcome"] == "duration"
    rig = find_rig(second / name)
    assert low < read_recording(tmp_path / "bag", rig)[rig.topics.raw][reading][-1] < high


@pytest.mark.long
@pytest.mark.parametrize("name", ["arm", "cartpole", "racer"])
def test_a_users_rig_trains(cli, second, tmp_path, name):
    sets = "--set", "worlds=4", "--set", "rollout=16", "--set", "epochs=1"
    trained = cli("train", second / name, "--out", tmp_path / "run", "--steps", 128, *sets)
    rig = find_rig(second / name)
    policy = load_policy(rig, trained["policy"], rig.params())
    assert trained["steps"] == 128 and policy.trained_on.robot == rig.reference.robot is not None


@pytest.mark.parametrize("name", ["car", "arm"])
def test_a_second_release_run_is_replayed_and_validates(cli, second, tmp_path, name):
    flags = ["--params", second / f"{name}.yaml", "--rig", second / name if name == "arm" else name]
    found = cli("compare", second / f"{name}-bag", *flags)
    assert found["good"] and found["simulated"] and not found["warnings"]
    assert ("weave" in found) == (name == "car")
    (cases := tmp_path / "cases.yaml").write_text(
        f"- {{bag: {second}/{name}-bag, policy: {second}/{name}.onnx, real: 1}}"
    )
    (case,) = cli("validate", cases, *flags, "--episodes", 10)["cases"]
    assert case["agrees"] and "different robot" not in cli.errors
