"""Ties a network's weights so that what it learns about a left turn holds for a right one."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import nn
from torch.nn.utils import parametrize


class Mirror(NamedTuple):
    """The mirror image of a vector `x` is `sign * x[order]`."""

    order: torch.Tensor
    sign: torch.Tensor

    def first(self, count: int) -> "Mirror":
        return Mirror(self.order[:count], self.sign[:count])


def mirror_of(names: Sequence[str], odd: Collection[str]) -> Mirror:
    """Names with `left` and `right` change places, and the `odd` ones change sign."""

    def twin(index: int) -> int:
        name = names[index]
        other = name.replace("left", "right") if "left" in name else name.replace("right", "left")
        return [i for i, each in enumerate(names) if each == other][names[:index].count(name)]

    signs = [-1.0 if name in odd else 1.0 for name in names]
    return Mirror(torch.tensor([twin(i) for i in range(len(names))]), torch.tensor(signs))


class _Tied(nn.Module):
    def __init__(self, *mirrors: Mirror) -> None:
        super().__init__()
        self._mirrors = mirrors  # one for each axis

    def forward(self, free: torch.Tensor) -> torch.Tensor:
        image = free
        for order, sign in self._mirrors:
            image = image.index_select(0, order).movedim(0, -1) * sign
        return (free + image) / math.sqrt(2)


def tie(layers: Iterable[nn.Module], inputs: Mirror, outputs: Mirror) -> None:
    """Make mirrored inputs give mirrored outputs. A hidden layer's image is itself reversed."""
    linear = [layer for layer in layers if isinstance(layer, nn.Linear)]
    sizes = [layer.out_features for layer in linear[:-1]]
    hidden = [Mirror(torch.arange(size).flip(0), torch.ones(size)) for size in sizes]
    for layer, before, after in zip(linear, [inputs, *hidden], [*hidden, outputs], strict=True):
        parametrize.register_parametrization(layer, "weight", _Tied(after, before))
        parametrize.register_parametrization(layer, "bias", _Tied(after))
