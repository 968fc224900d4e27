"""Turns a trained network into integers, and trains it on in their arithmetic."""

import numpy as np
import torch
from torch import Tensor

from sim2real.control.policy_file import Normalisation
from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.deploy.students.network import (
    DIVISOR,
    LARGEST_BIAS,
    LARGEST_SIGNAL,
    LARGEST_WEIGHT,
    InputScaling,
    IntegerNetwork,
    Layer,
    to_fixed,
)
from sim2real.learn.warm_start import Layer as FloatLayer

SPREAD = 2000  # counts for an input's standard deviation, at most
HEADROOM = 2  # times a unit's largest signal in the examples, before it saturates
UPDATES, BATCH = 1500, 512
LEARNING_RATE = 0.03  # counts of a weight
BIAS_COUNT = 1024  # of a sum, that a bias moves for each count that a weight does


def rounded(
    layers: list[FloatLayer], scaling: Normalisation, observations: Array
) -> IntegerNetwork:
    """A network that acts on these observations as `layers` do, with ReLUs between them."""
    mean, scale = np.array(scaling.mean), np.array(scaling.scale)
    scaled = np.clip((observations - mean) / scale, -scaling.clip, scaling.clip)
    # An entry that only the rig's design keeps still is dropped, with the work of making it.
    moves = (np.ptp(observations, axis=0) > 0) | (scale > 1e-3)
    if not moves.any():
        raise UserError("nothing that the policy observes ever changes")
    inputs = [_input(int(n), mean[n], scale[n], scaling.clip) for n in np.flatnonzero(moves)]
    signals = to_fixed(observations[:, moves], inputs)

    # Each unit gets its own scale, which the next layer's weights undo.
    per_count = 1 / (scale[moves] * 2.0 ** np.array([each.exponent for each in inputs]))
    (first, offsets), *later = layers
    unscaled = first[:, moves], offsets + first @ np.where(moves, -mean / scale, scaled[0])
    counted: list[FloatLayer] = []
    flow = scaled
    for own, (weights, biases) in zip(layers, [unscaled, *later], strict=True):
        flow = (np.maximum(flow, 0) if counted else flow) @ own[0].T + own[1]
        weights = weights * per_count
        per_count = np.maximum(
            np.abs(weights).max(axis=1) * DIVISOR / LARGEST_WEIGHT,
            np.maximum(np.abs(flow).max(axis=0), 1e-6) * HEADROOM / LARGEST_SIGNAL,
        )
        counted.append((weights * DIVISOR / per_count[:, None], biases * DIVISOR / per_count))
    trained = _trained(counted, signals, per_count, np.clip(flow, -1, 1))
    return IntegerNetwork(
        inputs=inputs, layers=trained, scales=per_count.astype(np.float32).tolist()
    )


def _input(place: int, mean: float, scale: float, clip: float) -> InputScaling:
    limits = mean + clip * scale * np.array([-1, 1])
    exponent = int(np.floor(np.log2(min(LARGEST_SIGNAL / np.abs(limits).max(), SPREAD / scale))))
    low, high = map(int, limits * 2.0**exponent)
    return InputScaling(place=place, exponent=exponent, low=low, high=high)


def _trained(layers: list[FloatLayer], signals: Array, scales: Array, wanted: Array) -> list[Layer]:
    """Gradients pass through each rounding as if it were not there. The best result is kept."""

    def tensor(values: Array) -> Tensor:
        return torch.tensor(values, dtype=torch.float32)

    def whole(values: Tensor, limit: int) -> Tensor:
        return (values + (values.round() - values).detach()).clamp(-limit, limit)

    def integers() -> list[tuple[Tensor, Tensor]]:
        return [
            (whole(w, LARGEST_WEIGHT), whole(b * BIAS_COUNT, LARGEST_BIAS // 2)) for w, b in own
        ]

    def error(rows: Array | slice) -> Tensor:
        flow = inputs[rows]
        for index, (weights, biases) in enumerate(integers()):
            sums = (flow.relu() if index else flow) @ weights.T + biases
            flow = whole(sums / DIVISOR, LARGEST_SIGNAL)
        return ((flow * tensor(scales)).clamp(-1, 1) - actions[rows]).square().mean()

    own = [(tensor(w).requires_grad_(), tensor(b / BIAS_COUNT).requires_grad_()) for w, b in layers]
    inputs, actions, rng = tensor(signals), tensor(wanted), np.random.default_rng(0)
    optimiser = torch.optim.Adam([each for pair in own for each in pair], LEARNING_RATE, eps=1e-15)
    tried = []
    for update in range(UPDATES + 1):
        if update % 100 == 0:
            with torch.no_grad():
                tried.append((float(error(slice(None))), integers()))
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / UPDATES)
        optimiser.zero_grad()
        error(rng.integers(len(inputs), size=BATCH)).backward()
        optimiser.step()
    best = min(tried, key=lambda each: each[0])[1]
    return [Layer(weights=w.long().tolist(), biases=b.long().tolist()) for w, b in best]
