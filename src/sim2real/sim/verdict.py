"""Says in words whether a policy's scores are within its rig's `good` ranges."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from sim2real.rig.specs.task import TaskSpec
from sim2real.rig.terms import Score
from sim2real.sim.statistics import Statistic

Scores = Mapping[str, Statistic]


class Verdict(NamedTuple):
    good: bool
    text: str
    worst: str | None  # the course
    faults: Mapping[str | None, list[str]]  # on each course, the scores that are not good


def verdict_on(rig: TaskSpec, by_course: Mapping[str | None, Scores]) -> Verdict:
    """Judge every course. The text quotes the figures of the worst one."""
    wanted = {name: score for name, score in rig.scores.items() if score.good}
    if not wanted:
        text = "Not judged: none of the rig's scores has a `good` range."
        return Verdict(True, text, next(iter(by_course)), {course: [] for course in by_course})
    excesses = {course: _excesses(wanted, scores) for course, scores in by_course.items()}
    faults = {course: [n for n, x in each.items() if x > 0] for course, each in excesses.items()}
    worst = max(by_course, key=lambda course: (len(faults[course]), sum(excesses[course].values())))
    clauses = [_clause(name, wanted[name], by_course[worst].get(name)) for name in excesses[worst]]
    # "it completed …, and it never crashed" becomes "it completed …, and never crashed".
    clauses[1:] = [
        clause.removeprefix("it ") if before.startswith("it ") else clause
        for before, clause in pairwise(clauses)
    ]
    figures = ", and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
    poor = sum(map(bool, faults.values()))
    word = "Poor" if poor else "Good"
    if len(by_course) == 1:
        text = f"{word}: {figures}."
    else:
        share = f"{poor} of" if 0 < poor < len(by_course) else "all"
        courses = f"{share} {len(by_course)} {rig.courses.word}s"
        text = f"{word} on {courses}. On {worst}, the worst, {figures}."
    return Verdict(not poor, text, worst, faults)


def _excesses(wanted: Mapping[str, Score], scores: Scores) -> dict[str, float]:
    """Each score's `excess`. Those with no value are skipped, unless none has one."""
    found = {name: excess(wanted[name], scores[name].value) for name in wanted if name in scores}
    return found or dict.fromkeys(wanted, math.inf)


def excess(score: Score, value: float) -> float:
    """How far a value lies outside the good range; if it is inside, minus its margin."""
    low, high = score.good or (-math.inf, math.inf)
    if not low <= value <= high:
        return max(low - value, value - high) if math.isfinite(value) else math.inf
    needs_least, allows_most = _limits(score)
    margins = [value - low] * needs_least + [high - value] * allows_most
    return -min(margins, default=0)


def _limits(score: Score) -> tuple[bool, bool]:
    """Whether the range's low and high ends are real limits. 0, or 1 for a fraction, is not."""
    low, high = score.good or (-math.inf, math.inf)
    needs_least = low not in (0, -math.inf) or (low, high) == (0, math.inf)
    return needs_least, high < math.inf and not (low > 0 and high == 1 and not score.unit)


def aim(score: Score, scale: float = 1, unit: str = "") -> str:
    """The good range, as in `at least 0.9`."""
    assert score.good
    low, high = (f"{scale * end:g}{unit or ' ' + score.unit}".strip() for end in score.good)
    needs_least, allows_most = _limits(score)
    if low == high:
        return low
    if needs_least == allows_most:
        return f"{low} to {high}"
    return f"at least {low}" if needs_least else f"at most {high}"


def _clause(name: str, score: Score, found: Statistic | None) -> str:
    assert score.good
    low, high = score.good
    if not found:
        return f"no run gave a value of {name}"
    if found.runs:
        return _counted(score.phrase or f"{name} was true in", found.value, found.runs, low, high)
    # Enough digits that a near miss does not read as a hit.
    rounded = (float(f"{found.value:.{digits}g}") for digits in range(3, 18))
    value = next(each for each in rounded if (low <= each <= high) == (low <= found.value <= high))
    if score.during == "share":
        amount, needed = f"{100 * value:.12g}% of the time", aim(score, 100, "%")
    else:
        amount, needed = f"{value:.12g} {score.unit}".strip(), aim(score)
    return f"{score.phrase or f'{name} was'} {amount} ({needed} needed)"


def _counted(phrase: str, share: float, runs: int, low: float, high: float) -> str:
    if share == high == 0 and phrase.startswith("it "):
        return f"it never {phrase.removeprefix('it ').removesuffix(' in')}"
    least, most = math.ceil(round(low * runs, 6)), math.floor(round(min(high, 1) * runs, 6))
    limits = [f"{least} needed"] * (low > 0 or high >= 1) + [f"{most} allowed"] * (high < 1)
    return f"{phrase} {round(share * runs)} of {runs} runs ({', '.join(limits)})"
