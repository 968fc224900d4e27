"""What the policy of `push` sees and does, and the hand-written controller that teaches it.

The policy steers the gripper's tip over the table. Its inputs and actions are in the push frame,
in which "along" is from the cube towards its goal, and "across" is to the left of that. The tip's
height is not its to choose, so it cannot learn to press on the cube or to scrape the table.
"""

from functools import cached_property

import numpy as np

from sim2real.core.params import Params, reference
from sim2real.core.signals import Array, Signals, as_columns
from sim2real.rig.belief import Belief
from sim2real.robots.jointed.arm.arm import UPRIGHT
from sim2real.robots.jointed.arm.trim import feedback, feedforward, integrated
from sim2real.tasks.push.cube import Cube
from sim2real.tasks.push.workspace import Area, Workspace, guess_area, workspace_of

SEEN, TARGET, ACTIONS = ("cube.x", "cube.y"), ("target.x", "target.y"), ("along", "across")
SMOOTHING, TRAIL = 0.06, 0.25  # s: of the cube's position and the tip's velocity; the cube's speed
STILL = 0.02  # m/s that noise alone may show
MOST_BIAS = 0.06  # of the arm's reach
DONE, UNDONE = 0.45, 0.8  # of the tolerance: the distances at which pushing stops and starts
CLEAR = 0.85  # of the orbit, beyond which the tip may go up or down
BEHIND, BESIDE = 0.7, 1.4  # rad round from behind the cube: where the tip comes down, and rises
INSIDE, UNMOVED = 0.35, 0.008  # of the cube's side from its centre; and m that noise may move it
LOWERING, MOST_LOWERED = 0.4, 1.2  # of the cube's height, after a miss and in all
IN_LINE = 0.3  # of the orbit: how far to the side of the cube's centre the tip may push
RISE = 0.2  # s: the time constant of a change in height
JOINT_SPEED = 2.0  # rad/s, on the way to the ready pose
MOST_TRIM = 0.15  # rad
LOW_SPEED = 0.7  # of the tip's top speed, at the height at which it pushes
PUSH_SPEED, BRAKING = 0.65, 0.6  # of that speed; and s to the goal, from which it slows


class Pusher:
    """The control step of `push`.

    Args:
        area: Where the cube and its goal lie. By default it is guessed, on first use.
        speed: The tip's top speed, in m/s.
        tolerance: How near its goal the cube must be, in m.
    """

    def __init__(self, cube: Cube, area: Area | None, speed: float, tolerance: float) -> None:
        self.cube, self.arm, self._area = cube, cube.arm, area
        self._speed, self._tolerance = speed, tolerance
        self._driven = cube.arm.real.robot.driven
        self._scales = np.array([joint.scale for joint in self._driven])
        self._workspaces: dict[bytes, Workspace] = {}

    @cached_property
    def area(self) -> Area:
        own = self.arm.real.robot.folder / "params.yaml"
        return self._area or guess_area(self.cube, reference(own))

    def workspace(self, params: Params) -> Workspace:
        if (key := self.arm.key(params)) not in self._workspaces:
            self._workspaces[key] = workspace_of(self.cube, self.area, params)
        return self._workspaces[key]

    def remember(self, belief: Belief) -> Signals:
        """The policy's inputs. `height` is 0 where the tip pushes, and 1 above the cube."""
        memory, params, pose = belief.memory, belief.params, self.arm.pose(belief.readings)
        # Where the tip is being sent, and not where it has got to, so that no lag is in the loop.
        tip = self.arm.tips(params, _kept(belief, "aim", pose))[:, :2]
        cube, velocity = self._track_cube(belief)
        bias = self._learn_bias(belief, tip - cube, velocity)

        to_goal = as_columns(belief.readings, TARGET) - cube
        distance = np.linalg.norm(to_goal, axis=1)
        memory["along"] = along = (to_goal + np.array([1e-9, 0])) / (distance[:, None] + 1e-9)
        was_done = (memory["is_done"] > 0) | (belief.ticks == 0)
        place = self.arm.tips(params, pose)
        inputs = {
            "distance": distance,
            "is_done": 1.0 * (distance < np.where(was_done, UNDONE, DONE) * self._tolerance),
            "height": (place[:, 2] - self._height(belief, place)) / self.workspace(params).lift,
        }
        vectors = {"tip": tip + bias - cube, "cube_velocity": velocity, "bias": bias}
        for name, vector in (vectors | {"base": self.arm.base[:2] - cube}).items():
            inputs[f"{name}.along"] = (vector * along).sum(axis=1)
            inputs[f"{name}.across"] = (vector * _left_of(along)).sum(axis=1)
        radius, angle = _polar(inputs)
        return inputs | {"tip.radius": radius, "tip.angle": angle}

    def act(self, belief: Belief) -> Signals:
        """The arm stays put until the cube is off its goal, goes to the ready pose, and steers."""
        memory, params, rate = belief.memory, belief.params, belief.settings.rate
        last, is_ready = memory.recent("aim", len(self._driven)), memory["is_ready"] > 0
        memory["has_begun"] = has_begun = (memory["has_begun"] > 0) | (memory["is_done"] == 0)
        way = self.workspace(params).ready - last
        ticks = np.maximum(abs(way / self._scales).max(axis=1) * rate / JOINT_SPEED, 1)
        approaching = last + way * (has_begun / ticks)[:, None]
        aim = np.where(is_ready[:, None], self._steered(belief, last, is_ready), approaching)
        memory["aim"], memory["is_ready"] = aim, is_ready | has_begun & (ticks == 1)

        error = (aim - self.arm.pose(belief.readings)) / self._scales
        integral = integrated(memory.recent("integral", len(self._driven)), error, rate, MOST_TRIM)
        memory["integral"] = integral = integral * is_ready[:, None]
        trim = feedforward(self._driven, params, (aim - last) / self._scales * rate, rate)
        commands = aim + self._scales * (trim + feedback(self._driven, params, error, integral))
        return {joint.command: commands[:, n] for n, joint in enumerate(self._driven)}

    def script(self, inputs: Signals, params: Params) -> Signals:
        """Get behind the cube, over it or round it; push through its centre; and back off."""
        orbit, height = self.workspace(params).orbit, inputs["height"]
        tip = as_columns(inputs, ("tip.along", "tip.across"))
        radius, angle = inputs["tip.radius"], inputs["tip.angle"]
        outwards = tip / (radius[:, None] + 1e-9)

        crowding = np.clip(4 * (1 - radius / orbit), -1, 1)
        to_orbit = outwards * crowding[:, None]
        turn = np.clip(2.5 * angle, -1, 1) * _ramp(crowding, 1, 1 / 3)
        turn = turn * _ramp(abs(angle), BESIDE, BESIDE - 0.2)  # or it waits to be lifted
        action = to_orbit - _left_of(outwards) * turn[:, None]
        over = _within_one(2.5 * ([-1, 0] - tip / orbit))
        action = _blend(action, over, _ramp(height, 0.75, 0.9))

        speed = np.maximum(inputs["distance"], 0.8 * self._tolerance) / (
            BRAKING * LOW_SPEED * self._speed
        )
        centring = np.clip(-2.5 * tip[:, 1] / orbit, -0.5, 0.5)
        push = np.column_stack([np.minimum(speed, PUSH_SPEED), centring])
        is_behind = _ramp(abs(tip[:, 1]) / orbit, IN_LINE, 0.6 * IN_LINE)
        is_behind = is_behind * _ramp(tip[:, 0] / orbit, 0.1, 0) * _ramp(height, 0.4, 0.2)
        action = _blend(action, push, is_behind)
        action = _blend(action, 0.3 * to_orbit * (crowding > 0)[:, None], inputs["is_done"])
        return dict(zip(ACTIONS, _within_one(action).T, strict=True))

    def _track_cube(self, belief: Belief) -> tuple[Array, Array]:
        """Its smoothed position and velocity."""
        seen = as_columns(belief.readings, SEEN)
        for name in "cube", "trail":
            _kept(belief, name, seen)
        cube = _smoothed(belief, "cube", seen, SMOOTHING)
        return cube, (cube - _smoothed(belief, "trail", cube, TRAIL)) / TRAIL

    def _learn_bias(self, belief: Belief, tip: Array, velocity: Array) -> Array:
        """How far the true tip is from where the encoders put it, since the zeros are uncertain.

        A pushed cube moves away from the point of contact, so its path shows where that is.
        """
        bias, most = belief.memory.recent("bias", 2), MOST_BIAS * self.arm.reach
        speed = np.linalg.norm(velocity, axis=1, keepdims=True) + 1e-9
        left = _left_of(velocity) / speed
        error = ((tip + bias) * left).sum(axis=1, keepdims=True)
        share = np.maximum(speed - STILL, 0) / belief.settings.rate / self.cube.radius
        belief.memory["bias"] = bias = np.clip(
            bias - np.minimum(share, 1) * error * left, -most, most
        )
        return bias

    def _steered(self, belief: Belief, aim: Array, is_ready: Array) -> Array:
        """The pose after a tick at the policy's velocity, and towards the height that is due."""
        memory, params, workspace = belief.memory, belief.params, self.workspace(belief.params)
        action, along = _within_one(as_columns(belief.action, ACTIONS)), memory.recent("along", 2)
        level = self._speed * (action[:, :1] * along + action[:, 1:] * _left_of(along))

        was_low, tip = memory["is_low"] > 0, self.arm.tips(params, aim)
        may_change = is_ready & (memory["tip.radius"] > CLEAR * workspace.orbit)
        is_placed = abs(memory["tip.angle"]) < np.where(was_low, BESIDE, BEHIND)
        is_low = np.where(may_change & (memory["is_done"] == 0), is_placed, was_low)
        memory["is_low"], height = is_low, self._height(belief, tip) + workspace.lift * ~is_low
        self._learn_height(belief, is_low)
        rise = np.clip((height - tip[:, 2]) / RISE, -self._speed, self._speed)

        # Near the table the guard holds back fast joints, which would throw the tip upwards.
        level = level * (LOW_SPEED + (1 - LOW_SPEED) * _ramp(memory["height"], 0.2, 0.8))[:, None]
        wanted = np.column_stack([level, rise]) * is_ready[:, None]
        target = tip + _smoothed(belief, "velocity", wanted, SMOOTHING) / belief.settings.rate
        return self.arm.refined(params, aim, target, is_ready, UPRIGHT)

    def _learn_height(self, belief: Belief, is_low: Array) -> None:
        """A tip that crossed the cube without moving it was above it, so it can safely go lower."""
        memory, cube = belief.memory, belief.memory.recent("cube", 2)
        moved = np.linalg.norm(cube - memory.recent("untouched", 2), axis=1)
        has_missed = (memory["has_crossed"] > 0) & (moved < UNMOVED) & ~is_low
        memory["lowered"] = np.minimum(memory["lowered"] + LOWERING * has_missed, MOST_LOWERED)
        is_inside = memory["tip.radius"] < INSIDE * self.cube.sides[:2].min()
        memory["has_crossed"] = is_low & ((memory["has_crossed"] > 0) | is_inside)
        memory["untouched"] = np.where(is_low[:, None], memory.recent("untouched", 2), cube)

    def _height(self, belief: Belief, tip: Array) -> Array:
        """At which the tip pushes, where it now is."""
        workspace = self.workspace(belief.params)
        radius = np.linalg.norm(tip[:, :2] - self.arm.base[:2], axis=1)
        lowered = belief.memory["lowered"] * self.cube.sides[2]
        usual = np.interp(radius, workspace.radii, workspace.heights)
        return np.maximum(usual - lowered, workspace.lowest)


def _kept(belief: Belief, name: str, first: Array) -> Array:
    """A row of memory that starts each run as `first`."""
    kept = np.where(belief.ticks[:, None] == 0, first, belief.memory.recent(name, first.shape[1]))
    belief.memory[name] = kept
    return kept


def _smoothed(belief: Belief, name: str, newest: Array, seconds: float) -> Array:
    """A first-order filter, kept in memory."""
    before = belief.memory.recent(name, newest.shape[1])
    belief.memory[name] = after = before + (newest - before) / (1 + seconds * belief.settings.rate)
    return after


def _polar(inputs: Signals) -> tuple[Array, Array]:
    """The tip's distance from the cube, and its angle anticlockwise from straight behind it."""
    along, across = inputs["tip.along"], inputs["tip.across"]
    return np.hypot(along, across), np.arctan2(-across, -along)


def _left_of(vectors: Array) -> Array:
    return vectors[:, ::-1] * [-1, 1]


def _within_one(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)


def _ramp(values: Array, zero: float, one: float) -> Array:
    """From 0 to 1, as the values go from `zero` to `one`."""
    return np.clip((values - zero) / (one - zero), 0, 1)


def _blend(first: Array, second: Array, share: Array) -> Array:
    return first + share[:, None] * (second - first)
