"""The simulator, held to runs of a real rig."""

import numpy as np
import pytest

import sim2real
from sim2real.control.adoption import adopt
from sim2real.data.logs.importing import import_log
from sim2real.identify.fitting import fitting_of

pytestmark = pytest.mark.long

RUNS = "no-swingup", "partial", "balance"


@pytest.fixture(scope="module")
def imported(pendulum, data, tmp_path_factory):
    """A folder with each run's bag, and the policies that drove them."""
    folder = tmp_path_factory.mktemp("real")
    for name in RUNS:
        import_log(pendulum, data / "pendulum" / f"{name}.npz", folder / name)
    for name, frames in ("partial", 1), ("balance", 3):
        settings = {"rate": 50, "mode": "accel", "frames": frames}
        adopt(pendulum, data / "pendulum" / f"{name}.onnx", settings, folder / f"{name}.onnx")
    return folder


@pytest.fixture(scope="module")
def runs(pendulum, imported):
    """That folder, with the params that each run gives alone."""
    for name in RUNS:
        fit = fitting_of(pendulum).fit(pendulum, [imported / name], pendulum.params(), lambda: None)
        fit.applied_to(pendulum.params()).save(imported / f"{name}.yaml")
    return imported


@pytest.mark.parametrize(
    ("fitted", "other"), [("partial", "no-swingup"), ("no-swingup", "partial")]
)
def test_a_fit_to_one_run_predicts_the_other_better_than_nominal(
    cli, pendulum, runs, fitted, other
):
    params = pendulum.params(runs / f"{fitted}.yaml")
    assert 0.010 <= params["delay"] <= 0.025
    low, high = params.parameters["delay"].range
    assert low < params.parameters["delay"].interval[0] and high < 0.03
    nominal = cli("compare", runs / other)
    better = cli("compare", runs / other, "--params", runs / f"{fitted}.yaml")
    for name, error in nominal["rms"].items():
        # In 9 of this run's 150 windows, even the logged steps do not explain the pendulum, as
        # when a stepper loses some. They hold 62% of this one's squared error, which leaves 0.706.
        most = 0.72 if (other, name) == ("no-swingup", "pendulum_speed") else 0.7
        assert better["rms"][name] <= most * error, name
    assert nominal["next_experiment"] and set(nominal["regimes"]) >= {"hanging", "swinging"}


def test_balancing_alone_gives_no_confident_nonsense(pendulum, runs):
    alone, excited = (pendulum.params(runs / f"{name}.yaml") for name in ("balance", "no-swingup"))
    for name in "com", "arm_length", "viscous_friction", "coulomb_friction", "encoder_lag":
        assert alone.parameters[name] == pendulum.params().parameters[name]
    assert alone["delay"] == pytest.approx(excited["delay"], abs=0.003)


@pytest.mark.study
def test_another_pendulums_period_is_found_from_a_plotjuggler_export(cli, data, tmp_path):
    cli("import", "pendulum", data / "free-swing" / "oscillations.csv", "--out", tmp_path / "bag")
    fit = cli("fit", "pendulum", tmp_path / "bag", "--out", tmp_path / "p.yaml")
    assert fit["period"] == pytest.approx(0.672, rel=0.01)
    assert not fit["parameters"]["delay"]["identified"]


@pytest.mark.study
def test_validate_predicts_both_real_outcomes_from_a_third_run(cli, runs):
    cases = runs / "cases.yaml"
    cases.write_text(
        "- {bag: partial, policy: partial.onnx}\n- {bag: balance, policy: balance.onnx}"
    )
    partial, balance = cli("validate", cases, "--params", runs / "no-swingup.yaml")["cases"]
    assert (partial["real"], balance["real"]) == pytest.approx((0.332, 0.984), abs=0.001)
    assert abs(partial["predicted"] - 0.332) <= 0.2 and abs(balance["predicted"] - 0.984) <= 0.1


@pytest.mark.study
def test_fitted_as_cases_both_outcomes_are_predicted_and_the_slope_is_why(cli, pendulum, imported):
    cases, fitted, level = (imported / f"{name}.yaml" for name in ("both", "closed", "level"))
    cases.write_text(
        "- {bag: partial, policy: partial.onnx}\n- {bag: balance, policy: balance.onnx}"
    )
    assert cli("fit", "pendulum", cases, "--folds", 0, "--out", fitted)["good"]
    for case in cli("validate", cases, "--params", fitted)["cases"]:
        assert case["predicted"] == pytest.approx(case["real"], abs=0.03)
    pendulum.params(fitted).fixing(tilt_x=0).save(level)
    assert sim2real.validate(pendulum, cases, params=level).cases[1].predicted.value < 0.95


def test_the_nominal_simulator_is_caught_out_and_names_stay_text(cli, runs, tmp_path):
    (runs / "<b>x&y").symlink_to("partial")
    (runs / "one.yaml").write_text("- {bag: '<b>x&y', policy: partial.onnx}")
    words = "validate", runs / "one.yaml", "--episodes", 8, "--report", tmp_path / "r.html"
    assert cli(*words, status=1)["cases"][0]["predicted"] > 0.6
    page = (tmp_path / "r.html").read_text("utf-8")
    assert (
        "&lt;b&gt;x&amp;y" in page
        and "<b>" not in page
        and "http" not in page.replace("http-equiv", "").split("base64")[0]
    )


def test_a_policy_that_did_not_drive_the_bag_is_refused(cli, runs, data, tmp_path):
    (runs / "wrong.yaml").write_text("- {bag: partial, policy: balance.onnx}")
    assert "did not drive" in cli.refusal("validate", runs / "wrong.yaml")
    words = "--rate", 50, "--mode", "accel", "--frames", 4, "--out", tmp_path / "p.onnx"
    assert "--frames" in cli.refusal("adopt", "pendulum", data / "pendulum/balance.onnx", *words)
    assert "adopt" in cli.refusal("eval", "pendulum", "--policy", data / "pendulum/balance.onnx")


@pytest.mark.parametrize("fitted", ["partial", "no-swingup"])
def test_the_lqr_balances_under_the_fitted_ranges(cli, runs, fitted):
    words = "--policy", "lqr", "--params", runs / f"{fitted}.yaml", "--episodes", 20
    scores = cli("eval", "pendulum", *words)
    assert scores["balanced"] >= 0.8 and not scores["crashed"]


@pytest.mark.study
def test_a_motor_that_turns_against_its_commands_is_named(cli, data, tmp_path):
    run = dict(np.load(data / "pendulum" / "partial.npz"))
    np.savez(tmp_path / "run.npz", **run | {"accel_cmd_rad_s2": -run["accel_cmd_rad_s2"]})
    fit = cli("fit", "pendulum", tmp_path / "run.npz", "--out", tmp_path / "p.yaml")
    assert not fit["good"] and "acceleration counts the other way" in fit["verdict"]
