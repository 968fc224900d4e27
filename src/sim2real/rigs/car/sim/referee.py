"""Watches where each car really is on its course, and says how its episode ends."""

import numpy as np

from sim2real import Array, Part, Score, World, wrap_angle
from sim2real.rigs.car.hardware import NOSE, TICK
from sim2real.rigs.car.sim.ground import Ground
from sim2real.rigs.car.sim.physics import ahead, truth

LOST_DISTANCE = 0.12  # m from the sensor point to the line
SLOWEST = 0.04  # m/s: a course must be done in the time that this speed would take
BOX_REACH = 0.5  # m from the nose, within which a stop before a box completes the course
STANDING = 0.5  # s without moving that count as a stop
FINISH_MARGIN = 0.001  # m
SETTLING = 0.3  # m along the line before weave counts, as the car starts at an angle
PATIENCE = 8.0  # s without progress that fail a training episode, or standing still would pay
WRONG_WAY = 0.3  # m back along the line that fail a training episode, so that the turn is blamed


class Referee(Part):
    """Tracks each car's progress along the line, and its offset and heading from it."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._ground = world.part(Ground)
        self._judges = not world.scenario.experiment
        self.along, self.offset = np.zeros((2, world.count))  # m, of the sensor point
        self.heading = np.zeros(world.count)  # rad left of the line
        self.furthest, self.gained = np.zeros((2, world.count))  # m in all, and in the last tick
        self.idle, self._standing = np.zeros((2, world.count))  # s

    def reset(self, rows: Array) -> None:
        for metres in self.along, self.offset, self.heading, self.furthest, self.gained:
            metres[rows] = 0
        self.idle[rows] = self._standing[rows] = 0

    def update(self, seconds: Array) -> None:
        world, geometry, state = self.world, self._ground.geometry, truth(self.world)
        self.along, self.offset = geometry.locate(
            ahead(world, world.values["ir_ahead"]), self.along
        )
        line = geometry.route_at(self.along[:, None])[:, 0, 2]
        self.heading = wrap_angle(state["yaw"] - line)
        # Only new ground counts, so there is nothing to gain by going back and forth.
        self.gained = np.maximum(self.along - self.furthest, 0) * world.running
        self.furthest += self.gained
        self.idle = np.where(self.gained > 0, 0, self.idle + seconds)
        moving = (np.abs(state["speed"]) > 0.005) | (np.abs(state["yaw_rate"]) > 0.05)
        self._standing = np.where(moving, 0, self._standing + seconds)

    def is_lost(self) -> Array:
        wrong_way = self.world.scenario.training & (self.furthest - self.along > WRONG_WAY)
        return self._judges & ((np.abs(self.offset) > LOST_DISTANCE) | wrong_way)

    def is_too_slow(self) -> Array:
        allowed = np.minimum(self._ground.length, self._ground.blocked_at) / SLOWEST
        stalled = self.world.scenario.training & (self.idle > PATIENCE)
        return self._judges & ((self.world.time > allowed) | stalled)

    def has_completed(self) -> Array:
        """At the end of the line or, if a box blocks it, standing in front of the box."""
        ground = self._ground
        goal = np.minimum(ground.blocked_at, ground.length)
        face = ground.geometry.route_at(goal[:, None])[:, 0, :2]
        at_box = np.hypot(*(face - ahead(self.world, NOSE)).T) <= BOX_REACH
        at_box &= ground.blocked_at - self.along <= 2 * BOX_REACH  # not merely passing nearby
        at_end = self.along >= ground.length - FINISH_MARGIN
        stopped = at_box & (self._standing >= STANDING)
        return self._judges & np.where(np.isfinite(ground.blocked_at), stopped, at_end)

    def mean_speed(self) -> Array:
        return self.furthest / np.maximum(self.world.time, TICK)

    def settled_heading(self) -> Array:
        return np.where(self.along > SETTLING, self.heading, np.nan)


FAILURES = {
    "crashed": lambda world: world.part(Ground).touched,
    "lost": lambda world: world.part(Referee).is_lost(),
    "timeout": lambda world: world.part(Referee).is_too_slow(),
}
SCORES = {
    "completed": Score(
        lambda world: world.outcome == "completed", good=(0.9, 1), phrase="it completed"
    ),
    # In simulation the safety rule disarms only for a line that is not found again.
    "lost": Score(lambda world: (world.outcome == "lost") | (world.outcome == "stopped")),
    "crashed": Score(lambda world: world.outcome == "crashed", good=(0, 0), phrase="it crashed in"),
    "speed": Score(lambda world: world.part(Referee).mean_speed(), unit="m/s"),
    "weave": Score(lambda world: world.part(Referee).settled_heading(), during="std", unit="rad"),
}
