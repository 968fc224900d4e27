"""Experiments on a planted rig, analysed from the shipped params, which know nothing of it."""

import pytest

from sim2real import read_recording
from sim2real.deploy.drivers.hardware import make_experiment
from support.lockstep import InSimulator, record
from support.pendulums import Cable, arm, connected, emulated

PLANTED = {"com": 0.06, "coulomb_friction": 6e-5, "delay": 0.012, "arm_gain": 1.15}


def measure(pendulum, source, name, tmp_path):
    believed = pendulum.params()
    bag = record(pendulum, source, believed, tmp_path / name, name)
    return make_experiment(pendulum, name, believed).analyse(read_recording(bag))


@pytest.mark.parametrize("through_firmware", [False, pytest.param(True, marks=pytest.mark.long)])
def test_swing_recovers_a_planted_period_and_friction(
    pendulum, tmp_path, monkeypatch, through_firmware
):
    if through_firmware:
        Cable(emulated(pendulum, **PLANTED), monkeypatch)
        source = arm(connected(pendulum))
    else:
        source = InSimulator(pendulum, pendulum.params().fixing(**PLANTED))
    swing = measure(pendulum, source, "swing", tmp_path)
    assert swing["period"] == pytest.approx(0.5292, rel=0.003)
    assert swing["coulomb_friction"] == pytest.approx(6e-5, rel=0.3)
    assert swing["predicted"]["period"] == pytest.approx(0.5006, abs=0.001)


@pytest.mark.parametrize("planted", [0.007, 0.033])  # the search starts at 0.02
def test_delay_recovers_a_planted_delay_and_gain(pendulum, tmp_path, planted):
    truth = pendulum.params().fixing(**PLANTED | {"delay": planted})
    delay = measure(pendulum, InSimulator(pendulum, truth), "delay", tmp_path)
    assert delay["delay"] == pytest.approx(planted + 0.002, abs=0.001)  # with the staleness
    assert delay["arm_gain"] == pytest.approx(1.15, rel=0.02)
    assert (delay["predicted"]["delay"], delay["predicted"]["arm_gain"]) == (0.002, 1)


def test_measure_runs_records_and_analyses_an_experiment(cli, tmp_path):
    words = "port:=sim", "pace:=0", "--no-ros", "--out", tmp_path / "bag"
    found = cli("measure", "pendulum", "wiring", *words)
    assert found["response"] == pytest.approx(1, abs=0.1) and not found["problems"]
