"""The simulated IR spots, ultrasonic sensor and gyro, read in the hardware's own units."""

import numpy as np

from sim2real import CLOCK, Array, Part, Sensor, World
from sim2real.rigs.car.control.calibration import ir_levels
from sim2real.rigs.car.hardware import (
    ADC_MAX,
    BEAM_DEGREES,
    BLIND_ZONE,
    MAX_RANGE,
    NOSE,
    PING_PERIOD,
    TICK,
    VOLTS_PER_COUNT,
)
from sim2real.rigs.car.sim.ground import BOX_GROUP, Ground
from sim2real.rigs.car.sim.physics import Drivetrain, ahead

GRAIN_TIME = 0.5  # s for the floor's pattern under a sensor to change
SONAR_HEIGHT = 0.07  # m
BEAM = np.radians(BEAM_DEGREES) * np.array([-0.5, 0, 0.5])  # three rays across it
FAILS_WITHIN = 12.0  # s, in those training episodes in which the gyro stops answering
BOXES_ONLY = (np.arange(6) == BOX_GROUP).astype(np.uint8)


class Infrared(Part):
    """Each spot reads clip(gain · share covered by tape + offset + grain + noise, 0, 1)."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._over_floor, self._over_tape = ir_levels(world.params)
        self._gain, self._offset, self._grain, self.counts = np.zeros((4, world.count, 3))

    def reset(self, rows: Array) -> None:
        each = self.world.draw(3 * len(rows))  # every sensor has a gain and an offset of its own
        self._gain[rows] = each["ir_gain"].reshape(-1, 3)
        self._offset[rows] = each["ir_offset"].reshape(-1, 3)
        self._grain[rows] = 0

    def place(self, rows: Array) -> None:
        self._look(rows, np.full(len(rows), TICK))

    def update(self, seconds: Array) -> None:
        self._look(np.arange(self.world.count), seconds)

    def _look(self, rows: Array, seconds: Array) -> None:
        world = self.world

        def value(name: str) -> Array:
            return world.values[name][rows, None]

        cover = world.part(Ground).geometry.tape_under_spots(
            rows,
            ahead(world, world.values["ir_ahead"]),
            world.position("yaw"),
            *(world.values[name] for name in ("ir_pitch", "ir_spot_radius", "tape_width")),
        )
        kept = np.exp(-seconds[:, None] / GRAIN_TIME)
        wander, noise = world.rng.standard_normal((2, len(rows), 3))
        grain = kept * self._grain[rows] + np.sqrt(1 - kept**2) * value("ir_grain") * wander
        self._grain[rows] = grain
        darkness = self._gain[rows] * cover + self._offset[rows] + grain + value("ir_noise") * noise
        counts = self._over_floor + np.clip(darkness, 0, 1) * (self._over_tape - self._over_floor)
        self.counts[rows] = np.clip(np.round(counts), 0, ADC_MAX)


class Sonar(Part):
    """Pings at every second reading."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.range_mm, self._since_ping = np.zeros((2, world.count))
        self.is_new = np.zeros(world.count, bool)

    def reset(self, rows: Array) -> None:
        self.range_mm[rows], self.is_new[rows], self._since_ping[rows] = 0, False, PING_PERIOD

    def update(self, seconds: Array) -> None:
        self._since_ping += seconds
        self.is_new = self._since_ping > PING_PERIOD - 1e-9
        self._since_ping[self.is_new] = 0
        self.range_mm = np.where(self.is_new, self.ping(self.is_new), self.range_mm)

    def ping(self, where: Array) -> Array:
        """mm, with 0 for no echo: nothing in reach, or something inside the blind zone."""
        world, millimetres = self.world, np.zeros(self.world.count)
        rows = np.flatnonzero(where & np.isfinite(world.part(Ground).blocked_at))
        if len(rows):
            angle = world.position("yaw")[rows, None] + BEAM
            directions = np.stack([np.cos(angle), np.sin(angle), np.zeros_like(angle)], axis=-1)
            nose = np.column_stack([ahead(world, NOSE)[rows], np.full(len(rows), SONAR_HEIGHT)])
            hits, _ = world.batch.ray(nose[:, None], directions, BOXES_ONLY, ids=rows)
            distance = np.where(hits < 0, np.inf, hits).min(axis=1)
            noise = world.values["range_noise"][rows] * world.rng.standard_normal(len(rows))
            heard = (distance >= BLIND_ZONE) & (distance <= MAX_RANGE)
            millimetres[rows] = np.where(heard, np.round(1000 * (distance + noise)), 0)
        return millimetres


class GyroModel(Part):
    """Reads the mean yaw rate (rad/s) over the last tick, as the firmware's angle gives it.

    The reading is NaN once the gyro has stopped answering, or if the car has none.
    """

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.reading, self._yaw, self._rate, self._lasts = np.zeros((4, world.count))

    def reset(self, rows: Array) -> None:
        world, count = self.world, len(rows)
        # A stream of its own, so that a seed gives the same episodes with a gyro and without.
        self._rng = world.rng.spawn(1)[0]
        fails = world.scenario.training & (self._rng.random(count) < world.settings.gyro_failures)
        early = np.maximum(self._rng.uniform(-FAILS_WITHIN, FAILS_WITHIN, count), 0)  # half at once
        self._lasts[rows] = np.where(fails, early, world.values["gyro_lasts"][rows])

    def place(self, rows: Array) -> None:
        self._rate[rows], self._yaw[rows] = 0, self.world.position("yaw")[rows]
        self.reading[rows] = self._read(np.zeros(self.world.count))[rows]

    def update(self, seconds: Array) -> None:
        world, values = self.world, self.world.values
        yaw, seconds = world.position("yaw").copy(), np.maximum(seconds, 1e-9)
        rate = (yaw - self._yaw) / seconds
        late = rate + np.minimum(values["gyro_delay"] / seconds, 1) * (self._rate - rate)
        self._rate, self._yaw = rate, yaw
        is_driven = (world.command["left"] != 0) | (world.command["right"] != 0)
        shaking = values["gyro_noise"] * self._rng.standard_normal(world.count) * world.randomised
        self.reading = self._read(
            values["gyro_gain"] * late + is_driven * (values["gyro_drift"] + shaking)
        )

    def _read(self, rate: Array) -> Array:
        world = self.world
        return np.where(world.time < self._lasts, rate + world.values["gyro_bias"], np.nan)


SENSORS = {
    "ir_left": Sensor(lambda world: world.part(Infrared).counts[:, 0], "counts"),
    "ir_centre": Sensor(lambda world: world.part(Infrared).counts[:, 1], "counts"),
    "ir_right": Sensor(lambda world: world.part(Infrared).counts[:, 2], "counts"),
    "range_mm": Sensor(lambda world: world.part(Sonar).range_mm, "mm"),
    "new_ping": Sensor(lambda world: world.part(Sonar).is_new, "flag"),
    "battery": Sensor(
        lambda world: world.part(Drivetrain).volts / VOLTS_PER_COUNT, "counts", step=1
    ),
    "board_time": CLOCK,
    "command_age": Sensor(lambda world: world.command_age, "s"),
    "watchdog": Sensor(lambda world: world.timed_out, "flag"),
    "gyro": Sensor(lambda world: world.part(GyroModel).reading, "rad/s"),
}
