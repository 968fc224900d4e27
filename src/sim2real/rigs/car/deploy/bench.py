"""The car's firmware with its pins wired to the simulated car."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sim2real import Bench, Board, Image, Params, Plant, Rig, Scenario, UserError, build_firmware
from sim2real.rigs.car.hardware import TICK, VOLTS_PER_COUNT
from sim2real.rigs.car.sim.physics import Drivetrain
from sim2real.rigs.car.sim.referee import Referee
from sim2real.rigs.car.sim.sensors import Infrared, Sonar

SERIAL_TIME = 0.06  # s for a telemetry frame and its drive frame, each to the end of its slice
ECHO_US_PER_MM = 5.8
IR_CHANNELS, BATTERY_CHANNEL = (2, 1, 0), 3
BUTTON, PRESS = 2, 0.15  # its pin, and s
BEFORE_IT_STARTS = 0.5  # s after the press, in which a student does not yet drive
SHIELDS = ("tb6612", "drv8835")
# What may be on the I²C bus, as the board's wires. Elegoo's sketches take the MPU6050's z for the
# vertical, and the QMI8658C's x.
GYROS = {
    "mpu6050": {"gyro": 1, "gyro_up": 3},
    "qmi8658c": {"gyro": 2, "gyro_up": 1},
    "no-gyro": {},
    "stuck-bus": {"gyro": 1, "gyro_up": 3, "fault": 2},  # no transfer ends
}
LARGEST_BIAS = {"mpu6050": 20.0, "qmi8658c": 10.0}  # °/s, by the data sheets
GAIN_SPREAD = 0.01  # a third of their tolerance


class CarBench(Bench):
    slice = 0.01

    def __init__(
        self,
        rig: Rig,
        params: Params,
        scenario: Scenario,
        variant: str | None,
        image: Image | None = None,
        count: int = 1,
    ) -> None:
        """`variant` is a shield or FIRMWARE-on-SHIELD, and then perhaps +GYRO.

        The car has the faults of wiring that an `image` corrects.
        """
        super().__init__()
        firmware, shield, gyro = _parts_of(variant)
        code = image.code if image else build_firmware("car", firmware)
        self.boards = [Board(code) for _ in range(count)]
        self._older_shield, self._has_student = shield == "drv8835", bool(image)
        self._wiring = image.wiring if image else ()
        self._fit_gyros(gyro, scenario.seed)
        scenario = replace(scenario, timestep=self.slice)
        self.plant = Plant(rig, params, rig.settings(params), count, scenario)
        self.plant.reset()
        # Compiles now: once the car is moving, the pause would look like a lost link.
        self.plant.world.part(Referee).update(np.zeros(count))
        self._driven = 0  # slices since the motors first ran, which starts the referee's clock
        self._pwm = np.zeros((count, 2))
        self._show_sensors()

    @property
    def link_delay(self) -> float:
        return max(0.0, self.plant.world.values["delay"][0] - SERIAL_TIME)

    def write(self, data: bytes) -> None:
        world = self.plant.world
        if world.rng.random() >= world.values["drop_rate"][0]:
            super().write(data)

    def pwm(self, row: int = 0) -> tuple[int, int]:
        """Left and right, as the shield reads its pins."""
        level, duty = self.boards[row].level, self.boards[row].duty
        if self._older_shield:
            forward = bool(level(7)), not level(8)
        elif level(3):
            forward = bool(level(8)), bool(level(7))
        else:  # the TB6612 pulls an undriven enable low
            return 0, 0
        left = duty(6) * (1 if forward[0] != ("reverse_left" in self._wiring) else -1)
        right = duty(5) * (1 if forward[1] != ("reverse_right" in self._wiring) else -1)
        return (right, left) if "swap_sides" in self._wiring else (left, right)

    def starting(self) -> Iterator[float]:
        for level, seconds in (True, PRESS), (False, PRESS), (True, BEFORE_IT_STARTS):
            for board in self.boards:
                board.hold(BUTTON, level)
            yield seconds
        self._driven = self._driven or round(TICK / self.slice)  # so that one that stands fails

    def result(self) -> dict[str, Any]:
        bias, gain = math.radians(self.board.wires.gyro_bias), float(np.ravel(self.gyro_gain)[0])
        planted = {"bias": bias, "gain": gain}
        return super().result() | {"gyro": planted if self.board.wires.gyro else None}

    def exchange(self) -> None:
        world, before = self.plant.world, self._pwm
        rows = np.flatnonzero(world.running).tolist() if world.count > 1 else [0]
        self._pwm = np.zeros((world.count, 2))
        self._pwm[rows] = [self.pwm(row) for row in rows]
        # A student sets its pins some way into a slice. They act from the next, never too soon.
        left, right = (before if self._has_student else self._pwm).T
        yaw = world.position("yaw").copy()
        self.plant.advance({"left": left, "right": right}, self.slice)
        rates = self.gyro_gain * np.degrees(world.position("yaw") - yaw) / self.slice
        for board, rate in zip(self.boards, rates.tolist(), strict=True):
            board.wires.yaw_rate = rate
        for row in np.flatnonzero(world.time >= world.values["gyro_lasts"]):
            self.boards[row].wires.gyro = 0  # off the bus
        if self._driven or self._pwm.any():
            self._driven += 1
        if self._driven % round(TICK / self.slice) == 1:
            self.plant.finish_tick(np.full(world.count, TICK))
        else:  # the board reads these at any time
            world.part(Infrared).update(np.full(world.count, self.slice))
        self._show_sensors()

    def _fit_gyros(self, name: str, seed: int) -> None:
        """Each board of each seed has a chip with errors of its own."""
        rng, count = np.random.default_rng(seed), len(self.boards)
        for board, bias in zip(self.boards, rng.uniform(-1, 1, count), strict=True):
            board.wires.gyro_bias = LARGEST_BIAS.get(name, 0) * bias
            for wire, value in GYROS[name].items():
                setattr(board.wires, wire, value)
        self.gyro_gain = 1 + GAIN_SPREAD * rng.standard_normal(count)

    def _show_sensors(self) -> None:
        world = self.plant.world
        ir = world.part(Infrared).counts[:, :: -1 if "swap_ir" in self._wiring else 1]
        analog = np.column_stack([ir, (world.part(Drivetrain).volts / VOLTS_PER_COUNT).round()])
        echoes = world.part(Sonar).ping(np.ones(world.count, bool)) * ECHO_US_PER_MM
        for board, levels, echo in zip(self.boards, analog.tolist(), echoes, strict=True):
            for channel, counts in zip((*IR_CHANNELS, BATTERY_CHANNEL), levels, strict=True):
                board.set_analog(channel, counts)
            board.wires.echo_us = round(echo)


def _parts_of(variant: str | None) -> tuple[str, str, str]:
    """The shield that the firmware is for, the shield that it is on, and the gyro."""
    boards, _, gyro = (variant or "").partition("+")
    if boards in GYROS and not gyro:
        boards, gyro = "", boards
    firmware, paired, shield = (boards or SHIELDS[0]).partition("-on-")
    shield, gyro = shield if paired else firmware, gyro or "mpu6050"
    if not {firmware, shield} <= {*SHIELDS} or gyro not in GYROS:
        raise UserError(
            f"unknown variant {variant!r}; valid: {', '.join(SHIELDS)}, or a firmware on the "
            f"other shield, such as {'-on-'.join(SHIELDS)}; and then perhaps one of "
            f"{', '.join(f'+{name}' for name in GYROS)}"
        )
    return firmware, shield, gyro
