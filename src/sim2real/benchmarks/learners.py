"""How fast training runs, our way and the plain way."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from sim2real.envs import RigEnv
from sim2real.learn.run import plan_run
from sim2real.learn.training import train
from sim2real.rig.declaration import Rig

PLAIN_COPIES = 8  # in one process, which is faster than a single env


def training_speed(rig: Rig, algo: str, steps: int) -> float:
    """Steps a second, with the rig's own recipe."""
    run = plan_run(rig, algo=algo, overrides=[f"steps={steps}", "choose_from=1"])
    times: list[tuple[float, float]] = []
    with tempfile.TemporaryDirectory() as folder:
        train(run, Path(folder), lambda done, _: times.append((done, time.time())), judged=False)
    done, seconds = np.subtract(times[-1], times[0])  # which leaves out the start-up
    return done * steps / seconds


def plain_training_speed(rig: Rig, algo: str, make_env: Callable[[], gymnasium.Env]) -> float:
    """Steps a second, with the library's defaults. The LSTM's would be slower, being larger."""
    torch.set_num_threads(1)  # faster than more, for batches this small
    envs = DummyVecEnv([make_env] * PLAIN_COPIES)
    plain: Any
    if algo == "lstm":
        recipe = plan_run(rig, algo=algo).recipe
        network = {"lstm_hidden_size": recipe.memory, "net_arch": list(recipe.layers)}
        plain = RecurrentPPO("MlpLstmPolicy", envs, policy_kwargs=network, device="cpu")
    else:
        plain = PPO("MlpPolicy", envs, device="cpu")
    return _rate(plain, PLAIN_COPIES * plain.n_steps)


def torch_inference_seconds(rig: Rig, calls: int) -> float:
    """One action from Stable-Baselines3's own `predict`, for a network of the default size."""
    torch.set_num_threads(1)
    env = RigEnv(rig)
    network = {"net_arch": list(plan_run(rig, algo="ppo").recipe.layers)}
    learner = PPO("MlpPolicy", env, policy_kwargs=network, device="cpu")
    observation, _ = env.reset()
    began = time.perf_counter()
    for _ in range(calls):
        learner.predict(observation, deterministic=True)
    return (time.perf_counter() - began) / calls


def _rate(learner: Any, steps: int) -> float:
    began = time.perf_counter()
    learner.learn(steps)
    return learner.num_timesteps / (time.perf_counter() - began)
