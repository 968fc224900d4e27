"""Named signals, which everything passes around."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
# An array for each name. Its first axis is the worlds of a batch, or the samples of a recording.
Signals = dict[str, Array]
# The signals of one rig at one instant.
Sample = dict[str, float]


def batch_of_one(sample: Mapping[str, float]) -> Signals:
    return dict(zip(sample, np.array(list(sample.values()), float)[:, None], strict=True))


def sample_at(signals: Mapping[str, Array], index: int = 0) -> Sample:
    return {name: float(values[index]) for name, values in signals.items()}


def select(signals: Mapping[str, Array], rows: Array | slice) -> Signals:
    return {name: values[rows] for name, values in signals.items()}


def as_columns(signals: Mapping[str, Array], names: Iterable[str]) -> Array:
    """These signals side by side, as row × name."""
    return np.column_stack([signals[name] for name in names])


def gather(samples: Sequence[Mapping[str, Any]]) -> Signals:
    """Stack samples into signals, or several sets of signals along a new first axis."""
    return {name: np.array([sample[name] for sample in samples]) for name in samples[0]}


def rms(values: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
