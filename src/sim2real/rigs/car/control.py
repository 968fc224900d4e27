"""The car's calibration, observation and action mapping."""

import math
from functools import reduce
from typing import Self

import numpy as np
from pydantic import Field

from sim2real import Array, Belief, Params, Settings, Signals, UserError
from sim2real.rigs.car.hardware import (
    BLIND_ZONE,
    FULL_PWM,
    PING_PERIOD,
    RATE,
    REFERENCE_VOLTS,
    TICK,
    TRACK,
    VOLTS_PER_COUNT,
    WATCHDOG,
    WHEEL_RADIUS,
    speed_per_count,
)
from sim2real.rigs.car.heading import estimate_heading
from sim2real.rigs.car.sight import sight

SENSOR_NAMES = ("left", "centre", "right")
IR = tuple(f"ir_{name}" for name in SENSOR_NAMES)
ON_TAPE = 0.5  # calibrated IR above which a sensor sees the line
FAR = 1.0  # m; the policy sees longer ranges, and no echo, as this
NEUTRAL = 0.05  # actions smaller than this stop the side
BLIND_MEMORY = 3.0  # s, and seconds at the cap, at which the memory of a blind spell saturates
OLDEST_COMMAND = 0.6  # s; the policy sees older commands as this old
KEPT_COMMANDS = round(OLDEST_COMMAND / TICK)
GLIMPSE_TIME = 0.12  # s over which the outer sensors are averaged while the line is in view
TRACE_TIMES = {"brief": 0.08, "recent": 0.25, "long": 1.0}  # s
MOST_OFFSET, OFFSET_DRIFT = 0.4, 0.02  # calibrated IR over bare floor, and its change in a second
KICK_TICKS, KICK_EVERY = 3, 20  # enough for one to get through a busy link; again if it did not
KICK_GROWTH = 0.2  # of a kick, over a long blind spell, in which the car may be stuck
HABIT_TIME = 2.0  # s over which the usual steering and delay are averaged


class CarSettings(Settings):
    rate: float = Field(RATE, ge=RATE, le=RATE, description="Hz; the firmware fixes it")
    pwm_cap: int = Field(95, ge=1, le=FULL_PWM, description="The largest PWM that is ever sent")
    dead_zone: int | None = Field(
        None,
        ge=0,
        le=FULL_PWM,
        description="The PWM of the smallest action; by default the stiction, and 0 turns it off",
    )
    full_drive: int | None = Field(
        None, ge=1, le=FULL_PWM, description="The PWM of the largest action; by default the cap"
    )
    kick: int = Field(0, ge=0, le=FULL_PWM, description="The least PWM that a side is started with")
    side_trim: float = Field(
        0.0, ge=-1, le=1, description="The share by which the left side is faster, and so gets less"
    )
    extras: bool = Field(False, description="Also observe traces of the line and of the search")
    gyro: bool = Field(False, description="Also observe the yaw rate and the angles turned")
    full_turn_rate: float | None = Field(
        None,
        gt=0,
        description="The yaw rate (rad/s) that is expected of a spin at full drive, until the gyro "
        "shows better; by default from the middle of the params' range",
    )
    camera: bool = Field(False, description="Also observe the line that the camera sees")
    full_speed_age: float = Field(
        OLDEST_COMMAND,
        gt=0,
        description="Delay (s) beyond which forward drive shrinks, or the car overruns corners",
    )
    stop_distance: float = Field(
        0.0, ge=0, description="Range (m) at which it stops; never less than the params call for"
    )
    lost_after: float = Field(6.0, gt=0, description="Seconds without the line before it disarms")
    failure_penalty: float = Field(40.0, ge=0, description="What a failed episode costs")
    caution: float = Field(
        0.0, ge=0, description="Added to the failure penalty, little by little, over training"
    )
    weave_penalty: float = Field(
        0.0, ge=0, le=1, description="The share of the reward for progress that is lost when askew"
    )
    overrun_penalty: float = Field(
        0.0, ge=0, description="What it costs to come to the very edge of losing the line"
    )
    hairpins: float = Field(
        0.0, ge=0, le=1, description="The share of training courses that have only sharp corners"
    )
    gyro_failures: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The share of training episodes in which the gyro is absent or stops answering",
    )
    camera_failures: float = Field(
        0.0, ge=0, le=1, description="The share of training episodes in which the camera fails"
    )
    curriculum: float = Field(
        0.6, gt=0, le=1, description="The share of training over which it gets harder"
    )

    @property
    def drive_range(self) -> tuple[int, int]:
        """The PWM of the largest action, and of the smallest."""
        return self.full_drive or self.pwm_cap, self.dead_zone or 0

    def completed(self, params: Params) -> Self:
        floor, tape = ir_levels(params)
        if (tape <= floor).any():
            raise UserError("each ir_tape must be above its ir_floor: tape reads high")
        dead_zone = math.ceil(params["stiction"]) if self.dead_zone is None else self.dead_zone
        if dead_zone >= self.pwm_cap:
            raise UserError(f"pwm_cap must be above the dead zone of {dead_zone}")
        if self.full_drive and dead_zone >= self.full_drive:
            raise UserError(f"full_drive must be above the dead zone of {dead_zone}")
        distance = max(self.stop_distance, stop_distance(params, self.pwm_cap))
        derived = {"dead_zone": dead_zone, "stop_distance": distance}
        if self.gyro and not self.full_turn_rate:
            spin_ratio = (params.lowest["spin_ratio"] + params.highest["spin_ratio"]) / 2
            speed = self.drive_range[0] * speed_per_count(params)
            derived["full_turn_rate"] = round(min(spin_ratio, 1) * 2 * speed / TRACK, 3)
        return self.model_copy(update=derived)


def stop_distance(params: Params, pwm_cap: int) -> float:
    """The range (m) from which the fastest car on the slowest link halts clear of the blind zone.

    At worst the stop is never delivered, and the firmware's watchdog ends the run.
    """
    worst = params.highest
    duty = pwm_cap / FULL_PWM * worst["battery"] / REFERENCE_VOLTS
    speed = duty * worst["no_load_speed"] * WHEEL_RADIUS
    return round(BLIND_ZONE + speed * (PING_PERIOD + worst["delay"] + WATCHDOG), 3)


def ir_levels(params: Params) -> tuple[Array, Array]:
    """Each sensor's counts over floor and over tape."""
    floor = np.array([params[f"ir_floor_{name}"] for name in SENSOR_NAMES])
    return floor, np.array([params[f"ir_tape_{name}"] for name in SENSOR_NAMES])


def calibrate(raw: Signals, params: Params) -> Signals:
    levels = zip(IR, *ir_levels(params), strict=True)
    return {
        # 0 over bare floor to 1 over tape.
        **{
            name: np.clip((raw[name] - floor) / (tape - floor), 0, 1)
            for name, floor, tape in levels
        },
        "range": np.where(raw["range_mm"] == 0, np.inf, raw["range_mm"] / 1000),  # inf for no echo
        "battery": raw["battery"] * VOLTS_PER_COUNT,
        "command_age": raw["command_age"],
        "gyro": raw["gyro"],  # rad/s with its bias in it; NaN if there is none
        "lightest_ir": reduce(np.minimum, (raw[name] for name in IR)),  # counts; high with no floor
        **{name: values for name, values in raw.items() if name.startswith("camera_")},
    }


def ir_of(signals: Signals) -> Array:
    """Left, centre and right, side by side."""
    return np.column_stack([signals[name] for name in IR])


def sees_line(readings: Signals) -> Array:
    return reduce(np.maximum, (readings[name] for name in IR)) > ON_TAPE


def observe(belief: Belief[CarSettings]) -> Signals:
    ir = {name: belief.readings[name] for name in IR}
    return ir | {"action_left": belief.action["left"], "action_right": belief.action["right"]}


def remember(belief: Belief[CarSettings]) -> Signals:
    """Summaries of the past, since three sensors cannot say where a vanished line is."""
    readings, before, seen = belief.readings, belief.memory, sees_line(belief.readings)
    tick = 1 / belief.settings.rate
    age = np.minimum(np.nan_to_num(readings["command_age"]), OLDEST_COMMAND)
    steering = before.recent("turn_asked", KEPT_COMMANDS)[:, 0]

    def averaged(name: str, newest: Array, seconds: float, when: Array | bool = True) -> Array:
        """A running mean: m ← m + (tick / seconds) · (newest − m)."""
        return before[name] + when * tick / seconds * (newest - before[name])

    on_their_way = np.arange(KEPT_COMMANDS) < np.round(age / tick)[:, None]
    asked = {name: before.recent(f"{name}_asked", KEPT_COMMANDS) for name in ("advance", "turn")}
    pending = {name: tick * (each * on_their_way).sum(axis=1) for name, each in asked.items()}

    def since_the_line(name: str) -> Array:
        """How far the car will have gone or turned since it last saw the line.

        That is once every command so far has taken effect, in seconds at the cap. While it sees
        the line, only the commands that are still on their way count.
        """
        total = np.where(seen, pending[name], before[name] + tick * asked[name][:, 0])
        return np.clip(total, -BLIND_MEMORY, BLIND_MEMORY)

    usual_age = averaged("usual_command_age", age, HABIT_TIME)
    summaries = {
        "last_side": np.where(
            seen, readings["ir_left"] - readings["ir_right"], before["last_side"]
        ),
        "blind_time": np.where(seen, 0, np.minimum(before["blind_time"] + tick, BLIND_MEMORY)),
        "advance": since_the_line("advance"),
        "turn": since_the_line("turn"),
        # The next leg of a hairpin passes under an outer sensor just before the line ends.
        "lately_left": averaged("lately_left", readings["ir_left"], GLIMPSE_TIME, when=seen),
        "lately_right": averaged("lately_right", readings["ir_right"], GLIMPSE_TIME, when=seen),
        # The usual steering on the line, which shows a faster side or a bend.
        "trim": averaged("trim", steering, HABIT_TIME, when=seen),
        # How much of a search for the line, and which way round, is just behind the car.
        "searched": averaged("searched", ~seen, HABIT_TIME),
        "turned": averaged("turned", steering, HABIT_TIME),
        "range": np.minimum(readings["range"], FAR),
        "command_age": age,
        "usual_command_age": np.where(before["usual_command_age"] > 0, usual_age, age),
        "battery": readings["battery"],
    }
    if belief.settings.gyro:
        # Before the first command has arrived, the age is NaN.
        oldest = np.clip(np.fmin(readings["command_age"] / tick, KEPT_COMMANDS).round(), 1, None)
        is_in_force = np.arange(1, KEPT_COMMANDS + 1) == oldest[:, None]
        names = {"steering": "turn", "throttle": "advance"}
        in_force = {new: (asked[old] * is_in_force).sum(axis=1) for new, old in names.items()}
        summaries |= estimate_heading(
            belief, seen, in_force, {new: pending[old] for new, old in names.items()}
        )
        turn = summaries["turned_since_line"] + summaries["turn_to_come"]
        summaries["turn"] = turn / belief.settings.full_turn_rate
        # A link that loses commands needs more room at a corner than its usual delay suggests.
        spread = np.abs(age - summaries["usual_command_age"])
        summaries["command_age_spread"] = averaged("command_age_spread", spread, HABIT_TIME)
    if belief.settings.extras:
        summaries |= extras(belief, seen, summaries["turn"])
    return summaries | sight(belief, age) if belief.settings.camera else summaries


def extras(belief: Belief[CarSettings], seen: Array, turn: Array) -> Signals:
    """What a network would otherwise take millions of steps to work out from its frames."""
    memory, tick, found = belief.memory, 1 / belief.settings.rate, {}
    for name in IR:
        # Each sensor reads a little over bare floor, and its lowest reading shows how much.
        lowest = np.minimum(
            MOST_OFFSET - memory[f"{name}_spare"] + tick * OFFSET_DRIFT, MOST_OFFSET
        )
        lowest = np.minimum(lowest, belief.readings[name])
        memory[f"{name}_spare"] = MOST_OFFSET - lowest
        found[f"{name}_tape"] = tape = (belief.readings[name] - lowest) / (1 - lowest)
        # Running means that stand still while the line is lost, and so say how it ended.
        for trace, seconds in TRACE_TIMES.items():
            before = memory[f"{name}_{trace}"]
            found[f"{name}_{trace}"] = before + seen * tick / seconds * (tape - before)
    # How far it has looked to each side since it lost the line, and which way it last turned.
    found["looked_left"] = ~seen * np.maximum(memory["looked_left"], turn)
    found["looked_right"] = ~seen * np.maximum(memory["looked_right"], -turn)
    found["found_after"] = np.where(seen, memory["found_after"] * (1 - tick / HABIT_TIME), turn)
    return found


def act(belief: Belief[CarSettings]) -> Signals:
    """Whole PWM counts that skip the dead zone, so that a slowed side keeps turning."""
    settings, memory = belief.settings, belief.memory
    cap, least = settings.drive_range
    forward = (belief.action["left"] + belief.action["right"]) / 2
    most = settings.full_speed_age / np.maximum(
        memory["usual_command_age"], settings.full_speed_age
    )
    # Taken from both sides alike, which leaves the steering as it was asked for.
    too_fast = np.maximum(forward - most, 0)

    def to_pwm(action: Array) -> Array:
        counts = np.sign(action) * (least + np.abs(action) * (cap - least))
        return np.where(np.abs(action) < NEUTRAL, 0.0, np.round(counts))

    gains = {"left": 1 + settings.side_trim / 2, "right": 1 - settings.side_trim / 2}
    wanted = {side: kicked(belief, side, to_pwm(belief.action[side] - too_fast)) for side in gains}
    pwm = {
        side: np.clip((wanted[side] / gain).round(), -settings.pwm_cap, settings.pwm_cap)
        for side, gain in gains.items()
    }
    left, right = (pwm[side] * gain for side, gain in gains.items())
    memory.push("advance_asked", (right + left) / (2 * cap), KEPT_COMMANDS)
    memory.push("turn_asked", (right - left) / (2 * cap), KEPT_COMMANDS)
    return pwm


def kicked(belief: Belief[CarSettings], side: str, pwm: Array) -> Array:
    """A wheel keeps rolling at less PWM than it needs to start, so a start gets more."""
    settings, memory = belief.settings, belief.memory
    size = np.abs(pwm)
    if settings.kick:
        goes_on = pwm * belief.requested[side] > 0
        memory[f"{side}_ticks"] = ticks = goes_on * (memory[f"{side}_ticks"] + 1)
        kick = settings.kick * (1 + KICK_GROWTH * (memory["blind_time"] / BLIND_MEMORY) ** 2)
        size = np.maximum(size, kick * (ticks % KICK_EVERY < KICK_TICKS))
    return np.sign(pwm) * size
