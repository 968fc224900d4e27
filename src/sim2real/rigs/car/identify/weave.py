"""The period of a weave, and what it says about the loop that causes it."""

import math

import numpy as np
import scipy

from sim2real import Array

STEP = 0.02  # s
SHORTEST, LONGEST = 0.25, 4.0  # s
REGULAR = 0.2  # the least correlation of a weave with itself one period later


def find_weave(seconds: Array, error: Array) -> dict[str, float] | None:
    """The heading loop is an integrator behind a delay τ, which oscillates with period 4τ.

    Its gain follows from how fast the oscillation dies away. None if there is no weave.
    """
    known = np.isfinite(error)
    if known.sum() < 20 or (length := np.ptp(seconds[known])) < 6 * SHORTEST:
        return None
    grid = np.arange(seconds[known][0], seconds[known][-1], STEP)
    even = np.interp(grid, seconds[known], error[known])
    even = np.clip(even, *np.quantile(even, [0.02, 0.98]))  # a corner must not outweigh the rest
    drift = scipy.signal.butter(2, 0.6 / LONGEST, "highpass", fs=1 / STEP, output="sos")
    even = scipy.signal.sosfiltfilt(drift, even - even.mean())
    lags = np.arange(round(min(LONGEST, length / 2.5) / STEP))
    likeness = scipy.signal.correlate(even, even)[len(even) - 1 + lags] / (len(even) - lags)
    if likeness[0] < 1e-12:
        return None
    likeness /= likeness[0]
    peaks, _ = scipy.signal.find_peaks(likeness, height=REGULAR, prominence=REGULAR)
    peaks = [each for each in peaks if each * STEP >= SHORTEST and likeness[:each].min() < 0]
    if not peaks:
        return None
    before, top, after = likeness[peaks[0] - 1 : peaks[0] + 2]
    period = STEP * (peaks[0] + (before - after) / (2 * (before - 2 * top + after)))
    pole = complex(math.log(min(top, 1)), math.tau) / period  # a root of s + K·exp(−sτ)
    delay = math.atan2(pole.imag, -pole.real) / pole.imag
    gain = abs(pole) * math.exp(pole.real * delay)
    margin = math.pi / (2 * delay) / gain
    return {"period": float(period), "loop_delay": float(period / 4), "gain_margin": margin}
