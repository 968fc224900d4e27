"""The car's calibration, observation and action mapping."""

import numpy as np
from pydantic import Field

from sim2real.arrays import Array, Rows, Sensed
from sim2real.car.hardware import FULL_PWM, RATE, TICK
from sim2real.car.topics import IR, Raw
from sim2real.control.controller import Controller, Settings
from sim2real.params import Params

SENSOR_NAMES = ("left", "centre", "right")
ON_TAPE = 0.5  # calibrated IR above which a sensor sees the line
FAR = 1.0  # m; the policy sees longer ranges, and no echo, as this
NEUTRAL = 0.05  # actions smaller than this stop the side
BLIND_MEMORY = 2.0  # s, and action-seconds, at which the memory of a blind spell saturates


class CarSettings(Settings):
    rate: float = Field(RATE, ge=RATE, le=RATE)
    frames: int = Field(12, ge=1, le=64)
    pwm_cap: int = Field(95, ge=1, le=FULL_PWM)
    # The PWM of the smallest action. By default the stiction, rounded up; 0 turns it off.
    dead_zone: int | None = Field(None, ge=0, le=FULL_PWM)
    # m. The safety rule never uses less than the params call for.
    stop_distance: float = Field(0.0, ge=0)
    lost_after: float = Field(6.0, gt=0)  # s without the line
    failure_penalty: float = Field(40.0, ge=0)


def calibrate_ir(raw: Array, params: Params) -> Array:
    """0 over bare floor to 1 over tape."""
    floor, tape = ir_levels(params)
    return np.clip((raw[:, IR] - floor) / (tape - floor), 0, 1)


def ir_levels(params: Params) -> tuple[Array, Array]:
    """Each sensor's counts over floor and over tape."""
    floor = np.array([params[f"ir_floor_{name}"] for name in SENSOR_NAMES])
    return floor, np.array([params[f"ir_tape_{name}"] for name in SENSOR_NAMES])


def calibrate_range(raw: Array) -> Array:
    """m, with +inf for no echo."""
    millimetres = raw[:, [Raw.RANGE_MM]]
    return np.where(millimetres == 0, np.inf, millimetres / 1000)


def sees_line(sensed: Sensed) -> Array:
    return sensed["ir"].max(axis=1) > ON_TAPE


class CarController(Controller):
    frame_names = ("ir_left", "ir_centre", "ir_right", "range", "action_left", "action_right")
    # Three sensors cannot say where a vanished line is. Where it left, and what the car has
    # been told to do since, can.
    memory_names = ("last_side", "blind_time", "blind_forward", "blind_turn")
    action_size = 2

    def __init__(self, settings: CarSettings, count: int) -> None:
        super().__init__(settings, count)
        self._cap, self._least = settings.pwm_cap, settings.dead_zone or 0

    def _frame(self, sensed: Sensed, rows: Rows) -> Array:
        ir, action, memory = sensed["ir"], self.action[rows], self.memory[rows]
        left, right = action.T
        blind = np.column_stack([np.ones(len(ir)), (left + right) / 2, (right - left) / 2])
        memory[:, 1:] = np.clip(memory[:, 1:] + TICK * blind, -BLIND_MEMORY, BLIND_MEMORY)
        seen = sees_line(sensed)
        memory[seen] = 0
        memory[seen, 0] = ir[seen, 0] - ir[seen, 2]
        self.memory[rows] = memory
        return np.hstack([ir, np.minimum(sensed["ultrasonic"], FAR), action])

    def _command(self, action: Array, sensed: Sensed) -> Array:
        """Whole PWM counts that skip the dead zone, so that a slowed side keeps turning."""
        size = np.abs(action)
        pwm = np.sign(action) * (self._least + size * (self._cap - self._least))
        return np.where(size < NEUTRAL, 0.0, np.round(pwm))
