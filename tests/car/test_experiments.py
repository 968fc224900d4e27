"""Experiments recover planted values through the real driver and the compiled firmware."""

import numpy as np
import pytest

from sim2real import UserError, read_recording
from sim2real.deploy.drivers.hardware import make_experiment
from sim2real.rigs.car.sim.physics import predict
from support.cars import CarThroughFirmware
from support.lockstep import InSimulator, record
from support.processes import emulator

PLANTED = {"no_load_speed": 30, "spin_ratio": 0.5, "stiction": 33, "delay": 0.22}
PALE_TAPE = {f"ir_tape_{place}": 250 for place in ("left", "centre", "right")}


@pytest.fixture
def analyse(car, tmp_path):
    """Runs an experiment on a source, with the shipped params as what is believed."""

    def run(name, source, pwm=None):
        bag = record(car, source, car.params(), tmp_path / name, name, pwm)
        assert source.world.outcome[0] != "crashed"
        return make_experiment(car, name, car.params(), pwm).analyse(read_recording(bag, car))

    return run


@pytest.fixture
def measure(car, analyse, monkeypatch):
    def run(name, truth, pwm=None, **bench):
        source = CarThroughFirmware(car, truth, monkeypatch, experiment=name, **bench)
        return analyse(name, source, pwm)

    return run


class Disturbed(InSimulator):
    """From 2 s to 3 s, some of its raw readings are replaced."""

    def __init__(self, car, experiment, **readings):
        super().__init__(car, car.params(), experiment=experiment)
        self._readings = readings

    def read(self):
        return super().read() | (self._readings if 2 < self.world.time[0] < 3 else {})


@pytest.mark.long
def test_experiments_and_their_fit_recover_a_planted_car(cli, car, measure, tmp_path):
    truth = car.params().fixing(**PLANTED)
    wall = measure("wall", truth)
    assert wall["speed"] == pytest.approx(predict(car, truth, (90, 90))["speed"], rel=0.05)
    assert wall["dead_zone"] == pytest.approx(33, abs=2)
    assert 0.22 < wall["reaction_time"] < 0.34
    assert wall["stopping_distance"] == pytest.approx(
        wall["speed"] * wall["reaction_time"], abs=0.02
    )
    turn = measure("turn", truth, "60,80")
    assert turn["yaw_rate"] == pytest.approx(predict(car, truth, (-60, 60))["yaw_rate"], rel=0.1)
    link = measure("link", truth.fixing(drop_rate=0.2))
    assert link["delay"] == pytest.approx(0.22, abs=0.04)
    assert link["drop_rate"] == pytest.approx(0.2, abs=0.07) and not link["warnings"]

    bags = [tmp_path / name for name in ("wall", "turn", "link")]
    found = cli("fit", "car", *bags, "--out", tmp_path / "p.yaml")["parameters"]
    assert found["no_load_speed"]["value"] == pytest.approx(30, rel=0.05)
    assert found["delay"]["low"] < 0.22 < found["delay"]["high"]
    spin = predict(car, car.params(tmp_path / "p.yaml"), (-70, 70))["yaw_rate"]
    assert spin == pytest.approx(predict(car, truth, (-70, 70))["yaw_rate"], rel=0.1)

    recording = read_recording(tmp_path / "wall")
    recording[car.topics.raw]["range_mm"][::3] = 0  # pings without an echo
    again = make_experiment(car, "wall", car.params()).analyse(recording)
    assert again["speed"] == pytest.approx(wall["speed"], rel=0.02)


def test_circles_show_a_faster_side(car, measure):
    truth = car.params().fixing(speed_difference=0.2, spin_ratio=0.6)
    circle = measure("circle", truth, "80,0,0,80")
    assert circle["yaw_rate"] == pytest.approx(predict(car, truth, (80, 0))["yaw_rate"], rel=0.1)
    assert circle["speed_difference"] == pytest.approx(0.2, abs=0.06)


def test_the_articles_wide_circle_is_timed_though_it_only_grazes_the_tape(car, measure):
    assert measure("circle", car.params(), "45,0")["yaw_rate"] == pytest.approx(-0.52, rel=0.1)


def test_floor_finds_each_sensors_levels_also_on_pale_tape(car, measure):
    levels = {"ir_offset": 0, "ir_floor_left": 200, "ir_tape_centre": 250, "ir_tape_right": 700}
    found = measure("floor", car.params().fixing(**levels))
    assert found["floor"] == pytest.approx([200, 40, 40], abs=10)
    assert found["tape"] == pytest.approx([850, 250, 700], abs=10)


@pytest.mark.parametrize(
    "fault",
    [
        "swap_sides",
        *(
            pytest.param(fault, marks=pytest.mark.long)
            for fault in ("reverse_left", "reverse_right", "swap_ir", None)
        ),
    ],
)
def test_a_wiring_fault_is_named(car, measure, fault):
    """Each correction is its own inverse, so applying it to a sound car plants the fault."""
    wiring = [fault] if fault else []
    found = measure("wiring", car.params(), wiring=wiring)
    assert list(found["faults"]) == wiring and "problems" not in found


@pytest.mark.parametrize("floor", [0, 0.1, 0.35])
def test_wiring_passes_on_pale_tape_before_the_floor_is_calibrated(car, analyse, floor):
    truth = car.params().fixing(**PALE_TAPE, ir_offset=floor)
    assert analyse("wiring", InSimulator(car, truth, experiment="wiring"))["faults"] == {}


def test_wiring_refuses_a_car_with_the_tape_under_neither_outer_sensor(car, analyse):
    with pytest.raises(UserError, match="not under just one outer sensor"):
        analyse("wiring", InSimulator(car, car.params(), experiment="turn"))


@pytest.mark.long
@pytest.mark.parametrize("wiring", [[], ["reverse_right", "swap_sides"]], ids=str)
def test_the_default_firmware_on_a_drv8835_shield_is_named_and_no_wiring_hides_it(
    car, measure, wiring
):
    found = measure("wiring", car.params(), variant="tb6612-on-drv8835", wiring=wiring)
    assert found["faults"] == {} and "--variant drv8835" in found["problems"][0]


@pytest.mark.long
def test_the_drv8835_firmware_passes_on_its_own_shield(car, measure):
    assert measure("wiring", car.params(), variant="drv8835") == {"faults": {}, "predicted": {}}


@pytest.mark.long
def test_the_drv8835_firmware_on_the_newer_shield_is_named(car, measure):
    with pytest.raises(UserError, match="--variant tb6612"):
        measure("wiring", car.params(), variant="drv8835-on-tb6612")


@pytest.mark.parametrize(
    ("readings", "cause"),
    [
        ({"range_mm": 200}, "was interrupted"),  # a hand, which holds the motors for a while
        ({"watchdog": 1}, "the link stalled"),
        (dict.fromkeys(("ir_left", "ir_centre", "ir_right"), 1000), "lifted"),
    ],
    ids=["obstacle", "watchdog", "lifted"],
)
def test_fit_concludes_nothing_from_a_disturbed_experiment(cli, car, tmp_path, readings, cause):
    source = Disturbed(car, "floor", **readings)
    bag = record(car, source, car.params(), tmp_path / "bag", "floor")
    refusal = cli.refusal("fit", "car", bag, "--out", tmp_path / "p.yaml")
    assert cause in refusal and "sim2real measure car floor" in refusal
    assert not (tmp_path / "p.yaml").exists()


@pytest.mark.parametrize("longest_pause", [0.03, 0.06, 0.15])
def test_commands_that_a_busy_host_sends_late_are_not_taken_for_drops(
    cli, car, measure, tmp_path, longest_pause
):
    """Two that arrive within one tick look like one, as telemetry names only the last."""
    rng = np.random.default_rng(0)
    link = measure(
        "link", car.params(), pause=lambda: rng.uniform(0, longest_pause) * (rng.random() < 0.3)
    )
    assert link["drop_rate"] > 0.05 and "too busy" in link["warnings"][0]
    fit = cli("fit", "car", tmp_path / "link", "--out", tmp_path / "p.yaml")
    assert "too busy" in fit["warnings"][0] and not fit["parameters"]["drop_rate"]["identified"]
    assert car.params(tmp_path / "p.yaml")["drop_rate"] == 0


@pytest.mark.parametrize(("busy", "drops"), [(0.066, 0), (0.11, 0), (0, 0.5)])
def test_a_link_that_is_busy_after_each_write_is_told_from_one_that_drops(
    car, analyse, busy, drops
):
    """Acknowledged Bluetooth writes take from 66 to 110 ms."""
    truth = car.params().fixing(busy_time=busy, drop_rate=drops)
    link = analyse("link", InSimulator(car, truth, experiment="link"))
    assert link["busy_time"] == pytest.approx(busy, abs=0.005)
    assert link["drop_rate"] == pytest.approx(drops, abs=0.07) and not link["warnings"]


@pytest.mark.long
@pytest.mark.realtime
def test_measure_runs_the_real_graph_and_needs_arming(cli, car, tmp_path):
    words = "measure", "car", "wall", f"port:={tmp_path}/tty", "pwm:=80", "--out", tmp_path / "bag"
    assert "armed:=true" in cli.refusal(*words)
    with emulator("car", tmp_path / "tty", "--experiment", "wall", "--set", "no_load_speed=30"):
        result = cli(*words, "armed:=true", "--no-ros")
    assert "flat wall" in cli.errors
    assert result["speed"] == pytest.approx(80 / 255 * 30 * 0.0325, rel=0.05)
    assert result["predicted"]["speed"] == pytest.approx(0.253, rel=0.02)
    assert 0.15 < result["reaction_time"] < 0.3


@pytest.mark.long
@pytest.mark.realtime
def test_doctor_gives_the_setting_that_cures_the_wiring(cli, tmp_path):
    with emulator("car", tmp_path / "tty", "--experiment", "wiring"):
        words = f"port:={tmp_path}/tty", "armed:=true", "wiring:=swap_sides"
        (problem,) = cli("doctor", "car", *words, "--no-ros", status=1)["problems"]
    assert "swapped" in problem and "wiring:=none" in problem
