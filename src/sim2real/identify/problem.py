"""What every fit is: unknowns with priors, windows of measurements, and a way to predict them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.identify.prior import Unknown

Advance = Callable[..., None]  # shows that work goes on, perhaps with a `remark`
Predict = Callable[[Signals, Array], Array]
STILL = 0.1  # of a signal's usual motion: windows that move less do not set its error scale
OUTLIER = 3.0  # times the median window's error, beyond which a window loses weight
FEWEST_INDEPENDENT = 6  # errors in a window


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A least-squares problem, which `solve` takes.

    Attributes:
        unknowns: What to estimate, by name.
        measured: Window × signal × sample, with NaN for what was not measured. A row of a table
            is a window of one sample.
        predict: Takes each unknown's value in each trial, and the starts as trial × window × state.
            It gives trial × window × signal × sample, with NaN where a simulation diverged.
        noise: For each signal, the smallest RMS error that it can show.
        states: How many numbers set a window's start. Each is an offset from the start that was
            measured, in units of its likely error.
        runs: Which run each window is from. Windows are in order of time.
        rough: A faster, less exact `predict` with about the same derivatives.
    """

    unknowns: Mapping[str, Unknown]
    measured: Array
    predict: Predict
    noise: Array
    states: int = 0
    runs: Array | None = None
    rough: Predict | None = None

    def predicted(self, values: Mapping[str, float], rough: bool = False) -> Array:
        """The prediction for one set of values, from the measured starts."""
        predict = self.rough if rough and self.rough else self.predict
        trial = {name: np.array([value]) for name, value in values.items()}
        return predict(trial, np.zeros((1, len(self.measured), self.states)))[0]

    def usual_variances(self, residuals: Array) -> Array:
        """σ² of each signal, as a `Loss` takes it. NaN is a simulation that diverged."""
        residuals = np.where(np.isnan(self.measured), 0, np.nan_to_num(residuals, nan=1e6))
        return Loss(self, residuals).variances


class Loss:
    """Turns residuals into χ², with scales that are taken from the residuals at one point.

    A window in which a signal has n samples, whose mean square residual is v, costs

        (n / m) · ρ(v / σ²),    with ρ(u) = u up to k², and k²·(1 + log(u / k²)) beyond.

    σ is that signal's median error where it moves, and k is `OUTLIER`, so a window in which
    something else happened cannot decide the fit. A model's error lasts for many samples, so m of
    them count as one: m = (1 + c) / (1 − c), where c correlates each residual with the next.
    """

    def __init__(self, problem: Problem, residuals: Array) -> None:
        self._counts = np.isfinite(problem.measured).sum(axis=2)
        mean_squares = self.mean_squares(residuals)
        motions = self.mean_squares(np.nan_to_num(changes(problem.measured)))
        moves = (self._counts > 0) & (motions >= STILL**2 * motions.mean(axis=0))
        usual = np.ma.median(np.ma.masked_where(~moves, mean_squares), axis=0).filled(0)
        self.variances = np.maximum(usual, np.square(problem.noise))  # σ², of each signal
        scaled = residuals / np.sqrt(self._scales(mean_squares))[..., None]
        lasting = (scaled[..., 1:] * scaled[..., :-1]).sum(axis=(0, 2))
        correlation = np.clip(lasting / (np.square(scaled).sum(axis=(0, 2)) + 1), 0, 0.9999)
        most = max(self._counts.max() / FEWEST_INDEPENDENT, 1)
        self._alike = np.minimum((1 + correlation) / (1 - correlation), most)
        self.samples = self._counts / self._alike  # independent ones, as window × signal

    def mean_squares(self, residuals: Array) -> Array:
        return np.square(residuals).sum(axis=-1) / np.maximum(self._counts, 1)

    def costs(self, residuals: Array) -> Array:
        """The χ² of each window and signal."""
        ratios, most = self.mean_squares(residuals) / self.variances, OUTLIER**2
        robust = np.minimum(ratios, most) + most * np.log(np.maximum(ratios / most, 1))
        return self.samples * robust

    def total(self, residuals: Array) -> Array:
        """The χ² of all windows and signals together."""
        return self.costs(residuals).sum(axis=(-2, -1))

    def weights(self, residuals: Array) -> Array:
        """Of each window and signal: near `residuals`, χ² changes as Σ (weight · residual)²."""
        return 1 / np.sqrt(self._alike * self._scales(self.mean_squares(residuals)))

    def _scales(self, mean_squares: Array) -> Array:
        return np.maximum(self.variances, mean_squares / OUTLIER**2)


def changes(samples: Array) -> Array:
    """Each sample of a window minus the window's first measured sample."""
    first = np.isfinite(samples).argmax(axis=-1, keepdims=True)
    return samples - np.take_along_axis(samples, first, axis=-1)
