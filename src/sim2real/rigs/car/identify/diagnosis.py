"""Estimates of the car's parameters from one recording, some read directly and some fitted."""

from dataclasses import replace

import numpy as np

from sim2real import Array, Estimate, Params, Recording, Run, Signals, Stage, Unknown, World
from sim2real.rigs.car.control.calibration import ON_TAPE, SENSOR_NAMES, ir_levels, ir_of
from sim2real.rigs.car.hardware import FULL_PWM, LIFTED_COUNTS, TICK, VOLTS_PER_COUNT
from sim2real.rigs.car.identify.comparison import HEADING_TOLERANCE, RANGE_TOLERANCE
from sim2real.rigs.car.identify.experiments.turning import turn_rates
from sim2real.rigs.car.identify.link_quality import link_limits
from sim2real.rigs.car.identify.replay import (
    POSE,
    WARM_UP,
    is_driven,
    pose_from,
    run_of,
    steering_error,
)
from sim2real.rigs.car.identify.weave import find_weave

STEERED = 15  # readings with unequal sides, in which the IR sensors will have met floor and tape
FLOOR_BAND = 0.15  # above a sensor's lightest readings, in which the floor's grain lies
LEVEL_ERROR = 0.025  # of the way from floor to tape
CONTRAST, FULL_TAPE = 0.15, 0.9
TRIM_WINDOW, TRIM_ERROR = 2.0, 0.05  # s, and a fraction of the speed
STEADY_AFTER = 1.0  # s of one command
COASTING = 0.6  # s after the last command to move, in which the car may still be stopping
# Each parameter's bounds in the search, and how far outside its range it must be to be a fault.
DRIVE = {
    "no_load_speed": (3, 80, 1.5),
    "stiction": (0, 120, 3),
    "rotor_inertia": (0, 0.003, 4e-5),
    "delay": (0, 0.6, 0.03),
}
TURNING = {
    "speed_difference": (-1.6, 1.6, 0.05),
    "spin_ratio": (0.03, 1, 0.015),
    "scrub_friction": (0, 60, 1.5),
    "stall_torque": (0.01, 0.5, 0.02),
    "tyre_friction": (0.05, 2, 0.1),
}


def observed(recording: Recording, params: Params) -> dict[str, Estimate]:
    """The parameters of the link, the battery and the IR sensors, which need no simulation."""
    topics, source = recording.rig.topics, "measured from the commands that the car confirmed"
    raw = recording[topics.raw].signals
    found = {name: Estimate(*each, source) for name, each in link_limits(raw).items()}
    if topics.command not in recording:
        return found
    sent = recording[topics.command].held_at(recording[topics.raw].stamps)
    found |= _battery(raw, sent, params) | _ir(raw, sent, params)
    if not recording.details("experiment") and len(raw["battery"]) > 4 * TRIM_WINDOW / TICK:
        found |= _trim(run_of(recording))
    return found


def probes(recording: Recording, params: Params, tolerances: object) -> list[tuple[Run, Stage]]:
    """The fits to try: of its turning and, in an experiment, of its range to the wall."""

    def unknowns(limits: dict[str, tuple[float, float, float]]) -> dict[str, Unknown]:
        return {name: Unknown(params[name], *each) for name, each in limits.items()}

    run = run_of(recording)
    heading = run["heading"]
    if not run.has("heading") and recording.details("experiment"):
        heading = _heading_by_whole_turns(recording, run)
    driven = _within_last(is_driven(run), COASTING)
    turning = Stage(
        predicts={"heading": HEADING_TOLERANCE},
        starts={"heading": 0.1},
        unknowns=unknowns(TURNING | DRIVE),
        window=float(np.clip(driven.sum() * TICK / 8, 0.4, 1.0)),
        warm_up=WARM_UP,
        sensors=POSE,
    )
    found = [(_with(run, heading=np.where(driven, heading, np.nan)), turning)]
    pinged = (run["new_ping"] > 0) & (run["range_mm"] > 0)
    if recording.details("experiment") and pinged.any():
        ranges = np.interp(run.seconds, run.seconds[pinged], run["range_mm"][pinged] / 1000)
        straight = ~_within_last(run["left"] != run["right"], COASTING) & (run["range_mm"] > 0)
        # The wall is at x = 0.
        ahead = _with(run, heading=0 * ranges, range=np.where(driven & straight, -ranges, np.nan))
        approach = replace(
            turning,
            predicts={"range": RANGE_TOLERANCE},
            starts={"range": 0.01},
            unknowns=unknowns(DRIVE | {"no_load_speed": (3, 80, 2.5)}),
            sensors={"range": POSE["x"]},
        )
        found.append((replace(ahead, rig=replace(run.rig, pose_from=_facing_the_wall)), approach))
    return found


def remarks(recording: Recording) -> tuple[dict[str, object], list[str]]:
    sentences = []
    if weave := find_weave(*steering_error(recording)):
        sentences.append(
            f"It weaves with a period of {weave['period']:.2f} s, which implies a loop delay of "
            f"{weave['loop_delay']:.2f} s. The gain margin is {weave['gain_margin']:.2f}; at 1 the "
            "weave never dies away."
        )
    if not (recording.details("experiment") or run_of(recording).has("heading")):
        sentences += ["With no gyro or video, this run cannot show how well the simulator turns."]
    return {"weave": weave}, sentences


def _battery(raw: Signals, sent: Signals, params: Params) -> dict[str, Estimate]:
    """volts = battery − sag · load. Where the load hardly varies, the sag's range must serve."""
    ages = np.nan_to_num(raw["command_age"], nan=params["delay"])
    acting = np.arange(len(ages)) - np.round(ages / TICK).astype(int)
    asked = (np.abs(sent["left"]) + np.abs(sent["right"])) / (2 * FULL_PWM)
    load = asked[np.clip(acting, 0, len(asked) - 1)] * (acting >= 0) * (raw["watchdog"] != 1)
    known = np.isfinite(raw["battery"])
    if not known.any():
        return {}
    load, volts = load[known], raw["battery"][known] * VOLTS_PER_COUNT
    least, most = params.parameters["battery_sag"].range
    spread = max(most - least, 0.1) / 2
    # Least squares, with a prior for the sag. A reading is good to a count.
    varies, weight = load - load.mean(), (VOLTS_PER_COUNT / spread) ** 2
    sag = (weight * (least + most) / 2 - varies @ volts) / (weight + varies @ varies)
    uncertainty = spread * np.sqrt(weight / (weight + varies @ varies))
    uncertainty += VOLTS_PER_COUNT / max(load.max(), 0.01)
    at_rest, source = volts.mean() + sag * load.mean(), "read by the board, under the motors' load"
    battery_error = min(uncertainty, spread) * load.mean() + VOLTS_PER_COUNT / 2
    found = {"battery": Estimate.within(float(at_rest), battery_error, source)}
    if uncertainty < spread:
        found["battery_sag"] = Estimate.within(max(float(sag), 0), 2 * uncertainty, source)
    return found


def _ir(raw: Signals, sent: Signals, params: Params) -> dict[str, Estimate]:
    """From the raw counts, so that the levels are those of these params and not of the run's."""
    floor, tape = ir_levels(params)
    counts = ir_of(raw)
    on_the_floor = counts.min(axis=1) <= LIFTED_COUNTS
    levels = ((counts - floor) / (tape - floor))[on_the_floor]
    if len(levels) < STEERED:
        return {}
    lightest, darkest = np.quantile(levels, 0.02, axis=0), np.sort(levels, axis=0)[-3]
    sees_tape = darkest.max() - lightest.min() > CONTRAST
    steered = (sent["left"] != sent["right"])[on_the_floor].sum() >= STEERED
    if sees_tape and not steered:  # a sensor may have stood on the tape's edge throughout
        return {}
    # The centre sensor may never leave the tape. Both outer ones must agree that the floor is off.
    bare = [np.median(levels[levels[:, i] < lightest[i] + FLOOR_BAND, i]) for i in (0, 2)]
    source = "read over bare floor by the outer sensors, with 0 for floor and 1 for tape"
    low, high = min(bare) - LEVEL_ERROR, max(bare) + LEVEL_ERROR
    found = {"ir_offset": Estimate(float(np.mean(bare)), low, high, source)}
    if sees_tape and darkest.max() < FULL_TAPE:
        gain = float(darkest.max() - np.mean(bare))
        source = "read as the darkest tape less the floor, where calibration makes that at least 1"
        found["ir_gain"] = Estimate(gain, 0, float(darkest.max()), source)
    return found | _stuck_sensors(counts[on_the_floor], darkest, floor)


def _stuck_sensors(counts: Array, darkest: Array, floor: Array) -> dict[str, Estimate]:
    """A real sensor is never quite still, but the simulator's are clipped at their two levels."""
    found = {}
    for i, name in enumerate(SENSOR_NAMES):
        is_dark = darkest[i] > ON_TAPE
        may_be_clipped = is_dark if name == "centre" else counts[0, i] == round(floor[i])
        if not np.ptp(counts[:, i]) and np.ptp(counts, axis=0).max() and not may_be_clipped:
            level = "floor" if is_dark else "tape"
            source = "the same in every reading, while the other sensors changed"
            found[f"ir_{level}_{name}"] = Estimate.within(float(counts[0, i]), 0, source)
    return found


def _trim(run: Run) -> dict[str, Estimate]:
    """With no heading, a slow side shows only in the steering that keeps the car on the tape."""
    if run.has("heading") or run.commands is None:
        return {}
    left, right = run.commands["left"], run.commands["right"]
    following = _within_last(ir_of(run.signals).max(axis=1) > ON_TAPE, 0.4) & (left + right > 0)
    size = round(TRIM_WINDOW / TICK)
    windows = [slice(start, start + size) for start in range(0, len(left) - size, size // 4)]
    trims = [
        2 * (right - left)[rows].sum() / (right + left)[rows].sum()
        for rows in windows
        if following[rows].mean() > 0.9 and (right + left)[rows].sum() > 0
    ]
    if len(trims) < 10:
        return {}
    low, value, high = np.quantile(trims, [0.1, 0.5, 0.9]).tolist()
    source = "read from the steering along the tape, which one long bend would also explain"
    return {"speed_difference": Estimate(value, low - TRIM_ERROR, high + TRIM_ERROR, source)}


def _heading_by_whole_turns(recording: Recording, run: Run) -> Array:
    """While a command was steady, the car turned at the rate that its whole turn shows."""
    rates = np.full(len(run.seconds), np.nan)
    for turn in turn_rates(recording):
        held = (run["left"] == turn.left) & (run["right"] == turn.right)
        rates[~_within_last(~held, STEADY_AFTER)] = turn.yaw_rate
    return 0 * rates + np.nancumsum(rates * np.diff(run.seconds, prepend=0))


def _facing_the_wall(world: World, rows: Array, raw: Signals) -> None:
    pose_from(world, rows, raw)
    world.position("x")[rows] = raw["range"]


def _within_last(flags: Array, seconds: float) -> Array:
    """Whether a flag is set now, or was within so many seconds."""
    return np.convolve(flags, np.ones(1 + round(seconds / TICK)))[: len(flags)] > 0


def _with(run: Run, **signals: Array) -> Run:
    return replace(run, signals=run.signals | signals)
