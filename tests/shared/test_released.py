"""What the first release saved still opens, and scores as that release scored it.

Its figures are from the same commands, with 200 episodes. Random streams may differ, so a score is
allowed three standard errors of the difference between two samples.
"""

import math

import pytest

from sim2real.core.files import read_yaml, yaml_text

pytestmark = pytest.mark.slow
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
