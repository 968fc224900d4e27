"""The simulator's side of `path`: each world's course, and how its robot is truly doing."""

import math

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.rig.world import Part, World
from sim2real.robots.wheeled.kinds import POSE
from sim2real.tasks.path.courses import NAMED, load_line, random_line
from sim2real.tasks.path.pursuit import Pursuit
from sim2real.tasks.path.route import AHEAD, BEHIND, KNOTS_PER_CORRIDOR, Route, tabulate
from sim2real.tasks.speed_loop import SLOW

START_OFFSET, START_ANGLE = 0.4, 0.25  # the most, in corridors and in rad
RANDOM_SECONDS = (2, 12)  # that a random course takes, roughly
MOST_KNOTS = 800  # of a random course
SLOWEST, GRACE = 0.1, 3.0  # a share of the usual speed that must be kept up, after so many seconds
EDGE = 0.72  # the share of the corridor beyond which reward is lost


class Referee(Part):
    """Gives each robot its course, and watches where on it the robot truly is.

    Attributes:
        distance: From the line, in m.
        pace: The speed along the line in the last tick, over the robot's usual speed.
    """

    pursuit: Pursuit

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._corridor, self._robot = self.pursuit.corridor, self.pursuit.loop.robot
        self._usual_speed = self._usual_speed_for(world.params)
        name = world.scenario.course or next(iter(NAMED))
        for key, values in tabulate(load_line(name, self._corridor), self._corridor).items():
            is_resized = values.ndim == 2 and not world.scenario.course
            blank = np.zeros((1, MOST_KNOTS)) if is_resized else values
            world.course[key] = np.repeat(blank, world.count, axis=0)
        self._route = Route(world.course)
        self._along, self._covered, self._offset = np.zeros((3, world.count))  # m
        self.distance, self.pace = np.zeros((2, world.count))

    def put_at_start(self, rows: Array) -> None:
        world, course = self.world, self.world.course
        for row in () if world.scenario.course else rows:
            self._lay_random_course(row)
        self._along[rows] = self._covered[rows] = self.distance[rows] = self.pace[rows] = 0
        if world.scenario.experiment:
            return
        x, y, cos, sin = (course[name][rows, BEHIND] for name in ("x", "y", "cos", "sin"))
        left, turned = world.rng.uniform(-1, 1, (2, len(rows))) * world.randomised
        self._offset[rows] = left = left * START_OFFSET * self._corridor
        yaw = np.arctan2(sin, cos) + START_ANGLE * turned
        self._robot.place(world, rows, x - left * sin, y + left * cos, yaw)

    def place(self, rows: Array) -> None:
        if self.world.scenario.like:  # a real run, which may have begun anywhere on the course
            self._along[rows] = self._route.search(*map(self.world.position, POSE)).along[rows]

    def update(self, seconds: Array) -> None:
        x, y, yaw = (self.world.position(name) for name in POSE)
        place, length = self._route.locate(x, y, yaw, self._along), self.world.course["length"]
        moved = (place.along - self._along + length / 2) % length - length / 2  # across a lap's end
        self._along, self._offset, self.distance = place.along, place.offset, place.distance
        self._covered += moved
        self.pace = moved / np.maximum(seconds, 1e-9) / self._usual_speed

    @property
    def edge(self) -> Array:
        """From 0 at `EDGE`, to 1 where the robot leaves the course."""
        return np.clip((self.distance / self._corridor - EDGE) / (1 - EDGE), 0, 1) ** 2

    @property
    def is_off_course(self) -> Array:
        return (self.distance > self._corridor) & (not self.world.scenario.experiment)

    @property
    def is_stuck(self) -> Array:
        due = SLOWEST * self._usual_speed * (self.world.time - GRACE)
        return (self._covered < due) & (not self.world.scenario.experiment)

    @property
    def has_finished(self) -> Array:
        """It has done a lap, or has come to rest at the end."""
        course, truth = self.world.course, self._robot.truth(self.world)
        is_slow = np.hypot(truth["speed"], truth["sideways"]) < 2 * SLOW["forward"]
        has_arrived = is_slow & (self._route.remaining(self._along) < self._corridor)
        return np.where(course["closed"], self._covered >= course["length"], has_arrived)

    def truth(self) -> Signals:
        truth = self._robot.truth(self.world) | {"offset": self._offset}
        return {f"true.{name}": truth[name] for name in truth if name not in POSE}

    def _usual_speed_for(self, params: Params) -> float:
        """In m/s: what grip allows in a middling corner, if the motors can give it."""
        can = self.pursuit.loop.limits(params)
        return min(math.sqrt(5 * self._corridor * can.grip), can.speed, self.pursuit.fastest)

    def _lay_random_course(self, row: int) -> None:
        world, can = self.world, self.pursuit.loop.limits(self.world.params)
        room = (MOST_KNOTS - BEHIND - AHEAD - 2) * self._corridor / KNOTS_PER_CORRIDOR
        while True:
            length = min(self._usual_speed * world.rng.uniform(*RANDOM_SECONDS), room / 2)
            line = random_line(world.rng, self._corridor, 1 / can.curvature, length)
            arrays = tabulate(line, self._corridor)
            if (knots := arrays["x"].shape[1]) <= MOST_KNOTS:
                break
        for name, values in arrays.items():
            if values.ndim == 1:
                world.course[name][row] = values[0]
            else:
                world.course[name][row, :knots] = values
                world.course[name][row, knots:] = values[0, -1]
