"""What the car is trained to do: its starts, the knocks that it gets, and its reward."""

import numpy as np

from sim2real import Array, Curriculum, Mirror, Part, Signals, World, wrap_angle
from sim2real.rigs.car.control.observation import TRACE_TIMES
from sim2real.rigs.car.control.settings import CarSettings
from sim2real.rigs.car.sim.ground import Ground, placement
from sim2real.rigs.car.sim.physics import truth
from sim2real.rigs.car.sim.referee import BOX_REACH, LOST_DISTANCE, Referee

START_OFFSET, START_HEADING = 0.008, np.radians(8)  # m and rad, either way
PUSH_TURN = 5.0  # rad for each m of push
PROGRESS_WIDTH = 0.04  # m from the line at which progress pays half
HALF_WEAVE = 0.05  # rad of heading error that cost half of the weave penalty
SAFE_DISTANCE = 0.08  # m from the line, within which a corner costs nothing
LOOK_AHEAD = np.array([0.05, 0.1, 0.2, 0.3])  # m along the line, for the critic

# Its level also sets how hard the generated courses are.
CURRICULUM = Curriculum(
    eased=(
        "delay",
        "drop_rate",
        "busy_time",
        "stall_rate",
        "battery_sag",
        "push_rate",
        "ir_offset",
    ),
    first_level=0.2,
    full_from="curriculum",
)
KNOWN_TO_CRITIC = (
    *("no_load_speed", "speed_difference", "spin_ratio", "battery", "stall_torque", "stiction"),
    *("delay", "drop_rate", "busy_time"),
)
SIDED = (
    *("{}", "action_{}", "pwm_{}", "lately_{}", "looked_{}", "ir_{}", "ir_{}_tape"),
    *(f"ir_{{}}_{trace}" for trace in TRACE_TIMES),
)
MIRROR = Mirror(
    swapped={name.format("left"): name.format("right") for name in SIDED},
    negated=(
        *("last_side", "turn", "trim", "turned", "found_after", "speed_difference", "yaw_rate"),
        *("seen_offset", "seen_direction", "seen_bend", "turn_since", "corner", "corner_now"),
        *("turn_rate", "veer", "turn_to_come", "turned_since_line"),
        *("heading_sine", "line_aside", "small_heading"),
        *("offset", "heading", "centre_offset", *(f"bend_{i}" for i in range(len(LOOK_AHEAD)))),
    ),
    same=(
        *(name.format("centre") for name in SIDED),
        *("blind_time", "advance", "searched", "range", "command_age", "usual_command_age"),
        *("sees", "frame_age", "clear", "votes", "trust", "has_gyro", "turn_gain"),
        *("heading_cosine", "line_ahead", "command_age_spread"),
        *("alignment", "idle", "lost_ground", "to_box", "speed", *KNOWN_TO_CRITIC),
    ),
)


def reset(world: World, rows: Array) -> None:
    """Stands the car with its sensors on the line, a little off it if it is randomised."""
    _, along, aside = placement(world.scenario)
    x, y, line = world.part(Ground).geometry.route_at(np.full((world.count, 1), along))[rows, 0].T
    offset, angle = world.rng.uniform(-1, 1, (2, len(rows))) * world.scenario.randomise
    offset, yaw = aside + START_OFFSET * offset, line + START_HEADING * angle
    to_sensors = world.values["ir_ahead"][rows]
    world.position("x")[rows] = x - offset * np.sin(line) - to_sensors * np.cos(yaw)
    world.position("y")[rows] = y + offset * np.cos(line) - to_sensors * np.sin(yaw)
    world.position("yaw")[rows] = yaw


class Pushes(Part):
    """Now and then, knocks a randomised car sideways and round."""

    def update(self, seconds: Array) -> None:
        world = self.world
        if not world.scenario.randomise:
            return
        rows = np.flatnonzero(world.rng.random(world.count) < world.values["push_rate"] * seconds)
        sideways, turn = world.rng.uniform(-1, 1, (2, len(rows))) * world.values["push_size"][rows]
        yaw = world.position("yaw")[rows]
        world.position("x")[rows] -= np.sin(yaw) * sideways
        world.position("y")[rows] += np.cos(yaw) * sideways
        world.position("yaw")[rows] += PUSH_TURN * turn


def progress(world: World[CarSettings]) -> Array:
    """Metres of new ground, less for being off the line or pointing away from it."""
    referee = world.part(Referee)
    # Ground close to a box pays nothing, or it would pay to look away from the box.
    paid = referee.gained * (referee.along < world.part(Ground).blocked_at - BOX_REACH)
    # It scales the progress, since a cost for each tick would hurry the car through corners.
    error = np.abs(referee.heading)
    weave = world.settings.weave_penalty * error / (HALF_WEAVE + error)
    return paid / (1 + (referee.offset / PROGRESS_WIDTH) ** 2) * (1 - weave)


def action_change(world: World) -> Array:
    left, right = (world.action[side] - world.previous_action[side] for side in ("left", "right"))
    return left**2 + right**2


def failure(world: World[CarSettings]) -> Array:
    """The penalty may grow over training. A large one from the start teaches the car to creep."""
    settings = world.settings
    return world.failed * (settings.failure_penalty + settings.caution * world.progress)


def overrun(world: World[CarSettings]) -> Array:
    """A penalty for each near miss. Failures alone are too rare to teach caution quickly."""
    near = np.abs(world.part(Referee).offset) - SAFE_DISTANCE
    near = np.clip(near / (LOST_DISTANCE - SAFE_DISTANCE), 0, 1) ** 2
    before, world.memory["near"] = world.memory["near"], near
    return world.settings.overrun_penalty * np.maximum(near - before, 0)


REWARDS = {
    "progress": (20.0, progress),
    "action_change": (-0.02, action_change),
    "failure": (-1.0, failure),
    "overrun": (-1.0, overrun),
}


def critic(world: World) -> Signals:
    """The true state, which only the critic sees."""
    referee, ground, state = world.part(Referee), world.part(Ground), truth(world)
    line = ground.geometry.route_at(referee.along[:, None] + np.append(0, LOOK_AHEAD))[..., 2]
    bends = wrap_angle(line[:, 1:] - line[:, :1])
    return {
        "offset": referee.offset,
        "heading": referee.heading,
        "alignment": np.cos(referee.heading),
        "centre_offset": referee.offset - world.values["ir_ahead"] * np.sin(referee.heading),
        **{f"bend_{index}": bend for index, bend in enumerate(bends.T)},
        "idle": referee.idle,
        "lost_ground": referee.furthest - referee.along,
        "to_box": np.minimum(ground.blocked_at - referee.along, 1.5),
        "speed": state["speed"],
        "yaw_rate": state["yaw_rate"],
        "pwm_left": world.command["left"],
        "pwm_right": world.command["right"],
    }
