"""The false alarms and the power of `validate`'s test, and its search for cliffs.

The scores come from formulas, so the truth is known and thousands of files can be tried.
"""

import numpy as np
import pytest

from sim2real.identify.cliffs import find_cliff
from sim2real.identify.likelihood import LEVEL, likelihood

ROBOTS = 100
# Each turns a standard normal into a score.
KINDS = {
    "yes or no": lambda z: z > -1.645,  # 95% yes
    "capped time": lambda z: np.minimum(12 * np.exp(z), 20),  # 30% at the cap
    "skewed share": lambda z: 1 - 0.1 * np.exp(-0.5 * z),
}
FILES = {"1 run": (1, 1), "5 runs of a policy": (1, 5), "3 runs of 18 policies": (18, 3)}


def alarms(kind, policies, repeats, shift=0.0, shared=0.0, files=200):
    """The fraction of files that are rejected.

    Args:
        shift: How much worse the real runs are, in standard deviations.
        shared: The fraction of the variance that comes from the robot, and so repeats in its runs.
    """
    rng, groups, count = np.random.default_rng(0), np.repeat(range(policies), repeats), 0
    for _ in range(files):
        robots, runs = rng.normal(size=ROBOTS + 1), rng.normal(size=(len(groups), ROBOTS + 1))
        z = np.sqrt(shared) * robots + np.sqrt(1 - shared) * runs
        real, simulated = KINDS[kind](z[:, 0] - shift), KINDS[kind](z[:, 1:])
        count += likelihood(real.astype(float), simulated, groups.tolist()).p_value <= LEVEL
    return count / files


@pytest.mark.parametrize("kind", KINDS)
def test_a_right_simulator_is_seldom_rejected_and_a_wrong_one_is(kind):
    assert alarms(kind, 4, 3, shared=0.8) <= 0.08
    assert alarms(kind, 4, 3, shift=3.5, shared=0.8, files=50) >= 0.8


@pytest.mark.study
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("file", FILES)
def test_the_false_alarms_and_the_power(kind, file):
    false = [alarms(kind, *FILES[file], shared=each, files=500) for each in (0, 0.5)]
    power = [alarms(kind, *FILES[file], shift=each, files=200) for each in (0.5, 1, 3)]
    print(f"\n{kind}, {file}: false alarms {false}, power {np.round(power, 2)}")
    assert max(false) <= 0.07  # 5%, and two standard errors
    assert power[-1] >= (0.25 if file == "1 run" else 0.95)


def test_one_wild_run_among_many_is_named_alone():
    rng = np.random.default_rng(0)
    real, simulated = rng.normal(10, 1, 50), rng.normal(10, 1, (50, ROBOTS))
    real[7] = 2
    found = likelihood(real, simulated, range(50))
    assert np.flatnonzero(np.array(found.runs) <= LEVEL).tolist() == [7]


def test_runs_that_are_each_likely_can_be_unlikely_together():
    usually = [np.random.default_rng(seed).random(ROBOTS) < 0.7 for seed in range(6)]
    assert likelihood([0.0], usually[:1], "a").p_value > 0.2
    found = likelihood([0.0] * 6, usually, "aaaaaa")
    assert min(found.runs) > LEVEL >= found.groups["a"]


def test_a_tiny_error_of_a_simulator_with_no_scatter_is_forgiven():
    always = [np.full(ROBOTS, 0.65)]
    assert likelihood([0.645], always, "a").p_value == 1
    assert likelihood([0.6], always, "a").p_value <= LEVEL


def test_episodes_without_a_score_or_an_end_are_allowed():
    times = np.r_[np.linspace(1, 2, 60), np.full(20, np.inf), np.full(20, np.nan)]
    assert likelihood([1.9], [times], "a").p_value > 0.3
    assert likelihood([0.2], [times], "a").p_value <= LEVEL


def test_a_cliff_is_found_where_it_is_and_rare_failures_make_none():
    rng, false = np.random.default_rng(0), 0
    robots = {f"p{index}": rng.random(200) for index in range(20)}
    cliff = find_cliff(robots, (robots["p3"] < 0.85) & (rng.random(200) < 0.95))
    assert (cliff.parameter, cliff.edge) == ("p3", pytest.approx(0.85, abs=0.02))
    assert cliff.below > 0.9 and cliff.above < 0.1
    assert not find_cliff(robots, 1 - 0.1 * robots["p3"])  # a slope
    for _ in range(40):
        false += bool(find_cliff(robots, rng.random(200) < 0.98))
    assert false <= 2
