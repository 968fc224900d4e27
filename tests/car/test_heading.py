"""What a policy observes of its turning, against the simulator's truth."""

from dataclasses import replace

import numpy as np
import pytest

from sim2real import Scenario
from sim2real.control.adapter import PolicyAdapter
from sim2real.sim.loop import Simulation

WORLDS = 32
AHEAD, SPIN = (0.5, 0.5), (-0.8, 0.8)


def simulation_of(car, *overrides, scenario=None, worlds=WORLDS):
    params = car.params(overrides=["gyro=true", "extras=true", "push_rate=0", *overrides])
    scenario = scenario or Scenario(course="straight", judged=False, threads=1)
    simulation = Simulation(car, params, car.settings(params), worlds, scenario)
    simulation.reset()
    return simulation


def drive(simulation, action, seconds):
    """Yields each observation by name."""
    for _ in range(round(25 * seconds)):
        observation, _ = simulation.step(np.tile(action, (simulation.count, 1)))
        assert np.isfinite(observation).all()
        yield simulation.controller.layout.split(observation)


def wrapped(angle):
    return np.angle(np.exp(1j * angle))


def test_the_angle_turned_is_true_whatever_the_gyros_bias(car):
    simulation = simulation_of(car)
    start = simulation.world.position("yaw").copy()
    *_, seen = drive(simulation, SPIN, 1.5)
    turned = simulation.world.position("yaw") - start
    assert np.ptp(simulation.world.values["gyro_bias"]) > 0.5 and np.ptp(turned) > 1
    assert seen["has_gyro"].all()
    heading = np.arctan2(seen["heading_sine"], seen["heading_cosine"])
    assert np.abs(wrapped(heading - turned)).max() < 0.3


def test_a_gyro_that_stops_leaves_behind_how_fast_the_car_turns(car):
    errors = {}
    for lasts in 0, 2:
        simulation = simulation_of(car, f"gyro_lasts={lasts}", "stall_rate=0", "drop_rate=0")
        *_, seen = drive(simulation, SPIN, 3)
        assert not seen["has_gyro"].any() and np.isnan(simulation.plant.raw["gyro"]).all()
        errors[lasts] = np.abs(seen["turn_rate"] / simulation.world.velocity("yaw") - 1)
    assert errors[2].max() < 0.15 and errors[0].max() > 0.4


def test_it_finds_which_side_is_faster(car):
    simulation = simulation_of(car, "scrub_friction=0", "stall_rate=0")
    for action, seconds in (AHEAD, 3), (SPIN, 1):
        *_, seen = drive(simulation, action, seconds)
    difference = -2 * seen["veer"] / seen["turn_gain"]
    assert np.corrcoef(difference, simulation.world.values["speed_difference"])[0, 1] > 0.9


@pytest.mark.parametrize(("lasts", "is_hidden"), [(100, True), (0, False)])
def test_the_line_behind_is_hidden_until_a_full_turn_finds_no_other(
    car, tmp_path, lasts, is_hidden
):
    (end := tmp_path / "end.yaml").write_text("points: [[0, 0], [0.05, 0]]")
    scenario = Scenario(course=str(end), judged=False, randomise=False, threads=1)
    settings = f"gyro_lasts={lasts}", "lost_after=60"
    simulation = simulation_of(car, *settings, scenario=scenario, worlds=1)
    list(drive(simulation, AHEAD, 0.6))
    sightings = {
        round(simulation.world.position("yaw")[0] / np.pi)
        for seen in drive(simulation, (-1, 1), 8)
        if seen["ir_centre"][0, -1] > 0.5 and simulation.world.position("yaw")[0] > 1
    }
    assert sightings == ({3} if is_hidden else {1, 3})  # in half turns


def test_a_knock_at_the_start_or_a_late_gyro_is_not_taken_for_bias(car):
    params = car.params(overrides=["gyro=true"])
    adapter = PolicyAdapter(car, params, car.settings(params), 3)
    blank = {name: np.zeros(3) for name in car.all_sensors} | {"command_age": np.full(3, 0.2)}
    # A still car; one that is knocked; and one whose gyro first answers when it already turns.
    for tick in range(20):
        gyro = np.array([0.2, 0.2, np.nan]) if tick < 10 else np.full(3, 1.2)
        gyro[1] -= 0.5 * (tick == 2)
        observation = adapter.observe(car.readings(blank | {"gyro": gyro}, params))
        adapter.command(np.tile(SPIN, (3, 1)))
    seen = adapter.layout.split(observation)
    assert seen["has_gyro"].tolist() == [1, 1, 0]
    assert seen["turn_rate"][:2] == pytest.approx(1, abs=0.015)


def test_gyros_fail_only_in_training_and_as_often_as_set(car):
    training = Scenario(training=True, threads=1)
    for scenario, absent in (training, 0.2), (replace(training, training=False), 0):
        simulation = simulation_of(car, "gyro_failures=0.4", scenario=scenario, worlds=400)
        assert np.isnan(simulation.plant.raw["gyro"]).mean() == pytest.approx(absent, abs=0.06)
