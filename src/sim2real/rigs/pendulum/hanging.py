"""Estimates from a log the angle at which the pendulum hangs, to catch a wrong zero.

Wherever its zero is, a pendulum φ on a moving joint α obeys

    φ̈ = −k·sin(φ − φ₀) − c·α̈·cos(φ − φ₀) − b·φ̇

which is linear in sin φ, cos φ, α̈·sin φ, α̈·cos φ and φ̇. Least squares gives the stiffness k and
the angle φ₀ at which it hangs, whether it swings freely or is balanced.
"""

import numpy as np

from sim2real import Array, Signals

WINDOW = 0.12  # s over which both sides are averaged, as second differences are noisy
LONGEST_TICK = 0.06  # s, beyond which a swing is not resolved
MOST_SAMPLES = 100_000
WEAKEST = 20.0  # 1/s², the k of a pendulum of half a metre, and so too little for one on a desk
SLOWEST_SWING = 80.0  # 1/s², below which a motion is taken to be forced
SMALL = np.radians(15)
STILL = 0.02  # rad
GOOD_FIT = 0.7  # of the variance
COLLINEAR = 0.98  # if α̈ explains this share of the angle's variance, gravity's part is hidden
WRONG_ZERO = 0.35  # rad


def detect_zero(log: Signals) -> str | float | None:
    """What the log reads when the pendulum hangs, or None if that is about 0 or does not show."""
    arm = log.get("arm", np.zeros_like(log["time"]))
    angle = hanging_angle(log["time"], log["pendulum"], arm)
    if angle is None or abs(angle) < WRONG_ZERO:
        return None
    return "upright" if abs(angle) > np.pi - WRONG_ZERO else angle


def hanging_angle(seconds: Array, angle: Array, arm: Array) -> float | None:
    """φ₀ within ±π, or None if the log cannot tell. Both angles are unwrapped."""
    centre = float(np.median(angle))
    near_top = abs(_wrapped(centre)) > np.pi - SMALL
    arm_moves = np.ptp(arm) > 2 * STILL
    if np.ptp(angle) < STILL:  # nothing stays upright with no help
        return _wrapped(centre) if near_top and not arm_moves else None
    if not (terms := _terms(seconds, angle - centre, arm)):
        return None
    acceleration, gravity, drive, friction = terms
    weights, explained = _regress(acceleration, [*gravity, *drive, friction])
    held = arm_moves and np.quantile(np.abs(angle - centre), 0.95) < SMALL
    # What a balanced pendulum does looks like one of these: it leans slowly with the joint's
    # acceleration and has no swing of its own, or it is drawn back too gently for gravity.
    collinear = _regress(gravity[0], [*drive, gravity[1]])[1] > COLLINEAR
    slow = -_regress(acceleration, gravity)[0][0] < SLOWEST_SWING
    weak = explained > GOOD_FIT and np.hypot(weights[0], weights[1]) < WEAKEST
    if held and abs(_wrapped(centre)) < SMALL and (slow if collinear else weak):
        return _wrapped(centre + np.pi)
    if collinear or weak or explained < GOOD_FIT:
        return None
    if held and near_top and explained - _regress(acceleration, [*gravity, friction])[1] < 0.01:
        return None  # the joint's motion tells nothing, and a balanced pendulum wobbles too
    return _wrapped(centre + np.arctan2(weights[1], -weights[0]))


def _terms(
    seconds: Array, angle: Array, arm: Array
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

    swing, base = np.interp(grid, seconds, angle), np.interp(grid, seconds, arm)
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
