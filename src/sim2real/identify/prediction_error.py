"""Makes a least-squares problem sound under feedback, by the prediction-error method.

A controller answers each disturbance, so its commands are correlated with the errors of an
open-loop replay. Least squares then bends the model to explain the disturbances by the commands.
But a command cannot depend on what is new in a later reading. So the errors e get a model of their
own, in which each signal's error follows from the recent errors of all the signals:

    e[t] = A₁·e[t−1] + … + Aₙ·e[t−n] + innovation[t]

and only the innovations are minimised. The matrices are fitted anew for each trial. They also take
up the error of a window's start, so starts need not be fitted.
"""

from dataclasses import replace

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.identify.problem import Problem

ORDER = 8  # n, in samples
SAMPLES_A_COEFFICIENT = 10  # at least; with fewer, the order is lower
RIDGE = 1e-9


def one_step_ahead(problem: Problem) -> Problem:
    """The same problem, in which each sample is predicted with the help of those before it."""
    _, signals, samples = problem.measured.shape
    count = np.isfinite(problem.measured).any(axis=1).sum()
    order = max(min(ORDER, samples // 2, count // (SAMPLES_A_COEFFICIENT * signals)), 1)

    def predict(trials: Signals, starts: Array) -> Array:
        open_loop = problem.predict(trials, np.zeros((*starts.shape[:2], problem.states)))
        errors = (problem.measured - open_loop) / problem.noise[:, None]
        expected = np.array([_expected(each, order) for each in errors])
        return open_loop[..., order:] + expected * problem.noise[:, None]

    measured = problem.measured[..., order:]
    return replace(problem, measured=measured, predict=predict, states=0, rough=None)


def _expected(errors: Array, order: int) -> Array:
    """The part of each error that the last few explain. Both are window × signal × sample."""
    windows, signals, samples = errors.shape
    # A sensor that is slower than its log keeps its last error.
    newest = np.maximum.accumulate(np.isfinite(errors) * np.arange(samples), axis=-1)
    held = np.nan_to_num(np.take_along_axis(errors, newest, axis=-1))
    past = np.concatenate([held[..., order - age : -age] for age in range(1, order + 1)], axis=1)
    past = past.transpose(0, 2, 1).reshape(-1, order * signals)
    # A window in which the replay went far astray must not decide the model of the others.
    sizes = np.square(held).mean(axis=(1, 2))
    weights = np.repeat(1 / (sizes + np.median(sizes) + RIDGE), samples - order)[:, None]
    expected = np.zeros((windows, signals, samples - order))
    for signal in range(signals):
        present = errors[:, signal, order:].ravel()
        known = np.isfinite(present)
        weighted = (weights * past)[known].T
        gram = weighted @ past[known]
        gram += RIDGE * np.diag(np.diag(gram) + 1)
        coefficients = np.linalg.solve(gram, weighted @ present[known])
        expected[:, signal] = (past @ coefficients).reshape(windows, -1)
    return expected
