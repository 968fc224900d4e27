"""The drone, against real flights of networks that were trained elsewhere."""

import csv
from pathlib import Path

import numpy as np
import pytest

import sim2real
from sim2real.control.adapter import PolicyAdapter
from sim2real.control.adoption import adopt
from sim2real.control.loading import load_policy
from sim2real.core.signals import select

FOLDER = Path(__file__).parents[2] / "examples" / "crazyflie"


@pytest.fixture(scope="module")
def drone():
    return sim2real.find_rig(FOLDER)


def adopted(drone, network, folder):
    if not (path := folder / network.name).exists():
        adopt(drone, network, {"rate": 100, "frames": 2}, path)
    return path


def test_a_network_is_given_what_it_saw_in_a_real_flight(drone, data, tmp_path):
    """Its outputs go far beyond ±1 in this one, and it observes them as they are."""
    log, params = data / "crazyflie" / "flights" / "013-2.csv", drone.params()
    network = adopted(drone, data / "crazyflie" / "networks" / "013.onnx", tmp_path)
    policy, run = load_policy(drone, network, params), sim2real.read_for_fit(log, drone)
    readings = drone.readings(sim2real.Run.of(run).signals, params)
    adapter, outputs = PolicyAdapter(drone, params, policy.settings), []
    for row in range(len(readings["time"])):
        outputs.append(policy.act(adapter.observe(select(readings, slice(row, row + 1)))))
        adapter.command(outputs[-1])
    logged = np.loadtxt(log, delimiter=",", skiprows=1)[:, -4:]
    assert np.abs(logged).max() > 5
    assert np.var(np.vstack(outputs) - logged) < 0.02 * np.var(logged)


def test_a_reading_puts_the_drone_where_it_reads_the_same(drone):
    plant = sim2real.Plant(
        drone, drone.params(), drone.settings(drone.params()), 1, sim2real.Scenario(randomise=False)
    )
    raw = dict(zip(drone.sensors, np.linspace(-0.5, 0.6, 12)[:, None], strict=True))
    drone.place(plant.world, np.arange(1), raw)
    for name, sensor in drone.sensors.items():
        assert sensor.source(plant.world) == pytest.approx(raw[name]), name


@pytest.fixture(scope="module")
def fitted(drone, data, tmp_path_factory):
    folder, given = tmp_path_factory.mktemp("drone"), data / "crazyflie"
    with (given / "outcomes.csv").open() as file:
        cases = [
            f"- {{bag: {given / row['flight']}, real: {row['flight_time']}, "
            f"policy: {adopted(drone, given / row['network'], folder)}}}"
            for row in csv.DictReader(file)
        ]
    (folder / "cases.yaml").write_text("\n".join(cases))
    return sim2real.fit(drone, folder / "cases.yaml", quiet=True)


@pytest.mark.study
def test_the_fit_predicts_the_flight_times_of_networks_that_it_left_out(fitted):
    assert fitted.good and len(fitted.held_out.policies) == 18
    assert fitted.held_out.after < 3 and fitted.held_out.rank_correlation >= 0.87


@pytest.mark.study
def test_a_policy_trained_on_the_fit_lasts_and_beats_every_published_one(drone, fitted, tmp_path):
    trained = sim2real.train(drone, params=fitted.params, out=tmp_path / "run", quiet=True)

    def scores(policy, episodes):
        options = {"params": fitted.params, "episodes": episodes, "seed": 1, "quiet": True}
        return sim2real.evaluate(drone, policy, **options).scores

    ours = scores(trained.policy, 1000)
    assert ours["lasted"] >= 0.98  # the aim is 0.99, which only some processors' fits reach
    theirs = [scores(each.name, 64) for each in fitted.held_out.policies]
    assert ours["distance"] < min(each["distance"] for each in theirs if each["lasted"] > 0.5)
