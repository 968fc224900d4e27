"""Scores a real run by the task's own rules, from the state that its readings show."""

from dataclasses import replace

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import select
from sim2real.data.bags.recording import Recording
from sim2real.identify.run import Run
from sim2real.rig.scenario import Scenario
from sim2real.sim.plant import Plant


def score_from_readings(
    recording: Recording, run: Run, params: Params, scenario: Scenario
) -> float | None:
    """The run's main score, or None if the readings do not settle it.

    Args:
        scenario: Its `like` holds the run's start and goals.
    """
    rig = recording.rig
    if not (rig.scores and rig.scores[rig.main_score].from_readings and scenario.like):
        return None
    has_all = all(map(run.has, rig.supplied)) and scenario.like.goals.keys() == rig.goals.keys()
    if not has_all or (rig.courses.names and not scenario.course):
        return None
    plant = Plant(rig, params, rig.settings(params), 1, replace(scenario, randomise=False))
    plant.reset()
    for index, seconds in enumerate(np.diff(run.seconds), start=1):
        raw = select(run.signals, slice(index, index + 1))
        plant.follow({name: each for name, each in raw.items() if np.isfinite(each[0])}, seconds)
        if not plant.world.running[0]:
            break
    was_stopped = recording.details("disarmed").get("reason") in rig.stops
    if rig.completed and plant.world.running[0] and not was_stopped:
        return None  # it was ended before it had either failed or finished
    score = float(plant.scores()[rig.main_score][0])
    return score if np.isfinite(score) else None
