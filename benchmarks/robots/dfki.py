"""DFKI's published parameters for its double pendulum, design C.1, in DFKI's own equations.

The figures are from data/system_identification/identified_parameters/design_C.1 in
github.com/dfki-ric-underactuated-lab/double_pendulum, commit 1e8544e. They are not put into
MuJoCo, whose friction differs, and which refuses the inertias of two of the sets.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.robots.stock import Log

GRAVITY, GEAR, UPPER_LENGTH = 9.81, 6.0, 0.2  # m/s², a ratio, m
SUBSTEPS = 8  # for each row, since the friction is stiff near rest


class Published(NamedTuple):
    """Pairs are of the upper link and the lower one, in SI. Inertias are about the joints."""

    mass: tuple[float, float]
    centre: tuple[float, float]
    inertia: tuple[float, float]
    rotor: float
    damping: tuple[float, float]
    friction: tuple[float, float]


# fmt: off
PUBLISHED = {
    "1.0": Published((0.523460, 0.625568), (0.2, 0.255693), (0.0318872, 0.0508698), 6.28720e-5,
                     (0.001, 0.001), (0.16, 0.12)),
    "1.1": Published((0.523460, 0.625568), (0.2, 0.255693), (0.0318872, 0.0508698), 0.0,
                     (0.0, 0.0), (0.0, 0.0)),
    "2.0": Published((0.758644, 0.336937), (0.2, 0.468438), (0.0421116, 0.0510353), 6.28720e-5,
                     (0.00369087, 0.000645085), (0.174672, 0.110000)),
    "3.0": Published((0.874595, 0.220415), (0.2, 0.326749), (0.0357113, 0.01), 5.13367e-5,
                     (0.0493790, 0.0200409), (0.0331496, 0.0352114)),
}
# fmt: on


def errors(model: Published, log: Log, rows: int) -> np.ndarray:
    """As `stock.errors`, with every window integrated at once by the midpoint rule."""
    count = len(log.time) // rows
    times, measured, speeds, torques = (
        each[: count * rows].reshape(count, rows, -1)
        for each in (log.time, log.positions, log.velocities, log.commands)
    )
    angle, speed, path = measured[:, 0], speeds[:, 0], [measured[:, 0]]
    for row in range(rows - 1):
        step, torque = (times[:, row + 1] - times[:, row]) / SUBSTEPS, torques[:, row]
        for _ in range(SUBSTEPS):
            midway = speed + step / 2 * _acceleration(model, angle, speed, torque)
            speed = speed + step * _acceleration(model, angle + step / 2 * speed, midway, torque)
            angle = angle + step * midway
        path.append(angle)
    return (np.stack(path, axis=1) - measured).reshape(-1, 2)


def _acceleration(
    model: Published, angle: np.ndarray, speed: np.ndarray, torque: np.ndarray
) -> np.ndarray:
    (shoulder, elbow), (shoulder_speed, elbow_speed) = angle.T, speed.T
    upper_moment = model.mass[0] * model.centre[0] + model.mass[1] * UPPER_LENGTH
    lower_moment = model.mass[1] * model.centre[1]
    along, across = UPPER_LENGTH * lower_moment * np.array([np.cos(elbow), np.sin(elbow)])
    whole = sum(model.inertia) + model.mass[1] * UPPER_LENGTH**2 + (GEAR**2 + 1) * model.rotor
    coupled = model.inertia[1] + along - GEAR * model.rotor
    lower = np.full(len(elbow), model.inertia[1] + GEAR**2 * model.rotor)
    inertia = np.array([[whole + 2 * along, coupled], [coupled, lower]]).T
    lower_weight = GRAVITY * lower_moment * np.sin(shoulder + elbow)
    weight = [GRAVITY * upper_moment * np.sin(shoulder) + lower_weight, lower_weight]
    whirl = across * [-(2 * shoulder_speed + elbow_speed) * elbow_speed, shoulder_speed**2]
    friction = speed * model.damping + np.arctan(100 * speed) * model.friction
    net = torque - friction - (whirl + weight).T
    return np.linalg.solve(inertia, net[..., None])[..., 0]
