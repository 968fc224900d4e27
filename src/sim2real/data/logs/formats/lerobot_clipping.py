"""LeRobot's `max_relative_target` keeps each target near its motor. From 0.4, its datasets hold
the action before that clipping, so a sound servo looks slow.

A servo's speed grows with its error. Under clipping it stops growing at the limit:

    step[k] = Σ weight[lag] · clip(action[k − lag] − state[k − lag], ±limit) + sag

Least squares gives the weights for each limit, and for none.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sim2real.core.signals import Array, Signals

# In degrees, or units of a range, which are about as large. Beyond them a servo's speed may well
# be its own top speed.
LIMITS = np.geomspace(1, 20, 40)
LAGS = 6  # frames, over which a servo answers
MOST_FRAMES = 20_000
FEWEST_CLIPPED = 15  # frames
UNEXPLAINED = 0.25  # of the motion, at most, by the clipped model
BETTER = 0.5  # of what the model with no limit leaves unexplained


def clipped(states: Signals, actions: Signals, limit: float) -> Signals:
    """The actions that LeRobot sent."""
    near = actions | states  # an action with no state is left as it is
    return {name: np.clip(a, near[name] - limit, near[name] + limit) for name, a in actions.items()}


def clipping_warnings(
    path: Path, states: Signals, actions: Signals, episodes: Array
) -> Iterator[str]:
    limits = {
        name: limit
        for name, action in actions.items()
        if name in states and (limit := apparent_limit(states[name], action, episodes))
    }
    if limits:
        yield (
            f"{path}: its actions seem to have been clipped, as {', '.join(limits)} move(s) no "
            f"faster for a target over about {np.median(list(limits.values())):.2g} away. "
            "LeRobot's max_relative_target does that, and from 0.4 it saves the action before "
            "clipping, so a fit would blame the servo. If you recorded with it, give its value "
            "with --max-relative-target"
        )


def apparent_limit(states: Array, actions: Array, episodes: Array) -> float | None:
    """The limit that one motor's motion shows, if it shows one."""
    errors, steps = (actions - states)[:MOST_FRAMES], np.diff(states[:MOST_FRAMES])
    rows = np.arange(LAGS, len(steps))
    before, moved = errors[rows[:, None] - np.arange(LAGS)], steps[rows]
    usable = (episodes[rows - LAGS] == episodes[rows + 1]) & np.isfinite(before.sum(axis=1) + moved)
    before, moved = before[usable], moved[usable]
    if not moved.any():
        return None
    unexplained = np.array([_unexplained(before.clip(-x, x), moved) for x in (*LIMITS, np.inf)])
    best = int(unexplained.argmin())
    is_clear = unexplained[best] < min(UNEXPLAINED, BETTER * unexplained[-1])
    if not is_clear or best >= len(LIMITS) - 1:
        return None
    limit = float(LIMITS[best])
    return limit if (np.abs(errors) > 1.5 * limit).sum() >= FEWEST_CLIPPED else None


def _unexplained(errors: Array, moved: Array) -> float:
    terms = np.column_stack([errors, np.ones(len(moved))])
    weights = np.linalg.lstsq(terms, moved)[0]
    return float(np.square(moved - terms @ weights).sum() / (moved @ moved))
