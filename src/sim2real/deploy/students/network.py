"""A student's network: 8-bit weights, 16-bit signals and 32-bit sums that cannot overflow.

    input  = clip(trunc(observation · 2^exponent), low, high)
    hidden = clip((weights · input + bias) / 256, 0, 32767)
    action = clip((weights · hidden + bias) / 256, ±32767) · scale

Divisions round towards zero.
"""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from sim2real.core.files import Strict
from sim2real.core.signals import Array

LARGEST_WEIGHT, LARGEST_SIGNAL, DIVISOR = 127, 2**15 - 1, 256
WIDEST = 255
LARGEST_BIAS = 2**31 - 1 - WIDEST * LARGEST_WEIGHT * LARGEST_SIGNAL  # so no sum can overflow
Weight = Annotated[int, Field(ge=-LARGEST_WEIGHT, le=LARGEST_WEIGHT)]
Signal = Annotated[int, Field(ge=-LARGEST_SIGNAL, le=LARGEST_SIGNAL)]


class InputScaling(Strict):
    place: int = Field(ge=0)  # in the observation
    exponent: int = Field(ge=-100, le=100)
    low: Signal
    high: Signal


class Layer(Strict):
    weights: list[list[Weight]] = Field(min_length=1, max_length=WIDEST)  # output × input
    biases: list[Annotated[int, Field(ge=-LARGEST_BIAS, le=LARGEST_BIAS)]]

    @cached_property
    def matrix(self) -> Array:
        """Doubles hold these sums exactly, and numpy multiplies them faster than integers."""
        return np.array(self.weights, float).T


class IntegerNetwork(Strict):
    inputs: list[InputScaling] = Field(min_length=1, max_length=WIDEST)
    layers: list[Layer] = Field(min_length=1, max_length=17)
    scales: list[float]

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        widths = [len(self.inputs), *(len(layer.biases) for layer in self.layers)]
        for layer, inputs, outputs in zip(self.layers, widths, widths[1:], strict=False):
            if [len(row) for row in layer.weights] != [inputs] * outputs:
                raise ValueError("the sizes of its layers do not fit together")
        if len(self.scales) != widths[-1] or any(each.low > each.high for each in self.inputs):
            raise ValueError("its scales or the limits of its inputs are wrong")
        return self

    @property
    def places(self) -> list[int]:
        return [each.place for each in self.inputs]

    @property
    def weight_count(self) -> int:
        return sum(layer.matrix.size for layer in self.layers)

    def __call__(self, observed: Array) -> Array:
        """Actions from the entries at `places`. They are NaN if any of those is."""
        signals = to_fixed(observed, self.inputs)
        for layer in self.layers:
            least = -LARGEST_SIGNAL if layer is self.layers[-1] else 0
            sums = signals @ layer.matrix + layer.biases
            signals = np.clip(np.trunc(sums / DIVISOR), least, LARGEST_SIGNAL)
        actions = (signals + 0.0).astype(np.float32) * np.array(self.scales, np.float32)
        return np.where(np.isnan(observed).any(axis=1, keepdims=True), np.float32("nan"), actions)


def to_fixed(observed: Array, inputs: list[InputScaling]) -> Array:
    exponents, low, high = np.array([(each.exponent, each.low, each.high) for each in inputs]).T
    exact = np.nan_to_num(observed.astype(np.float32)).astype(float) * 2.0**exponents
    return np.clip(np.trunc(exact), low, high)
