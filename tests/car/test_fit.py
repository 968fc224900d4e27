import numpy as np
import pytest

from sim2real import CONFIG
from sim2real.core.errors import UserError
from sim2real.rigs.car.identify.drivetrain import fit_drivetrain
from sim2real.rigs.car.identify.logs import read_measurements
from sim2real.rigs.car.identify.weave import find_weave
from sim2real.rigs.car.sim.physics import predict, steady_motion

TABLE = CONFIG / "car" / "measurements.csv"
TEXT, ROWS = TABLE.read_text(), read_measurements(TABLE)


def fitted(car, rows):
    rows = np.pad(rows, ((0, 0), (0, 1)), constant_values=np.nan)
    return fit_drivetrain(car, rows, car.params(), "a table", lambda: None)


def test_the_shipped_table_is_the_published_one(data):
    assert (data / "car" / "measurements.csv").read_text() == TEXT


@pytest.mark.parametrize(("left", "right", "speed", "yaw_rate"), ROWS.tolist())
def test_the_shipped_params_predict_the_real_car(cli, left, right, speed, yaw_rate):
    predicted = cli("predict", "car", "--pwm", left, right)
    if np.isfinite(speed):
        assert predicted["speed"] == pytest.approx(speed, rel=0.1, abs=0.001)
    else:
        tolerance = {"rel": 0.15 if right == 0 else 0.2} if yaw_rate else {"abs": 0.1}
        assert predicted["yaw_rate"] == pytest.approx(yaw_rate, **tolerance)


def test_unequal_moving_sides_turn_only_slightly(car):
    assert -0.15 < predict(car, car.params(), (45, 30))["yaw_rate"] < 0


def test_the_fit_produces_the_shipped_params(cli, car, tmp_path):
    result = cli("fit", "car", TABLE, "--out", tmp_path / "p.yaml", "--report", tmp_path / "r.html")
    assert not result["warnings"] and not result["parameters"]["mass"]["identified"]
    for name, entry in car.params(tmp_path / "p.yaml").parameters.items():
        assert entry.value == pytest.approx(car.params()[name], rel=0.04), name
    assert result["good"] and result["held_out"]["after"] <= result["held_out"]["before"]
    assert "were identified" in (tmp_path / "r.html").read_text("utf-8")


def test_the_table_is_fitted_from_poor_guesses_and_checked_on_rows_that_were_left_out(
    cli, car, tmp_path
):
    car.params().fixing(no_load_speed=45, stiction=10, spin_ratio=0.8).save(tmp_path / "guess.yaml")
    result = cli(
        "fit", "car", TABLE, "--params", tmp_path / "guess.yaml", "--out", tmp_path / "p.yaml"
    )
    params, held_out = car.params(tmp_path / "p.yaml"), result["held_out"]
    for name in "no_load_speed", "stiction", "spin_ratio":
        assert params[name] == pytest.approx(car.params()[name], rel=0.04), name
    assert result["good"] and held_out["after"] < held_out["before"] / 20
    spin = predict(car, params, (-60, 60))["yaw_rate"]
    assert held_out["signals"]["yaw rate"]["after"] == pytest.approx(abs(spin - 0.91), abs=1e-4)
    for left, right, speed, yaw_rate in ROWS:
        found = predict(car, params, (left, right))
        assert not abs(found["speed"] - speed) > 0.002  # a blank cell is NaN
        assert not abs(found["yaw_rate"] - yaw_rate) > 0.035


def test_the_circle_is_predicted_with_its_row_withheld(car):
    params = fitted(car, ROWS[ROWS[:, 1] != 0]).applied_to(car.params())
    assert 0.52 / 1.5 < -predict(car, params, (45, 0))["yaw_rate"] < 0.52 * 1.5


def test_a_faster_and_more_agile_car_is_recovered_and_an_implausible_one_flagged(car):
    truth = car.params().fixing(no_load_speed=70, spin_ratio=0.6)
    planted = np.column_stack(
        [ROWS[:, :2], *steady_motion(car, truth.nominal(len(ROWS)), *ROWS.T[:2])]
    )
    fit = fitted(car, np.where(np.isnan(ROWS), np.nan, planted))
    assert fit.estimates["no_load_speed"].value == pytest.approx(70, rel=0.03)
    assert fit.estimates["spin_ratio"].value == pytest.approx(0.6, rel=0.12)
    (flag,) = fit.flags(car.params())
    assert "no_load_speed" in flag and "implausible" in flag


def test_two_like_spins_of_a_car_that_barely_slips_leave_the_truth_in_the_interval(car):
    truth, pwm = car.params().fixing(spin_ratio=0.75), np.array([[-60, 60], [-80, 80.0]])
    spins = np.column_stack([pwm, *steady_motion(car, truth.nominal(2), *pwm.T)])
    found = fitted(car, np.vstack([ROWS[ROWS[:, 0] == ROWS[:, 1]], spins])).estimates["spin_ratio"]
    assert found.low < 0.75 < found.high <= 1


def test_yaw_rates_in_degrees_are_not_fitted_in_silence(car):
    flags = fitted(car, ROWS * [1, 1, 1, 180 / np.pi]).flags(car.params())
    assert sum("fitted yaw rate" in flag for flag in flags) >= 3
    assert any("it is in degrees" in flag for flag in flags)


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace(",", ";").replace(".", ","),
        TEXT.replace(",", "\t"),
        TEXT.upper(),
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        "My car, on laminate\n,,,\n" + TEXT.replace("\n", "\n,,,\n\n"),
        TEXT.replace("left_pwm,right_pwm,speed,", "Left PWM, Right PWM, Speed (m/s), "),
        TEXT.replace("0.095", '"0,095"').replace("-45", "−45"),
    ],
)
def test_a_table_from_a_spreadsheet_reads_the_same(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert np.array_equal(read_measurements(tmp_path / "t.csv"), ROWS, equal_nan=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace(".", ","), "decimal commas"),
        (TEXT.replace("0.095", "fast"), "line 3: speed is 'fast'"),
        (TEXT.replace("speed", "speed (rpm)"), "no known unit of speed"),
        (TEXT.replace("yaw_rate", "turn"), "no header row"),
        (TEXT.replace("80,80", "800,80"), "within ±255"),
        (TEXT.splitlines()[0], "0 measured rows"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_measurements(tmp_path / "t.csv")


@pytest.mark.parametrize("margin", [1.05, 1.3])
def test_a_weave_gives_the_delay_and_gain_margin_of_a_delayed_integrator(margin):
    rng, error, gain = np.random.default_rng(0), np.zeros(60_000), np.pi / (2 * 0.25) / margin
    for k in range(50, len(error) - 1):
        error[k + 1] = error[k] - 0.005 * gain * error[k - 50] + rng.normal()
    weave = find_weave(np.arange(len(error)) * 0.005, error)
    assert weave["loop_delay"] == pytest.approx(0.25, rel=0.12)
    assert weave["gain_margin"] == pytest.approx(margin, rel=0.1)
    assert find_weave(np.arange(3000) * 0.04, rng.normal(size=3000)) is None


def test_the_cars_own_commands_refuse_another_rig(cli):
    assert "is for the car" in cli.refusal("predict", "pendulum", "--pwm", 1, 1)


@pytest.mark.long
def test_a_car_with_equal_sides_is_not_fitted_with_one_side_stuck(cli, tmp_path):
    """Simulated with no_load_speed 28, spin_ratio 0.45 and stiction 31, and rows close to that."""
    rows = "-45,45,,1.069 60,-60,,-1.441 -80,80,,1.963 45,0,,-0.734 0,45,,0.737 80,0,,-0.935"
    rows += " 0,80,,0.935 30,30,0, 32,32,0.115, 50,50,0.18, 90,90,0.32,"
    heading = (CONFIG / "car" / "measurements.csv").read_text("utf-8").splitlines()[0]
    (tmp_path / "m.csv").write_text("\n".join([heading, *rows.split()]), "utf-8")
    found = cli("fit", "car", tmp_path / "m.csv", "--out", tmp_path / "p.yaml")["parameters"]
    assert found["speed_difference"]["value"] == pytest.approx(0, abs=0.03)
    assert found["spin_ratio"]["value"] == pytest.approx(0.45, rel=0.05)
