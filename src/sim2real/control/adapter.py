"""Builds a policy's observations, and turns its actions into requested commands."""

from dataclasses import dataclass

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, select
from sim2real.rig.belief import Belief
from sim2real.rig.memory import State
from sim2real.rig.settings import Settings
from sim2real.rig.specs.control import ControlSpec


@dataclass(frozen=True)
class Layout:
    """An observation is the last few frames, oldest first, and then what the rig remembers."""

    frame: tuple[str, ...]
    frames: int
    memory: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [*self.frame * self.frames, *self.memory]

    @property
    def size(self) -> int:
        return len(self.names)

    def described(self) -> dict[str, list[str]]:
        """As a policy file holds it."""
        return {"frame": list(self.frame), "memory": list(self.memory)}

    def split(self, observation: Array) -> Signals:
        """An observation by name. Those of a frame are world × frame, oldest first."""
        stacked = len(self.frame) * self.frames
        stack = observation[:, :stacked].reshape(len(observation), self.frames, len(self.frame))
        named = {name: stack[:, :, index] for index, name in enumerate(self.frame)}
        return named | dict(zip(self.memory, observation[:, stacked:].T, strict=True))


class PolicyAdapter:
    """Turns readings into observations, and actions into commands, which then go to `Safety`.

    Args:
        params: What the robot is believed to be.
        settings: The policy's.
        count: The number of worlds in the batch.
        course: Each world's, for `belief.course`. By default, the rig's first.
    """

    belief: State[Belief]
    _frames: State[Array]  # world × frame × entry, oldest first
    _is_first_tick: State[Array]

    def __init__(
        self,
        rig: ControlSpec,
        params: Params,
        settings: Settings,
        count: int = 1,
        course: Signals | None = None,
    ) -> None:
        self._rig = rig
        self.belief = self._blank(rig.new_belief(params, settings, count, course))
        blank = self._belief_of(np.arange(1))
        blank.readings = rig.readings({name: np.zeros(1) for name in rig.all_sensors}, params)
        frame, remembered = self._frame_and_memory(blank)
        self.layout = Layout(tuple(frame), settings.frames, tuple(remembered))
        self._frames = np.zeros((count, settings.frames, len(frame)), np.float32)
        self._is_first_tick = np.ones(count, bool)

    def reset(self, rows: Array | None = None) -> None:
        """Forget the run so far, in `rows` or everywhere."""
        belief = self.belief
        rows = np.arange(len(self._is_first_tick)) if rows is None else rows
        belief.memory.clear(rows)
        belief.ticks[rows], self._is_first_tick[rows] = 0, True
        belief.action, belief.requested = (
            {name: np.where(self._is_first_tick, 0.0, values) for name, values in signals.items()}
            for signals in (belief.action, belief.requested)
        )

    def observe(self, readings: Signals) -> Array:
        """Take in new readings. The first after a reset fills the whole stack."""
        self.belief.readings = readings
        frame, remembered = self._frame_and_memory(self.belief)
        newest = np.column_stack(list(frame.values()))
        self._frames[:, :-1] = self._frames[:, 1:]
        self._frames[:, -1] = newest
        np.copyto(self._frames, newest[:, None], where=self._is_first_tick[:, None, None])
        self._is_first_tick[:] = False
        return _flattened(self._frames, remembered)

    def restart(self, rows: Array, readings: Signals) -> Array:
        """`reset` and `observe` for `rows` alone, while the other worlds' runs go on."""
        self.reset(rows)
        self.belief.readings = readings
        starting = self._belief_of(rows)
        starting.readings = select(readings, rows)
        frame, remembered = self._frame_and_memory(starting)
        self.belief.memory.copy_rows(rows, starting.memory)
        self._frames[rows] = np.column_stack(list(frame.values()))[:, None]
        self._is_first_tick[rows] = False
        return _flattened(self._frames[rows], remembered)

    def command(self, action: Array) -> Signals:
        """The commands for an action. They are NaN, which `Safety` stops, if it is not finite."""
        rig, belief = self._rig, self.belief
        valid = np.logical_and.reduce(np.isfinite(action), axis=1)
        action = np.clip(action, -1, 1) if rig.clips_actions else action
        action = np.where(valid[:, None], action, 0).astype(float)
        belief.action = dict(zip(rig.action_names, action.T, strict=True))
        asked = rig.act(belief) if rig.act else self._scaled_to_limits()
        if asked.keys() != rig.commands.keys():
            raise UserError(f"`act` must give {', '.join(rig.commands)}, not {', '.join(asked)}")
        belief.requested = asked
        belief.ticks += 1
        return {name: np.where(valid, asked[name], np.nan) for name in rig.commands}

    def _scaled_to_limits(self) -> Signals:
        asked = {}
        for name, command in self._rig.commands.items():
            low, high = command.range
            asked[name] = (low + high) / 2 + (high - low) / 2 * self.belief.action[name]
        return asked

    def _frame_and_memory(self, belief: Belief) -> tuple[Signals, Signals]:
        """The newest frame, and what the rig remembers, which it can read back by name."""
        remembered = self._rig.remember(belief) if self._rig.remember else {}
        for name, values in remembered.items():
            belief.memory[name] = values
        return self._rig.observe(belief), remembered

    def _belief_of(self, rows: Array) -> Belief:
        """A new one, for some of the worlds."""
        own = self.belief
        return self._blank(Belief(own.params, own.settings, len(rows), select(own.course, rows)))

    def _blank(self, belief: Belief) -> Belief:
        count = len(belief.ticks)
        belief.action = {name: np.zeros(count) for name in self._rig.action_names}
        belief.requested = {name: np.zeros(count) for name in self._rig.commands}
        return belief


def _flattened(stack: Array, remembered: Signals) -> Array:
    return np.column_stack([stack.reshape(len(stack), -1), *remembered.values()]).astype(np.float32)
