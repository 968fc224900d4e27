"""Finds moments at which something touched the robot: the model fails there, and nowhere else."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.identify.finding import Mistake
from sim2real.identify.problem import changes
from sim2real.identify.run import Run, true_spans
from sim2real.identify.stage import Stage

OF_TOLERANCE, OF_USUAL_ERROR = 2.0, 6.0  # a touched window's error is more than both of these
ONE_SIDED = 0.75  # its mean error is at least this fraction of its RMS error
HELD_BACK, PUSHED = 0.6, 0.15  # it moves under this fraction of the prediction; or the reverse
MOST_TOUCHED = 0.5  # of the windows; if more fails, it is the model that is wrong
EXPLAINED = 0.6  # of a signal's squared error, that such windows must hold
FEW = 0.1  # the fraction of the logs that may be left out without asking the user
SURVEY_SECONDS = 1200.0  # s of the logs


def touched(
    stage: Stage,
    runs: Sequence[Run],
    params: Params,
    values: Mapping[str, float],
    tolerances: Mapping[str, float],
) -> list[Array]:
    """For each run, true at the readings of each touched window and of its neighbours."""
    touches = {id(run): np.zeros(len(run.seconds), bool) for run in runs}
    windows = stage.windows(runs, SURVEY_SECONDS)
    stage = replace(stage, starts={})
    problem = stage.quick_problem(windows, params, values)
    predicted = problem.predicted(values, rough=True)
    predicted = np.where(np.isnan(problem.measured), np.nan, predicted)

    def mean(samples: Array) -> Array:
        return np.nansum(samples, axis=2) / np.maximum(np.isfinite(samples).sum(axis=2), 1)

    residuals = problem.measured - predicted
    errors, offsets = np.sqrt(mean(residuals**2)), np.abs(mean(residuals))
    moved, expected = (np.sqrt(mean(changes(each) ** 2)) for each in (problem.measured, predicted))
    is_forced = (moved < HELD_BACK * expected) | (expected < PUSHED * moved)
    floors = OF_TOLERANCE * np.array([tolerances[name] for name in stage.predicts])
    floors = np.maximum(floors, OF_USUAL_ERROR * np.median(errors, axis=0))
    fails = (errors > floors) & (offsets > ONE_SIDED * errors) & is_forced
    # A touch moves the robot, so a sensor's own glitch does not count.
    rig = runs[0].rig
    fails &= [
        name in rig.coordinates or str(rig.sensors[name].source).endswith(".position")
        for name in stage.predicts
    ]
    is_near = np.convolve(fails.any(axis=1), np.ones(3))[1:-1] > 0
    explained = np.square(errors[is_near]).sum(axis=0) > EXPLAINED * np.square(errors).sum(axis=0)
    if fails.any(axis=1).mean() < MOST_TOUCHED and (explained & fails.any(axis=0)).any():
        for run, span in compress(windows, is_near):
            touches[id(run)][slice(*span)] = True
    return list(touches.values())


def as_mistake(runs: Sequence[Run], touches: Sequence[Array]) -> Mistake | None:
    spells = [
        (run.name, np.floor(10 * run.seconds[start]) / 10, np.ceil(10 * run.seconds[end - 1]) / 10)
        for run, rows in zip(runs, touches, strict=True)
        for start, end in true_spans(rows)
    ]
    if not spells:
        return None
    times = ", ".join(f"from {start:g} to {end:g} s of {name}" for name, start, end in spells[:3])
    more = f", and at {len(spells) - 3} other times" if spells[3:] else ""
    flags = [f"--skip {shlex.quote(f'{name}@{start:g}:{end:g}')}" for name, start, end in spells]
    statement = (
        f"Something seems to have touched or blocked the robot {times}{more}: the model follows "
        "the rest of the logs, and not those moments, which were left out."
    )
    share = sum(rows.sum() for rows in touches) / sum(map(len, touches))
    return Mistake("touch", statement, " ".join(flags), is_harmless=bool(share < FEW))
