"""Builds the Stable-Baselines3 learner that a run asks for."""

import math
from typing import Any

from stable_baselines3 import PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from sim2real.learn.networks import AsymmetricPPOPolicy, AsymmetricSACPolicy
from sim2real.learn.recurrent import AsymmetricLSTMPolicy, FastRecurrentPPO
from sim2real.learn.run import Run
from sim2real.learn.symmetry import tie_weights
from sim2real.learn.tutoring import add_tutoring
from sim2real.learn.vec_env import TrainingEnv

FINAL_RATE = 0.03  # of the first learning rate


def build_learner(run: Run, env: TrainingEnv) -> BaseAlgorithm:
    recipe, algo = run.recipe, run.plan.algo
    network = {"actor_size": env.actor_size, "net_arch": list(recipe.layers)}
    network["make_layers"] = run.rig.network
    common: dict[str, Any] = {
        "env": VecNormalize(env, gamma=recipe.gamma, clip_reward=math.inf),
        "learning_rate": lambda _: recipe.learning_rate * max(1 - env.done, FINAL_RATE),
        "gamma": recipe.gamma,
        "seed": run.plan.seed,
        "device": recipe.device,
        "stats_window_size": 500,
    }
    if algo == "sac":
        return SAC(
            AsymmetricSACPolicy,
            policy_kwargs=network,
            batch_size=recipe.batch,
            train_freq=recipe.rollout,
            gradient_steps=recipe.epochs,
            learning_starts=20 * recipe.worlds,
            buffer_size=min(recipe.steps, 1_000_000),
            **common,
        )
    network |= {"activation_fn": nn.ReLU, "log_std_init": math.log(recipe.exploration)}
    network["optimizer_kwargs"] = {"eps": 1e-5, "fused": True}
    kind: Any = PPO
    policy: Any = AsymmetricPPOPolicy
    if algo == "lstm":
        kind, policy = FastRecurrentPPO, AsymmetricLSTMPolicy
        network["lstm_hidden_size"] = recipe.memory
    else:
        network["critic_layers"] = recipe.critic_layers
    learner = kind(
        policy,
        policy_kwargs=network,
        batch_size=min(recipe.batch, recipe.rollout * recipe.worlds),
        n_steps=recipe.rollout,
        n_epochs=recipe.epochs,
        ent_coef=recipe.entropy,
        gae_lambda=recipe.gae_lambda,
        **common,
    )
    if recipe.mirror and run.rig.mirror and not run.rig.network:
        tie_weights(learner.policy, run.rig.mirror, env.actor_size, env.names, run.rig.action_names)
    if recipe.tutoring and run.rig.tutor:
        add_tutoring(learner, lambda: env.tutoring)
    return learner
