"""What the gyro tells of planted cars, despite its bias."""

import math

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from sim2real import UserError, read_recording
from sim2real.control.loading import load_policy
from sim2real.deploy.drivers.hardware import make_experiment
from sim2real.rigs.car.identify.fitting import FITTING
from sim2real.rigs.car.identify.replay import run_of
from sim2real.rigs.car.sim.physics import predict
from sim2real.rigs.car.topics import IMU_TOPIC
from support.cars import CarThroughFirmware
from support.lockstep import InSimulator, record
from support.radios import Relay

AGILE = {"no_load_speed": 30, "spin_ratio": 0.5, "speed_difference": 0.15, "delay": 0.22}
# Its motors take 0.1 s to follow, which must not be taken for delay.
SLUGGISH = {"stall_torque": 0.08, "rotor_inertia": 2e-4, "spin_ratio": 0.6, "delay": 0.08}
STIFF = {"stall_torque": 0.23, "spin_ratio": 0.24, "speed_difference": -0.2, "delay": 0.29}
NO_TAPE = {f"ir_tape_{place}": 41 for place in ("left", "centre", "right")}


def analysed(car, source, path, pwm=None):
    bag = record(car, source, car.params(), path, "gyro", pwm)
    return make_experiment(car, "gyro", car.params(), pwm).analyse(read_recording(bag, car))


def with_errors(source, bias, gain):
    source.bench.board.wires.gyro_bias, source.bench.gyro_gain = bias, gain
    for _ in range(3):  # until no frame is left from before
        source.send({"left": 0, "right": 0}, source.read())
    return source


def assert_recovered(car, found, truth):
    assert not found["warnings"] and found["delay"] == pytest.approx(truth["delay"], abs=0.02)
    for run in found["runs"]:
        assert run["yaw_rate"] == pytest.approx(predict(car, truth, run["pwm"])["yaw_rate"], 0.05)


class Altered(InSimulator):
    """`alter` gives the gyro's reading, from the true one and the time."""

    def __init__(self, car, alter):
        super().__init__(car, car.params(), experiment="gyro")
        self._alter = alter

    def read(self):
        reading = super().read()
        return reading | {"gyro": self._alter(reading["gyro"], reading["board_time"])}


@pytest.mark.long
def test_the_experiment_recovers_a_planted_car_through_the_firmware(car, monkeypatch, tmp_path):
    truth = car.params().fixing(**SLUGGISH, **NO_TAPE, speed_difference=0.15)
    source = CarThroughFirmware(car, truth, monkeypatch, experiment="gyro")
    start = [source.world.position(axis)[0] for axis in "xy"]
    found = analysed(car, with_errors(source, -20, 1.03), tmp_path / "bag", "80")
    assert_recovered(car, found, truth)
    assert found["bias"] == pytest.approx(math.radians(-20), rel=0.005)
    assert found["speed_difference"] == pytest.approx(0.15, abs=0.02)
    assert [source.world.position(axis)[0] for axis in "xy"] == pytest.approx(start, abs=0.05)


@pytest.mark.study
@pytest.mark.parametrize(
    ("planted", "gyro", "bias", "gain", "wifi"),
    [
        (AGILE, "mpu6050", 20, 0.97, False),
        (SLUGGISH | {"drop_rate": 0.2}, "qmi8658c", -10, 1.03, False),
        (STIFF | {"stiction": 33}, "qmi8658c", 10, 1.0, True),
    ],
)
def test_its_fit_predicts_commands_that_it_never_gave(
    cli, car, monkeypatch, tmp_path, planted, gyro, bias, gain, wifi
):
    truth, relay = car.params().fixing(**planted, **NO_TAPE), Relay() if wifi else None
    source = CarThroughFirmware(car, truth, monkeypatch, (), gyro, relay, experiment="gyro")
    assert_recovered(car, analysed(car, with_errors(source, bias, gain), tmp_path / "bag"), truth)
    cli("fit", "car", tmp_path / "bag", "--out", tmp_path / "p.yaml")
    fitted = car.params(tmp_path / "p.yaml")
    assert fitted["delay"] == pytest.approx(truth["delay"], abs=0.02)
    for pwm in (-55, 55), (70, -70), (70, 0), (0, 70), (50, 0), (0, 50):
        rate = gain * predict(car, truth, pwm)["yaw_rate"]  # no fit can know the gyro's own gain
        assert predict(car, fitted, pwm)["yaw_rate"] == pytest.approx(rate, rel=0.05), pwm


def test_the_fit_takes_the_gyros_delay_unless_another_bag_contradicts_it(
    car, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "sim2real.rigs.car.identify.experiments.Gyro.motions", lambda *_: []
    )  # for speed

    def bag(name, delay):
        source = InSimulator(car, car.params().fixing(delay=delay), experiment=name)
        return record(car, source, car.params(), tmp_path / f"{name}{delay}", name, "80")

    def fitted(*bags):
        return FITTING.fit(car, bags, car.params(), lambda: None).estimates["delay"]

    gyro = bag("gyro", 0.2)  # which telemetry takes for 0.22
    close, apart = fitted(gyro, bag("link", 0.2)), fitted(gyro, bag("link", 0.3))
    assert close.low < 0.2 < close.high and close.high - close.low < 0.03
    assert apart.low < 0.2 and apart.high > 0.3


@pytest.mark.parametrize(
    ("alter", "cause"),
    [
        (lambda rate, time: math.nan, "no gyro answers.*turn and circle"),
        (lambda rate, time: 0.1, "saw no turning"),
        (lambda rate, time: -rate, "the wrong way"),
    ],
)
def test_a_gyro_that_shows_nothing_sound_is_refused(car, tmp_path, alter, cause):
    source = Altered(car, alter)
    with pytest.raises(UserError, match=cause):
        analysed(car, source, tmp_path / "bag", "80")
    assert (source.world.time[0] < 2) == ("no gyro" in cause)


def test_moves_that_were_missed_or_held_back_are_warned_of(car, tmp_path):
    def alter(rate, time):
        return math.nan if 15.7 < time < 19.5 else rate * (0.5 if 20.5 < time < 21.9 else 1)

    missed, held = analysed(car, Altered(car, alter), tmp_path / "bag", "80")["warnings"]
    assert "missed the move at PWM (80, 0)" in missed and "PWM (0, 80)" in held


def test_turning_by_hand_is_taken_for_neither_bias_nor_steering(car, tmp_path):
    source = Altered(car, lambda rate, time: rate + 0.3 + (1.5 if 2 < time < 5 else 0))
    run = run_of(read_recording(record(car, source, car.params(), tmp_path / "bag", "link"), car))
    by_hand = (run.seconds > 2.01) & (run.seconds < 4.99)
    assert np.isnan(run["heading"][by_hand]).all() and np.nanmax(np.abs(run["heading"])) < 1e-9


def test_compare_validate_and_the_path_go_by_the_gyro(cli, car, monkeypatch, tmp_path):
    params = car.params()
    truth = params.fixing(spin_ratio=0.55, speed_difference=0.25, delay=0.1)
    truth.save(tmp_path / "truth.yaml")
    (tmp_path / "bend.yaml").write_text("points: [[0, 0], [0.4, 0], [0.8, -0.3]]")
    source = CarThroughFirmware(car, truth, monkeypatch, course=str(tmp_path / "bend.yaml"))
    assert abs(source.bench.board.wires.gyro_bias) > 5  # °/s
    pd = load_policy(car, "pd", params)
    bag = record(car, source, params, tmp_path / "lap", policy=pd, seconds=8)
    recording, start = read_recording(bag, car), dict.fromkeys(("x", "y", "yaw"), np.zeros(1))
    path = FITTING.motion(recording, params, start)
    assert path["yaw"][-1] == pytest.approx(source.world.position("yaw")[0], abs=0.05)

    right, wrong = (FITTING.channels(recording, each)["heading"] for each in (truth, params))
    assert np.std(right.measured - right.predicted) < right.tolerance / 3
    assert np.std(wrong.measured - wrong.predicted) > wrong.tolerance

    (tmp_path / "cases.yaml").write_text("- {bag: lap, policy: pd, course: bend.yaml, real: 1}")
    words = "validate", tmp_path / "cases.yaml", "--episodes", 4
    (right,) = cli(*words, "--params", tmp_path / "truth.yaml")["cases"]
    (wrong,) = cli(*words, status=1)["cases"]
    assert right["predicted"] == wrong["predicted"] == 1
    right, wrong = right["measured"]["turning"], wrong["measured"]["turning"]
    assert right["agrees"] and not wrong["agrees"] and right["real"] == wrong["real"]


def test_simulation_and_replay_publish_it_and_the_other_readings_keep_their_places(
    cli, car, tmp_path
):
    flat_out = "pace:=0", "--no-ros"
    cli("run", "car_sim", "course:=oval", "duration:=4", f"record:={tmp_path}/a", *flat_out)
    cli("run", "car_replay", f"bag:={tmp_path}/a", f"record:={tmp_path}/b", *flat_out)
    first, again = (read_recording(tmp_path / name, car) for name in "ab")
    assert np.array_equal(first[IMU_TOPIC]["gyro"], again[IMU_TOPIC]["gyro"])
    yaw = np.unwrap(first[car.topics.truth]["yaw"])
    assert np.ptp(yaw) > 0.01 and run_of(again)["heading"] == pytest.approx(yaw - yaw[0], abs=1e-6)
    assert car.topics.raw.signals[8:11] == ("watchdog", "armed", "gyro")


def test_a_released_bag_is_replayed_with_the_rate_marked_as_not_measured(cli, samples, tmp_path):
    words = f"bag:={samples}/released/car-bag", "duration:=1", "pace:=0", f"record:={tmp_path}/bag"
    cli("run", "car_replay", *words, "--no-ros")
    with AnyReader([tmp_path / "bag"]) as reader:
        imu = [each for each in reader.connections if each.topic == "/car/imu"]
        messages = [
            reader.deserialize(data, each.msgtype) for each, _, data in reader.messages(imu)
        ]
    assert imu and {each.angular_velocity_covariance[0] for each in messages} == {-1}
