"""Aligns a clip with its bag in time, by correlating its offset with the IR centroid."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from sim2real import Array, UserError

STEP = 0.01  # s
IR_SPAN = 0.018  # m either way, beyond which the IR centroid no longer follows the offset
LEAST_OVERLAP = 0.5  # of the shorter one
UNRELATED, SURE = 0.4, 0.7  # correlations
CLEAR_LEAD = 1.5  # times the best lag's misfit, that every other peak must have


@dataclass(frozen=True)
class Alignment:
    lag: float  # s into the clip at which the bag starts
    correlation: float
    runner_up: float  # the best at any other peak, such as one weave earlier or later
    sure: bool


def align(video_seconds: Array, offset: Array, bag_seconds: Array, centroid: Array) -> Alignment:
    video = _resampled(video_seconds, np.clip(offset, -IR_SPAN, IR_SPAN) / IR_SPAN)
    bag = _resampled(bag_seconds, centroid)[::-1]

    def sums(video_power: int, bag_power: int) -> Array:
        """Over the samples that both know, at every lag."""
        powers = (video, video_power), (bag, bag_power)
        return signal.fftconvolve(*(np.where(np.isfinite(x), x**power, 0) for x, power in powers))

    count = np.maximum(sums(0, 0), 1)
    mean_video, mean_bag = sums(1, 0) / count, sums(0, 1) / count
    spreads = (sums(2, 0) / count - mean_video**2) * (sums(0, 2) / count - mean_bag**2)
    correlations = (sums(1, 1) / count - mean_video * mean_bag) / np.sqrt(np.maximum(spreads, 1e-6))
    correlations[count < max(LEAST_OVERLAP * count.max(), 1 / STEP)] = 0
    peaks = signal.find_peaks(correlations, prominence=0.1)[0]
    best, runner_up, *_ = [*sorted(correlations[peaks].tolist(), reverse=True), 0.0, 0.0]
    if best < UNRELATED:
        raise UserError(
            "the clip and the bag do not match at any lag: check that they are of the same run, "
            "and that --front is not the wrong way round"
        )
    lag = float((peaks[correlations[peaks].argmax()] - len(bag) + 1) * STEP)
    sure = best >= SURE and 1 - runner_up >= CLEAR_LEAD * (1 - best)
    return Alignment(lag, best, runner_up, sure)


def _resampled(seconds: Array, values: Array) -> Array:
    return np.interp(np.arange(0, seconds[-1], STEP), seconds, values)
