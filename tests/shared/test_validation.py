"""What `validate` takes from a bag, and what it has to be told."""

import numpy as np
import pytest

from sim2real import read_recording
from sim2real.control.adapter import PolicyAdapter
from sim2real.control.loading import load_policy
from sim2real.core.events import Event
from sim2real.core.signals import batch_of_one, sample_at
from sim2real.data.bags.writer import BagWriter
from support.lockstep import InSimulator, record
from support.processes import emulator

FEW = "--episodes", 4


@pytest.fixture(scope="module")
def lap(car, tmp_path_factory):
    """A real car's bag, which has no truth in it: 3 s of PD."""
    params, path = car.params(), tmp_path_factory.mktemp("car") / "lap"
    source = InSimulator(car, params, course="l_track")
    return record(car, source, params, path, policy=load_policy(car, "pd", params), seconds=3)


def cases(folder, text):
    (folder / "short.yaml").write_text("points: [[0, 0], [0.4, 0]]")
    (folder / "cases.yaml").write_text(f"- {{{text}}}")
    return "validate", folder / "cases.yaml", *FEW


@pytest.mark.parametrize(
    ("told", "asked"),
    [("", ["real", "course"]), ("course: oval", ["real"]), ("real: 1", ["course"])],
)
def test_a_real_cars_outcome_and_course_are_asked_for(cli, lap, tmp_path, told, asked):
    message = cli.refusal(*cases(tmp_path, f"bag: {lap}, policy: pd, {told}"))
    assert [key for key in ("real", "course") if f"`{key}:" in message] == asked


@pytest.mark.parametrize(
    ("told", "fault"),
    [("corse: oval, real: 1", "did you mean course"), ("course: oval, real: 3", "from 0 to 1")],
)
def test_a_mistake_in_a_case_is_named(cli, lap, tmp_path, told, fault):
    assert fault in cli.refusal(*cases(tmp_path, f"bag: {lap}, policy: pd, {told}"))


def test_params_change_the_prediction_and_nothing_about_the_real_run(cli, car, lap, tmp_path):
    words = cases(tmp_path, f"bag: {lap}, policy: pd, course: short.yaml, real: 1")
    car.params().fixing(stiction=94).save(tmp_path / "stuck.yaml")
    (right,) = cli(*words)["cases"]
    (wrong,) = cli(*words, "--params", tmp_path / "stuck.yaml", status=1)["cases"]
    assert (right["real"], right["predicted"], wrong["real"], wrong["predicted"]) == (1, 1, 1, 0)


def test_a_value_edited_outside_its_old_interval_is_used(cli, car, lap, tmp_path):
    words = cases(tmp_path, f"bag: {lap}, policy: pd, course: short.yaml, real: 0")
    edit = {"value": 94, "range": (20, 94), "interval": (26, 29)}
    car.params().replacing({"stiction": edit}).save(tmp_path / "p.yaml")
    assert cli(*words, "--params", tmp_path / "p.yaml")["cases"][0]["predicted"] == 0
    assert "stiction of 94 lies outside its fitted interval" in cli.errors


@pytest.mark.parametrize("policy", ["", "policy: shipped", "policy: config/pendulum/policy.onnx"])
def test_the_shipped_policy_is_found_outside_a_clone(cli, pendulum, tmp_path, policy):
    params = pendulum.params()
    shipped = load_policy(pendulum, None, params)
    record(
        pendulum, InSimulator(pendulum, params), params, tmp_path / "1", policy=shipped, seconds=1
    )
    assert cli(*cases(tmp_path, f"bag: 1, {policy}"))["cases"][0]["agrees"]


def test_a_run_that_was_armed_twice_is_replayed_from_each_arming(cli, car, tmp_path):
    params, topics = car.params(), car.topics
    policy, stamp = load_policy(car, None, params), 10**9
    with BagWriter(tmp_path / "bag", topics, "a test", stamp) as bag:
        for arming in range(4):  # each ends off the tape, which the policy would remember
            source = InSimulator(car, params, course="straight")
            adapter = PolicyAdapter(car, params, policy.settings)
            policy.reset()
            bag.write_event(stamp, Event("safety_stop", "armed"))
            for tick in range(20):
                reading = source.read() | {"armed": tick < 19, "gyro": np.nan}  # it is no one car's
                if tick > 8:
                    reading |= {"ir_left": 50, "ir_centre": 50, "ir_right": 50}
                    reading["ir_left"] = 700 if arming % 2 and tick < 11 else 50
                readings = car.readings(batch_of_one(reading), params)
                command = policy.request(adapter, adapter.observe(readings))
                stamp += 40_000_000
                bag.write_signals(topics.raw, [stamp], batch_of_one(reading))
                for topic in topics.sensors.values():
                    bag.write_signals(topic, [stamp], readings)
                for topic in topics.requested, topics.command:
                    bag.write_signals(topic, [stamp], command)
                source.send(sample_at(command), reading)
    assert cli(*cases(tmp_path, "bag: bag, course: short.yaml, real: 1"))["cases"][0]["agrees"]


def test_a_simulated_run_is_not_counted_as_real(cli, lap, tmp_path):
    told = "policy: pd, course: short.yaml, real: 1"
    words = cases(tmp_path, f"bag: {lap}, {told}}}\n- {{bag: sim, {told}")
    run = "run", "car_real", "port:=sim", "policy:=pd", "duration:=3", "pace:=0", "--no-ros"
    cli(*run, f"record:={tmp_path}/sim")
    found = cli(*words, "--report", tmp_path / "page.html")
    assert [case["simulated"] for case in found["cases"]] == [False, True]
    verdict = "1 of 1 real runs, and 1 of 1 simulated runs. Simulated, and so no evidence"
    assert verdict in found["verdict"] and verdict in (tmp_path / "page.html").read_text("utf-8")


def test_compare_says_which_runs_were_simulated(cli, lap, samples, tmp_path):
    replay = "run", "car_replay", "policy:=pd", "duration:=1", "pace:=0", "--no-ros"
    for bag, simulated in (lap, False), (samples / "released" / "second" / "car-bag", True):
        cli(*replay, f"bag:={bag}", f"record:={tmp_path / bag.name}")
        assert read_recording(tmp_path / bag.name).simulated is simulated
        found = cli("compare", bag)
        assert found["simulated"] is simulated
        assert any("no evidence about the real rig" in n for n in found["notes"]) is simulated


def test_params_say_that_they_were_fitted_to_a_simulation(cli, car, tmp_path):
    bag, first, second = (tmp_path / name for name in ("link", "first.yaml", "second.yaml"))
    words = "port:=sim", "armed:=true", "pace:=0", "--no-ros", "--out", bag
    cli("measure", "car", "link", *words)
    found = cli("fit", "car", bag, "--out", first, "--report", tmp_path / "page.html")
    assert found["simulated"] == ["link"]
    assert "no evidence about the real rig: link" in (tmp_path / "page.html").read_text("utf-8")
    real = record(
        car,
        InSimulator(car, car.params(), experiment="link"),
        car.params(),
        tmp_path / "real",
        "link",
    )
    assert cli("fit", "car", real, "--params", first, "--out", second)["simulated"] == ["link"]
    assert car.params(first).simulated == car.params(second).simulated == ["link"]


def test_a_simulated_run_stays_so_when_imported(cli, samples, tmp_path):
    bag = samples / "released" / "pendulum-bag"
    cli("import", "pendulum", bag, "--topic", "/pendulum/joint_states", "--out", tmp_path / "bag")
    assert read_recording(tmp_path / "bag").simulated


@pytest.mark.long
@pytest.mark.realtime
def test_a_run_on_the_emulator_is_simulated(cli, tmp_path):
    with emulator("car", tmp_path / "port"):
        words = f"port:={tmp_path}/port", "policy:=pd", "duration:=1", "--no-ros"
        cli("run", "car_real", *words, f"record:={tmp_path}/bag")
    assert read_recording(tmp_path / "bag").simulated


def test_a_cliff_is_named_with_its_parameter_and_its_experiment(cli, car, lap, tmp_path):
    words = cases(tmp_path, f"bag: {lap}, policy: pd, course: short.yaml, real: 1")[:2]
    car.params().overriding(["stiction=20:90"]).save(tmp_path / "p.yaml")
    found = cli(*words, "--params", tmp_path / "p.yaml", "--episodes", 50)
    (cliff,) = found["cliffs"]
    assert found["good"] and cliff["parameter"] == "stiction" and cliff["below"] > cliff["above"]
    assert "measure car wall" in cliff["command"] and cliff["command"] in cliff["sentence"]


def test_repeated_runs_are_pooled_and_drawn(cli, lap, tmp_path):
    told = [f"bag: {lap}, policy: pd, course: short.yaml, real: {real}" for real in (1, 1, 0)]
    words = cases(tmp_path, "}\n- {".join(told))
    found = cli(*words, status=1)
    assert [case["as_extreme"] for case in found["cases"]] == [1, 1, 0] and found["p_value"] < 0.05
    (policy,) = found["policies"]
    assert (policy["runs"], policy["real"], policy["interval"]) == (3, pytest.approx(2 / 3), [1, 1])
    assert cli(*words, "--tolerance", 1)["good"]
