"""What a camera policy observes: the newest frame, and the corner that has passed out of view."""

import numpy as np

from sim2real import Array, Belief, Signals
from sim2real.rigs.car.control.commands import recent_commands
from sim2real.rigs.car.hardware import TICK, speed_per_count

SURE = 0.5  # the confidence from which a line counts
OLDEST = 0.6  # s; an older frame counts as none
KEPT = round(2 * OLDEST / TICK)  # commands: those since the frame, and those on their way
MOST_OFFSET, MOST_ANGLE = 0.1, 0.6  # m and rad, for a line to be the one that the car is on
SHARP = 0.7  # rad; a gentler corner is only a bend
BEHIND, AHEAD = -0.25, 0.6  # m from the sensors, between which a corner is tracked
SAME_CORNER, MOST_VOTES = 0.1, 7  # m between two sightings of it, and ticks
TRUST_TIME = 1.5  # s


def track_corner(belief: Belief, command_age: Array) -> Signals:
    """The newest frame's line, and the next corner by dead reckoning from the commands."""
    readings, before = belief.readings, belief.memory
    age = np.fmin(readings["camera_age"], OLDEST)
    sees = (readings["camera_confidence"] > SURE) & (age < OLDEST)
    offset, direction, bend, reach = (
        np.where(sees, np.nan_to_num(readings[f"camera_{name}"]), 0)
        for name in ("offset", "direction", "corner_angle", "reach")
    )

    # The frame is old, and the next command is late. This is what happens in between.
    meanwhile = np.arange(KEPT) < np.round((age + command_age) / TICK)[:, None]
    advances, turns = (
        before.push(f"{name}_since_frame", commands[:, 0], KEPT)
        for name, commands in recent_commands(belief).items()
    )
    metres = advances * TICK * belief.settings.drive_range[0] * speed_per_count(belief.params)
    seen_clear = reach - belief.params["ir_ahead"] - (metres * meanwhile).sum(axis=1)
    clear = before["clear"] - metres[:, 0]

    is_followed = sees & (np.abs(offset) < MOST_OFFSET) & (np.abs(direction) < MOST_ANGLE)
    is_sharp = np.abs(bend) > SHARP
    # Frames vote on the remembered corner, so that one false line cannot turn it round. The last
    # stub of a leg shows no corner, but does not mean that there is none.
    agrees = is_sharp & (bend * before["corner"] > 0) & (np.abs(seen_clear - clear) < SAME_CORNER)
    denies = ~agrees & (is_sharp | (seen_clear > clear + SAME_CORNER))
    votes = (before["votes"] + is_followed * (1.0 * agrees - denies)) * (before["corner"] != 0)
    votes = np.clip(votes, 0, MOST_VOTES)
    renews = is_followed & (agrees | ((votes == 0) & (denies | (before["corner"] == 0))))
    clear = np.clip(np.where(renews, seen_clear, clear), BEHIND, AHEAD)
    corner = np.where(renews, bend * is_sharp, before["corner"]) * (clear > BEHIND)
    return {
        "sees": sees,
        "seen_offset": offset,
        "seen_direction": direction,
        "seen_bend": bend,
        "frame_age": age,
        "turn_since": TICK * (turns * meanwhile).sum(axis=1),
        "clear": clear,  # m for which the line is known to run on
        "corner": corner,  # rad by which it then turns
        "corner_now": corner * np.clip(1 - clear / 0.1, 0, 1),
        "votes": votes,
        "trust": before["trust"] + TICK / TRUST_TIME * (is_followed - before["trust"]),
    }
