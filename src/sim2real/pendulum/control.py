"""The pendulum's observation and its three action modes."""

from typing import Literal

import numpy as np
from pydantic import Field

from sim2real.arrays import ALL, Array, Rows, Sensed
from sim2real.control.controller import Controller, Settings
from sim2real.pendulum.hardware import FULL_ACCELERATION, SOFT_LIMIT, from_upright
from sim2real.pendulum.topics import Command, Mode

FULL_SPEED = 3.5  # rad/s, in velocity mode
SPEED_CORRECTION = 0.1  # share of the measured speed that corrects the commanded one, each tick
FULL_DELTA = 0.10  # rad a tick, in position mode


class PendulumSettings(Settings):
    rate: float = Field(50.0, ge=10, le=250)
    frames: int = Field(4, ge=1, le=64)
    mode: Literal["accel", "velocity", "position"] = "accel"
    smoothing: int = Field(1, ge=1, le=16)  # actions that are averaged
    firmware_model: bool = True  # simulate how the firmware measures, rather than add noise


class PendulumController(Controller):
    frame_names = ("arm", "sin", "cos", "arm_speed", "pendulum_speed", "action")
    action_names = ("action",)

    def __init__(self, settings: PendulumSettings, count: int) -> None:
        super().__init__(settings, count)
        self._mode, self._rate = settings.mode, settings.rate
        self._recent = np.zeros((count, settings.smoothing))
        self._speed, self._target = np.zeros(count), np.full(count, np.nan)

    def reset(self, rows: Rows = ALL) -> None:
        super().reset(rows)
        self._recent[rows], self._speed[rows], self._target[rows] = 0, 0, np.nan

    def _frame(self, sensed: Sensed, rows: Rows) -> Array:
        state = sensed["encoder"]
        theta = from_upright(state[:, 1])
        return np.column_stack(
            [state[:, 0], np.sin(theta), np.cos(theta), state[:, 2:], self.action[rows]]
        )

    def _command(self, action: Array, sensed: Sensed) -> Array:
        self._recent = np.hstack([self._recent[:, 1:], action])
        mean, (arm, _, arm_speed, _) = self._recent.mean(axis=1), sensed["encoder"].T
        command = np.zeros((len(action), len(Command)))
        if self._mode == "position":
            start = np.where(np.isnan(self._target), arm, self._target)
            self._target = np.clip(start + FULL_DELTA * mean, -SOFT_LIMIT, SOFT_LIMIT)
            command[:, Command.TARGET], command[:, Command.MODE] = self._target, Mode.POSITION
            return command

        if self._mode == "velocity":
            wanted = self._rate * (FULL_SPEED * mean - self._speed)
        else:
            wanted = FULL_ACCELERATION * mean
        wanted = np.clip(wanted, -FULL_ACCELERATION, FULL_ACCELERATION)
        wanted[(np.abs(arm) >= SOFT_LIMIT) & (wanted * arm > 0)] = 0
        self._speed = np.clip(self._speed + wanted / self._rate, -FULL_SPEED, FULL_SPEED)
        self._speed += SPEED_CORRECTION * (arm_speed - self._speed)
        command[:, Command.ACCELERATION], command[:, Command.MODE] = wanted, Mode.ACCELERATION
        return command
