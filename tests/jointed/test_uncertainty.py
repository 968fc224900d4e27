"""What a fit says of its own doubt, held against robots whose truth is known."""

from functools import cache

import numpy as np
import pytest

from sim2real.identify.fitting import fitting_of
from sim2real.robots.jointed.identify.fitting import GOOD_ENOUGH
from support.unknown_robots import KINDS, NOISE, replayed


def tried(folder, kind, seed):
    """Every other robot has one effect that the model lacks."""
    case = kind(folder, np.random.default_rng(seed), is_lacking=seed % 2)
    prior = case.rig.params()
    fit = fitting_of(case.rig).fit(case.rig, case.logs, prior, lambda **_: None)
    params = fit.applied_to(prior)
    ranges = {name: params.parameters[name].range for name in case.truth}
    measured, best, robots = replayed(case, params)
    low, high = robots.min(axis=0) - 2 * NOISE, robots.max(axis=0) + 2 * NOISE
    errors = np.sqrt(np.mean(np.square(np.vstack([best, robots]) - measured), axis=1))
    result = {
        "good": fit.good and not fit.mistake,
        "is_lacking": seed % 2,
        "holds": [low <= case.truth[name] <= high for name, (low, high) in ranges.items()],
        "within": np.mean((low <= measured) & (measured <= high)),
        "best": errors[0],
        "worst": errors[1:].max(),
        "guess": np.sqrt(np.mean(np.square(replayed(case, prior, 1)[1] - measured))),
    }
    print(kind.__name__, seed, result, fit.findings, fit.flags(prior))
    return result


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """The smaller study's robots are among the larger one's, and are fitted once."""
    return cache(lambda kind, seed: tried(tmp_path_factory.mktemp(kind.__name__), kind, seed))


@pytest.mark.study
@pytest.mark.parametrize("each", [1, 10])
def test_ranges_hold_the_truth_and_drawn_robots_surround_a_fresh_run(trial, each):
    results = [
        trial(kind, seed) for index, kind in enumerate(KINDS) for seed in range(index, index + each)
    ]
    holds = np.mean([hit for result in results for hit in result["holds"]])
    within = np.mean([result["within"] for result in results])
    print(f"ranges that hold: {holds:.3f}; motion within the spread: {within:.3f}")
    least = 0.9 if each > 1 else 0.85  # one robot of each kind is too few to show nine in ten
    assert holds >= 0.9 and within >= least
    # An effect that the model lacks may pass for a mistake in the log, but seldom.
    blamed = [result for result in results if not result["good"]]
    assert len(blamed) <= len(results) // 40 and all(result["is_lacking"] for result in blamed)
    # Each drawn robot has up to a tenth more or less of each gain and friction, for another day.
    for result in results:
        assert result["worst"] < max(result["guess"] / 3, GOOD_ENOUGH + 2 * result["best"])
