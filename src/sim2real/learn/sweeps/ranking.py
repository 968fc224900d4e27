"""A sweep's results, over seeds and best first."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.core.figures import Figure, Line
from sim2real.core.sheets import Sheet, with_interval
from sim2real.learn.sweeps.plan import Job
from sim2real.rig.registry import find_rig
from sim2real.rig.scenario import Scenario
from sim2real.rig.specs.task import TaskSpec
from sim2real.sim.loop import Simulation
from sim2real.sim.statistics import mean, proportion

Row = dict[str, Any]


def rank(jobs: list[Job], out: Path) -> tuple[list[Row], list[Sheet], Figure]:
    rig = find_rig(jobs[0].rig)
    runs: dict[str, list[Row]] = defaultdict(list)
    for job in jobs:
        runs[job.variant].append(_read_run(rig, job, out))
    fractions = _fractions(rig)
    ranking = [
        {"variant": variant, **_over_seeds(own, fractions), "runs": own}
        for variant, own in runs.items()
    ]
    score = rig.main_score
    good = rig.scores[score].good
    sign = 1 if good and good[0] <= 0 else -1  # a score that is good down to 0 is an error
    ranking.sort(key=lambda row: sign * row.get(score, sign * np.inf))

    names = [name for name in ranking[0] if all(f"{name}_interval" in row for row in ranking)]
    rows = [[row["variant"], *(with_interval(row, name) for name in names)] for row in ranking]
    sheets = [Sheet("Means over seeds, with 95% intervals", ["variant", *names], rows)]
    if len(ranking[0]["runs"][0]["tasks"]) > 1:
        sheets.append(_by_course(rig, ranking))
    lines = []
    for place, row in enumerate(ranking, start=1):
        scores = np.array([run.get(score, np.nan) for run in row["runs"]])
        lines.append(Line(row["variant"], np.full(len(scores), place), scores, "o"))
    return ranking, sheets, Figure("Each seed", "rank", score, lines)


def _read_run(rig: TaskSpec, job: Job, out: Path) -> Row:
    result = json.loads((out / "runs" / job.key / "result.json").read_bytes())
    figures = _over_courses(rig, result["scores"])
    as_trained = _over_courses(rig, result.get("own_scores", result["scores"]))
    if rig.main_score in as_trained:
        figures[f"{rig.main_score}_as_trained"] = as_trained[rig.main_score]
    courses = result["scores"].get(f"{rig.courses.word}s", {})
    about = {"seed": job.plan.seed, "folder": f"runs/{job.key}", "tasks": courses}
    return {**about, **figures, "steps": result["steps"]}


def _by_course(rig: TaskSpec, ranking: list[Row]) -> Sheet:
    rows = []
    for row in ranking:
        for course in row["runs"][0]["tasks"]:
            seeds = [run["tasks"][course] for run in row["runs"]]
            found = [[each[name] for each in seeds if name in each] for name in rig.scores]
            rows.append([row["variant"], course, *(np.mean(v) if v else None for v in found)])
    return Sheet(
        f"Means over seeds, by {rig.courses.word}", ["variant", rig.courses.word, *rig.scores], rows
    )


def _over_courses(rig: TaskSpec, scores: Row) -> dict[str, float]:
    """Each score's mean over the courses that have it, from what `eval --json` would print."""
    parts = scores.get(f"{rig.courses.word}s", {None: scores}).values()
    found = {name: [part[name] for part in parts if name in part] for name in rig.scores}
    return {name: float(np.mean(values)) for name, values in found.items() if values}


def _over_seeds(runs: list[Row], fractions: set[str]) -> Row:
    means: Row = {}
    for name in runs[0]:
        if name not in ("seed", "folder", "tasks") and all(name in run for run in runs):
            summarise = proportion if name.removesuffix("_as_trained") in fractions else mean
            means |= summarise(np.array([run[name] for run in runs], float)).as_json(name)
    return means


def _fractions(rig: TaskSpec) -> set[str]:
    """The scores that lie within 0 to 1, because they count a yes or no."""
    params = rig.params()
    simulation = Simulation(rig, params, rig.settings(params), 1, Scenario())
    simulation.reset()
    simulation.step(np.zeros((1, len(rig.action_names))))
    world = simulation.world
    return {name for name, score in rig.scores.items() if score.value(world).dtype == bool}
