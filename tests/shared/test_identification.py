"""Fits, comparisons and validation on planted rigs."""

import numpy as np
import pytest

from sim2real import Problem, Unknown, solve
from sim2real.control.loading import load_policy
from sim2real.core.signals import gather
from sim2real.identify.fitting import fitting_of
from sim2real.identify.run import Run
from sim2real.rig.scenario import Scenario
from sim2real.sim.loop import Simulation
from support.lockstep import InSimulator, record

TIMES = np.linspace(0, 1, 10)


def slope_fit(measured, runs):
    """A line's slope, with an offset for each window and an unknown that nothing depends on."""
    problem = Problem(
        unknowns={"slope": Unknown(0, -9, 9, 1), "idle": Unknown(3, 0, 9, 1)},
        measured=measured[:, None],
        predict=lambda v, starts: (starts + v["slope"][:, None, None] * TIMES)[:, :, None],
        noise=np.array([1e-3]),
        states=1,
        runs=runs,
    )
    return solve(problem, "a test")


def test_intervals_hold_under_errors_that_last_many_windows():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        drift = np.repeat(rng.normal(0, 0.3, 24), 5)[:, None] * TIMES
        found = slope_fit(2 * TIMES + drift + rng.normal(0, 0.01, drift.shape), np.zeros(120, int))
        covered.append(found["slope"].low < 2 < found["slope"].high)
    assert 0.88 <= np.mean(covered) < 1
    assert not found["idle"].identified and found["idle"].value == 3


def test_two_runs_that_disagree_widen_the_interval_to_hold_both():
    runs = np.repeat([0, 1], 60)
    noise = np.random.default_rng(0).normal(0, 0.01, (120, 10))
    found = slope_fit((2 + 0.5 * runs[:, None]) * TIMES + noise, runs)["slope"]
    assert found.low < 2.01 and found.high > 2.49


def planted_runs(pendulum, count, seconds, seed=0):
    """Random pendulums under random commands, each with its true parameters."""
    fixed = [
        "friction_scale=1",
        "staleness=0",
        "tick_delay=0",
        "lag=0",
        "delay=0.008:0.03",
        "viscous_friction=5e-6:3e-5",
    ]
    params, rng = pendulum.params(None, fixed), np.random.default_rng(seed)
    scenario = Scenario(seed, seconds=99)
    simulation = Simulation(pendulum, params, pendulum.settings(params), count, scenario)
    simulation.reset()
    raws, commands, push = [], [], np.zeros(count)
    for _ in range(50 * seconds):
        raws.append(raw := simulation.plant.raw)
        push = np.where(rng.random(count) < 0.2, rng.uniform(-0.6, 0.6, count), push)
        simulation.step((push - 0.3 * raw["arm"] - 0.03 * raw["arm_speed"])[:, None])
        commands.append(simulation.command)
    for row in range(count):
        raw, sent = ({n: v[:, row] for n, v in gather(each).items()} for each in (raws, commands))
        truth = {name: values[row] for name, values in simulation.world.values.items()}
        yield Run(pendulum, "planted", raw["board_time"], raw, sent, rate=50), truth


@pytest.mark.study
def test_intervals_cover_planted_pendulums_about_as_often_as_they_claim(pendulum):
    swing = "com", "arm_length", "viscous_friction", "encoder_lag"
    covered = {name: [] for name in (*swing, "delay", "arm_gain", "reversal_kick")}
    for run, truth in planted_runs(pendulum, 16, 15):
        prior = pendulum.params().fixing(mass=truth["mass"], accel_limit=truth["accel_limit"])
        found = fitting_of(pendulum).fit_runs([run], prior, lambda: None).estimates
        assert found["com"].identified and found["delay"].identified
        for name, hits in covered.items():
            hits.append(found[name].low <= truth[name] <= found[name].high)
    print({name: float(np.mean(hits)) for name, hits in covered.items()})
    assert np.mean(list(covered.values())) >= 0.87 and min(map(np.mean, covered.values())) >= 0.75


def test_compare_names_the_cars_fault_its_conditions_and_the_next_experiment(cli, car, tmp_path):
    truth = car.params().fixing(spin_ratio=0.6, delay=0.4, battery=7.3, ir_offset=0.3)
    bag = record(
        car,
        InSimulator(car, truth, experiment="turn"),
        car.params(),
        tmp_path / "bag",
        "turn",
        "60",
    )
    found = cli("compare", bag, "--report", tmp_path / "r.html")
    assert "longer delay" in found["verdict"] and found["next_experiment"] == "link"
    assert "spinning" in found["regimes"]
    seen = {name: each["value"] for name, each in found["conditions"].items()}
    assert (seen["battery"], seen["ir_offset"], seen["delay"]) == pytest.approx(
        (7.3, 0.3, 0.4), abs=0.03
    )
    assert [name for name, each in found["conditions"].items() if each["outside"]] == ["delay"]
    truth.save(tmp_path / "p.yaml")
    assert cli("compare", bag, "--params", tmp_path / "p.yaml")["next_experiment"] is None


PLANTED = {
    "car": (
        {"no_load_speed": 42, "spin_ratio": 0.75, "delay": 0.42},
        {"wall": None, "turn": "60,80", "link": None},
    ),
    "pendulum": ({"com": 0.12, "delay": 0.03, "arm_gain": 0.85}, {"swing": None, "delay": None}),
}


@pytest.mark.parametrize("name", PLANTED)
@pytest.mark.study
def test_after_measuring_validate_predicts_a_failure_that_nominal_params_miss(
    cli, request, tmp_path, name
):
    rig, (values, experiments) = request.getfixturevalue(name), PLANTED[name]
    params, truth = rig.params(), rig.params().fixing(**values)
    for experiment, pwm in experiments.items():
        record(
            rig,
            InSimulator(rig, truth, experiment=experiment),
            params,
            tmp_path / experiment,
            experiment,
            pwm,
        )
    cli("fit", name, *(tmp_path / each for each in experiments), "--out", tmp_path / "p.yaml")
    source = InSimulator(rig, truth, course=rig.courses.default)
    record(
        rig,
        source,
        params,
        tmp_path / "run",
        policy=load_policy(rig, None, params),
        seconds=60 if rig.courses.names else 20,
    )
    case = "bag: run"
    if rig.courses.names:  # a real car's bag tells neither its course nor how it ended
        assert source.world.failed[0]
        case += f", course: {rig.courses.default}, real: 0"
    (tmp_path / "cases.yaml").write_text(f"- {{{case}}}")
    words = "validate", tmp_path / "cases.yaml", "--episodes", 20
    (case,) = cli(*words, "--params", tmp_path / "p.yaml")["cases"]
    assert case["real"] < 0.4 and case["agrees"]
    assert cli(*words, status=1)["cases"][0]["predicted"] > 0.55
