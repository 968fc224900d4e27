"""`fit` on a cases file, against a cart whose truth is worked out here with no simulator."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sim2real
from sim2real import Fitting
from sim2real.identify import oscillation
from sim2real.identify.cases import is_cases_file
from support.buffeted.rig import GAINS, KEPT

FOLDER = Path(__file__).parents[1] / "support" / "buffeted"
TRUTH = {"gain": 14.0, "delay": 0.02, "wind": 1.5, "speed_noise": 0.02}
TICK, TICKS = 0.02, 400


def real_run(stiffness, damping, rng):
    """Rows of time, x, speed and push. Each push takes effect a tick late."""
    x = speed = wind = push = 0.0
    rows = []
    for tick in range(TICKS):
        acceleration = TRUTH["gain"] * push + wind
        read = rng.normal([x, speed], [0.0002, TRUTH["speed_noise"]])
        push = np.clip(-read @ [stiffness, damping], -1, 1)
        rows.append((tick * TICK, *read, push))
        x, speed = x + speed * TICK + acceleration * TICK**2 / 2, speed + acceleration * TICK
        wind = KEPT * wind + np.sqrt(1 - KEPT**2) * TRUTH["wind"] * rng.standard_normal()
    return np.array(rows)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Each policy's log, and its real score."""
    folder, rng, found = tmp_path_factory.mktemp("runs"), np.random.default_rng(0), {}
    for name, gains in GAINS.items():
        rows, log = real_run(*gains, rng), folder / f"{name}.csv"
        np.savetxt(log, rows, "%.6f", ",", header="time,x,speed,push", comments="")
        found[name] = log, np.sqrt(np.mean(rows[:, 1] ** 2))
    return found


def write_cases(folder, runs):
    lines = [
        f"- {{bag: {log}, policy: {name}, real: {real}}}" for name, (log, real) in runs.items()
    ]
    (folder / "cases.yaml").write_text("\n".join(lines))
    return folder / "cases.yaml"


def test_feedback_biases_an_open_loop_fit_and_not_one_of_prediction_errors(runs):
    rig, logs = sim2real.find_rig(FOLDER), [log for log, _ in runs.values()]
    run_list = [Fitting().run(sim2real.read_for_fit(log, rig), rig.params()) for log in logs]
    stage = Fitting(free=["gain", "delay"]).stage(run_list, rig.params())
    plain, sound = (replace(stage, feedback=f).fit(run_list, rig.params()) for f in (False, True))
    assert plain["gain"].value < 0.7 * TRUTH["gain"]
    for name, each in sound.items():
        assert each.low < TRUTH[name] < each.high < 2 * each.low


@pytest.mark.study
def test_a_fit_of_cases_finds_the_disturbance_and_predicts_policies_that_it_left_out(
    cli, runs, tmp_path
):
    out, report = tmp_path / "p.yaml", tmp_path / "fit.html"
    cases = write_cases(tmp_path, runs)
    result = cli("fit", FOLDER, cases, "--out", out, "--report", report, "--folds", 2)
    held_out, params = result["held_out"], sim2real.find_rig(FOLDER).params(out)
    assert result["good"] and held_out["after"] < 0.4 * held_out["before"]
    assert held_out["policies"].keys() == GAINS.keys() and held_out["rank_correlation"] == 1
    for name, error in ("gain", 0.1), ("delay", 0.2), ("wind", 0.2), ("speed_noise", 0.5):
        assert params[name] == pytest.approx(TRUTH[name], rel=error), name
    assert params.parameters["colour"].range == (0, 1)
    assert "left-out policies" in report.read_text()


@pytest.mark.long
def test_outcomes_that_no_simulator_explains_make_the_fit_not_good(runs, tmp_path):
    (soft, wide), (stiff, narrow) = runs["soft"], runs["stiff"]
    cases = write_cases(tmp_path, {"soft": (soft, narrow), "stiff": (stiff, wide)})
    fitted = sim2real.fit(FOLDER, cases, folds=0, quiet=True)
    assert not fitted.good and "mispredicts the policies" in fitted.verdict


@pytest.mark.long
def test_one_run_with_no_outcome_is_checked_on_stretches_of_itself(runs, tmp_path):
    (tmp_path / "cases.yaml").write_text(f"- {{bag: {runs['firm'][0]}, policy: firm}}")
    fitted = sim2real.fit(FOLDER, tmp_path / "cases.yaml", quiet=True)
    assert fitted.held_out.described()["runs"] == ["firm.csv"]
    assert fitted.params["wind"] == pytest.approx(TRUTH["wind"], rel=0.3)


@pytest.mark.parametrize(
    ("case", "flags", "fault"),
    [
        ("- {{bag: {soft}, policy: stiff}}", (), "stiff did not drive"),
        ("- {{bag: {soft}, policy: soft, rael: 1}}", (), "did you mean real"),
        ("- {{log: {soft}, policy: soft}}", (), "bag is missing"),
        ("- {{bag: nowhere.csv, policy: soft}}", (), "nowhere.csv"),
        ("- {{bag: {soft}, policy: soft}}", ("--folds", 1), "2 or more"),
    ],
)
def test_a_mistake_in_the_cases_is_named(cli, runs, tmp_path, case, flags, fault):
    (tmp_path / "cases.yaml").write_text(case.format(soft=runs["soft"][0]))
    words = "fit", FOLDER, tmp_path / "cases.yaml", "--out", tmp_path / "p.yaml", *flags
    assert fault in cli.refusal(*words)


@pytest.mark.parametrize(
    ("name", "text", "lists_cases"),
    [
        ("cases.json", '[{"bag": "run"}]', True),
        ("cases.yaml", "- {bag: stamp_1, real: 1}", True),
        ("log.json", '[{"time": 0, "x": 0, "source": "rosbag"}]', False),
        ("echo.yaml", "header:\n  stamp: {sec: 1}\n  frame_id: baggage_cart\n---", False),
    ],
)
def test_a_log_that_mentions_a_bag_is_no_cases_file(tmp_path, name, text, lists_cases):
    (tmp_path / name).write_text(text)
    assert is_cases_file(tmp_path / name) is lists_cases


def test_an_oscillation_shows_in_its_own_octave_and_a_drift_in_none():
    ticks = np.arange(640.0)[:, None]
    traces = [np.sin(ticks * np.pi / 8 + 1), 0.01 * ticks, np.where(ticks < 10, 3.0, np.nan)]
    wave, drift, short = oscillation.described(sim2real.find_rig(FOLDER), traces)[0]
    assert np.argmax(wave[1:]) == 3  # means of 8 ticks, which is half its period
    assert drift[1:] == pytest.approx(0, abs=1e-9)
    assert short[0] == 3 and np.isnan(short[3:]).all()


def test_rows_are_spaced_evenly_where_their_clock_was_rounded(runs, tmp_path):
    rows = np.loadtxt(runs["soft"][0], delimiter=",", skiprows=1)
    rows[:, 0] = np.round(rows[:, 0] * 32) / 32
    np.savetxt(tmp_path / "a.csv", rows, "%.6f", ",", header="time,x,speed,push", comments="")
    recording = sim2real.read_for_fit(tmp_path / "a.csv", sim2real.find_rig(FOLDER))
    assert sim2real.Run.of(recording).seconds == pytest.approx(TICK * np.arange(TICKS), abs=0.002)
