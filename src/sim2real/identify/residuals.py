"""Each window's residuals, after its start has been fitted."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import scipy

from sim2real.core.signals import Array
from sim2real.identify.problem import Problem
from sim2real.identify.solver import Solver


class WindowResiduals:
    """The residuals at fixed values. A window's signals lie end to end, in units of `noise`.

    Args:
        rounds: How many solver rounds to spend on the starts, before a last linear correction.

    Attributes:
        errors: Window × sample, with 0 for what was not measured.
        by_start: The prediction's derivatives, as window × sample × state.
    """

    def __init__(self, problem: Problem, values: Mapping[str, float], rounds: int = 0) -> None:
        def predict(_: object, starts: Array) -> Array:
            return problem.predict({n: np.full(len(starts), v) for n, v in values.items()}, starts)

        solver = Solver(replace(problem, unknowns={}, predict=predict, rough=None))
        if problem.states:
            solver.descend(rounds=rounds)
            solver.linearise([])
        self._noise, self.starts = problem.noise[:, None], solver.starts
        self.known = np.isfinite(problem.measured).reshape(len(solver.starts), -1)
        derivatives = solver.derivatives / self._noise[..., None]
        self.by_start = derivatives.reshape(*self.known.shape, problem.states)
        ridge = 0.01 * np.eye(problem.states)  # for a start that changes nothing
        self._to_start = np.linalg.solve(self.by_start.mT @ self.by_start + ridge, self.by_start.mT)
        self.errors = self.of(solver.residuals)

    @property
    def rms(self) -> Array:
        """Each window's RMS error."""
        freedom = np.maximum(self.known.sum(axis=1) - self.by_start.shape[2], 1)
        return np.sqrt(np.square(self.errors).sum(axis=1) / freedom)

    def white_noise(self, window: int) -> float:
        """The variance of the part of one window's errors that is new in each sample."""
        return noise_variance(self.errors[window, None])

    def of(self, changes: Array) -> Array:
        """The part of some changes (window × signal × sample) that no change of start explains."""
        scaled = np.where(self.known, (changes / self._noise).reshape(self.known.shape), 0)
        return self.unexplained(scaled[..., None])[..., 0]

    def unexplained(self, shapes: Array) -> Array:
        """The same for window × sample × any, in the units of `errors`."""
        return shapes - self.by_start @ (self._to_start @ shapes)

    def multiple_of(self, disturbance: Array) -> float:
        """The multiple of this disturbance that, with white noise, best explains the errors.

        The two are told apart by their roughness, in which white noise stands out.
        """

        def size_and_roughness(errors: Array) -> Array:
            errors = np.where(self.known, errors, np.nan)
            return np.array([np.nanmean(np.square(np.diff(errors, order))) for order in (0, 3)])

        white = np.random.default_rng(0).standard_normal(disturbance.shape) * self._noise
        causes = np.column_stack(
            [size_and_roughness(self.of(each)) for each in (white, disturbance)]
        )
        return math.sqrt(scipy.optimize.nnls(causes, size_and_roughness(self.errors))[0][1])


def noise_variance(errors: Array) -> float:
    """The variance of the white noise in errors. Its third differences have 20 times as much."""
    rough = np.diff(errors, 3)
    rough = np.abs(rough[np.isfinite(rough)])
    return float((1.48 * np.median(rough)) ** 2 / 20) if len(rough) else 0.0
