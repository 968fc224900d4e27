"""Estimates from a log the angle at which the pendulum hangs, to catch a wrong zero.

Wherever its zero is, a pendulum φ on a moving joint α obeys

    φ̈ = −k·sin(φ − φ₀) − c·α̈·cos(φ − φ₀) − b·φ̇

which is linear in sin φ, cos φ, α̈·sin φ, α̈·cos φ and φ̇. Least squares gives the stiffness k and
the angle φ₀ at which it hangs, whether it swings freely or is balanced.
"""

import math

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
    angle = _hanging_angle(log["time"], log["pendulum"], log.get("arm", 0 * log["time"]))
    if abs(angle := math.remainder(angle or 0, math.tau)) < WRONG_ZERO:
        return None
    return "upright" if abs(angle) > np.pi - WRONG_ZERO else angle


def _hanging_angle(seconds: Array, angle: Array, arm: Array) -> float | None:
    """φ₀, or None if the log cannot tell. Both angles are unwrapped."""
    centre = float(np.median(angle))
    near_top, near_bottom = np.cos(centre) < -np.cos(SMALL), np.cos(centre) > np.cos(SMALL)
    arm_moves = np.ptp(arm) > 2 * STILL
    if np.ptp(angle) < STILL:  # nothing stays upright with no help
        return centre if near_top and not arm_moves else None
    if (terms := _terms(seconds, angle - centre, arm)) is None:
        return None
    acceleration, gravity, drive, friction = terms[0], terms[1:3], terms[3:5], terms[5]
    weights, explained = _regress(acceleration, [*gravity, *drive, friction])
    held = arm_moves and np.quantile(np.abs(angle - centre), 0.95) < SMALL
    # What a balanced pendulum does looks like one of these: it leans slowly with the joint's
    # acceleration and has no swing of its own, or it is drawn back too gently for gravity.
    collinear = _regress(gravity[0], [*drive, gravity[1]])[1] > COLLINEAR
    slow = -_regress(acceleration, [*gravity])[0][0] < SLOWEST_SWING
    weak = explained > GOOD_FIT and np.hypot(weights[0], weights[1]) < WEAKEST
    if held and near_bottom and (slow if collinear else weak):
        return centre + np.pi
    if collinear or weak or explained < GOOD_FIT:
        return None
    if held and near_top and explained - _regress(acceleration, [*gravity, friction])[1] < 0.01:
        return None  # the joint's motion tells nothing, and a balanced pendulum wobbles too
    return centre + math.atan2(weights[1], -weights[0])


def _terms(seconds: Array, angle: Array, arm: Array) -> Array | None:
    """Rows of φ̈, sin φ, cos φ, α̈·sin φ, α̈·cos φ and φ̇, all averaged alike."""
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
    gravity = np.array([np.sin(swing[1:-1]), np.cos(swing[1:-1])])
    acceleration, push = np.diff([swing, base], 2) / tick**2
    terms = acceleration, *gravity, *(push * gravity), np.gradient(swing, tick)[1:-1]
    return np.array([averaged(each)[usable] for each in terms])


def _regress(target: Array, terms: list[Array]) -> tuple[Array, float]:
    """The weights, and the share of the variance that they explain."""
    matrix = np.column_stack(terms)
    weights = np.linalg.lstsq(matrix, target, rcond=None)[0]
    return weights, float(1 - np.var(target - matrix @ weights) / max(np.var(target), 1e-12))
