"""Functions that each C library rounds in its own way, made of operations that all round alike.

Each takes `Lowered` arrays, and is within about 1e-4 of the true value.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

WHOLE = 2.0**23  # from here on, a single-precision number has no fraction
BITS_OF_ONE = 127 * WHOLE


def minimum(a: Any, b: Any) -> Any:
    """NaN if either is, as in numpy."""
    return np.where((b < a) | np.isnan(b), b, a)


def maximum(a: Any, b: Any) -> Any:
    return np.where((b > a) | np.isnan(b), b, a)


def sign(x: Any) -> Any:
    return np.where(x > 0, 1, np.where(x < 0, -1, x))


def rint(x: Any) -> Any:
    """Adding 2²³ to a positive number rounds its fraction off, with halves going to even."""
    shift = np.where(x < 0, -WHOLE, WHOLE)
    return np.where(abs(x) < WHOLE, (x + shift) - shift, x)


def floor(x: Any) -> Any:
    return rint(x) - (rint(x) > x)


def remainder(x: Any, divisor: Any) -> Any:
    return x - divisor * floor(x / divisor)


def sin(x: Any) -> Any:
    return _sine_of_turns(x / (2 * np.pi))


def cos(x: Any) -> Any:
    return _sine_of_turns(x / (2 * np.pi) + 0.25)


def _sine_of_turns(turns: Any) -> Any:
    """Folded into a quarter turn either way, where a polynomial does."""
    turns = turns - rint(turns)
    turns = np.where(abs(turns) > 0.25, np.where(turns > 0, 0.5, -0.5) - turns, turns)
    return turns * _polynomial(turns * turns, (6.283164, -41.337142, 81.340769, -70.993433))


def tanh(x: Any) -> Any:
    """A Padé approximant, which reaches 1 where it is cut off."""
    x = np.clip(x, -4.97, 4.97)
    above = _polynomial(x * x, (135135, 17325, 378, 1))
    return x * above / _polynomial(x * x, (135135, 62370, 3150, 28))


def exp(x: Any) -> Any:
    """eˣ = 2ⁿ·eʳ, where the bits of 2ⁿ are known and r is small."""
    x = np.clip(x, -87, 88)
    twos = rint(x / np.log(2))
    rest = _polynomial(x - twos * np.log(2), (1, 1, 1 / 2, 1 / 6, 1 / 24, 1 / 120))
    return rest * (twos * WHOLE + BITS_OF_ONE).apply("from_bits")


def log(x: Any) -> Any:
    """A number's bits are nearly its logarithm. Two of Halley's steps improve on that."""
    guess = (x.apply("to_bits") - BITS_OF_ONE) * (np.log(2) / WHOLE)
    for _ in range(2):
        guess = guess + 2 * (x - exp(guess)) / (x + exp(guess))
    return np.where(x > 0, guess, np.where(x == 0, -np.inf, np.nan))


def sqrt(x: Any) -> Any:
    """Halving the bits halves the logarithm. Two of Newton's steps improve on that."""
    root = ((x.apply("to_bits") + BITS_OF_ONE) / 2).apply("from_bits")
    for _ in range(2):
        root = (root + x / root) / 2
    return np.where(x > 0, root, np.where(x == 0, 0, np.nan))


def power(x: Any, exponent: Any) -> Any:
    if (known := exponent.known()) == 0.5:
        return sqrt(x)
    if known not in range(-8, 9):
        return exp(exponent * log(x))
    product = np.ones_like(x)
    for _ in range(abs(int(known))):
        product = product * x
    return product if known >= 0 else 1 / product


def arctan2(y: Any, x: Any) -> Any:
    """From the first eighth of a turn, by Abramowitz and Stegun's 4.4.49."""
    longer = maximum(abs(x), abs(y))
    slope = np.where(longer == 0, 0, minimum(abs(x), abs(y)) / longer)
    terms = 0.999866, -0.3302995, 0.180141, -0.085133, 0.0208351
    angle = slope * _polynomial(slope * slope, terms)
    angle = np.where(abs(y) > abs(x), np.pi / 2 - angle, angle)
    angle = np.where(x < 0, np.pi - angle, angle)
    return np.where(y < 0, -angle, angle)


def _polynomial(x: Any, lowest_first: Sequence[float]) -> Any:
    total: Any = lowest_first[-1]
    for coefficient in reversed(lowest_first[:-1]):
        total = total * x + coefficient
    return total


# By the names of numpy's ufuncs.
COMPOSED = {
    **{each.__name__: each for each in (minimum, maximum, sign, rint, floor, remainder, power)},
    **{each.__name__: each for each in (sin, cos, tanh, exp, log, sqrt, arctan2)},
    "positive": lambda x: x + 0,
    "square": lambda x: x * x,
    "fabs": abs,
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "not_equal": lambda a, b: ~(a == b),
    "isinf": lambda x: abs(x) == np.inf,
    "fmin": lambda a, b: np.where((b < a) | np.isnan(a), b, a),
    "fmax": lambda a, b: np.where((b > a) | np.isnan(a), b, a),
    "ceil": lambda x: -floor(-x),
    "floor_divide": lambda a, b: floor(a / b),
    "tan": lambda x: sin(x) / cos(x),
    "arctan": lambda x: arctan2(x, np.ones_like(x)),
    "arcsin": lambda x: arctan2(x, sqrt(1 - x * x)),
    "arccos": lambda x: arctan2(sqrt(1 - x * x), x),
    "hypot": lambda a, b: sqrt(a * a + b * b),
    **dict.fromkeys(("radians", "deg2rad"), lambda x: x * (np.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda x: x * (180 / np.pi)),
}
