"""What a camera policy observes: the newest frame, and the corner that has passed out of view."""

import numpy as np

from sim2real import Array, Belief, Signals
from sim2real.rigs.car.hardware import FULL_PWM, TICK, WHEEL_RADIUS

SURE = 0.5  # the confidence from which a line counts
OLDEST = 0.6  # s; an older frame counts as none
KEPT = round(2 * OLDEST / TICK)  # commands: those since the frame, and those on their way
OURS_WITHIN, OURS_ASKEW = 0.1, 0.6  # m and rad, for a line to be the one that the car is on
SHARP = 0.7  # rad; a gentler corner is only a bend
FORGOTTEN, PLENTY = -0.25, 0.6  # m from the sensors to a corner
SAME_CORNER, MOST_VOTES = 0.1, 7  # m between two sightings of it, and ticks
TRUST_TIME = 1.5  # s


def sight(belief: Belief, command_age: Array) -> Signals:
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
        before.push(f"{name}_since_frame", before.recent(f"{name}_asked", KEPT // 2)[:, 0], KEPT)
        for name in ("advance", "turn")
    )
    per_count = belief.params["no_load_speed"] * WHEEL_RADIUS / FULL_PWM  # m/s
    metres = advances * TICK * belief.settings.drive_range[0] * per_count
    seen_clear = reach - belief.params["ir_ahead"] - (metres * meanwhile).sum(axis=1)
    clear = before["clear"] - metres[:, 0]

    is_ours = sees & (np.abs(offset) < OURS_WITHIN) & (np.abs(direction) < OURS_ASKEW)
    is_sharp = np.abs(bend) > SHARP
    # Frames vote on the remembered corner, so that one false line cannot turn it round. The last
    # stub of a leg shows no corner, but does not mean that there is none.
    agrees = is_sharp & (bend * before["corner"] > 0) & (np.abs(seen_clear - clear) < SAME_CORNER)
    denies = ~agrees & (is_sharp | (seen_clear > clear + SAME_CORNER))
    votes = (before["votes"] + is_ours * (1.0 * agrees - denies)) * (before["corner"] != 0)
    votes = np.clip(votes, 0, MOST_VOTES)
    renews = is_ours & (agrees | ((votes == 0) & (denies | (before["corner"] == 0))))
    clear = np.clip(np.where(renews, seen_clear, clear), FORGOTTEN, PLENTY)
    corner = np.where(renews, bend * is_sharp, before["corner"]) * (clear > FORGOTTEN)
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
        "trust": before["trust"] + TICK / TRUST_TIME * (is_ours - before["trust"]),
    }
