"""The examples of a derived rig and of another learner, used as docs/extending.md says."""

import csv
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from sim2real import UserError, find_rig
from sim2real.control.loading import load_policy
from sim2real.learn.run import plan_run
from sim2real.learn.training import train

EXAMPLES = Path(__file__).parents[2] / "examples"
DERIVED = EXAMPLES / "derived"
SMALL = ["steps=2048", "worlds=16", "rollout=16", "batch=256", "epochs=1", "threads=1"]


def operators(path):
    return {node.op_type for node in onnx.load(path).graph.node}


@pytest.fixture(scope="module")
def derived_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("derived")
    train(plan_run(find_rig(DERIVED), overrides=[*SMALL, "lost_after=0.5", "steps=4096"]), out)
    return out


def test_a_derived_rig_keeps_all_that_it_does_not_change(car):
    derived = find_rig(DERIVED)
    assert derived.features == car.features and derived.params() == car.params()
    assert derived.topics == car.topics


def test_its_curves_have_each_term_of_its_reward(derived_run):
    with (derived_run / "curves.csv").open() as file:
        last = list(csv.DictReader(file))[-1]
    terms = {name: float(value) for name, value in last.items() if name.startswith("reward_")}
    assert list(terms) == [f"reward_{name}" for name in find_rig(DERIVED).rewards]
    assert terms["reward_reversing"] < 0
    assert sum(terms.values()) == pytest.approx(float(last["return"]), abs=0.01)


def test_its_policy_has_its_network_and_is_refused_where_less_is_observed(cli, derived_run):
    policy = derived_run / "policy.onnx"
    assert {"LayerNormalization", "Elu"} <= operators(policy)
    words = "--policy", policy, "--course", "wall", "--episodes", 2
    assert "completed" in cli("eval", DERIVED, *words)["courses"]["wall"]
    assert "line_side" in cli.refusal("eval", "car", *words)
    assert "line_side" in cli.refusal("eval", DERIVED)  # the shipped policy


def test_its_policy_drives_the_graph(cli, derived_run):
    words = f"policy:={derived_run / 'policy.onnx'}", "pace:=0", "duration:=0.4", "--no-ros"
    assert cli("run", "car_sim", f"rig:={DERIVED}", *words)["outcome"] == "duration"


@pytest.mark.long
@pytest.mark.parametrize("algo", ["lstm", "sac"])
def test_the_other_algorithms_take_the_network_too(slider, algo, tmp_path):
    rig = replace(slider, network=find_rig(DERIVED).network)
    train(plan_run(rig, algo=algo, overrides=SMALL), tmp_path)
    assert "Elu" in operators(tmp_path / "policy.onnx")
    load_policy(rig, tmp_path / "policy.onnx", rig.params())  # which checks the trainer's actions


def test_a_network_that_is_no_module_is_refused(slider, tmp_path):
    with pytest.raises(UserError, match="torch module"):
        train(plan_run(replace(slider, network=lambda inputs: [64]), overrides=SMALL), tmp_path)


@pytest.mark.long
def test_plain_stable_baselines_trains_a_network_that_drives_the_graph(cli, car, tmp_path):
    example = runpy.run_path(str(EXAMPLES / "learners" / "plain_sb3.py"))
    model, policy = example["train"](150_000), tmp_path / "policy.onnx"
    example["export"](model, tmp_path / "network.onnx")
    cli("adopt", "car", tmp_path / "network.onnx", "--out", policy, "--rate", 25, "--frames", 12)

    observations = model.get_env().reset()
    actions = load_policy(car, policy, car.params()).act(observations)
    wanted = model.predict(observations, deterministic=True)[0]
    assert np.clip(actions, -1, 1) == pytest.approx(wanted, abs=1e-4)
    words = f"policy:={policy}", "course:=wall", "pace:=0"
    assert cli("run", "car_sim", *words)["outcome"] == "completed"
