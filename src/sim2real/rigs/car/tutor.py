"""A driver who knows where the line is, for a young network to copy.

It steers for the point where the line leaves the circle that the sensors sweep. So it never acts
on a corner before the sensors reach it, which only a pupil with a camera could learn.
"""

import numpy as np

from sim2real import Array, Belief, Signals, World
from sim2real.rigs.car.control import KEPT_COMMANDS, NEUTRAL, CarSettings
from sim2real.rigs.car.ground import Ground
from sim2real.rigs.car.hardware import FULL_PWM, REFERENCE_VOLTS, TRACK, WHEEL_RADIUS
from sim2real.rigs.car.physics import SIDES, ahead, truth
from sim2real.rigs.car.referee import Referee

ALONG = np.arange(-0.06, 0.3, 0.02)  # m from the sensors' place on the line, where it looks
RISE = 0.06  # s that the motors take
OVERRUN = 0.075  # m past a corner, that it allows itself
TURN_TIME = 0.12  # s in which it would be rid of its error, plus half of the delay
EASY, SHARP = 0.12, 0.4  # rad of error, between which it slows to a turn on the spot
SHARP_IF_FORESEEN, FURTHER = 0.8, 0.05  # rad, and m by which it then looks beyond the sensors


def tutor(world: World[CarSettings], belief: Belief[CarSettings]) -> Signals:
    values, settings = world.values, world.settings
    (drive, least), tick = settings.drive_range, 1 / settings.rate
    duty = values["battery"] / (REFERENCE_VOLTS * FULL_PWM)
    per_count = values["no_load_speed"] * WHEEL_RADIUS * duty  # m/s
    yaw_per_count = 2 * per_count * np.minimum(values["spin_ratio"], 1) / TRACK  # rad/s
    # A command waits for a busy link, and for the next one if it is dropped.
    between = np.maximum(values["busy_time"], tick) * (0.5 + values["drop_rate"])
    delay = values["delay"] + between + RISE

    asked = belief.memory.recent("turn_asked", KEPT_COMMANDS)
    on_their_way = np.clip(delay[:, None] / tick - np.arange(KEPT_COMMANDS), 0, 1)
    to_come = (asked * on_their_way).sum(axis=1) * tick * drive * yaw_per_count  # rad
    # A pupil with a camera knows what comes, and so can act on where it will be by then.
    foresees = (belief.memory["corner"] != 0) | (belief.memory["clear"] > OVERRUN)
    lead = foresees * np.maximum(truth(world)["speed"], 0) * delay
    bearing = bearing_of_line(world, lead, foresees * FURTHER)
    error = bearing - to_come

    turn = np.clip(error / (TURN_TIME + delay / 2) / yaw_per_count, -drive, drive)
    fastest = np.minimum(OVERRUN / delay / per_count, drive)
    careful = fastest * np.clip((SHARP - np.abs(bearing)) / (SHARP - EASY), 0, 1)
    bold = drive * np.clip((SHARP_IF_FORESEEN - np.abs(error)) / (SHARP_IF_FORESEEN - EASY), 0, 1)
    forward = np.minimum(np.where(foresees, bold, careful), drive - np.abs(turn))
    actions = {}
    for side, share in SIDES.items():
        faster = 1 + share * (values["speed_difference"] - settings.side_trim)
        pwm = (forward - 2 * share * turn) / faster
        size = np.clip((np.abs(pwm) - least) / (drive - least), 2 * NEUTRAL, 1)
        actions[side] = np.sign(pwm) * size
    return actions


def bearing_of_line(world: World, lead: Array, further: Array) -> Array:
    """Radians to the left of straight ahead, from `lead` (m) in front of the car's centre."""
    along = (world.part(Referee).along + lead)[:, None] + ALONG
    route, centre = world.part(Ground).floor.route_at(along), ahead(world, lead)
    x, y = route[..., 0] - centre[:, :1], route[..., 1] - centre[:, 1:]
    squared = x * x + y * y
    past_nearest = np.arange(len(ALONG)) >= squared[:, : len(ALONG) // 4].argmin(axis=1)[:, None]
    outside = past_nearest & (squared > (world.values["ir_ahead"] + further)[:, None] ** 2)
    outside[:, -1] = True
    first = np.arange(world.count), outside.argmax(axis=1)
    return (np.arctan2(y[first], x[first]) - world.position("yaw") + np.pi) % (2 * np.pi) - np.pi
