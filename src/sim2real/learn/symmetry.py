"""Ties a network's weights so that a mirrored observation gives the mirrored action.

A layer y = W·x keeps the symmetry if W = Mᵧ·W·Mₓ, where each M swaps and negates entries. A hidden
layer's mirror image is taken to be its units in reverse order. The weights start out so, and each
gradient is averaged with its own image, so they stay so. The network remains an ordinary one, and
its biases stay free to take up what is lopsided about a rig.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from sim2real.rig.mirror import Mirror

LSTM_GATES = 4


@dataclass(frozen=True)
class Reflection:
    """A vector's image is `sign * vector[order]`. A sign of 0 marks an entry that has none."""

    order: Tensor
    sign: Tensor


def tie_weights(
    policy: Any, mirror: Mirror, actor_inputs: int, inputs: Sequence[str], actions: Sequence[str]
) -> None:
    """Tie a PPO policy's actor, which takes the first of `inputs`, and its critic."""
    critic = [*policy.mlp_extractor.value_net, policy.value_net]
    if memory := getattr(policy, "lstm_critic", None):
        critic.insert(0, memory)
    actor_input = _of_names(mirror, inputs[:actor_inputs])
    _tie_chain(policy.actor_layers(), actor_input, _of_names(mirror, actions))
    _tie_chain(critic, _of_names(mirror, inputs), _reversal(1))


def _of_names(mirror: Mirror, names: Sequence[str]) -> Reflection:
    """A name occurs once in each stacked frame, and its image is in the same frame."""
    places: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        places.setdefault(name, []).append(index)
    order, sign = torch.arange(len(names)), torch.zeros(len(names))
    for name, own in places.items():
        image = mirror.image(name)
        if image and len(places.get(image[0], ())) == len(own):
            order[own], sign[own] = torch.tensor(places[image[0]]), image[1]
    return Reflection(order, sign)


def _reversal(width: int, blocks: int = 1) -> Reflection:
    order = torch.arange(blocks * width).reshape(blocks, width).flip(1).ravel()
    return Reflection(order, torch.ones(len(order)))


def _tie_chain(layers: Sequence[nn.Module], first: Reflection, last: Reflection) -> None:
    incoming = first
    for layer in layers:
        if isinstance(layer, nn.LSTM):
            gates, state = _reversal(layer.hidden_size, LSTM_GATES), _reversal(layer.hidden_size)
            _tie(layer.get_parameter("weight_ih_l0"), gates, incoming)
            _tie(layer.get_parameter("weight_hh_l0"), gates, state)
            incoming = state
        elif isinstance(layer, nn.Linear):
            outgoing = last if layer is layers[-1] else _reversal(layer.out_features)
            _tie(layer.weight, outgoing, incoming)
            incoming = outgoing


def _tie(weight: Tensor, rows: Reflection, columns: Reflection) -> None:
    order = (rows.order[:, None] * len(columns.order) + columns.order).to(weight.device)
    sign = torch.outer(rows.sign, columns.sign).to(weight.device)
    own_share, image_share = 1 - sign.abs() / 2, sign / 2

    def averaged(matrix: Tensor) -> Tensor:
        return torch.addcmul(own_share * matrix, image_share, matrix.take(order))

    with torch.no_grad():
        weight.copy_(averaged(weight) * 2**0.5)  # as large as before
    weight.register_hook(averaged)
