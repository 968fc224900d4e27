"""A chassis on a flat floor, with two tyres that slip: left and right, or front and rear.

Its velocities are q = (forward, sideways, yaw rate, and each motor's speed at the tyre), at the
centre of mass. A tyre's force is its slip times a damping c, which falls as the tyre saturates.
With J the slip's derivative by q, a step solves

    (M + dt·Σ c·JᵀJ)·q' = M·q + dt·forces

That is implicit in all that is stiff, so it is stable at any speed, down to standstill. Dry
friction is then applied as bounded impulses, so that a motor truly sticks.

It is compiled by numba, since a step is too small for numpy to be quick.
"""

import math

import numpy as np
from numba import njit

from sim2real.core.signals import Array
from sim2real.core.units import GRAVITY

LONGEST_STEP = 0.004  # s
CRAWL = 0.1  # m/s. Slip is a share of the speed, but of no less than this.
CASTER_CRAWL = 0.01  # m/s, below which a caster's friction fades
PITCHING = 0.05  # s that the load takes to shift between the axles
MOST_TRIALS, FRICTION_PASSES = 8, 8
FORWARD, SIDEWAYS, TURNING, MOTORS = range(4)  # places in q

# What is known of one robot. All but `steered` and `scrub` are parameters of the same name.
ROBOT = np.dtype(
    [
        (name, float)
        for name in """
        steered mass gyration wheelbase track track_factor wheel_radius com_ahead com_height
        rotating_mass force_limit grip front_grip cornering front_cornering traction front_drive
        tyre_shape scrub scrub_friction caster_friction steering_limit steering_trim steering_curve
        steering_asymmetry steering_slack steering_rate steering_lag
        tracker_x tracker_y tracker_yaw speed_scale gyro_scale
        """.split()  # noqa: SIM905
    ]
)
# Its state. The pose and the speeds are those of the middle of the rear, or only, axle. A slip is
# how much faster than the ground a motor's tyres turn (m/s). `servo` is in the units of the
# steering command, and `steer` is the wheels' angle.
STATE = np.dtype(
    [
        *((name, float) for name in ("x", "y", "yaw", "forward", "sideways", "yaw_rate")),
        ("slip", float, 2),
        *((name, float) for name in ("servo", "steer", "acceleration")),
    ]
)


@njit(cache=True)
def advance(
    robots: Array,
    states: Array,
    push: Array,
    damping: Array,
    friction: Array,
    steering: Array,
    seconds: Array,
) -> None:
    """Move each world on by its `seconds`.

    Args:
        push, damping, friction: As motor × world. A motor's force (N) is push − damping · speed,
            less dry friction.
        steering: The steering command.
    """
    q, last, trial, momentum, limits, impulses = np.zeros((6, 5))
    matrix, rows = np.zeros((5, 5)), np.zeros((2, 5))
    for world in range(len(robots)):
        robot, state = robots[world], states[world]
        count = math.ceil(seconds[world] / LONGEST_STEP - 1e-6)
        if count < 1:
            continue
        dt, ahead = seconds[world] / count, robot.com_ahead
        q[FORWARD], q[TURNING] = state.forward, state.yaw_rate
        q[SIDEWAYS] = state.sideways + ahead * state.yaw_rate
        for motor in range(2):
            q[MOTORS + motor] = _ground_speed(robot, motor, q[FORWARD], q[TURNING])
            q[MOTORS + motor] += state.slip[motor]
        for _ in range(count):
            if robot.steered:
                _steer(robot, state, steering[world], dt)
            _copy(q, last)
            # The tyres' damping is that of `trial`, which must be near the result.
            for _ in range(MOST_TRIALS):
                _copy(q, trial)
                _add_inertia(robot, last, matrix, momentum, limits, dt)
                for motor in range(len(push)):
                    index = MOTORS + motor
                    force = abs(push[motor, world] - damping[motor, world] * last[index])
                    share = dt * robot.force_limit / max(force, robot.force_limit)
                    momentum[index] += share * push[motor, world]
                    matrix[index, index] += share * damping[motor, world]
                    limits[index] = dt * friction[motor, world]
                if robot.steered:
                    _add_axles(robot, state, trial, matrix, rows, limits, dt)
                else:
                    _add_sides(robot, trial, matrix, rows, limits, dt)
                _solve(matrix, momentum, limits, impulses, q)
                if not _slips_more(robot, len(push), trial, q):
                    break
            felt = (q[FORWARD] - last[FORWARD]) / dt - q[SIDEWAYS] * q[TURNING]
            state.acceleration += (felt - state.acceleration) * dt / (dt + PITCHING)
            _move(state, q[FORWARD], q[SIDEWAYS] - ahead * q[TURNING], q[TURNING], dt)
        for motor in range(len(push)):
            state.slip[motor] = _slip(robot, motor, q)


@njit(cache=True)
def sense(robots: Array, states: Array, readings: Array, speeds: Array) -> None:
    """Fill in the readings, in the order of `READINGS`, and each motor's speed (m/s)."""
    for world in range(len(robots)):
        robot, state = robots[world], states[world]
        cos, sin = math.cos(state.yaw), math.sin(state.yaw)
        readings[0, world] = state.x + cos * robot.tracker_x - sin * robot.tracker_y
        readings[1, world] = state.y + sin * robot.tracker_x + cos * robot.tracker_y
        readings[2, world] = state.yaw + robot.tracker_yaw
        for motor in range(len(speeds)):
            ground = _ground_speed(robot, motor, state.forward, state.yaw_rate)
            speeds[motor, world] = ground + state.slip[motor]
        left, right = speeds[0, world], speeds[-1, world]
        differential = robot.steered * state.yaw_rate * robot.track / 2
        readings[3, world] = robot.speed_scale * (left + right) / 2
        readings[4, world] = robot.gyro_scale * state.yaw_rate
        readings[5, world] = (left - differential) / robot.wheel_radius
        readings[6, world] = (right + differential) / robot.wheel_radius


@njit(inline="always")
def _ground_speed(robot: np.record, motor: int, forward: float, yaw_rate: float) -> float:
    to_the_right = 0.0 if robot.steered else (motor - 0.5) * robot.track * robot.track_factor
    return forward + to_the_right * yaw_rate


@njit(inline="always")
def _slip(robot: np.record, motor: int, q: Array) -> float:
    return q[MOTORS + motor] - _ground_speed(robot, motor, q[FORWARD], q[TURNING])


@njit(inline="always")
def _slips_more(robot: np.record, motors: int, trial: Array, q: Array) -> bool:
    """Whether a tyre broke loose, so that its damping at `trial` gave more force than it has."""
    saturating = (abs(q[FORWARD]) + CRAWL) * robot.grip / robot.traction
    for motor in range(motors):
        if abs(_slip(robot, motor, q)) > 1.1 * max(abs(_slip(robot, motor, trial)), saturating):
            return True
    return False


@njit(inline="always")
def _copy(source: Array, target: Array) -> None:
    for index in range(5):  # numba's slices are many times slower
        target[index] = source[index]


@njit(inline="always")
def _add_inertia(
    robot: np.record, q: Array, matrix: Array, momentum: Array, limits: Array, dt: float
) -> None:
    """Start the equations afresh, for a robot on which no force acts."""
    matrix[:] = 0
    matrix[FORWARD, FORWARD] = matrix[SIDEWAYS, SIDEWAYS] = robot.mass
    matrix[TURNING, TURNING] = robot.mass * robot.gyration**2
    matrix[MOTORS, MOTORS] = matrix[MOTORS + 1, MOTORS + 1] = robot.rotating_mass
    for index in range(5):
        momentum[index], limits[index] = matrix[index, index] * q[index], 0
    momentum[FORWARD] += dt * robot.mass * q[SIDEWAYS] * q[TURNING]
    momentum[SIDEWAYS] -= dt * robot.mass * q[FORWARD] * q[TURNING]


@njit(inline="always")
def _steer(robot: np.record, state: np.record, command: float, dt: float) -> None:
    """The servo follows its command, and drags the wheels along once the slack is taken up."""
    wanted = (min(max(command, -1.0), 1.0) - state.servo) / (robot.steering_lag + dt)
    state.servo += dt * min(max(wanted, -robot.steering_rate), robot.steering_rate)
    servo, play = state.servo, robot.steering_slack / 2
    shaped = servo * (1 + robot.steering_curve * (1 - servo**2) + robot.steering_asymmetry * servo)
    angle = robot.steering_trim + robot.steering_limit * shaped
    state.steer = min(max(state.steer, angle - play), angle + play)


@njit(inline="always")
def _add_axles(
    robot: np.record,
    state: np.record,
    q: Array,
    matrix: Array,
    rows: Array,
    limits: Array,
    dt: float,
) -> None:
    """The single-track model. One motor drives the rear tyres, and perhaps the front ones."""
    on_front = (robot.com_ahead - robot.com_height * state.acceleration / GRAVITY) / robot.wheelbase
    on_front, weight = min(max(on_front, 0.05), 0.95), robot.mass * GRAVITY * dt
    _aim(rows, -robot.com_ahead, 0.0, 0.0)
    load = weight * (1 - on_front)
    _add_tyre(matrix, rows, q, 0, load, robot.grip, robot.traction, robot.cornering, robot)
    _aim(rows, robot.wheelbase - robot.com_ahead, 0.0, state.steer)
    load, traction = weight * on_front, robot.traction * robot.front_drive
    _add_tyre(matrix, rows, q, 0, load, robot.front_grip, traction, robot.front_cornering, robot)
    limits[MOTORS] += dt * robot.scrub_friction * state.steer**2


@njit(inline="always")
def _add_sides(
    robot: np.record, q: Array, matrix: Array, rows: Array, limits: Array, dt: float
) -> None:
    """A side's wheels act as one. What they lose by scrubbing acts on the yaw."""
    load = robot.mass * GRAVITY * dt / 2
    for motor in range(2):
        _aim(rows, -robot.com_ahead, (0.5 - motor) * robot.track * robot.track_factor, 0.0)
        _add_tyre(matrix, rows, q, motor, load, robot.grip, robot.traction, robot.cornering, robot)
    matrix[TURNING, TURNING] += dt * robot.scrub
    limits[TURNING] = dt * robot.scrub_friction * robot.track * robot.track_factor / 2
    _aim(rows, -robot.com_ahead - robot.wheelbase, 0.0, 0.0)
    speed = math.sqrt(_dot(rows, 0, q) ** 2 + _dot(rows, 1, q) ** 2 + CASTER_CRAWL**2)
    for row in range(2):
        _add_damper(matrix, rows, row, dt * robot.caster_friction / speed)


@njit(inline="always")
def _aim(rows: Array, ahead: float, left: float, angle: float) -> None:
    """Make the rows give a point's speeds along and across a wheel that is turned by `angle`."""
    cos, sin = math.cos(angle), math.sin(angle)
    rows[:, MOTORS:] = 0
    rows[0, FORWARD], rows[0, SIDEWAYS], rows[0, TURNING] = cos, sin, sin * ahead - cos * left
    rows[1, FORWARD], rows[1, SIDEWAYS], rows[1, TURNING] = -sin, cos, cos * ahead + sin * left


@njit(inline="always")
def _add_tyre(
    matrix: Array,
    rows: Array,
    q: Array,
    motor: int,
    load: float,
    grip: float,
    traction: float,
    cornering: float,
    robot: np.record,
) -> None:
    """Force grows with slip and then saturates. Driving and cornering share one limit."""
    speed = math.sqrt(_dot(rows, 0, q) ** 2 + CRAWL**2)
    rows[0, MOTORS + motor] = -1
    along, across = traction * _dot(rows, 0, q), cornering * _dot(rows, 1, q)
    demand = math.sqrt(along**2 + across**2) / (speed * grip)
    damping = load / speed / (1 + demand**robot.tyre_shape) ** (1 / robot.tyre_shape)
    _add_damper(matrix, rows, 0, traction * damping)
    _add_damper(matrix, rows, 1, cornering * damping)


@njit(inline="always")
def _dot(rows: Array, row: int, q: Array) -> float:
    total = 0.0
    for index in range(5):
        total += rows[row, index] * q[index]
    return total


@njit(inline="always")
def _add_damper(matrix: Array, rows: Array, row: int, damping: float) -> None:
    for i in range(5):
        for j in range(5):
            matrix[i, j] += damping * rows[row, i] * rows[row, j]


@njit(inline="always")
def _solve(matrix: Array, momentum: Array, limits: Array, impulses: Array, q: Array) -> None:
    """The new q, after impulses within `limits` have slowed each of its entries."""
    for pivot in range(5):  # Gauss-Jordan inversion in place. The matrix is positive definite.
        scale, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1
        for j in range(5):
            matrix[pivot, j] *= scale
        for i in range(5):
            if i != pivot:
                factor, matrix[i, pivot] = matrix[i, pivot], 0
                for j in range(5):
                    matrix[i, j] -= factor * matrix[pivot, j]
    for i in range(5):
        q[i], impulses[i] = _dot(matrix, i, momentum), 0
    for _ in range(FRICTION_PASSES):  # projected Gauss-Seidel
        moved = 0.0
        for i in range(4, TURNING - 1, -1):
            change = (
                min(max(impulses[i] - q[i] / matrix[i, i], -limits[i]), limits[i]) - impulses[i]
            )
            impulses[i], moved = impulses[i] + change, moved + abs(change)
            for j in range(5):
                q[j] += matrix[i, j] * change
        if moved < 1e-12:
            break


@njit(inline="always")
def _move(state: np.record, forward: float, sideways: float, yaw_rate: float, dt: float) -> None:
    """Take on these speeds, and advance the pose by the midpoint rule."""
    along, across = dt * (state.forward + forward) / 2, dt * (state.sideways + sideways) / 2
    turn = dt * (state.yaw_rate + yaw_rate) / 2
    cos, sin = math.cos(state.yaw + turn / 2), math.sin(state.yaw + turn / 2)
    state.x += cos * along - sin * across
    state.y += sin * along + cos * across
    state.yaw += turn
    state.forward, state.sideways, state.yaw_rate = forward, sideways, yaw_rate


@njit(cache=True)
def read_joints(states: Array, positions: Array, velocities: Array) -> None:
    """Take the pose and the speeds from the joints x, y and yaw, as world × joint."""
    for world in range(len(states)):
        state, (vx, vy, yaw_rate) = states[world], velocities[world]
        state.x, state.y, state.yaw = positions[world]
        cos, sin = math.cos(state.yaw), math.sin(state.yaw)
        state.forward, state.sideways = cos * vx + sin * vy, cos * vy - sin * vx
        state.yaw_rate = yaw_rate


@njit(cache=True)
def write_joints(states: Array, positions: Array, velocities: Array, seconds: Array) -> None:
    """Set the joints so that, after coasting for `seconds`, they are in these states."""
    for world in range(len(states)):
        state = states[world]
        cos, sin = math.cos(state.yaw), math.sin(state.yaw)
        velocities[world, 0] = cos * state.forward - sin * state.sideways
        velocities[world, 1] = sin * state.forward + cos * state.sideways
        velocities[world, 2] = state.yaw_rate
        for joint, end in enumerate((state.x, state.y, state.yaw)):
            positions[world, joint] = end - seconds[world] * velocities[world, joint]
