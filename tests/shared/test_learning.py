"""Each algorithm learns. The runs are short, but no untrained network passes."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from sb3_contrib.common.recurrent.buffers import RecurrentRolloutBuffer
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates

from sim2real.learn.algorithms import build_learner
from sim2real.learn.recurrent import AsymmetricLSTMPolicy, GatheringBuffer
from sim2real.learn.rollouts import Shard
from sim2real.learn.run import plan_run

STEPS, WORLDS, WIDTH = 12, 5, 4
BRIEF = "steps=40000 worlds=128 rollout=20 batch=640 epochs=4 gamma=0.9"
BRIEF += " layers=32 learning_rate=0.01"


def minibatches(kind, size):
    """Those of a random rollout with many resets."""
    rng, space = np.random.default_rng(0), Box(-9, 9, (3,))
    buffer = kind(STEPS, space, space, (STEPS, 1, WORLDS, WIDTH), "cpu", n_envs=WORLDS)

    def tensor(*shape):
        return torch.tensor(rng.normal(size=shape), dtype=torch.float32)

    for _ in range(STEPS):
        states = RNNStates(*(tuple(tensor(2, 1, WORLDS, WIDTH)) for _ in range(2)))
        observations, actions = rng.normal(size=(2, WORLDS, 3))
        rewards, starts = rng.normal(size=WORLDS), rng.random(WORLDS) < 0.2
        buffer.add(observations, actions, rewards, starts, *tensor(2, WORLDS), lstm_states=states)
    buffer.compute_returns_and_advantage(tensor(WORLDS), np.zeros(WORLDS))
    np.random.seed(0)  # noqa: NPY002 - the buffer draws from numpy's global generator
    return list(buffer.get(size))


@pytest.mark.parametrize("size", [7, 24, STEPS * WORLDS])
def test_the_fast_buffer_and_lstm_agree_with_the_stock_ones(size):
    lstm = torch.nn.LSTM(3, WIDTH)
    pairs = zip(
        minibatches(GatheringBuffer, size), minibatches(RecurrentRolloutBuffer, size), strict=True
    )
    for fast, stock in pairs:
        torch.testing.assert_close(fast, stock, rtol=0, atol=0)
        inputs = stock.observations, stock.lstm_states.pi, stock.episode_starts, lstm
        torch.testing.assert_close(
            AsymmetricLSTMPolicy._process_sequence(*inputs),
            RecurrentActorCriticPolicy._process_sequence(*inputs),
        )


def test_a_rollout_fills_ppos_buffer_as_a_loop_over_its_episodes_would(slider):
    changes = ["worlds=6", "rollout=40", "seconds=0.7", "glimpse=true", "gae_lambda=1", "gamma=0.9"]
    run = plan_run(slider, overrides=changes)
    shard = Shard(run, 6)
    learner = build_learner(run, shard.inputs())
    rollout, normaliser = shard.collect(learner.actor(), 1.0, False), learner.normaliser
    assert not rollout.active.all() and len(rollout.episodes) > 6
    learner._fill_buffer(rollout)
    buffer = learner.model.rollout_buffer
    assert buffer.log_probs == pytest.approx(rollout.log_probs, abs=1e-4)
    assert buffer.advantages[~rollout.active] == pytest.approx(0, abs=1e-6)
    for step, world, final, episode in zip(
        *rollout.endings, rollout.final_observations, rollout.episodes, strict=True
    ):
        first = step + 1 - int(episode[0])
        rewards = rollout.rewards[first : step + 1, world]
        assert rewards.sum() == pytest.approx(episode[2:].sum(), abs=1e-4)
        value = learner.policy.predict_values(torch.tensor(normaliser.normalize_obs(final[None])))
        later = [*rewards, 0 if rollout.terminated[step, world] else value.item()]
        assert buffer.returns[first, world] == pytest.approx(np.polyval(later[::-1], 0.9), abs=1e-4)

    normaliser.update(rollout)  # the target shows only at an episode's start
    assert normaliser.scale[learner.inputs.names.index("target")] > 0.01


def score_after(cli, out, rig, algo, changes):
    sets = [word for change in [*changes.split(), "threads=1"] for word in ("--set", change)]
    cli("train", rig, "--algo", algo, "--out", out, *sets)
    return cli("eval", rig, "--policy", out / "policy.onnx", "--episodes", 40)


def test_ppo_learns(cli, slider, tmp_path):
    assert score_after(cli, tmp_path, slider.address, "ppo", BRIEF)["arrived"] >= 0.9


@pytest.mark.long
def test_a_rig_with_no_recipe_learns_with_the_defaults(cli, slider, tmp_path):
    assert score_after(cli, tmp_path, slider.address, "ppo", "steps=300000")["arrived"] >= 0.9


@pytest.mark.study
def test_the_lstm_remembers_what_one_frame_cannot(cli, slider, tmp_path):
    changes = f"{BRIEF} glimpse=true memory=16"
    assert score_after(cli, tmp_path / "lstm", slider.address, "lstm", changes)["arrived"] >= 0.9
    assert score_after(cli, tmp_path / "ppo", slider.address, "ppo", changes)["arrived"] < 0.7


@pytest.mark.long
def test_sac_learns(cli, slider, tmp_path):
    changes = "steps=25000 layers=32,32 batch=128 learning_rate=0.015 gamma=0.8"
    assert score_after(cli, tmp_path, slider.address, "sac", changes)["arrived"] >= 0.9


@pytest.mark.long
def test_the_pendulum_learns_to_swing_up(cli, tmp_path):
    changes = "steps=300000 worlds=256 rollout=16 batch=512 layers=64,64 learning_rate=0.003"
    scores = score_after(cli, tmp_path, "pendulum", "ppo", f"{changes} choose_from=1")
    assert scores["balanced"] > 0.1 and scores["caught"] > 0.15
