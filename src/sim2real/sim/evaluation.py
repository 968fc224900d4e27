"""Scores a policy over many episodes."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from sim2real.control.policy import Policy
from sim2real.control.safety import INVALID
from sim2real.core.errors import UserError, notify, unknown_name
from sim2real.core.figures import Figure, Line
from sim2real.core.params import Params
from sim2real.core.sheets import with_unit
from sim2real.core.signals import Signals, gather, select
from sim2real.rig.scenario import Scenario
from sim2real.rig.specs.task import TaskSpec
from sim2real.sim.loop import Simulation
from sim2real.sim.plant import STOPPED
from sim2real.sim.statistics import Statistic, mean, proportion
from sim2real.sim.verdict import Verdict, verdict_on
from sim2real.sim.workers import count_cores, share_out

VARIED = 9  # values of a parameter
MOST_WORLDS = 1024  # at a time; more take memory, and are no faster
Progress = Callable[[float], None]  # is told the fraction of the work that is done


def no_progress(done: float) -> None:
    """For callers that show none."""


def part_of(advance: Progress, index: float, count: float) -> Progress:
    """The progress of one of `count` equal parts."""
    return lambda done: advance((index + done) / count)


@dataclass(frozen=True)
class Evaluation:
    """A policy's scores on each course, or under None for a rig that has no courses."""

    rig: TaskSpec
    scores: Mapping[str | None, Mapping[str, Statistic]]

    def means(self) -> dict[str, float]:
        """Each score's mean over the courses that have it."""
        parts = self.scores.values()
        found = {n: [part[n].value for part in parts if n in part] for n in self.rig.scores}
        return {name: float(np.mean(values)) for name, values in found.items() if values}

    def verdict(self) -> Verdict:
        return verdict_on(self.rig, self.scores)

    def as_json(self) -> dict[str, Any]:
        by_course = {
            course: {key: v for name, each in part.items() for key, v in each.as_json(name).items()}
            for course, part in self.scores.items()
        }
        return by_course.get(None, {f"{self.rig.courses.word}s": by_course})


def run_episodes(
    rig: TaskSpec,
    policy: Policy,
    params: Params,
    episodes: int,
    scenario: Scenario,
    advance: Progress = no_progress,
) -> Signals:
    """Each score of each episode.

    Args:
        params: What the simulated robots are drawn from.
        scenario: The seed, the course, and how many cores to use.
        advance: Is told the fraction of the work that is done.
    """
    return run_trials(rig, [(policy, params, scenario)], episodes, advance)[0]


def run_trials(
    rig: TaskSpec,
    trials: Sequence[tuple[Policy, Params, Scenario]],
    episodes: int,
    advance: Progress = no_progress,
) -> list[Signals]:
    """`run_episodes` for each trial. The cores share the batches, which changes no result."""
    firsts, threads = range(0, episodes, MOST_WORLDS), trials[0][2].threads
    own_threads = 1 if len(trials) * len(firsts) > 1 else threads

    def of_batch(scenario: Scenario, first: int) -> Scenario:
        seed = scenario.seed + (first << 32)  # beyond any that a user can give
        robots = scenario.robots and select(scenario.robots, slice(first, first + MOST_WORLDS))
        return replace(scenario, seed=seed, robots=robots, threads=own_threads)

    batches = [
        (policy, params, of_batch(scenario, first))
        for policy, params, scenario in trials
        for first in firsts
    ]
    counts = [min(MOST_WORLDS, episodes - first) for first in firsts] * len(trials)
    jobs = [partial(_run_batch, rig, *b, count) for b, count in zip(batches, counts, strict=True)]
    played, results = iter(share_out(jobs, count_cores(threads), advance)), []
    for _ in trials:
        scores, stops = zip(*islice(played, len(firsts)), strict=True)
        if invalid := sum(stops):
            notify(f"{invalid} of {episodes} episodes ended in the `invalid` stop: {INVALID.why}")
        results.append({n: np.concatenate([batch[n] for batch in scores]) for n in scores[0]})
    return results


def _run_batch(
    rig: TaskSpec, policy: Policy, params: Params, scenario: Scenario, count: int, advance: Progress
) -> tuple[Signals, int]:
    """The scores, and how many episodes ended in the `invalid` stop."""
    simulation = Simulation(rig, params, policy.settings, count, scenario)
    for _ in simulation.play(policy):
        advance(1 - np.count_nonzero(simulation.world.running) / count)
    stopped = np.flatnonzero(simulation.world.outcome == STOPPED).tolist()
    return simulation.plant.scores(), [*map(simulation.safety.reason, stopped)].count(INVALID)


def summarise(rig: TaskSpec, episodes: Signals) -> dict[str, Statistic]:
    """One figure for each score that any episode has."""
    summary = {}
    for name, score in rig.scores.items():
        if not len(values := episodes[name][~np.isnan(episodes[name])]):
            continue
        if score.across != "mean":
            across = np.median if score.across == "median" else np.max
            summary[name] = Statistic(float(across(values)), is_mean=False)
        elif values.dtype == bool or score.during == "share":
            summary[name] = proportion(values)
        else:
            summary[name] = mean(values)
    return summary


def evaluate(
    rig: TaskSpec,
    policy: Policy,
    params: Params,
    episodes: int,
    scenario: Scenario,
    courses: Sequence[str] = (),
    advance: Progress = no_progress,
) -> Evaluation:
    """A policy's scores on each of `courses`, or by default on all of the rig's."""
    chosen: Sequence[str | None] = courses or rig.courses.names or [None]
    trials = [(policy, params, replace(scenario, course=course)) for course in chosen]
    played = zip(chosen, run_trials(rig, trials, episodes, advance), strict=True)
    return Evaluation(rig, {course: summarise(rig, scores) for course, scores in played})


def on_each_course(
    rig: TaskSpec,
    play: Callable[[Scenario, Progress], Signals],
    scenario: Scenario,
    courses: Sequence[str] = (),
    advance: Progress = no_progress,
) -> Evaluation:
    """`play` gives each episode's scores. With no `courses`, it takes all of the rig's."""
    chosen: Sequence[str | None] = courses or rig.courses.names or [None]
    scores = {}
    for index, course in enumerate(chosen):
        on_course, part = replace(scenario, course=course), part_of(advance, index, len(chosen))
        scores[course] = summarise(rig, play(on_course, part))
    return Evaluation(rig, scores)


def vary(
    rig: TaskSpec,
    params: Params,
    text: str,
    score: Callable[[Params, Progress], Evaluation],
    advance: Progress,
) -> tuple[list[dict[str, float]], Figure]:
    """Score at evenly spaced values of one parameter, given as `name=low:high`."""
    name = text.partition("=")[0]
    if fault := unknown_name([name], params.parameters, "parameter"):
        raise UserError(f"--vary: {fault}")
    if ":" not in text:
        raise UserError(f"--vary needs {name}=LOW:HIGH, not {text!r}")
    values, points = np.linspace(*params.overriding([text]).parameters[name].range, VARIED), []
    for index, value in enumerate(values.tolist()):
        evaluation = score(params.fixing(**{name: value}), part_of(advance, index, VARIED))
        points.append({name: value, **evaluation.means()})
    main, entry = rig.main_score, params.parameters[name]
    scores = np.array([point.get(main, np.nan) for point in points])
    height = np.max(scores, where=np.isfinite(scores), initial=0) or 1
    lines = [
        Line(main, values, scores, "o-"),
        Line("training range", np.repeat(entry.range, 2), height * np.array([0, 1, 1, 0]), "k:"),
    ]
    labels = with_unit(name, entry.unit), with_unit(main, rig.scores[main].unit)
    return points, Figure(f"{main} against {name}", *labels, lines)


class Episode(NamedTuple):
    """Each trace has its `time`."""

    truth: Signals
    raw: Signals
    sent: Signals


def record_episodes(simulation: Simulation, policy: Policy) -> list[Episode]:
    """One in each world."""
    world, plant, ticks = simulation.world, simulation.plant, []
    was_running = [np.ones(simulation.count, bool)]
    for _ in simulation.play(policy):
        command = simulation.command or simulation.rig.safe_command(simulation.readings)
        parts = plant.truth(), plant.raw, command
        ticks.append([deepcopy({"time": world.time, **part}) for part in parts])
        was_running.append(world.running.copy())
    traces, within = list(map(gather, zip(*ticks, strict=True))), np.array(was_running[:-1])
    return [
        Episode(*({name: v[within[:, row], row] for name, v in each.items()} for each in traces))
        for row in range(simulation.count)
    ]


def trace_episodes(simulation: Simulation, policy: Policy) -> list[Signals]:
    """The `time` and the true state, over one episode in each world."""
    return [episode.truth for episode in record_episodes(simulation, policy)]
