"""Starting from a policy, choosing a checkpoint, the verdict, and policies side by side."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from sim2real import Scenario, UserError, find_rig
from sim2real.control.loading import load_policy
from sim2real.core.errors import Notice
from sim2real.learn import imitation, selection
from sim2real.learn.advice import clearest_cause
from sim2real.learn.algorithms import build_learner
from sim2real.learn.comparison import paired_difference
from sim2real.learn.rollouts import Shard
from sim2real.learn.run import plan_run
from sim2real.learn.selection import Standings
from sim2real.learn.training import train
from sim2real.learn.verdict import judge, trial_of
from sim2real.sim.evaluation import evaluate

SMALL = ["worlds=32", "rollout=8", "batch=128", "threads=1"]
SETS = [word for each in SMALL for word in ("--set", each)]


def towards_the_target(observation, params):
    return {"speed": 5 * (observation["target"][:, -1] - observation["x"][:, -1])}


@pytest.fixture
def steered(slider):
    return replace(slider, baselines={"p": towards_the_target})


@pytest.mark.filterwarnings("ignore:.*older than the setting")
@pytest.mark.parametrize("is_earlier", [False, True])
@pytest.mark.parametrize("name", ["car", "pendulum"])
def test_a_shipped_policy_is_carried_on_as_it_stands(name, is_earlier, monkeypatch):
    monkeypatch.setattr(imitation, "TICKS", 20)
    monkeypatch.setattr(imitation, "notify", pytest.fail)
    rig = find_rig(name)
    choice = str(rig.folder / "earlier" / "policy-1.onnx") if is_earlier else "shipped"
    run = plan_run(rig, overrides=SMALL, start_from=choice)
    shard, shipped = Shard(run, 32), load_policy(rig, choice, rig.params())
    learner = build_learner(run, shard.inputs())
    imitation.imitate(learner, run.warm_start, print, bool)
    differ = {name for name, _ in set(rig.settings(run.params)) ^ set(shipped.settings)}
    assert differ <= ({"full_drive"} if is_earlier else set())  # which was then the cap
    observation, state = shard.simulation.reset(), None
    for _ in range(10):
        inputs = learner.normaliser.normalize_obs(shard.with_truth(observation))
        action, state = learner.model.predict(inputs, state, deterministic=True)
        assert action == pytest.approx(shipped.act(observation), abs=0.01)
        observation = shard.simulation.step(action)[0]


@pytest.mark.filterwarnings("ignore:.*older than the setting")
def test_a_policy_keeps_its_weights_when_the_observation_only_gains_inputs(pendulum, monkeypatch):
    monkeypatch.setattr(imitation, "TICKS", 20)
    monkeypatch.setattr(imitation, "notify", pytest.fail)
    shipped = load_policy(pendulum, "shipped", pendulum.params())
    more = ["extras=true", f"frames={shipped.settings.frames + 1}"]
    run = plan_run(pendulum, overrides=[*SMALL, *more], start_from="shipped")
    learner = build_learner(run, Shard(run, 32).inputs())
    imitation.imitate(learner, run.warm_start, print, bool)
    used = learner.policy.actor_layers()[0].weight.any(dim=0)
    assert used.sum() == len(shipped.metadata.normalisation.mean) < len(used)
    assert not used[:6].any()  # the oldest frame


def test_what_follows_from_new_params_is_worked_out_again_and_stated_settings_stay(car, tmp_path):
    params = car.params(overrides=["stiction=39.5", "pwm_cap=70"])
    params.save(tmp_path / "mine.yaml")
    run = plan_run(car, tmp_path / "mine.yaml", overrides=["caution=5"], start_from="shipped")
    settings = car.settings(run.params)
    assert (settings.pwm_cap, settings.full_drive, settings.caution) == (70, 70, 5)
    assert settings.kick > 0 and (settings.frames, settings.weave_penalty) == (8, 0.7)
    assert car.settings(plan_run(car, algo="lstm", start_from="shipped").params).frames == 1


def test_a_derived_rig_can_learn_from_the_original(car):
    derived = find_rig(Path(__file__).parents[2] / "examples" / "derived")
    assert plan_run(derived, start_from="shipped").warm_start.rig is car


@pytest.mark.parametrize("algo", ["ppo", "lstm", "sac"])
def test_a_teacher_gives_in_a_few_steps_what_they_could_not_learn(steered, algo, tmp_path):
    changes = [*SMALL, "steps=512", "layers=32", "memory=16"]
    with pytest.warns(Notice, match="teaches a new network"):
        result = train(plan_run(steered, None, algo, 0, changes, start_from="p"), tmp_path)
    assert result["good"] and result["advice"] == []


@pytest.mark.long
def test_a_policy_with_another_rate_and_network_teaches_and_its_run_resumes(cli, steered, tmp_path):
    with pytest.warns(Notice):
        train(plan_run(steered, overrides=[*SMALL, "steps=256"], start_from="p"), tmp_path / "a")
    words = "train", steered.address, "--out", tmp_path / "b"
    changes = "--set", "rate=20", "--set", "frames=2", "--set", "layers=24"
    assert cli(*words, "--from", tmp_path / "a/policy.onnx", "--steps", 512, *SETS, *changes)[
        "good"
    ]
    assert "teaches a new network" in cli.errors
    shutil.rmtree(tmp_path / "a")
    assert cli(*words, "--resume", "--steps", 1024)["good"]


def test_a_later_checkpoint_is_taken_unless_it_is_clearly_worse():
    rng, choice = np.random.default_rng(0), Standings()
    returns, wobble = rng.normal(100, 30, 128), np.resize([5.0, -5.0], 128)  # 0.44 in the mean
    taken = [choice.accepts(returns + wobble * bool(gain) + gain) for gain in (0, -0.3, -3, 0.3)]
    assert taken == [True, True, False, True] and choice.stale == 3
    assert choice.accepts(returns + 3) and choice.stale == 0


@pytest.mark.long
def test_a_run_that_gets_worse_keeps_its_best_checkpoint(steered, tmp_path):
    wild = [*SMALL, "steps=4096", "learning_rate=0.1", "layers=32"]
    with pytest.warns(Notice):
        result = train(plan_run(steered, overrides=wild, start_from="p"), tmp_path)
    first, *_, last = sorted(tmp_path.glob("checkpoints/*"))
    assert result["good"] and (tmp_path / "policy.onnx").read_bytes() == first.read_bytes()
    spoilt = load_policy(steered, last, steered.params())
    assert not evaluate(steered, spoilt, steered.params(), 20, Scenario()).verdict()[0]


@pytest.mark.long
def test_a_run_that_stops_improving_ends_unless_its_steps_were_given(slider, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "FEWEST_STEPS_BETWEEN_SCORES", 1)
    rig = replace(slider, recipes={"ppo": {"steps": 5120, "learning_rate": 1e-9}})
    remarks = []
    result = train(plan_run(rig, overrides=SMALL), tmp_path / "a", lambda _, t: remarks.append(t))
    assert result["stopped_early"] and result["steps"] < 3000
    assert "stopped improving" in result["advice"][0] and remarks[0].endswith(" s left")
    result = train(plan_run(rig, overrides=[*SMALL, "steps=5120"]), tmp_path / "b")
    assert not result["stopped_early"] and result["steps"] == 5120


def test_a_poor_policy_gets_a_verdict_and_a_status_of_0(cli, tmp_path):
    result = cli("train", "car", "--out", tmp_path, "--steps", 256, *SETS)
    assert result["good"] is False and result["commonest_failure"] in ("lost", "timeout")
    assert "--resume --steps" in result["advice"][0] and "--from shipped" in result["advice"][1]


def test_the_verdict_names_the_failure_and_the_range_that_causes_it(steered):
    run = plan_run(steered, overrides=["gain=-1:1.5"])  # some motors are wired backwards
    verdict = judge(
        run, trial_of(run, load_policy(steered, "p", run.params)), 1000, levelled_off=False
    )
    assert not verdict["good"] and verdict["commonest_failure"] == "derailed"
    assert verdict["advice"][-1].startswith("arrived rises with gain")


@pytest.mark.parametrize("count", [5, 500])
def test_a_parameter_is_seldom_blamed_by_chance_however_many_there_are(count):
    rng = np.random.default_rng(0)
    values = {f"p{index}": rng.random(100) for index in range(count)}
    assert sum(clearest_cause(values, rng.normal(size=100)) is not None for _ in range(40)) <= 1
    assert clearest_cause(values, values["p3"] + rng.normal(0, 0.3, 100))[0] == "p3"


def test_a_named_recipe_builds_on_the_rigs_own_for_its_algorithm(slider):
    recipes = {"ppo": {}, "lstm": {"memory": 8}, "long": {"algo": "lstm", "steps": 7, "rate": 20}}
    rig = replace(slider, recipes=recipes)
    run = plan_run(rig, overrides=["epochs=9"], recipe_name="long")
    assert (run.plan.algo, run.recipe.memory, run.recipe.steps) == ("lstm", 8, 7)
    assert (run.recipe.epochs, rig.settings(run.params).rate, run.recipe.gamma) == (9, 20, 0.95)
    with pytest.raises(UserError, match="did you mean long"):
        plan_run(rig, recipe_name="lung")
    with pytest.raises(UserError, match="is for lstm, not sac"):
        plan_run(rig, algo="sac", recipe_name="long")


def test_a_gpu_that_is_not_there_is_refused(cli, tmp_path):
    absent = f"cuda:{torch.cuda.device_count()}"
    assert "no GPU" in cli.refusal("train", "car", "--out", tmp_path / "run", "--device", absent)
    assert not (tmp_path / "run").exists()


def test_policies_side_by_side_have_the_same_episodes(cli, tmp_path):
    words = "eval", "car", "--course", "wall", "--episodes", 20
    policies = "--policy", "shipped", "--policy", "pd", "--policy", "shipped"
    first, pd, again = cli(*words, *policies, "--report", tmp_path / "page.html")["policies"]
    assert pd["courses"] == cli(*words, "--policy", "pd")["courses"]
    assert first["difference"] is None
    assert again["difference"]["courses"]["wall"]["speed_interval"] == [0, 0]
    gain, (ours, theirs) = pd["difference"]["courses"]["wall"], (first, pd)
    speeds = [each["courses"]["wall"]["speed"] for each in (ours, theirs)]
    assert gain["speed"] == pytest.approx(speeds[1] - speeds[0])
    assert "pd minus the shipped policy" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("kind", [bool, float])
def test_the_interval_on_a_difference_holds_the_truth_95_times_in_100(kind):
    rng, held = np.random.default_rng(0), []
    for _ in range(600):
        luck = rng.random(60)
        if kind is bool:
            first, other = luck < 0.8, np.where(rng.random(60) < 0.3, rng.random(60), luck) < 0.9
        else:
            first, other = luck, luck + rng.normal(0.1, 0.05, 60)
        low, high = paired_difference(first, other).interval
        held.append(low <= 0.1 <= high)
    assert 0.925 < np.mean(held) < 0.98
