"""What the car's policy observes. The names are stored in policy files, so they must not change."""

import numpy as np

from sim2real import Array, Belief, Signals
from sim2real.rigs.car.control.calibration import IR, sees_line
from sim2real.rigs.car.control.commands import OLDEST_COMMAND, pending_commands, recent_commands
from sim2real.rigs.car.control.corners import track_corner
from sim2real.rigs.car.control.heading import estimate_heading, faces_backwards
from sim2real.rigs.car.control.settings import CarSettings

FAR = 1.0  # m; the policy sees longer ranges, and no echo, as this
LONGEST_SEARCH = 3.0  # s, or s at full drive, at which the summaries of a search saturate
GLIMPSE_TIME = 0.12  # s over which the outer sensors are averaged while the line is in view
TRACE_TIMES = {"brief": 0.08, "recent": 0.25, "long": 1.0}  # s, of each sensor's running means
MOST_OFFSET, OFFSET_DRIFT = 0.4, 0.02  # calibrated IR over bare floor, and its change in a second
SLOW_MEAN_TIME = 2.0  # s over which the usual steering and delay are averaged


def observe(belief: Belief[CarSettings]) -> Signals:
    """One frame: the IR readings and the last action."""
    actions = {"action_left": belief.action["left"], "action_right": belief.action["right"]}
    return _ir_ahead(belief) | actions


def _ir_ahead(belief: Belief[CarSettings]) -> Signals:
    """The IR readings, but with the leg that the car came along hidden, so it is not followed."""
    if not belief.settings.gyro:
        return {name: belief.readings[name] for name in IR}
    is_hidden = faces_backwards(belief)
    return {name: np.where(is_hidden, 0, belief.readings[name]) for name in IR}


def remember(belief: Belief[CarSettings]) -> Signals:
    """Summaries of the past, since three sensors cannot say where a lost line is."""
    readings, before, settings = belief.readings, belief.memory, belief.settings
    tick, ir = 1 / settings.rate, _ir_ahead(belief)
    seen = sees_line(ir)
    age = np.minimum(np.nan_to_num(readings["command_age"]), OLDEST_COMMAND)
    last = {name: commands[:, 0] for name, commands in recent_commands(belief).items()}
    pending = pending_commands(belief, age)

    if settings.gyro:
        last["throttle"] = last["throttle"] - before["imbalance"] / 2 * last["steering"]

    def averaged(name: str, newest: Array, seconds: float, when: Array | bool = True) -> Array:
        """A running mean: m ← m + (tick / seconds) · (newest − m)."""
        return before[name] + when * tick / seconds * (newest - before[name])

    def since_the_line(name: str, command: str) -> Array:
        """How far the car will have gone or turned since it last saw the line.

        That is once every command so far has taken effect, in seconds at full drive. While it
        sees the line, only the commands that are still on their way count.
        """
        total = np.where(seen, pending[command], before[name] + tick * last[command])
        return np.clip(total, -LONGEST_SEARCH, LONGEST_SEARCH)

    usual_age = averaged("usual_command_age", age, SLOW_MEAN_TIME)
    summaries = {
        "last_side": np.where(
            seen, readings["ir_left"] - readings["ir_right"], before["last_side"]
        ),
        "blind_time": np.where(seen, 0, np.minimum(before["blind_time"] + tick, LONGEST_SEARCH)),
        "advance": since_the_line("advance", "throttle"),
        "turn": since_the_line("turn", "steering"),
        # The next leg of a hairpin passes under an outer sensor just before the line ends.
        "lately_left": averaged("lately_left", readings["ir_left"], GLIMPSE_TIME, when=seen),
        "lately_right": averaged("lately_right", readings["ir_right"], GLIMPSE_TIME, when=seen),
        # The usual steering on the line, which shows a faster side or a bend.
        "trim": averaged("trim", last["steering"], SLOW_MEAN_TIME, when=seen),
        # Whether the car has just searched for the line, and which way round.
        "searched": averaged("searched", ~seen, SLOW_MEAN_TIME),
        "turned": averaged("turned", last["steering"], SLOW_MEAN_TIME),
        "range": np.minimum(readings["range"], FAR),
        "command_age": age,
        "usual_command_age": np.where(before["usual_command_age"] > 0, usual_age, age),
        "battery": readings["battery"],
    }
    if settings.gyro:
        summaries |= estimate_heading(belief, seen, pending)
        # The same quantity as above, but measured where it was only commanded.
        angle = summaries["turned_since_line"] + summaries["turn_to_come"]
        summaries["turn"] = angle / settings.full_turn_rate
        # A link that loses commands needs more room at a corner than its usual delay suggests.
        spread = np.abs(age - summaries["usual_command_age"])
        summaries["command_age_spread"] = averaged("command_age_spread", spread, SLOW_MEAN_TIME)
    if settings.extras:
        summaries |= _extras(belief, ir, seen, summaries["turn"])
    return summaries | track_corner(belief, age) if settings.camera else summaries


def _extras(belief: Belief[CarSettings], ir: Signals, seen: Array, turn: Array) -> Signals:
    """What a network would otherwise take millions of steps to work out from its frames."""
    memory, tick, found = belief.memory, 1 / belief.settings.rate, {}
    for name in IR:
        # Each sensor reads a little over bare floor, and its lowest reading shows how much.
        lowest = np.minimum(
            MOST_OFFSET - memory[f"{name}_spare"] + tick * OFFSET_DRIFT, MOST_OFFSET
        )
        lowest = np.minimum(lowest, belief.readings[name])
        memory[f"{name}_spare"] = MOST_OFFSET - lowest
        found[f"{name}_tape"] = tape = np.maximum(ir[name] - lowest, 0) / (1 - lowest)
        # These running means are frozen while the line is lost, so they show how it ended.
        for trace, seconds in TRACE_TIMES.items():
            before = memory[f"{name}_{trace}"]
            found[f"{name}_{trace}"] = before + seen * tick / seconds * (tape - before)
    # How far it has looked to each side since it lost the line, and which way it last turned.
    found["looked_left"] = ~seen * np.maximum(memory["looked_left"], turn)
    found["looked_right"] = ~seen * np.maximum(memory["looked_right"], -turn)
    fading = memory["found_after"] * (1 - tick / SLOW_MEAN_TIME)
    found["found_after"] = np.where(seen, fading, turn)
    return found
