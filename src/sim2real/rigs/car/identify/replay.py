"""A recording of the car as a run, and its commands played open loop."""

import numpy as np

from sim2real import Array, Params, Recording, Replay, Run, Sensor, Signals, UserError, World
from sim2real.rigs.car.control.calibration import ON_TAPE, SENSOR_NAMES, ir_levels, ir_of
from sim2real.rigs.car.hardware import TICK, VOLTS_PER_COUNT, WATCHDOG
from sim2real.rigs.car.identify.gyro import heading_of, own_yaw_rate
from sim2real.rigs.car.sim.geometry import covered
from sim2real.rigs.car.topics import IR_TOPIC, TRACKED, TRUTH

WARM_UP = 0.5  # s before a window, in which a car that starts at rest catches up with the real one
SHORTEST = 0.8  # s of a run; a car that is too fast may leave its line soon after
SHARPEST_BEND = np.radians(25)  # between two video frames; more is the tape turning, not the car
POSE = {
    "x": Sensor("x.position", "m"),
    "y": Sensor("y.position", "m"),
    "heading": Sensor("yaw.position", "rad"),
}


def run_of(recording: Recording) -> Run:
    """The whole recording, with the commands that reached the car.

    Its signals are the raw readings, but with calibrated IR; the `left` and `right` PWM that
    were sent; the gyro's `yaw_rate` without its bias; and the `heading` by a video, or else the
    gyro, or else the simulator. The last two are NaN where nothing tells them.
    """
    topics = recording.rig.topics
    raw = recording[topics.raw]
    if len(raw.stamps) < round(SHORTEST / TICK):
        raise UserError(f"{recording.path} is shorter than {SHORTEST} s")
    ticks = np.diff(raw["board_time"])
    # The board's clock starts again at each reconnection.
    seconds = np.append(0, np.cumsum(np.where((ticks > 0) & (ticks < 1), ticks, TICK)))
    sent = recording[topics.command].held_at(raw.stamps)
    newest = _newest_arrived(seconds, raw["command_age"])
    fed = seconds - seconds[newest] < WATCHDOG
    arrived = {side: pwm[newest] * fed for side, pwm in sent.items()}
    signals = raw.signals | recording[IR_TOPIC].held_at(raw.stamps) | sent
    volts = float(np.median(raw["battery"]) * VOLTS_PER_COUNT)
    # It was measured under load, so with the sag already in it.
    known = {"battery": volts, "battery_sag": 0.0} if np.isfinite(volts) else {}
    signals["yaw_rate"] = own_yaw_rate(seconds, signals)
    signals["heading"] = _heading(recording, heading_of(seconds, signals["yaw_rate"]))
    return Run(recording.rig, recording.path.name, seconds, signals, arrived, known=known)


def is_driven(command: Signals | Run) -> Array:
    return (command["left"] != 0) | (command["right"] != 0)


def pose_from(world: World, rows: Array, raw: Signals) -> None:
    """Moves the cars to the origin and turns them to the `heading`, still going as they were."""
    heading = np.nan_to_num(raw.get("heading", np.zeros(len(rows))))
    velocity = world.velocity("x")[rows] + 1j * world.velocity("y")[rows]
    velocity *= np.exp(1j * (heading - world.position("yaw")[rows]))
    world.velocity("x")[rows], world.velocity("y")[rows] = velocity.real, velocity.imag
    world.position("x")[rows] = world.position("y")[rows] = 0
    world.position("yaw")[rows] = heading


def driven_paths(run: Run, params: Params, spans: list[tuple[int, int]]) -> list[Signals]:
    """The car's pose at each reading of each span, from where it stood at the first."""
    replay = Replay(params, [(run, span) for span in spans], warm_up=WARM_UP)
    poses = replay.simulate(POSE, starts={"heading": np.zeros((1, len(spans)))})
    return [
        {name: values[0, index, : end - start] for name, values in poses.items()}
        for index, (start, end) in enumerate(spans)
    ]


def dead_reckoning(run: Run, params: Params, heading: Array) -> tuple[Array, Array]:
    """The car's position (m, as x + iy) and heading (rad) from its start, at each reading.

    Args:
        run: Its commands give the distance travelled.
        params: Of the simulator that plays them.
        heading: As measured. Where it is NaN, the simulator's turning is used.
    """
    (path,) = driven_paths(run, params, [(0, len(run.seconds))])
    correction = np.nancumsum(np.diff(heading - path["heading"], prepend=np.nan))
    steps = np.diff(path["x"] + 1j * path["y"], prepend=0)
    return np.cumsum(steps * np.exp(1j * correction)), path["heading"] + correction


def ir_along_a_straight_tape(run: Run, span: tuple[int, int], params: Params) -> Signals:
    """The IR counts over a span. A log tells of no course, so the tape lies straight ahead."""
    (path,) = driven_paths(run, params, [span])
    start = params["ir_pitch"] * ir_offset(run.signals)[span[0]]  # NaN with no tape in view
    left = start + path["y"] + params["ir_ahead"] * np.sin(path["heading"])
    spots = left[:, None] + np.outer(np.cos(path["heading"]), [1, 0, -1]) * params["ir_pitch"]
    distances = np.nan_to_num(np.abs(spots), nan=1.0)
    cover = covered(distances, params["ir_spot_radius"], params["tape_width"] / 2)
    floor, tape = ir_levels(params)
    darkness = np.clip(params["ir_gain"] * cover + params["ir_offset"], 0, 1)
    counts = np.round(floor + darkness * (tape - floor))
    return {f"ir_{name}": each for name, each in zip(SENSOR_NAMES, counts.T, strict=True)}


def tracked_column(recording: Recording, name: str) -> Array:
    """What a video showed at each reading; NaN beside a frame that was left blank."""
    tracked, stamps = recording[TRACKED], recording[recording.rig.topics.raw].stamps
    values = tracked[name].copy()
    values[1:][np.abs(np.diff(tracked["heading"])) > SHARPEST_BEND] = np.nan
    return np.interp(stamps - stamps[0], tracked.stamps - stamps[0], values, np.nan, np.nan)


def ir_offset(readings: Signals) -> Array:
    """How far left of the tape the sensors are, in sensor pitches; NaN with no tape in view."""
    ir = ir_of(readings)
    above = ir - ir.min(axis=1, keepdims=True)
    seen = (ir.max(axis=1) > ON_TAPE) & (above.sum(axis=1) > 0.2)
    return np.where(seen, (above[:, 2] - above[:, 0]) / np.maximum(above.sum(axis=1), 0.2), np.nan)


def steering_error(recording: Recording) -> tuple[Array, Array]:
    """Seconds, and how far left of the tape the car was while it was driven."""
    run = run_of(recording)
    error = tracked_column(recording, "offset") if TRACKED in recording else ir_offset(run.signals)
    return run.seconds, np.where(is_driven(run), error, np.nan)


def _newest_arrived(seconds: Array, command_age: Array) -> Array:
    """For each reading, the newest one so far whose command was not lost on its way."""
    readings = np.arange(len(seconds))
    answered = np.searchsorted(seconds, seconds - command_age - TICK / 2)
    arrived = np.unique(answered[answered < len(seconds)])
    if not len(arrived):  # an imported log does not say which arrived
        return readings
    return arrived[np.maximum(np.searchsorted(arrived, readings, side="right") - 1, 0)]


def _heading(recording: Recording, by_gyro: Array) -> Array:
    if TRACKED in recording:
        return tracked_column(recording, "heading")
    if TRUTH in recording and np.isnan(by_gyro).all():
        stamps = recording[recording.rig.topics.raw].stamps
        return np.unwrap(recording[TRUTH].held_at(stamps)["yaw"])
    return by_gyro
