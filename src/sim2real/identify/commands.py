"""The logged commands of some windows, as they reach each simulated world."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.identify.run import BREAK, Run
from sim2real.rig.world import World
from sim2real.sim.delay import Timeline

BETWEEN_RUNS = 10.0  # s of the safe command, where runs are laid end to end
# A value that is no parameter. At 1, commands wait for the next reading, however late that comes.
PACED = "paced"
LATE = "commands_late"  # another: the seconds by which the log holds each command late
AT_ONCE = 64  # steps whose commands are worked out together


def logged_commands(
    runs: Sequence[Run], owners: Array, began: Array, world: World, steps: range, jitter: float
) -> Iterator[Signals]:
    """What reaches each world's actuators in each step: its run's commands, after its delay.

    Args:
        owners, began: For each world, the index of its run, and its start in that (s).
        steps: Of the physics. A window starts with step 0.
    """
    rig, seconds = runs[0].rig, world.model.opt.timestep
    offsets = np.cumsum([0, *(run.seconds[-1] + 2 * BETWEEN_RUNS for run in runs[:-1])])
    padded = [np.r_[-BETWEEN_RUNS, run.seconds, run.seconds[-1] + 1] for run in runs]
    times = np.concatenate([offset + each for offset, each in zip(offsets, padded, strict=True)])
    times += jitter * np.random.default_rng(1).standard_normal(len(times))
    times = np.maximum.accumulate(times)
    sent = np.hstack([_padded_commands(run) for run in runs])
    timeline, paced = Timeline(rig.commands, times[None], sent[:, None], sent[:, :1].copy()), None
    if PACED in world.values:
        longer = [np.diff(run.seconds) - run.ticks.mean() for run in runs]
        late = np.concatenate([np.r_[0, np.where(each < BREAK, each, 0), 0, 0] for each in longer])
        paced = replace(timeline, times=np.maximum.accumulate(times + late)[None])
    tick = np.array([run.ticks.mean() for run in runs])[owners]
    delay = rig.timing.usual_delay(world.values, tick) - world.values.get(LATE, 0)
    start, step = began + offsets[owners] - delay, np.full(world.count, seconds)
    for index in steps[::AT_ONCE]:
        some = world, start + index * seconds, step, min(AT_ONCE, steps.stop - index)
        block = timeline.in_steps(*some)
        if paced:
            share = np.outer([each.blend for each in rig.commands.values()], world.values[PACED])
            block += share * (paced.in_steps(*some) - block)
        for commands in block:
            yield dict(zip(rig.commands, commands, strict=True))


def _padded_commands(run: Run) -> Array:
    """As command × row, with one more row for before the run and one for after it."""
    assert run.commands is not None
    rows = []
    for name, command in run.rig.commands.items():
        logged = np.nan_to_num(run.commands[name])  # a motor that was not logged rested
        before = logged[0] if isinstance(command.safe, str) else command.safe
        rows.append(np.r_[before, logged, logged[-1]])
    return np.array(rows, float)
