"""A problem linearised about one point, with the windows' starts eliminated.

For one window, let e be its weighted residuals, s its start, and J and S the Jacobians of its
weighted prediction by the coordinates and by the start. A step δ, with a start change Δ, leaves

    ‖e − J·δ − S·Δ‖² + ‖s + Δ‖²

A start affects only its own window, so the best Δ is known for any δ:

    Δ = (SᵀS + I)⁻¹ · (Sᵀ(e − J·δ) − s)

What remains is δᵀHδ − 2·gᵀδ and a constant, with the curvature H and the gradient g below.
"""

from functools import cached_property

import numpy as np
import scipy

from sim2real.core.signals import Array

CROSS_TALK = 0.01  # the fraction of a perturbation's χ² in a signal that is negligible


class Jacobian:
    """The linearised problem. Residuals may have leading axes, such as one for trials.

    Args:
        by_point, by_start: Derivatives, as window × signal × sample × coordinate or state.
        weights: Of each window and signal.
    """

    def __init__(self, by_point: Array, by_start: Array, weights: Array) -> None:
        self._weights = weights[..., None]
        windows, signals, samples, _ = by_point.shape
        self._by_point, self._by_start = (
            (each * self._weights[..., None]).reshape(windows, signals * samples, each.shape[-1])
            for each in (by_point, by_start)
        )
        states = by_start.shape[-1]
        self._start_inverse = np.linalg.inv(self._by_start.mT @ self._by_start + np.eye(states))

    @cached_property
    def curvatures(self) -> Array:
        """Each window's H = JᵀJ − JᵀS·(SᵀS + I)⁻¹·SᵀJ."""
        coupling = self._by_start.mT @ self._by_point
        return self._by_point.mT @ self._by_point - coupling.mT @ self._start_inverse @ coupling

    @cached_property
    def curvature(self) -> Array:
        return self.curvatures.sum(axis=0)

    def gradients(self, residuals: Array, starts: Array) -> Array:
        """Each window's g = Jᵀ(e − S·Δ), with the Δ of no step."""
        errors = self._weighted(residuals)
        left = errors - self._by_start @ self._start_changes(errors, starts)
        return (self._by_point.mT @ left)[..., 0]

    def after(self, residuals: Array, starts: Array, step: Array) -> tuple[Array, Array]:
        """The starts s + Δ and the residuals that a step would leave, in the linear problem."""
        errors = self._weighted(residuals) - self._by_point @ step[..., None, :, None]
        changes = self._start_changes(errors, starts)
        left, shape = errors - self._by_start @ changes, errors.shape[:-2] + residuals.shape[-2:]
        return starts + changes[..., 0], left.reshape(shape) / self._weights

    def _weighted(self, residuals: Array) -> Array:
        return (residuals * self._weights).reshape(*residuals.shape[:-2], -1, 1)

    def _start_changes(self, errors: Array, starts: Array) -> Array:
        return self._start_inverse @ (self._by_start.mT @ errors - starts[..., None])


def bounded_step(curvature: Array, gradient: Array, lowest: Array, highest: Array) -> Array:
    """Minimises δᵀHδ − 2·gᵀδ within bounds. With H = LLᵀ, that is least squares of Lᵀδ − L⁻¹g."""
    step, free = np.zeros(len(gradient)), highest > lowest
    if free.any():
        sizes, axes = np.linalg.eigh(curvature[np.ix_(free, free)])
        roots = np.sqrt(np.maximum(sizes, 1e-14 * sizes.max() + 1e-12))  # rounding may leave it < 0
        root, target = axes * roots, axes.T @ gradient[free] / roots
        limits = lowest[free], highest[free]
        step[free] = scipy.optimize.lsq_linear(root.T, target, limits, method="bvls").x
    return step


def column_groups(columns: Array, sensitivities: Array) -> list[list[int]]:
    """Groups of columns that one simulation can perturb, as they move different signals.

    This is the grouping of Curtis, Powell and Reid. On an arm, a servo's gain hardly moves any
    joint but its own, so all the gains take one simulation.

    Args:
        sensitivities: The χ² that perturbing each column causes in each signal. NaN keeps it alone.
    """

    def is_clear(batch: list[int]) -> bool:
        own = sensitivities[batch]
        others = ((own.sum(axis=0) - own) * is_moved(own)).sum(axis=1)
        return bool((others < 2 * CROSS_TALK * own.sum(axis=1)).all())

    batches: list[list[int]] = []
    for column in columns[np.argsort(-sensitivities[columns].sum(axis=1), kind="stable")]:
        batch = next((each for each in batches if is_clear([*each, column])), None)
        batch.append(column) if batch else batches.append([column])
    return batches


def is_moved(sensitivities: Array) -> Array:
    return sensitivities > CROSS_TALK * sensitivities.sum(axis=-1, keepdims=True)
