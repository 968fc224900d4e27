"""The state that a replay starts from, estimated from the readings before it.

No sensor shows a tyre's slip, a lag's state or where the steering sits in its slack. So the
simulator runs beside the log for a moment first. At each step its pose and speeds are moved towards
the readings, as in a Kalman filter with fixed gains, and the rest of its state follows by itself.

Each reading comes with a *precision*, which is one over its variance, or 0 where it is missing.
"""

from dataclasses import replace

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, select
from sim2real.identify.commands import LATE
from sim2real.identify.run import RATE, Run
from sim2real.identify.signals import longest_gap
from sim2real.rig.world import World
from sim2real.robots.wheeled.kinds import POSE, READINGS, WHEELS, noise_of
from sim2real.robots.wheeled.sim.drivetrain import Drivetrain

PRECISION = ".precision"
# A signal: the gain with which the yaw is turned until the robot travels as the tracker saw it.
BY_TRAVEL, TRAVEL_GAIN = "yaw.by_travel", 0.15
EXACT = 1e12  # a precision
# Seconds for which the simulator follows the log. An unmeasured speed or yaw takes longer.
FOLLOWED, FOLLOWED_LONGER = 0.4, 2.4
SETTLED = 0.1  # s after which the simulator's own state is trusted as far as it ever is
# How far the simulator strays in a step, in m, rad, m/s and rad/s.
PLACE_ERROR, YAW_ERROR, SPEED_ERROR, SIDEWAYS_ERROR, TURN_ERROR = 0.002, 0.004, 0.02, 0.02, 0.1
JERKS = {"x": 15.0, "y": 15.0, "yaw": 100.0}  # m/s³ and rad/s³, in lively driving
WHEEL_SLIP = 0.05  # of a wheel's speed: how far it may differ from the ground's
SLACK_GAIN = 0.5  # the share of an error in yaw rate that is put down to the steering
AT_REST = 0.05  # m/s or rad/s: how surely a robot is taken to rest, if nothing shows that it moves
SLOW = 0.3  # m/s, below which the direction of travel tells little


def with_observations(run: Run, params: Params) -> Run:
    """`run` with all that `correct` needs: the pose's rates, and each reading's precision."""
    seconds, assumed = run.seconds, dict(run.assumed)
    added: Signals = {LATE: np.zeros(len(seconds))}
    for name, (_, sensor) in READINGS.items():
        rates, precision, rate_precision = np.zeros((3, len(seconds)))
        if (known := np.isfinite(run[name])).any():
            times, values, noise = seconds[known], run[name][known], params[noise_of(name)]
            shown_at = seconds + params[f"{sensor}.lag"]  # when the sensor shows each moment
            is_seen = _is_covered(shown_at, times)
            # Between two samples, a speed may do much that they do not show.
            changes = np.diff(values, prepend=values[0])
            unseen = 0 if name in POSE else np.interp(shown_at, times, changes) / 3
            precision = is_seen / (noise**2 + unseen**2 + 1 / EXACT)
            if name in POSE and len(times) > 2:
                slopes, errors = _slopes(times, values, noise, JERKS[name])
                rates = np.interp(shown_at, times, slopes)
                rate_precision = is_seen / np.interp(shown_at, times, errors) ** 2
            elif name in POSE:  # too few samples to show any motion
                rate_precision = is_seen / AT_REST**2
        elif name in POSE:  # then each replay starts from 0
            assumed[name] = np.zeros(len(seconds))
            precision += EXACT
        added[name + PRECISION] = precision
        if name in POSE:
            added |= {name + RATE: rates, name + RATE + PRECISION: rate_precision}
    lacks_yaw = run.has("x") and not run.has("yaw")
    added[BY_TRAVEL] = TRAVEL_GAIN * lacks_yaw * (added["x" + RATE + PRECISION] > 0)
    if lacks_yaw:  # its stand-in then counts only at the first step
        assumed["yaw"], added["yaw" + PRECISION] = (
            _travel_heading(run, added),
            np.ones(len(seconds)),
        )
    has_speed = any(map(run.has, ("x", "speed", *WHEELS)))
    followed = FOLLOWED if has_speed and not lacks_yaw else FOLLOWED_LONGER
    return replace(run, signals=run.signals | added, assumed=assumed, followed=followed)


def correct(drivetrain: type[Drivetrain], world: World, rows: Array, raw: Signals) -> None:
    """The rig's `pose_from`. At time 0 it sets the state from the readings, and then adjusts it."""
    part, p = world.part(drivetrain), select(world.values, rows)
    state, trust = part.states[rows], np.minimum(world.time[rows] / SETTLED, 1)
    expected = dict(zip(READINGS, part.readings[:, rows], strict=True))

    def surprise(name: str, expected: Array) -> tuple[Array, Array]:
        """A reading less what was expected, and its precision. A bare reading counts as exact."""
        change = raw.get(name, np.nan) - expected
        is_known = np.isfinite(change)
        return np.where(is_known, change, 0), is_known * raw.get(name + PRECISION, EXACT)

    def blend(error: float, *surprises: tuple[Array, Array]) -> Array:
        total = trust / error**2 + sum(precision for _, precision in surprises)
        return sum(change * precision for change, precision in surprises) / (total + 1e-12)

    def slipping(change: Array, precision: Array, speed: Array) -> tuple[Array, Array]:
        return change, precision / (1 + precision * np.square(WHEEL_SLIP * speed))

    ahead, left = p["tracker.x"], p["tracker.y"]

    def tracked_velocity() -> Array:
        """The simulator's, as x + iy."""
        own = state["forward"] + 1j * (state["sideways"] + state["yaw_rate"] * (ahead + 1j * left))
        return own * np.exp(1j * state["yaw"])

    state["yaw"] += blend(YAW_ERROR, surprise("yaw", expected["yaw"]))
    if np.any(raw.get(BY_TRAVEL, 0)):
        agreement = (raw["x" + RATE] + 1j * raw["y" + RATE]) * np.conj(tracked_velocity())
        gain = raw[BY_TRAVEL] * np.abs(agreement) / (np.abs(agreement) + (SLOW / 3) ** 2)
        state["yaw"] += gain * np.angle(agreement)
    cos, sin = np.cos(state["yaw"]), np.sin(state["yaw"])
    state["x"] += blend(PLACE_ERROR, surprise("x", state["x"] + cos * ahead - sin * left))
    state["y"] += blend(PLACE_ERROR, surprise("y", state["y"] + sin * ahead + cos * left))

    (of_left, left_precision), (of_right, right_precision) = (
        surprise(name, expected[name]) for name in WHEELS
    )
    radius, track = p["wheel_radius"], p["track"] * p.get("track_factor", 1)
    of_wheels = np.minimum(left_precision, right_precision) / radius**2
    gyro, gyro_precision = surprise("yaw_rate", expected["yaw_rate"])
    turn = blend(
        TURN_ERROR,
        surprise("yaw" + RATE, state["yaw_rate"]),
        (gyro / p["gyro.scale"], gyro_precision),
        slipping(
            (of_right - of_left) * radius / track,
            of_wheels * track**2 / 2,
            np.abs(state["forward"]) / track + np.abs(state["yaw_rate"]),
        ),
    )
    state["yaw_rate"] += turn

    velocity = tracked_velocity()
    east, tracked = surprise("x" + RATE, velocity.real)
    north, _ = surprise("y" + RATE, velocity.imag)
    speed, speed_precision = surprise("speed", expected["speed"])
    state["forward"] += blend(
        SPEED_ERROR,
        (cos * east + sin * north, tracked),
        slipping(speed / p["speed.scale"], speed_precision, state["forward"]),
        slipping((of_left + of_right) * radius / 2, 2 * of_wheels, state["forward"]),
    )
    state["sideways"] += blend(SIDEWAYS_ERROR, (cos * north - sin * east, tracked))
    # The next step brings the wheels back within their slack.
    per_yaw_rate = p["wheelbase"] * state["forward"] / (state["forward"] ** 2 + SLOW**2)
    state["steer"] += trust * SLACK_GAIN * per_yaw_rate * turn
    part.states[rows] = state
    part.take_states()


def _is_covered(moments: Array, times: Array) -> Array:
    """False in a dropout, and after the last sample. The first sample stands for all before it."""
    gaps = np.diff(times, prepend=times[0], append=np.inf)[np.searchsorted(times, moments - 1e-9)]
    return gaps <= longest_gap(times)


def _slopes(times: Array, values: Array, noise: float, jerk: float) -> tuple[Array, Array]:
    """At each sample, the slope of a parabola through its neighbours, and that slope's error.

    The neighbours span the time that is best at the end of a log, where all lie on one side. There
    noise σ gives a variance of 192·σ²·tick / span³, and jerk gives a bias of jerk · span² / 10.
    """
    tick, rows = np.median(np.diff(times)), np.arange(len(times))
    span = (14400 * noise**2 * tick / jerk**2) ** (1 / 7)
    count = min(max(round(span / tick) | 1, 3), len(times))
    near = np.clip(rows - count // 2, 0, len(times) - count)[:, None] + np.arange(count)
    apart = times[near] - times[:, None]
    weights = np.linalg.pinv(apart[..., None] ** np.arange(3))[:, 1]
    bias = jerk / 6 * (weights * apart**3).sum(axis=1)
    errors = np.hypot(noise * np.linalg.norm(weights, axis=1), bias)
    return (weights * (values[near] - values[:, None])).sum(axis=1), errors


def _travel_heading(run: Run, added: Signals) -> Array:
    """A rough yaw for a tracker that gives only a place: the way that the robot last travelled."""
    assert run.commands is not None
    travel = added["x" + RATE] + 1j * added["y" + RATE]
    asked = run.commands.get("throttle", np.sum(list(run.commands.values()), axis=0))
    rows = np.arange(len(asked))
    last_driven = np.maximum.accumulate(rows * (asked != 0))
    last_moving = np.maximum.accumulate(rows * (np.abs(travel) > SLOW / 3))
    return np.unwrap((np.angle(travel) + np.pi * (asked[last_driven] < 0))[last_moving])
