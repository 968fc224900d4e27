"""Scales observations and rewards by running statistics, like Stable-Baselines3's VecNormalize."""

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd

from sim2real.core.signals import Array
from sim2real.learn.rollouts import CLIP, Rollout

EPSILON = 1e-8
ENOUGH = 4096  # of a rollout's observations, for the statistics to take in


class Normaliser:
    """It takes in a whole rollout at a time. The names are those that Stable-Baselines3 uses."""

    def __init__(self, inputs: int, worlds: int, gamma: float) -> None:
        self.obs_rms, self.ret_rms = RunningMeanStd(shape=(inputs,)), RunningMeanStd()
        self._returns, self._gamma = np.zeros(worlds), gamma

    @property
    def mean(self) -> Array:
        return self.obs_rms.mean.astype(np.float32)

    @property
    def scale(self) -> Array:
        return np.sqrt(self.obs_rms.var + EPSILON).astype(np.float32)

    def update(self, rollout: Rollout) -> None:
        # Every step of some worlds. Some steps of every world could miss all episodes' starts.
        some = slice(None, None, max(rollout.active.size // ENOUGH, 1))
        self.obs_rms.update(rollout.observations[:-1, some][rollout.active[:, some]].astype(float))
        returns = []
        for rewards, ended in zip(rollout.rewards, rollout.ended, strict=True):
            returns.append(self._returns * self._gamma + rewards)
            self._returns = returns[-1] * ~ended
        self.ret_rms.update(np.array(returns)[rollout.active])

    def normalize_obs(self, observations: Array) -> Array:
        """Of whole inputs, or of the actor's part."""
        size = observations.shape[-1]
        scaled = np.subtract(observations, self.mean[:size], dtype=np.float32)
        scaled /= self.scale[:size]
        return scaled.clip(-CLIP, CLIP, out=scaled)

    def normalize_reward(self, rewards: Array) -> Array:
        return (rewards / np.sqrt(self.ret_rms.var + EPSILON)).astype(np.float32)
