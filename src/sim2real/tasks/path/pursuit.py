"""The control step of `path`: pure pursuit with a speed profile.

The baseline pursues the course's own line. A policy corrects the pursuit of a racing line.
"""

import math
from dataclasses import dataclass

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.rig.belief import Belief
from sim2real.rig.mirror import Mirror
from sim2real.tasks.path.route import CENTRE, RACING, Place, Route
from sim2real.tasks.speed_loop import SLOW, SpeedLoop

PREVIEW = np.array([1, 2, 3.5, 5, 7, 9.5, 12.5, 16])  # corridors along the line that a policy sees
# What it sees in each frame. A mirror leaves the first alone, and negates the second.
AHEAD = ("sensed.forward", "forward.integral")
ASIDE = ("sensed.turn", "turn.integral", "tracked.left", "offset", "veering")
FINISH = 0.5  # corridors from the end of an open course, within which the robot stops
RACING_LOOK_AHEAD = (1.8, 1.3)  # in corridors and delays: short, as the line cuts the corners
SPEED_AUTHORITY = 2.0  # the factor by which a policy can change the profile's speed


@dataclass(frozen=True)
class Pursuit:
    """Follows `belief.course`.

    Attributes:
        loop: Makes the robot hold the speed and the turn that this chooses.
        corridor: How far the robot may be from the line, in m.
        fastest: The most speed that is aimed for, in m/s.
    """

    loop: SpeedLoop
    corridor: float
    fastest: float

    def remember(self, belief: Belief) -> Signals:
        """Where the robot is, what pure pursuit would do there, and the line ahead."""
        route, memory, pose = Route(belief.course), belief.memory, self.loop.pose(belief)
        self.loop.sense(belief)
        place = self._locate(belief, may_search=True)
        memory["offset"], memory["veering"] = place.offset, place.veering
        memory["remaining"] = remaining = route.remaining(place.along)

        seen = {
            "pursuit.curvature": self._curvature(belief, RACING, *RACING_LOOK_AHEAD),
            "pursuit.speed": self._profile(belief, RACING),
            "finishing": np.exp(-remaining / (PREVIEW[-1] * self.corridor / 2)),
        }
        ahead, left = _seen_from(
            pose, *route.points(place.along[:, None] + self.corridor * PREVIEW)
        )
        for index in range(len(PREVIEW)):
            seen[f"point{index}.ahead"] = ahead[:, index]
            seen[f"point{index}.left"] = left[:, index]
        return seen

    def observe(self, belief: Belief) -> Signals:
        frame = {name: belief.memory[name] for name in (*AHEAD, *ASIDE)}
        return frame | self.loop.sent(belief) | belief.action

    def act(self, belief: Belief) -> Signals:
        memory, action, can = belief.memory, belief.action, self.loop.limits(belief.params)
        speed = memory["pursuit.speed"] * np.exp(math.log(SPEED_AUTHORITY) * action["forward"])
        # In a slow corner the steering sets the scale, and in a fast one the grip.
        authority = np.minimum(1 / (2 * self.corridor), can.grip / self._rolling(belief) ** 2)
        curvature = memory["pursuit.curvature"] + authority * action["turn"]
        return self._drive(belief, speed, curvature, effort=1 + action["forward"] / 2)

    def baseline(self, belief: Belief) -> Signals:
        """Pure pursuit of the course's own line."""
        gains = self.loop.gains(belief.params)
        curvature = self._curvature(belief, CENTRE, gains["look_ahead"], gains["look_ahead_time"])
        return self._drive(belief, self._profile(belief, CENTRE), curvature)

    def mirror(self) -> Mirror:
        points = [f"point{index}" for index in range(len(PREVIEW))]
        same = *AHEAD, "pursuit.speed", "finishing", "true.speed"
        negated = *ASIDE, "pursuit.curvature", "true.sideways", "true.yaw_rate", "true.offset"
        return self.loop.mirror(
            (*same, *(f"{point}.ahead" for point in points)),
            (*negated, *(f"{point}.left" for point in points)),
        )

    def is_off_course(self, belief: Belief) -> Array:
        """For a stop. A run may begin anywhere on the course, but not the wrong way round."""
        return self._is_lost(belief, self._locate(belief, may_search=belief.ticks <= 1))

    def has_arrived(self, belief: Belief) -> Array:
        """For a stop, after `is_off_course`."""
        is_slow = np.abs(self.loop.sense(belief)["forward"]) < SLOW["forward"]
        remaining = Route(belief.course).remaining(belief.memory["along"])
        return is_slow & (remaining <= FINISH * self.corridor)

    def _locate(self, belief: Belief, may_search: Array | bool) -> Place:
        route, pose = Route(belief.course), self.loop.pose(belief)
        place = route.locate(*pose, near=belief.memory["along"])
        is_lost = may_search & self._is_lost(belief, place)
        # A batch starts where its courses do, and saves the time. An exported step cannot branch.
        if len(is_lost) == 1 or (is_lost & (belief.ticks <= 1)).any():
            found = route.search(*pose)
            place = Place(*(np.where(is_lost, *pair) for pair in zip(found, place, strict=True)))
        belief.memory["along"] = place.along
        return place

    def _is_lost(self, belief: Belief, place: Place) -> Array:
        return (place.distance > self.corridor) | ((belief.ticks <= 1) & (place.facing < 0))

    def _rolling(self, belief: Belief) -> Array:
        speed = belief.memory["sensed.forward"]
        return np.abs(self.loop.rolling(belief, speed, aim=np.ones_like(speed)))

    def _drive(
        self, belief: Belief, speed: Array, curvature: Array, effort: Array | float = 1.0
    ) -> Signals:
        """`effort` is the share of the outer wheel's nominal top speed that may be aimed for."""
        if self.loop.is_steered:
            lock = 2 * self.loop.limits(belief.params).curvature  # beyond any robot's
            curvature = np.clip(curvature, -lock, lock)
        else:
            usual = self.loop.robot.limits(belief.params)
            speed = np.minimum(
                speed, effort / (1 / usual.speed + np.abs(curvature) / usual.yaw_rate)
            )
        goes_on = belief.memory["remaining"] > FINISH * self.corridor
        aim = {
            "forward": np.minimum(speed, self.fastest),
            "turn": curvature * self._rolling(belief),
        }
        aim = {axis: np.where(goes_on, values, 0.0) for axis, values in aim.items()}
        return self.loop.commands(belief, aim, prefix="pursuit_")

    def _curvature(self, belief: Belief, line: str, corridors: float, delays: float) -> Array:
        """Of the arc to a point so many `corridors`, and steering `delays`, ahead on the line."""
        speed = np.maximum(belief.memory["sensed.forward"], 0)
        reach = corridors * self.corridor + delays * self.loop.delay("turn", belief) * speed
        point = Route(belief.course).points((belief.memory["along"] + reach)[:, None], line)
        ahead, left = _seen_from(self.loop.pose(belief), *point)
        return (2 * left / np.maximum(ahead**2 + left**2, self.corridor**2))[:, 0]

    def _profile(self, belief: Belief, line: str) -> Array:
        """The most speed that the robot can reach, and still brake for every corner ahead."""
        can, gains = self.loop.limits(belief.params), self.loop.gains(belief.params)
        memory, speed = belief.memory, np.maximum(belief.memory["sensed.forward"], 0)
        distances, radii = Route(belief.course).radii_ahead(memory["along"], line)
        lead = gains["braking_lead"] * self.loop.delay("forward", belief) * speed
        room = np.maximum(distances - lead[:, None], 0)
        cornering, braking = gains["cornering"] * can.grip, gains["braking"] * can.acceleration
        squares = (cornering * radii.T + 2 * braking * room.T).min(axis=0)
        unseen = 2 * braking * distances[:, -1]  # the course may end just beyond the tables
        top = min(self.loop.robot.limits(belief.params).speed, self.fastest)
        gain = gains["accelerating"] * can.acceleration / belief.settings.rate
        reachable = np.minimum(memory[f"{line}profile"] + gain, top)
        memory[f"{line}profile"] = np.minimum(np.sqrt(np.minimum(squares, unseen)), reachable)
        return memory[f"{line}profile"]


def _seen_from(pose: tuple[Array, Array, Array], x: Array, y: Array) -> tuple[Array, Array]:
    """How far ahead of a robot, and to its left, points are. They are world × point."""
    own_x, own_y, yaw = (each[:, None] for each in pose)
    cos, sin = np.cos(yaw), np.sin(yaw)
    return (x - own_x) * cos + (y - own_y) * sin, (y - own_y) * cos - (x - own_x) * sin
