"""Tells from a log at which angle a pendulum hangs, so that a wrong zero can be questioned.

Wherever its zero is, a pendulum φ on a moving joint α obeys

    φ̈ = −k·sin(φ − φ₀) − c·α̈·cos(φ − φ₀) − b·φ̇

which is linear in sin φ, cos φ, α̈·sin φ, α̈·cos φ and φ̇. Least squares gives the stiffness k and
the angle φ₀ at which it hangs, whether it swings freely or is balanced.
"""

import numpy as np

from sim2real.core.signals import Array

WINDOW = 0.12  # s over which both sides are averaged, as second differences are noisy
LONGEST_TICK = 0.06  # s, beyond which a swing is not resolved
MOST_SAMPLES = 100_000
WEAKEST = 20.0  # 1/s², the k of a pendulum of half a metre, and so too little for one on a desk
SLOWEST_SWING = 80.0  # 1/s², below which a motion is taken to be forced
SMALL = np.radians(15)
STILL = 0.02  # rad
GOOD_FIT = 0.7  # of the variance
ENTANGLED = 0.98  # of the angle's variance, which if α̈ explains it hides gravity's part


def hanging_angle(seconds: Array, angle: Array, carrier: Array) -> float | None:
    """φ₀ within ±π, or None if the log cannot tell. Both angles are unwrapped."""
    centre = float(np.median(angle))
    near_top = abs(_wrapped(centre)) > np.pi - SMALL
    carried = np.ptp(carrier) > 2 * STILL
    if np.ptp(angle) < STILL:  # nothing stays upright with no help
        return _wrapped(centre) if near_top and not carried else None
    if not (terms := _terms(seconds, angle - centre, carrier)):
        return None
    acceleration, gravity, drive, friction = terms
    weights, explained = _regress(acceleration, [*gravity, *drive, friction])
    held = carried and np.quantile(np.abs(angle - centre), 0.95) < SMALL
    # What a balanced pendulum does looks like one of these: it leans slowly with the joint's
    # acceleration and has no swing of its own, or it is drawn back too gently for gravity.
    entangled = _regress(gravity[0], [*drive, gravity[1]])[1] > ENTANGLED
    slow = -_regress(acceleration, gravity)[0][0] < SLOWEST_SWING
    weak = explained > GOOD_FIT and np.hypot(weights[0], weights[1]) < WEAKEST
    if held and abs(_wrapped(centre)) < SMALL and (slow if entangled else weak):
        return _wrapped(centre + np.pi)
    if entangled or weak or explained < GOOD_FIT:
        return None
    if held and near_top and explained - _regress(acceleration, [*gravity, friction])[1] < 0.01:
        return None  # the joint's motion tells nothing, and a balanced pendulum wobbles too
    return _wrapped(centre + np.arctan2(weights[1], -weights[0]))


def _terms(
    seconds: Array, angle: Array, carrier: Array
) -> tuple[Array, list[Array], list[Array], Array] | None:
    """φ̈, and the terms of gravity, of the drive and of friction, all averaged alike."""
    tick = max(float(np.median(np.diff(seconds))), WINDOW / 24)
    count = min(int(seconds[-1] / tick), MOST_SAMPLES)
    if tick > LONGEST_TICK or count * tick < 8 * WINDOW:
        return None
    grid = tick * np.arange(count)
    window = np.hanning(round(WINDOW / tick) + 2)

    def averaged(values: Array) -> Array:
        return np.convolve(values, window / window.sum(), "valid")

    swing, base = np.interp(grid, seconds, angle), np.interp(grid, seconds, carrier)
    after = np.clip(np.searchsorted(seconds, grid), 1, len(seconds) - 1)
    paused = seconds[after] - seconds[after - 1] > 4 * tick
    usable = averaged(paused[:-2] | paused[1:-1] | paused[2:]) == 0
    if usable.sum() * tick < 6 * WINDOW:
        return None
    gravity = [np.sin(swing[1:-1]), np.cos(swing[1:-1])]
    drive = [np.diff(base, 2) / tick**2 * each for each in gravity]
    return (
        averaged(np.diff(swing, 2) / tick**2)[usable],
        [averaged(each)[usable] for each in gravity],
        [averaged(each)[usable] for each in drive],
        averaged(np.gradient(swing, tick)[1:-1])[usable],
    )


def _regress(target: Array, terms: list[Array]) -> tuple[Array, float]:
    """The weights, and the share of the variance that they explain."""
    matrix = np.column_stack(terms)
    weights = np.linalg.lstsq(matrix, target, rcond=None)[0]
    return weights, float(1 - np.var(target - matrix @ weights) / max(np.var(target), 1e-12))


def _wrapped(angle: float) -> float:
    return float((angle + np.pi) % (2 * np.pi) - np.pi)
