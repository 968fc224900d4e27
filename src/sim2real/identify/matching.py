"""Holds the simulator to what policies really did: their scores, and how they oscillated.

This is the method of simulated moments. In each generation, every simulated episode draws its own
parameters z from a Gaussian. Regressing a trial's statistics on z gives their mean m, Jacobian J
and scatter, averaged over that Gaussian, so a cliff becomes a slope. A Gauss-Newton step on

    χ² = Σ weight · (real − m − J·δ)² + the prior's

then gives the next Gaussian. The policy is in the loop, so feedback cannot bias the answer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.identify.fit import Estimate, Fit
from sim2real.identify.fitting import IDENTIFIED, fitting_of
from sim2real.identify.held_out import POOR, HeldOut
from sim2real.identify.jacobian import bounded_step
from sim2real.identify.oscillation import mean_of_known
from sim2real.identify.posterior import DRAWS
from sim2real.identify.prior import Prior, Unknown
from sim2real.identify.problem import Advance
from sim2real.identify.trials import Episodes, Trial, simulate
from sim2real.rig.curriculum import WHOLE_UNIT
from sim2real.rig.declaration import Rig

GENERATIONS, REMEMBERED = 5, 3  # and how many of the last are regressed on
FEWEST_EPISODES, EPISODES_AN_UNKNOWN = 72, 3  # of each trial, in a generation
POOL = 2048  # sets of values, from which the episodes draw
# The prior's standard deviations, in coordinates in which a parameter's range is ±1: of one that
# the first step did not fit, and the least of one that it did, if its replay was rough.
UNFITTED, FITTED = 0.7, 0.15
ROUGH = 0.2  # of a signal's motion, left unexplained; a real pendulum's replay leaves 0.21
LEAST_BIAS = 0.05  # of `FITTED`, however good that replay was
LONGEST_STEP = 4.0  # standard deviations of the last generation
SHRINKING = 0.6  # of the way from one generation's covariance to the posterior's
# No model is taken to be more exact than this, as a fraction of a statistic's scale.
SCORE_ERROR, MOTION_ERROR = 0.02, 0.1
SCORE_WEIGHT = 3.0  # it is what matters, and is one statistic among a hundred
NEGLIGIBLE = 1e-3  # of a signal's largest amplitude
INFORMED = 0.8  # of its prior's standard deviation: a parameter that narrows less is left alone


def matched(
    rig: Rig, trials: Sequence[Trial], prior: Params, first: Fit, source: str, advance: Advance
) -> dict[str, Estimate]:
    """New estimates of the parameters that the first step fitted, or that the trials show.

    Args:
        prior: The params before any fit.
        first: The fit of the same runs' logged commands, which serves as the prior here.
    """
    params = first.applied_to(prior).believed()
    if not (unknowns := _unknowns(rig, prior, first)):
        return {}
    space, scales = Prior(unknowns), _Scales.of(trials)
    start = _first_covariance(space, first)
    precision, point, covariance = np.linalg.inv(start), np.zeros(space.size), start
    count, rng = max(FEWEST_EPISODES, EPISODES_AN_UNKNOWN * space.size), np.random.default_rng(0)
    played: list[list[Episodes]] = []
    for generation in range(GENERATIONS):
        advance(remark=f"matching the policies' runs, {generation + 1} of {GENERATIONS}")
        pool = space.values(rng.multivariate_normal(point, covariance, POOL))
        truth = params.replacing({name: _drawn_from(values) for name, values in pool.items()})
        played.append(simulate(rig, trials, params, truth, count, generation, advance))
        recent = zip(trials, zip(*played[-REMEMBERED:], strict=True), strict=True)
        lines = [_Linearised.of(trial, each, space, point, scales) for trial, each in recent]
        step, information = _step(lines, precision, point, space.bounds - point)
        reach = float(np.sqrt(step @ np.linalg.solve(covariance, step)))
        point = point + step * min(1, LONGEST_STEP / max(reach, 1e-9))
        posterior = np.linalg.inv(precision + information)
        covariance = covariance + SHRINKING * (posterior - covariance)

    spread, before = np.sqrt(np.diag(posterior)), np.sqrt(np.diag(start))
    is_shown = (spread < INFORMED * before) | (np.abs(point) > before)
    is_shown |= [name in first.estimates and first.estimates[name].is_written for name in unknowns]
    ends = point + 1.96 * np.outer([-1, 1], spread)
    draws = rng.multivariate_normal(np.zeros(space.size), posterior, DRAWS // 2)
    draws = np.clip(point + np.vstack([draws, -draws]), *ends)
    values, limits, drawn = map(space.values, (point, ends, draws))
    return {
        name: Estimate(
            value=float(values[name]),
            low=float(limits[name][0]),
            high=float(limits[name][1]),
            source=source,
            identified=(is_narrow := bool(np.ptp(limits[name]) < 2 * unknown.resolution)),
            together=not is_narrow,
            draws=tuple(drawn[name].tolist()),
        )
        for (name, unknown), shown in zip(unknowns.items(), is_shown, strict=True)
        if shown
    }


def _unknowns(rig: Rig, prior: Params, first: Fit) -> dict[str, Unknown]:
    """All that may vary, but for what the first step measured directly."""
    written = {name: each for name, each in first.estimates.items() if each.is_written}
    unknowns = {}
    for name in dict.fromkeys([*(fitting_of(rig).free or prior.varying), *written]):
        found, unknown = written.get(name), Unknown.near(prior, name, IDENTIFIED)
        is_open = found.draws if found else True
        if is_open and unknown.low < unknown.high and prior.parameters[name].unit != WHOLE_UNIT:
            guess = found.value if found else unknown.guess
            low, high = min(unknown.low, guess), max(unknown.high, guess)
            unknowns[name] = replace(unknown, guess=guess, low=low, high=high)
    return unknowns


def _first_covariance(space: Prior, first: Fit) -> Array:
    """That of the first step's draws, widened since feedback may have biased it.

    The bias grows with the power of what a replay leaves unexplained. Where that is little, the
    replay is far better evidence than the statistics of a few runs.
    """
    unexplained = first.held_out.unexplained if isinstance(first.held_out, HeldOut) else POOR
    bias = FITTED * (1 if unexplained >= ROUGH else max((unexplained / POOR) ** 2, LEAST_BIAS))
    written = {name: each.draws for name, each in first.estimates.items() if each.is_written}
    fitted = {name: draws for name, draws in written.items() if name in space.unknowns}
    draws = np.array([space.moved(np.zeros(space.size), values) for values in _rows(fitted)])
    least = np.diag([bias**2 if name in fitted else UNFITTED**2 for name in space.names])
    covariance = least + (np.cov(draws.T) if fitted else 0)
    cut = np.minimum(UNFITTED / np.sqrt(np.diag(covariance)), 1)
    return covariance * np.outer(cut, cut)


def _rows(columns: Mapping[str, Sequence[float] | Array]) -> list[dict[str, float]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False)]


def _drawn_from(values: Array) -> dict[str, object]:
    """A parameter's entry. Each world takes the same one of every parameter's `draws`."""
    ends = float(values.min()), float(values.max())
    return {"value": float(np.median(values)), "range": ends, "draws": tuple(values.tolist())}


@dataclass(frozen=True)
class _Scales:
    """The sizes of the real runs' score and signals, by which statistics lose their units."""

    score: float
    signals: Array

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "_Scales":
        scores = np.nan_to_num(np.concatenate([trial.scores for trial in trials]))
        amplitudes = mean_of_known(np.concatenate([trial.motions for trial in trials])[..., 1:])
        signals = np.nan_to_num(amplitudes).max(axis=1)
        return cls(np.abs(scores).max() or 1.0, np.where(signals > 0, signals, np.nan))

    def statistics(self, scores: Array, motions: Array) -> Array:
        """Run × statistic: the score; each signal's mean, and its scatter; and log amplitudes."""
        motions = motions / self.signals[:, None]
        means, count = motions[..., 0], np.isfinite(motions[..., 0]).sum(axis=0)
        correction = np.sqrt(count / np.where(count > 1, count - 1, np.nan))
        scatter = np.abs(means - mean_of_known(means)) * correction
        amplitudes = np.log(motions[..., 1:] + NEGLIGIBLE).reshape(len(motions), -1)
        return np.column_stack([scores / self.score, means, scatter, amplitudes])


@dataclass(frozen=True)
class _Linearised:
    """One trial's statistics near a point. Arrays have an entry for each, with the score first.

    Attributes:
        misses: Real less simulated, or NaN where either is unknown.
        slopes: Statistic × coordinate.
        chance: The variance of a miss if the simulator were right.
        shares: 1 over the number of statistics that say the same.
        doubt: The covariance of the slopes of a statistic whose `chance` is 1.
    """

    misses: Array
    slopes: Array
    chance: Array
    shares: Array
    doubt: Array

    @classmethod
    def of(
        cls, trial: Trial, played: Sequence[Episodes], space: Prior, point: Array, scales: _Scales
    ) -> "_Linearised":
        drawn = [row for each in played for row in _rows({n: each.values[n] for n in space.names})]
        offsets = np.array([space.moved(point, row) for row in drawn]) - point
        offsets[:, [name in trial.known for name in space.names]] = 0
        simulated = np.vstack([scales.statistics(each.scores, each.motions) for each in played])
        usual = mean_of_known(simulated, fewest=len(simulated) // 2)
        simulated = np.nan_to_num(simulated - usual)
        inputs = np.column_stack([np.ones(len(offsets)), offsets])
        inverse = np.linalg.pinv(inputs.T @ inputs, hermitian=True)
        coefficients = inverse @ inputs.T @ simulated
        scatter = np.square(simulated - inputs @ coefficients).sum(axis=0)
        scatter /= len(inputs) - inputs.shape[1]

        real = scales.statistics(trial.scores, trial.motions)
        runs = np.maximum(np.isfinite(real).sum(axis=0), 1)
        misses = mean_of_known(real) - usual - coefficients[0]
        unit = (simulated / (np.linalg.norm(simulated, axis=0) + 1e-12) * np.isfinite(misses))[
            :, 1:
        ]
        shares = np.r_[SCORE_WEIGHT, 1 / np.maximum(np.square(unit.T @ unit).sum(axis=0), 1)]
        doubt = inverse[1:, 1:] * len(trial.scores)
        return cls(misses, coefficients[1:].T, scatter / runs, shares, doubt)


def _step(
    lines: Sequence[_Linearised], precision: Array, point: Array, room: Array
) -> tuple[Array, Array]:
    """The Gauss-Newton step, and the curvature of χ² that the trials add to the prior's.

    What a statistic still misses by after the step, beyond chance, is the model's own error. It
    lowers that statistic's weight, so one that no parameter can match does not decide the fit.
    """
    misses, slopes, chance, shares = (
        np.array([getattr(line, name) for line in lines])
        for name in ("misses", "slopes", "chance", "shares")
    )
    least = np.square(np.r_[SCORE_ERROR, np.full(misses.shape[1] - 1, MOTION_ERROR)])
    model_error = least
    for _ in range(8):
        weights = np.isfinite(misses) * shares / (chance + model_error)
        curvature = np.einsum("ts,tsi,tsj->ij", weights, slopes, slopes, optimize=True)
        gradient = np.einsum("ts,tsi->i", weights * np.nan_to_num(misses), slopes)
        step = bounded_step(curvature + precision, gradient - precision @ point, *room)
        model_error = np.fmax(mean_of_known(np.square(misses - slopes @ step) - chance), least)
    # Slopes that are only the regression's own noise would pass for information.
    noise = sum(
        (w * line.chance).sum() * line.doubt for w, line in zip(weights, lines, strict=True)
    )
    sizes, axes = np.linalg.eigh(curvature - noise)
    return step, (axes * np.maximum(sizes, 0)) @ axes.T
