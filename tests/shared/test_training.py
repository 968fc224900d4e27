import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch

from sim2real.control.loading import load_policy
from sim2real.core.errors import UserError
from sim2real.learn.export import export_policy
from sim2real.learn.run import load_run, plan_run
from sim2real.learn.training import train
from sim2real.rig.registry import find_rig
from support.learners import trained_learner
from support.processes import background, wait_until

SMALL = ["worlds=16", "rollout=8", "batch=64", "epochs=1", "threads=1", "choose_from=1"]
SETS = [word for each in SMALL for word in ("--set", each)]
LEARNERS = [("car", "ppo"), ("car", "lstm"), ("pendulum", "ppo"), ("pendulum", "sac")]


def trained(name, algo, steps=512):
    return trained_learner(plan_run(find_rig(name), None, algo, 0, SMALL), steps)


@pytest.fixture
def unjudged(monkeypatch):
    """Scoring the result takes far longer than these runs do."""
    monkeypatch.setattr("sim2real.learn.training.train", partial(train, judged=False))


def size_of(learner):
    return len(learner.inputs.names)


@pytest.mark.parametrize(("name", "algo"), LEARNERS)
def test_the_actor_cannot_depend_on_privileged_inputs(name, algo):
    learner = trained(name, algo)
    observations = np.random.default_rng(0).normal(size=(8, size_of(learner))).astype(np.float32)
    poisoned = observations.copy()
    poisoned[:, learner.inputs.actor_size :] = np.nan
    assert learner.inputs.actor_size < size_of(learner)
    actions = learner.model.predict(observations, deterministic=True)[0]
    assert np.ptp(actions) > 0
    assert np.array_equal(learner.model.predict(poisoned, deterministic=True)[0], actions)


def test_the_critic_does_depend_on_them():
    learner = trained("car", "ppo")
    observation = torch.randn(1, size_of(learner), requires_grad=True)
    learner.policy.predict_values(observation).backward()
    assert observation.grad[0, learner.inputs.actor_size :].abs().min() > 0


@pytest.mark.parametrize(
    ("name", "algo"),
    [LEARNERS[0], *(pytest.param(*each, marks=pytest.mark.long) for each in LEARNERS[1:])],
)
def test_a_new_process_gives_the_trainers_actions(name, algo, tmp_path):
    learner = trained(name, algo)
    normaliser = learner.normaliser
    normaliser.obs_rms.mean += 50
    history = normaliser.mean + normaliser.scale * (
        np.random.default_rng(0).normal(size=(6, 3, size_of(learner)))
    )
    expected, state = [], None
    for observations in history:
        action, state = learner.model.predict(
            normaliser.normalize_obs(observations), state, None, True
        )
        expected.append(action)
    export_policy(tmp_path / "p.onnx", learner)
    np.save(tmp_path / "in.npy", history[..., : learner.inputs.actor_size])
    code = (
        "import numpy as np; from sim2real import find_rig;"
        "from sim2real.control.loading import load_policy;"
        f"rig = find_rig('{name}');"
        "policy = load_policy(rig, 'p.onnx', rig.params());"
        "np.save('out.npy', [policy.act(each) for each in np.load('in.npy')])"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert np.load(tmp_path / "out.npy") == pytest.approx(np.array(expected), abs=2e-4)


def test_a_seed_repeats(cli, car, tmp_path, unjudged):
    def weights(name, seed):
        cli("train", "car", "--out", tmp_path / name, "--steps", 384, "--seed", seed, *SETS)
        return load_policy(
            car, tmp_path / name / "policy.onnx", car.params()
        ).metadata.network_sha256

    assert weights("a", 1) == weights("b", 1) != weights("c", 2)


@pytest.mark.long
def test_ctrl_c_keeps_a_policy_and_the_run_resumes(cli, tmp_path, unjudged):
    out = tmp_path / "run"
    with background("train", "car", "--out", out, "--steps", 100_000, *SETS) as training:
        wait_until(lambda: list(out.glob("checkpoints/*.onnx")), 90, training.log)
        assert "in use" in cli.refusal("train", "car", "--out", out, "--resume")
        stopped = training.interrupt()
    assert stopped["outcome"] == "interrupted"
    assert (out / "policy.onnx").exists() and list(out.glob("tensorboard/events.*"))
    before = torch.load(out / "checkpoint.pt", weights_only=True)
    steps = stopped["steps"] + 128
    assert cli("train", "car", "--out", out, "--resume", "--steps", steps)["steps"] == steps
    after = torch.load(out / "checkpoint.pt", weights_only=True)
    for name, weights in before["networks"]["policy"].items():
        assert 0 < (after["networks"]["policy"][name] - weights).abs().max() < 0.01


def test_of_two_runs_that_both_found_a_folder_empty_the_second_is_refused(car, tmp_path):
    run, refusals = plan_run(car, overrides=[*SMALL, "steps=256"]), []

    def start_another(*_):
        with pytest.raises(UserError) as refusal:
            train(run, tmp_path)
        refusals.append(str(refusal.value))

    train(run, tmp_path, start_another, judged=False)
    start_another()
    assert "in use" in refusals[0] and "already holds" in refusals[-1]


@pytest.mark.parametrize(("name", "algo"), [("car", "ppo"), ("pendulum", "sac")])
def test_a_run_that_diverges_says_what_to_change(cli, tmp_path, name, algo):
    wild = "--set", "learning_rate=1", "--set", "epochs=100", "--set", "layers=" + "32," * 15 + "32"
    words = "train", name, "--algo", algo, "--out", tmp_path, "--steps", 50_000, *SETS, *wild
    assert "try a learning_rate below 1" in cli.refusal(*words)


def test_a_resumed_run_has_only_the_minutes_that_were_left(cli, tmp_path, unjudged):
    cli("train", "car", "--out", tmp_path, "--steps", 256, *SETS)
    state = torch.load(tmp_path / "checkpoint.pt", weights_only=True)
    assert state["seconds"] > 0
    torch.save({**state, "seconds": 600.0}, tmp_path / "checkpoint.pt")
    resume = "train", "car", "--out", tmp_path, "--resume", "--steps", 1024, "--set"
    assert cli(*resume, "minutes=10")["steps"] < 384
    assert cli(*resume, "minutes=20")["steps"] >= 1024


def test_eval_inherits_the_runs_settings_and_ranges(cli, slider, tmp_path):
    sets = [*SETS, "--set", "rate=20", "--set", "glimpse=true", "--set", "gain=0.5"]
    cli("train", slider.address, "--algo", "sac", "--out", tmp_path, "--steps", 512, *sets)
    policy = load_policy(slider, tmp_path / "policy.onnx", slider.params())
    assert (policy.settings.rate, policy.settings.glimpse) == (20, True)
    words = "eval", slider.address, "--policy", tmp_path / "policy.onnx", "--episodes", 4
    # The advice repeats the flags that were given.
    usual, same, other = (
        cli(*words, *flags) | {"advice": None}
        for flags in ([], ["--set", "gain=0.5"], ["--set", "gain=1"])
    )
    assert usual == same != other


def test_a_run_in_a_folders_rig_resumes_only_when_the_user_names_it(cli, slider, tmp_path):
    folder, out = shutil.copytree(slider.folder, tmp_path / "rig"), tmp_path / "run"
    cli("train", folder, "--out", out, "--steps", 256, *SETS)
    moved = folder.rename(tmp_path / "moved")
    folder.mkdir()
    (folder / "rig.py").write_text("raise SystemExit('run.yaml made this run')")
    with pytest.raises(UserError, match="name that folder"):
        load_run(out)
    assert "name that folder" in cli.refusal("train", "car", "--out", out, "--resume")
    assert cli("train", moved, "--out", out, "--resume", "--steps", 512)["steps"] == 512


@pytest.mark.filterwarnings("ignore:.*older than")
@pytest.mark.parametrize("name", ["car", "pendulum"])
def test_a_released_run_resumes_from_its_own_weights(cli, samples, name, tmp_path, unjudged):
    out = shutil.copytree(samples / "released" / "second" / f"{name}-run", tmp_path / "run")
    before = torch.load(out / "checkpoint.pt", weights_only=True)["networks"]["policy"]
    assert cli("train", name, "--out", out, "--resume", "--steps", 384)["steps"] == 384
    after = torch.load(out / "checkpoint.pt", weights_only=True)["networks"]["policy"]
    for key in "action_net.weight", "mlp_extractor.value_net.0.bias":
        assert 0 < (after[key] - before[key]).abs().max() < 0.02
