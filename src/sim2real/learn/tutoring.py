"""Pulls PPO's actor towards what a rig's tutor would do, in the states that the actor gets into.

This adds weight·(action − tutor's action)² to PPO's loss. It goes in as that term's gradient at the
layer of actions, so the learner itself stays as Stable-Baselines3 wrote it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def add_tutoring(learner: Any, weight: Callable[[], float]) -> None:
    """The tutor's actions must be the last entries of the critic's observation."""
    scaling, policy = learner.get_vec_normalize_env(), learner.policy
    last, scaled = slice(-learner.action_space.shape[0], None), torch.empty(0)

    def note_advice(_: nn.Module, __: object, observations: Tensor) -> None:
        nonlocal scaled
        scaled = observations[:, last]

    def pull(layer: nn.Module, _: object, actions: Tensor) -> None:
        # An exported copy of the layer takes this hook with it.
        if layer is not policy.action_net or not actions.requires_grad or not weight():
            return
        if len(scaled) != len(actions):  # a teacher's lesson, which goes straight to the layers
            return
        scale = actions.new_tensor(np.sqrt(scaling.obs_rms.var[last] + scaling.epsilon))
        wanted = scaled * scale + actions.new_tensor(scaling.obs_rms.mean[last])
        is_real = scaled.any(dim=1, keepdim=True)  # and not the padding of an LSTM's batch
        gradient = 2 * weight() * is_real * (actions.detach() - wanted) / len(actions)
        actions.register_hook(lambda own: own + gradient)

    policy.features_extractor.register_forward_hook(note_advice)
    policy.action_net.register_forward_hook(pull)
