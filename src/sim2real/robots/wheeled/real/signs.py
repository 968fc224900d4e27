"""Which of a wheeled robot's commands or readings count the wrong way, from two short pulses."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from sim2real.core.signals import Sample
from sim2real.rig.conventions import Conventions
from sim2real.robots.wheeled.kinds import SIDES, WHEELS
from sim2real.robots.wheeled.real.odometer import distances_and_turns

Pulse = tuple[Sample, Sample]  # a command, and the change that it made in `Odometer.totals`
Fault = str | tuple[str, str]  # one that is reversed, or a pair that is swapped
MOST_FAULTS = 3
PLAUSIBLE = 0.15  # the squared error that one more fault must explain
EQUAL = 0.05  # the difference in error below which two explanations cannot be told apart


def wrong_signs(pulses: Sequence[Pulse], track: float, lever: float) -> str | None:
    """What to declare so that the pulses make sense. None if they do as they are.

    Each set of faults is tried, and the smallest that explains the readings is chosen.

    Args:
        pulses: One that should drive ahead and to the left, and one ahead and to the right.
        track: The distance (m) between the wheels.
        lever: The radius (m) of those curves.
    """
    best = likeliest_faults(
        [*pulses[0][0], *pulses[0][1]],
        lambda faults: sum(_error(pulse, faults, track, lever) for pulse in pulses),
    )
    if () in best:
        return None
    cures = " or ".join(as_conventions(each).declaration for each in best)
    several = " Watch which way it drives and turns, to tell which." * (len(best) > 1)
    return (
        "its commands and readings disagree about which way it moves. Add to the features in "
        f"rig.py: {cures}.{several} A name that is already listed "
        "there must be taken out instead"
    )


def likeliest_faults(
    names: Sequence[str], error: Callable[[Sequence[Fault]], float]
) -> list[tuple[Fault, ...]]:
    """The smallest sets of faults, among the signals with these `names`, that cut the `error`."""
    possible: list[Fault] = [*names, *(pair for pair in (SIDES, WHEELS) if set(pair) <= {*names})]
    errors = {
        faults: PLAUSIBLE * count + error(faults)
        for count in range(MOST_FAULTS + 1)
        for faults in combinations(possible, count)
    }
    least = min(errors.values())
    return sorted((each for each in errors if errors[each] < least + EQUAL), key=errors.__getitem__)


def _error(pulse: Pulse, faults: Sequence[Fault], track: float, lever: float) -> float:
    command, totals = (corrected(each, faults) for each in pulse)
    if "throttle" in command:
        expected = np.sign([command["throttle"], command["throttle"] * command["steering"]])
    else:
        expected = np.sign([command["left"] + command["right"], command["right"] - command["left"]])
    distances, turns = distances_and_turns(totals, track)
    seen = np.array([*distances.values(), *(lever * turn for turn in turns.values())])
    wanted = np.repeat(expected, [len(distances), len(turns)])
    return float(np.square(seen / (np.abs(seen).max() + 1e-9) - wanted).sum())


def corrected(sample: Mapping[str, Any], faults: Sequence[Fault]) -> dict[str, Any]:
    """As `Conventions` would convert it."""
    pairs = [each for each in faults if not isinstance(each, str) and each[0] in sample]
    sources = {one: other for pair in pairs for one, other in (pair, pair[::-1])}
    return {n: sample[sources.get(n, n)] * (-1 if n in faults else 1) for n in sample}


def as_conventions(faults: Sequence[Fault]) -> Conventions:
    return Conventions(
        reversed=[each for each in faults if isinstance(each, str)],
        swapped=[each for each in faults if not isinstance(each, str)],
    )
