"""The fit of wheeled robots: to stock MuJoCo with contacts, to a real car, and to a real table."""

import numpy as np
import pytest

import sim2real
from sim2real import CONFIG, UserError, find_rig, read_for_fit
from sim2real.identify.fitting import fitting_of
from sim2real.robots.wheeled.identify import lateness
from sim2real.scaffold.wheeled import make_wheeled_rig
from support import rovers

POSE, WHEELS = ("x", "y", "yaw"), ("left.velocity", "right.velocity")
MEASURED = {"mass": rovers.MASS, "track": rovers.TRACK, "wheel_radius": rovers.RADIUS}
ELEGOO = {"mass": 0.85, "track": 0.125, "wheelbase": 0.08, "wheel_radius": 0.0325}


def new(folder, kind, given):
    make_wheeled_rig(folder / "bot", kind, given)
    return find_rig(folder / "bot")


@pytest.fixture(scope="module")
def rover(tmp_path_factory):
    return new(tmp_path_factory.mktemp("rover"), "differential", MEASURED)


@pytest.fixture(scope="module")
def logged():
    """20 s of driving, with the motors off from 8 to 14 s."""
    commands = rovers.wandering(20, seed=3)
    commands[800:1400] = 0
    return rovers.drive(rovers.rover(), commands)[1]


@pytest.fixture(scope="module")
def planted(rover):
    """The planted robot's own numbers, as params."""
    motors = {"top_speed": 0.74, "stall_force": 13.7, "speed_difference": 0.083, "dead_zone": 0.08}
    losses = {"friction": 0.058, "friction_difference": -0.29, "stiction": 0, "battery_sag": 0}
    body = {"gyration": 0.075, "com_ahead": -0.025, "traction": 100, "motor_lag": 0.04}
    sensors = {"tracker.x": 0.06, "tracker.y": -0.02, "tracker.lag": 0.06, "encoders.lag": 0.02}
    return rover.reference.fixing(**motors, **losses, **body, **sensors, delay=0.04)


def carried(log):
    """From 10 to 12 s it is moved by 1 m and turned by 1 rad, with its wheels still."""
    share = np.clip(log["time"] / 2 - 5, 0, 1)
    turned = (log["x"] + 1j * log["y"] - (pivot := log["x"][1000] + 1j * log["y"][1000])) * np.exp(
        1j * share
    )
    place = pivot + turned + share
    moved = {"x": place.real, "y": place.imag, "yaw": log["yaw"] + share}
    return log | moved | {"yaw_rate": log["yaw_rate"] + np.gradient(share, log["time"])}


def left_out(rig, log, readings, folder):
    recording = read_for_fit(rovers.write(folder / "log.csv", log, readings), rig)
    run = fitting_of(rig).run(recording, rig.reference)
    return run.seconds[run.hidden]


@pytest.mark.parametrize("readings", [POSE, ("yaw_rate", *WHEELS), (*POSE, "yaw_rate", *WHEELS)])
def test_only_the_time_when_it_was_carried_is_left_out(rover, logged, readings, tmp_path):
    assert not len(left_out(rover, logged, readings, tmp_path))
    times = left_out(rover, carried(logged), readings, tmp_path)
    assert 9 < times[0] < 10 and 12 < times[-1] < 13.2 and np.diff(times).max() < 0.02


def test_wheels_that_spin_in_the_air_are_left_out(rover, logged, tmp_path):
    is_lifted = (logged["time"] > 9) & (logged["time"] < 12)
    spinning = {name: logged[name] + 0.5 * is_lifted for name in ("left", "right")}
    spinning |= {name: logged[name] + 11 * is_lifted for name in WHEELS}
    times = left_out(rover, logged | spinning, (*POSE, *WHEELS), tmp_path)
    assert 8 < times[0] < 9 and 12 < times[-1] < 13


@pytest.mark.parametrize("readings", [("x", "y"), ("yaw",), ("yaw_rate",), WHEELS, POSE], ids=str)
def test_any_one_sensor_is_enough_to_replay_a_log(rover, planted, logged, readings, tmp_path):
    """With the planted robot's own numbers, the error is a small part of the motion."""
    recording = read_for_fit(rovers.write(tmp_path / "log.csv", logged, readings), rover)
    channels = fitting_of(rover).channels(recording, planted)
    assert tuple(channels) == readings
    assert max(each.rms / each.motion for each in channels.values()) < 0.2


def test_a_wandering_lateness_is_found_and_a_steady_one_is_not(rover, planted, tmp_path):
    _, log = rovers.drive(rovers.rover(), rovers.wandering(50, seed=4))
    sent_at = log["time"] - 0.04 * np.sign(np.sin(log["time"] / 3))
    drifting = {side: np.interp(sent_at, log["time"], log[side]) for side in ("left", "right")}
    found = []
    for each in log, log | drifting:
        recording = read_for_fit(rovers.write(tmp_path / "log.csv", each), rover)
        found.append(lateness.wander([fitting_of(rover).run(recording, planted)], planted, 1.0))
    assert found[0] < 0.005 and found[1] > 0.02


def test_a_prediction_starts_from_the_present_though_the_tracker_is_late(tmp_path):
    """A car that coasts round a circle, whose tracker is off its axle and 0.1 s late."""
    rig = new(tmp_path, "ackermann", {"wheelbase": 0.2})
    lossless = {"friction": 0, "stiction": 0, "braking": 0, "scrub_friction": 0, "front_drive": 0}
    stiff = {"cornering": 150, "front_cornering": 105, "steering_slack": 0, "steering_limit": 0.2}
    tracker = {"tracker.x": 0.15, "tracker.y": 0.05, "tracker.yaw": 0.5, "tracker.lag": 0.1}
    params = rig.reference.fixing(**lossless, **stiff, **tracker)
    time, radius = np.arange(150) / 100, 0.2 / np.tan(0.2)
    yaw = (time - 0.1) / radius
    place = np.exp(1j * yaw) * (0.15 + 0.05j - 1j * radius)
    log = {"time": time, "throttle": 0 * time, "steering": 1 + 0 * time}
    log |= {"x": place.real, "y": place.imag, "yaw": yaw + 0.5}
    (found,) = rovers.predicted(rig, params, log, POSE, [49], 100, tmp_path)
    assert np.abs(found["x"] + 1j * found["y"] - place[50:]).max() < 0.015


@pytest.mark.long
def test_skid_gives_the_elegoos_table_as_closely_as_the_shipped_car(tmp_path):
    rig, table = new(tmp_path, "skid", ELEGOO), CONFIG / "car" / "measurements.csv"
    fitted = sim2real.fit(rig, table, quiet=True)
    assert fitted.good and "delays" in fitted.as_json()["cannot_tell"]
    time = np.arange(100) / 50
    for left, right, speed, yaw_rate in np.genfromtxt(table, delimiter=",", skip_header=1):
        log = {"time": time, "left": (time > 0) * left / 255, "right": (time > 0) * right / 255}
        log |= {"speed": 0 * time, "yaw_rate": 0 * time}
        (found,) = rovers.predicted(
            rig, fitted.params, log, ("speed", "yaw_rate"), [0], 99, tmp_path, 1
        )
        # The shipped car's largest errors are 0.0005 m/s and 0.02 rad/s.
        assert not abs(found["speed"][-1] - speed) > 0.0005
        assert not abs(found["yaw_rate"][-1] - yaw_rate) > 0.02


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("0.5,,0.3", "line 2 needs left and right"), ("0.1,0.1,0", "moves in no row")],
)
def test_a_table_that_tells_nothing_is_refused(rover, tmp_path, rows, cause):
    (table := tmp_path / "table.csv").write_text(f"left,right,speed\n{rows}\n")
    with pytest.raises(UserError, match=cause):
        sim2real.fit(rover, table, quiet=True)


def test_a_tables_wrong_row_is_named_when_logs_are_fitted_too(rover, tmp_path, monkeypatch):
    rows = "".join(f"{each},{each},{0.7 * each}\n" for each in (0.3, 0.5, 0.7, 0.9, 1))
    (table := tmp_path / "table.csv").write_text(f"left,right,speed\n{rows}0.6,0.6,-0.42\n")
    monkeypatch.setattr(sim2real.Fitting, "fit", lambda *_: sim2real.Fit())  # that of the logs
    inputs, prior = [table, tmp_path / "log.csv"], rover.params()
    fit = fitting_of(rover).fit(rover, inputs, prior, lambda **_: None)
    assert any("left 0.6 and right 0.6" in each for each in fit.flags(prior))


@pytest.mark.study
@pytest.mark.parametrize(
    "model", [{"support": "swivel"}, {"support": "ball"}, {"servos": True}], ids=str
)
def test_encoders_and_a_gyro_predict_a_planted_robots_heading(rover, model, tmp_path):
    xml, readings = rovers.rover(**model), ("yaw_rate", *WHEELS)
    _, log = rovers.drive(xml, rovers.wandering(60, seed=1), seed=1)
    fitted = sim2real.fit(rover, rovers.write(tmp_path / "log.csv", log, readings), quiet=True)
    truth, fresh = rovers.drive(xml, rovers.wandering(50, seed=2), seed=2)
    errors = rovers.heading_errors(rover, fitted.params, truth, fresh, readings, tmp_path)
    print(f"{model}: {np.sqrt(np.mean(errors**2)):.2f}° RMS, {np.abs(errors).max():.1f}° at most")
    assert fitted.good and np.sqrt(np.mean(errors**2)) < 3
    assert "wheel_radius" in fitted.as_json()["cannot_tell"]


@pytest.mark.study
def test_the_tracked_point_the_lags_and_the_sizes_are_found_around_a_carry(tmp_path):
    rig, commands = new(tmp_path, "differential", {}), rovers.wandering(50, seed=3)
    commands[800:1400] = 0
    log = carried(rovers.drive(rovers.rover(), commands)[1])
    with pytest.warns(match="carried"):
        fitted = sim2real.fit(rig, rovers.write(tmp_path / "log.csv", log), quiet=True)
    p = fitted.params
    assert fitted.good and len(fitted.as_json()["carried"]) == 1 and p["commands_wander"] < 0.005
    assert (p["tracker.x"], p["tracker.y"]) == pytest.approx(rovers.TRACKED, abs=0.003)
    assert (p["track"], p["wheel_radius"]) == pytest.approx((rovers.TRACK, rovers.RADIUS), rel=0.02)
    lags = p["tracker.lag"], p["encoders.lag"], p["gyro.lag"]
    assert lags == pytest.approx((0.06, 0.02, 0), abs=0.008)


@pytest.mark.study
def test_the_real_racer_is_predicted_on_a_run_that_was_not_fitted(fitted_racer, data, tmp_path):
    folder, fitted = fitted_racer
    error, windows = rovers.racer_error(
        find_rig(folder), fitted.params, data / "racer/check/brisk.csv", tmp_path
    )
    print(f"{error:.3f} m in {windows} windows")
    assert fitted.good and windows == 89 and error < 0.14
    assert fitted.params["tracker.x"] == pytest.approx(0.115, abs=0.015)
