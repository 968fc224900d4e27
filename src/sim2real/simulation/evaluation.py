"""Scores a policy over many episodes."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from sim2real.arrays import Array
from sim2real.control.policy import Policy
from sim2real.params import Params
from sim2real.reports.figures import Figure
from sim2real.rigs import Rig
from sim2real.simulation.batch_env import BatchEnv
from sim2real.simulation.scenario import Scenario


def run_episodes(
    rig: Rig, policy: Policy, params: Params, episodes: int, scenario: Scenario
) -> dict[str, Array]:
    env = BatchEnv(rig, params, policy.settings, episodes, scenario)
    deque(env.play(policy), maxlen=0)
    return env.world.scores()


def evaluate(
    rig: Rig,
    policy: Policy,
    params: Params,
    episodes: int,
    scenario: Scenario,
    courses: Sequence[str] = (),
    advance: Callable[[int], None] = lambda done: None,
) -> dict[str, Any]:
    """The rig's figures: for each course if it has courses."""

    def summary(course: str | None) -> dict[str, Any]:
        scores = run_episodes(rig, policy, params, episodes, replace(scenario, course=course))
        return rig.summarise(scores)

    results = {}
    for course in courses or rig.courses:
        results[course] = summary(course)
        advance(len(results))
    return {"courses": results} if results else summary(None)


def trace_episodes(
    rig: Rig, policy: Policy, params: Params, episodes: int, scenario: Scenario
) -> list[Array]:
    """For each episode, rows of seconds followed by the truth topic's columns."""
    env = BatchEnv(rig, params, policy.settings, episodes, scenario)
    rows, running = [], [np.ones(episodes, bool)]
    for _ in env.play(policy):
        rows.append(np.column_stack([env.world.time, env.world.truth()]))
        running.append(env.world.outcome == 0)
    return [np.array(rows)[np.array(running[:-1])[:, row], row] for row in range(episodes)]


def sample_figures(
    rig: Rig, policy: Policy, params: Params, scenario: Scenario, courses: Sequence[str]
) -> list[Figure]:
    figures = []
    for course in list(courses) or [""]:
        traces = trace_episodes(rig, policy, params, 5, replace(scenario, course=course or None))
        figures += rig.figures(traces, course)
    return figures


def proportion(name: str, happened: Array) -> dict[str, Any]:
    """A fraction of episodes with its 95% Wilson interval."""
    interval = stats.binomtest(int(happened.sum()), len(happened)).proportion_ci(method="wilson")
    return {name: float(happened.mean()), f"{name}_interval": [*map(float, interval)]}


def mean(name: str, values: Array) -> dict[str, Any]:
    """A mean over episodes with its 95% Student interval, which one episode cannot give."""
    centre, interval = float(np.mean(values)), None
    if len(values) > 1:
        half = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
        interval = [centre - half, centre + half]
    return {name: centre, f"{name}_interval": interval}
