"""A pure-pursuit controller that knows where the line is, for a new network to imitate.

It steers for the point where the line leaves the circle that the sensors sweep. So it never acts
on a corner before the sensors reach it, which only a policy with a camera could learn to do.
"""

import numpy as np

from sim2real import Array, Belief, Signals, World, wrap_angle
from sim2real.rigs.car.control.action import NEUTRAL, spin_excess
from sim2real.rigs.car.control.commands import KEPT_COMMANDS, recent_commands
from sim2real.rigs.car.control.settings import CarSettings
from sim2real.rigs.car.hardware import (
    FULL_PWM,
    MOTOR_RISE_TIME,
    REFERENCE_VOLTS,
    SIDES,
    TRACK,
    WHEEL_RADIUS,
)
from sim2real.rigs.car.sim.ground import Ground
from sim2real.rigs.car.sim.physics import ahead, truth
from sim2real.rigs.car.sim.referee import Referee

OVERRUN = 0.075  # m past a corner, that it allows itself
TURN_TIME = 0.12  # s in which it would be rid of its error, plus half of the delay
EASY, SHARP = 0.12, 0.4  # rad of error, between which it slows to a turn on the spot
SHARP_IF_FORESEEN, FURTHER = 0.8, 0.05  # rad, and m by which it then looks beyond the sensors
PIVOT, HOLD_TIME = 0.04, 0.4  # m before a corner to spin about, and s to get there
COMMITTED, BEHIND = 0.5, 2.2  # rad turned the wrong way, and rad to the line, to go on round


def tutor(world: World[CarSettings], belief: Belief[CarSettings]) -> Signals:
    """The action of each side, within ±1."""
    values, settings, memory = world.values, world.settings, belief.memory
    (drive, least), tick = settings.drive_range, 1 / settings.rate
    duty = values["battery"] / (REFERENCE_VOLTS * FULL_PWM)
    per_count = values["no_load_speed"] * WHEEL_RADIUS * duty  # m/s
    yaw_per_count = 2 * per_count * np.minimum(values["spin_ratio"], 1) / TRACK  # rad/s
    imbalance = values["speed_difference"] - settings.side_trim
    # A command waits for a busy link, and for the next one if it is dropped.
    between = np.maximum(values["busy_time"], tick) * (0.5 + values["drop_rate"])
    delay = values["delay"] + between + MOTOR_RISE_TIME

    on_their_way = np.clip(delay[:, None] / tick - np.arange(KEPT_COMMANDS), 0, 1)
    throttle, steering = (
        np.einsum("wc,wc->w", commands, on_their_way)
        for commands in recent_commands(belief).values()
    )
    to_come = (steering - imbalance / 2 * throttle) * tick * drive * yaw_per_count  # rad
    # A policy with a camera knows what comes, and so can act on where it will be by then.
    foresees, lead = np.zeros(world.count, bool), np.zeros(world.count)
    if settings.camera:
        foresees = (memory["corner"] != 0) | (memory["clear"] > OVERRUN)
        lead = foresees * np.maximum(truth(world)["speed"], 0) * delay
    bearing = bearing_of_line(world, lead, foresees * FURTHER)
    # A policy cannot know that it guessed a hairpin's side wrongly. Told to turn back, it would
    # learn to dither between the two sides.
    turned = memory["turn"] * drive * yaw_per_count * np.sign(bearing)
    goes_round = (turned < -COMMITTED) & (np.abs(bearing) > BEHIND)
    error = np.where(goes_round, -bearing, bearing) - to_come

    turn = np.clip(error / (TURN_TIME + delay / 2) / yaw_per_count, -drive, drive)
    fastest = np.minimum(OVERRUN / delay / per_count, drive)
    careful = fastest * np.clip((SHARP - np.abs(bearing)) / (SHARP - EASY), 0, 1)
    bold = drive * np.clip((SHARP_IF_FORESEEN - np.abs(error)) / (SHARP_IF_FORESEEN - EASY), 0, 1)
    forward = np.minimum(np.where(foresees, bold, careful), drive - np.abs(turn))
    # In a sharp turn it holds its centre just before the corner, so the sensors stay near the line.
    to_go = distance_to_pivot(world) - throttle * tick * drive * per_count
    holding = np.clip(to_go / HOLD_TIME / per_count, -drive, drive / 10)
    forward = np.where((np.abs(bearing) > SHARP) & ~foresees, holding, forward)
    pwm = {
        side: (forward - 2 * share * turn) / (1 + share * imbalance)
        for side, share in SIDES.items()
    }
    if settings.gyro:
        pwm = {side: pwm[side] * excess for side, excess in spin_excess(belief, pwm).items()}
    scale = drive / np.maximum(np.maximum(np.abs(pwm["left"]), np.abs(pwm["right"])), drive)
    return {
        side: np.sign(each)
        * np.maximum((scale * np.abs(each) - least) / (drive - least), 2 * NEUTRAL)
        for side, each in pwm.items()
    }


def distance_to_pivot(world: World) -> Array:
    """How far (m) ahead of the car's centre lies the point that it should spin about."""
    along = world.part(Referee).furthest[:, None] - PIVOT
    x, y, _ = world.part(Ground).geometry.route_at(along)[:, 0].T
    yaw = world.position("yaw")
    return (x - world.position("x")) * np.cos(yaw) + (y - world.position("y")) * np.sin(yaw)


def bearing_of_line(world: World, lead: Array, further: Array) -> Array:
    """Radians to the left of straight ahead, from `lead` (m) in front of the car's centre."""
    centre, along = ahead(world, lead), world.part(Referee).furthest + lead
    radius = world.values["ir_ahead"] + further
    x, y = (world.part(Ground).geometry.pursuit_point(along, centre, radius) - centre).T
    return wrap_angle(np.arctan2(y, x) - world.position("yaw"))
