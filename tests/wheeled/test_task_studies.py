"""The figures of docs/results.md for `velocity` and `path`, on the racer as its logs fit it."""

import numpy as np
import pytest

import sim2real
from sim2real import Baseline, Scenario, find_rig, run_episodes
from sim2real.control.loading import load_policy
from sim2real.tasks.speed_loop import GAINS

pytestmark = pytest.mark.study
EPISODES = 500
PI_GAINS = [name for name in GAINS if name.startswith(("speed_", "turn_"))]
MOST_FAILURES = 0.012  # what the shipped gains have


@pytest.fixture(scope="module")
def racer(fitted_racer):
    folder, fitted = fitted_racer
    return folder, fitted.params


def scores(rig, policy, params, episodes=EPISODES, seed=0):
    """The mean of each score, over the rig's courses."""
    scenarios = [Scenario(seed, course=course) for course in rig.courses.names or [None]]
    played = [run_episodes(rig, policy, params, episodes, each) for each in scenarios]
    print(*({name: float(np.nanmean(each[name])) for name in rig.scores} for each in played))
    return {name: np.mean([np.nanmean(each[name]) for each in played]) for name in rig.scores}


def with_each_gain_changed(rig, baseline, params, names, factor):
    """The scores with the shipped gains, and then with each one raised and lowered."""
    changes = [{name: GAINS[name] * factor**sign} for name in names for sign in (1, -1)]
    for change in [{}, *changes]:
        tried = params.model_copy(update={"baseline": change})
        yield scores(rig, Baseline(rig, baseline, tried), tried, episodes=200, seed=1)


def trained(rig, params, folder):
    return load_policy(rig, sim2real.train(rig, params=params, out=folder).policy, params)


def test_no_nearby_gains_make_pi_much_better(racer):
    rig = find_rig(racer[0])
    shipped, *others = with_each_gain_changed(rig, "pi", racer[1], PI_GAINS, 1.4)
    ratios = [np.mean([each[name] / shipped[name] for name in shipped]) for each in others]
    assert min(ratios) > 0.96


def test_no_nearby_gains_make_pure_pursuit_much_quicker(racer):
    rig, names = find_rig(f"{racer[0]}:path"), sorted(GAINS.keys() - PI_GAINS)
    shipped, *others = with_each_gain_changed(rig, "pursuit", racer[1], names, 1.2)
    safe = [each["lap_time"] for each in others if each["completed"] >= 1 - MOST_FAILURES]
    assert shipped["completed"] >= 1 - 2 * MOST_FAILURES
    assert min(safe) > 0.97 * shipped["lap_time"]


def test_the_velocity_policy_beats_pi(racer, tmp_path):
    rig, params = find_rig(racer[0]), racer[1]
    ours = scores(rig, trained(rig, params, tmp_path / "run"), params)
    theirs = scores(rig, Baseline(rig, "pi", params), params)
    print(ours, theirs)
    assert ours["tracking_error"] < 0.7 * theirs["tracking_error"]
    assert ours["turn_error"] < 0.6 * theirs["turn_error"]
    assert ours["speed_error"] < 0.85 * theirs["speed_error"]


def test_the_path_policy_beats_pure_pursuit(racer, tmp_path):
    rig, params = find_rig(f"{racer[0]}:path"), racer[1]
    ours = scores(rig, trained(rig, params, tmp_path / "run"), params)
    theirs = scores(rig, Baseline(rig, "pursuit", params), params)
    print(ours, theirs)
    assert ours["lap_time"] < 0.95 * theirs["lap_time"]
    assert ours["completed"] >= theirs["completed"] - 0.005
