"""The logged commands of some windows, as they reach each simulated world."""

from collections.abc import Iterator, Sequence

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.identify.run import BREAK, Run
from sim2real.rig.world import World

BETWEEN_RUNS = 10.0  # s of the safe command, where runs are laid end to end
# A value that is no parameter. At 1, commands wait for the next reading, however late that comes.
PACED = "paced"
LATE = "commands_late"  # another: the seconds by which the log holds each command late
AT_ONCE = 64  # steps whose commands are worked out together


class LoggedCommands:
    """What reaches each world's actuators: its run's commands, after that world's delay.

    A step's mean command is a difference of the commands' integral over time. So it changes
    smoothly with the delay, and a fit can find delays that are a fraction of a step.
    """

    def __init__(
        self, runs: Sequence[Run], owners: Array, began: Array, world: World, jitter: float
    ) -> None:
        """For each world, `owners` has the index of its run, and `began` its start in that (s)."""
        self._rig = runs[0].rig
        offsets = np.cumsum([0, *(run.seconds[-1] + 2 * BETWEEN_RUNS for run in runs[:-1])])
        times, self._sent = [], {name: np.empty(0) for name in self._rig.commands}
        for run, offset in zip(runs, offsets, strict=True):
            assert run.commands is not None
            times.append(offset + np.r_[-BETWEEN_RUNS, run.seconds, run.seconds[-1] + 1])
            for name, command in self._rig.commands.items():
                logged = np.nan_to_num(run.commands[name])  # a motor that was not logged rested
                before = logged[0] if isinstance(command.safe, str) else command.safe
                self._sent[name] = np.r_[self._sent[name], before, logged, logged[-1]]
        self._times = np.concatenate(times)
        noise = jitter * np.random.default_rng(1).standard_normal(len(self._times))
        self._times = np.maximum.accumulate(self._times + noise)
        self._integrals = self._integrated(self._times)
        self._paced: tuple[Array, Array, Signals] | None = None
        if (paced := world.values.get(PACED)) is not None:
            longer = [np.diff(run.seconds) - run.ticks.mean() for run in runs]
            late = np.concatenate(
                [np.r_[0, np.where(each < BREAK, each, 0), 0, 0] for each in longer]
            )
            paced_times = np.maximum.accumulate(self._times + late)
            self._paced = paced, paced_times, self._integrated(paced_times)
        tick, start = np.array([run.ticks.mean() for run in runs])[owners], began + offsets[owners]
        start = start - self._rig.timing.usual_delay(world.values, tick) + world.values.get(LATE, 0)
        self._starts = {n: start - world.value(c.delay) for n, c in self._rig.commands.items()}

    def steps(self, first: int, count: int, seconds: float) -> Iterator[Signals]:
        """The commands in each of some steps of so many seconds. A window starts with step 0."""
        for start in range(first, first + count, AT_ONCE):
            edges = seconds * np.arange(start, min(start + AT_ONCE, first + count) + 1)
            block = {name: self._between(name, edges).T.copy() for name in self._rig.commands}
            for index in range(len(edges) - 1):
                yield {name: each[index] for name, each in block.items()}

    def _between(self, name: str, edges: Array) -> Array:
        """As world × step."""
        times = self._starts[name][:, None] + edges
        if not self._rig.commands[name].blend:
            return self._sent[name][np.searchsorted(self._times, times[:, 1:]) - 1]
        integrals = np.interp(times, self._times, self._integrals[name])
        if self._paced:
            share, paced_times, paced = self._paced
            integrals += share[:, None] * (np.interp(times, paced_times, paced[name]) - integrals)
        return np.diff(integrals) / np.diff(edges)

    def _integrated(self, times: Array) -> Signals:
        return {
            n: np.r_[0, np.cumsum(sent[:-1] * np.diff(times))] for n, sent in self._sent.items()
        }
