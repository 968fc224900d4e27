"""Real runs grouped by policy and conditions, and the same again in the simulator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sim2real.control.policy import HandWritten, Policy
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, select
from sim2real.data.logs.importing import read_bag_or_log
from sim2real.data.logs.options import LogOptions
from sim2real.identify import oscillation
from sim2real.identify.cases import read_cases
from sim2real.identify.fitting import fitting_of
from sim2real.identify.problem import Advance
from sim2real.identify.run import FEWEST_READINGS, with_skips
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario
from sim2real.rig.topics import ARMED
from sim2real.sim.loop import Simulation

MOST_WORLDS = 2048  # in one batch, whose traces are kept
MOST_TICKS = 3000  # of an episode that are traced


@dataclass(frozen=True)
class Trial:
    """The real runs of one policy under the same conditions.

    Attributes:
        name: Of the policy.
        known: The parameters that these runs show outright, such as a battery's voltage.
        logs: Those of the runs that are long enough to be replayed.
        scores: Each run's main score, or NaN if it is not known.
        motions: Each run's `oscillation` statistics, as run × signal × statistic.
    """

    name: str
    policy: Policy
    scenario: Scenario
    known: Mapping[str, float]
    logs: list[Path]
    scores: Array
    motions: Array

    def shares_a_batch_with(self, other: "Trial") -> bool:
        """Whether their policies can drive side by side. One written by hand sees every world."""
        is_alone = any(isinstance(each.policy, HandWritten) for each in (self, other))
        return not is_alone and self.has_conditions_of(other)

    def has_conditions_of(self, other: "Trial") -> bool:
        if self.scenario.like or other.scenario.like:
            return False
        mine, theirs = ((t.scenario, t.known, t.policy.settings) for t in (self, other))
        return mine == theirs


class Episodes(NamedTuple):
    """Those of one trial: the parameters that each drew, and its results as in a `Trial`."""

    values: Signals
    scores: Array
    motions: Array


def read_trials(
    files: Sequence[Path], rig: Rig, params: Params, logs: LogOptions, advance: Advance
) -> list[Trial]:
    """The cases in these files. Each policy is checked against its runs' commands."""
    trials: list[Trial] = []
    for file, case in [(each, case) for each in files for case in read_cases(each)]:
        advance(remark="reading the cases")
        recording = read_bag_or_log(path := file.parent / case.bag, rig, logs)
        if recording.student_id:
            raise UserError(f"{path} was driven on board, which a fit cannot use. Leave it out")
        policy = case.driver(file.parent, recording, params)
        matched, scenario, real = case.conditions(file.parent, recording, params, needs_score=False)
        known = {n: p.value for n, p in matched.parameters.items() if p != params.parameters[n]}
        signals = len(oscillation.sensors_of(rig)) + len(rig.commands)
        motion = np.full((signals, 1 + oscillation.OCTAVES), np.nan)
        if is_long := (recording[rig.topics.raw][ARMED] == 1).sum() >= FEWEST_READINGS:
            own = [skip.rpartition("@")[2] for skip in logs.skip if skips(skip, path)]
            [run] = with_skips([fitting_of(rig).run(recording, params)], own)
            motion = oscillation.of_run(run, policy.settings.rate)
        # Files in different folders may give one name to different policies.
        name = case.policy if len(files) == 1 else str(file.parent / case.policy)
        score = np.array([real], float)
        new = Trial(name, policy, scenario, known, [path] * int(is_long), score, motion[None])
        for index, old in enumerate(trials):
            if old.name == name and old.has_conditions_of(new):
                scores, motions = np.r_[old.scores, score], np.r_[old.motions, new.motions]
                logged = old.logs + new.logs
                trials[index] = replace(old, logs=logged, scores=scores, motions=motions)
                break
        else:
            trials.append(new)
    return trials


def skips(skip: str, path: Path) -> bool:
    """Whether a `--skip`, as FROM:TO or LOG@FROM:TO, applies to this log."""
    return skip.rpartition("@")[0] in ("", path.name, str(path))


def simulate(
    rig: Rig,
    trials: Sequence[Trial],
    params: Params,
    truth: Params,
    count: int,
    seed: int,
    advance: Advance,
) -> list[Episodes]:
    """`count` episodes of each trial.

    Args:
        params: What the controllers believe.
        truth: What each world draws its own parameters from.
    """
    batches: list[list[int]] = []
    for index, trial in enumerate(trials):
        with_room = (each for each in batches if (len(each) + 1) * count <= MOST_WORLDS)
        if batch := next((b for b in with_room if trials[b[0]].shares_a_batch_with(trial)), None):
            batch.append(index)
        else:
            batches.append([index])
    found = {}
    for batch in batches:
        first, policies = trials[batch[0]], [trials[index].policy for index in batch]
        scenario = replace(first.scenario, seed=seed + (batch[0] << 32), threads=1)
        believed, drawn = params.fixing(**first.known), truth.fixing(**first.known)
        settings, worlds = first.policy.settings, count * len(batch)
        simulation = Simulation(rig, believed, settings, worlds, scenario, drawn)
        played = _play(simulation, _SideBySide(policies) if batch[1:] else first.policy, advance)
        for place, index in enumerate(batch):
            rows = slice(place * count, (place + 1) * count)
            values = select(played.values, rows)
            found[index] = Episodes(values, played.scores[rows], played.motions[rows])
    return [found[index] for index in range(len(trials))]


def _play(simulation: Simulation, policy: Policy, advance: Advance) -> Episodes:
    rig, world = simulation.rig, simulation.world
    ticks: list[Array] = []
    sensors = oscillation.sensors_of(rig)
    for _ in simulation.play(policy):
        advance()
        if simulation.command and len(ticks) < MOST_TICKS:
            raw, sent = simulation.plant.raw, simulation.command
            tick = np.array([*map(raw.get, sensors), *map(sent.get, rig.commands)], np.float32)
            tick[:, ~world.running] = np.nan
            ticks.append(tick)
    traces = np.stack(ticks, axis=1)
    scores = simulation.plant.scores()[rig.main_score].astype(float)
    return Episodes(world.values, scores, oscillation.described(rig, list(traces)))


class _SideBySide(Policy):
    """Networks that each drive an equal share of one batch, as a tick's Python is then shared."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self._policies, self.settings = policies, policies[0].settings

    def act(self, observation: Array) -> Array:
        shares = zip(self._policies, np.split(observation, len(self._policies)), strict=True)
        return np.vstack([policy.act(share) for policy, share in shares])

    def reset(self) -> None:
        for policy in self._policies:
            policy.reset()
