"""The firmware's measurements: whole counts, and speeds from their differences over a window."""

import numpy as np

from sim2real.arrays import Array
from sim2real.pendulum.hardware import ENCODER_COUNTS, SPEED_WINDOW

KEPT = 12  # physics steps, which is more than a window at any step


class Sensors:
    def __init__(self, steps_per_turn: Array) -> None:
        self._steps_per_turn = steps_per_turn
        self._past = np.zeros((len(steps_per_turn), KEPT, 3))  # time, arm and pendulum

    def reset(self, rows: Array, state: Array) -> None:
        times = np.linspace(-2 * SPEED_WINDOW, 0, KEPT)[:, None]
        self._past[rows, :, :1] = times
        self._past[rows, :, 1:] = state[:, None, :2] + times * state[:, None, 2:]

    def record(self, arm: Array, pendulum: Array, counts: Array, step: Array) -> None:
        """Take in the paths of the step count and of the real pendulum."""
        times = self._past[:, -1, :1] + np.arange(arm.shape[1]) * step[:, None]
        joined = np.hstack([self._past, np.stack([times, arm, pendulum], axis=-1)[:, 1:]])
        self._past = joined[np.arange(len(arm))[:, None], counts[:, None] + np.arange(KEPT)]

    def read(self, rows: Array) -> Array:
        past, each = self._past[rows], np.arange(len(rows))
        then = past[:, -1, 0] - SPEED_WINDOW
        index = np.clip((past[..., 0] <= then[:, None]).sum(axis=1), 1, KEPT - 1)
        before, after = past[each, index - 1], past[each, index]
        share = (then - before[:, 0]) / (after[:, 0] - before[:, 0])
        earlier = before + share[:, None] * (after - before)
        counts = np.column_stack([self._steps_per_turn[rows], np.full(len(rows), ENCODER_COUNTS)])
        new, old = (quantised(angles[:, 1:], counts) for angles in (past[:, -1], earlier))
        return np.hstack([new, (new - old) / SPEED_WINDOW])


def quantised(angle: Array, counts: Array | int) -> Array:
    return np.round(angle * counts / (2 * np.pi)) * 2 * np.pi / counts
