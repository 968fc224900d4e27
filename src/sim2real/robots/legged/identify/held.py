"""What a log says of the base: which way up it was held, and whether it was held at all."""

from dataclasses import replace

import mujoco
import numpy as np
import scipy

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.core.units import GRAVITY
from sim2real.identify import signals
from sim2real.identify.run import Run
from sim2real.robots.legged.anatomy import Leg
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.robots.legged.sim.imu import DOWN, GYRO

# More than a stand gives, in rad RMS: within a second by the gyro, and overall by gravity.
ROCKING, TILTING = np.radians(1), np.radians(3)
TURNING = 0.2  # rad/s, which is more than a gyro's bias
CARRIED = (0.4, 3.0)  # times its share of the weight. Beyond that, the model's gain is far off.
SHORTEST_LEVER = 0.05  # of a leg's length. A straight leg shows nothing of its load.


def as_held(run: Run, robot: LeggedRobot, params: Params) -> Run:
    """`run` with one direction of gravity throughout. It is refused if the base was not held.

    Args:
        run: Its skipped readings are ignored.
        robot: The robot that made it.
        params: They give the servos' gains.
    """
    rows = np.flatnonzero(np.broadcast_to(np.logical_not(run.skipped), run.seconds.shape))
    if not len(rows):
        return run
    down = -robot.axes[2]
    if all(map(run.has, DOWN)):
        down = np.array([np.nanmedian(run[name][rows]) for name in DOWN])
    is_upright = down @ robot.axes[2] <= 0
    if why := _motion(run, rows) or (is_upright and _load(run, rows, robot, params)):
        raise UserError(
            f"{run.name} was not taken on a stand: {why}. Only logs in which the base is held and "
            "the feet are in the air can be replayed. Leave it out, or those seconds with --skip"
        )
    steady = {name: np.full(len(run.seconds), each) for name, each in zip(DOWN, down, strict=True)}
    return replace(run, assumed=run.assumed | steady)


def _motion(run: Run, rows: Array) -> str | None:
    """How the base moved, if the IMU shows that it did."""
    if logged := [name for name in GYRO if run.has(name)]:
        spins, tick = np.nan_to_num([run[name][rows] for name in logged]), run.ticks.mean()
        steady = spins.mean(axis=1, keepdims=True)
        angles = np.cumsum(spins - steady, axis=1) * tick
        angles -= scipy.ndimage.uniform_filter1d(angles, max(round(1 / tick), 1))
        if (rocking := np.linalg.norm(angles.std(axis=1))) > ROCKING:
            return f"its base rocks by {np.degrees(rocking):.1f}° RMS"
        if (turning := np.linalg.norm(steady)) > TURNING:
            return f"its base turns at {turning:.1f} rad/s"
    if all(map(run.has, DOWN)):
        size = np.nanmedian(np.linalg.norm([run[name][rows] for name in DOWN], axis=0))
        variance = sum(np.nanvar(run[n][rows]) - signals.noise([run], n) ** 2 for n in DOWN)
        if variance > (TILTING * size) ** 2:
            return f"its base tilts by {np.degrees(np.sqrt(variance) / size):.1f}° RMS"
    return None


def _load(run: Run, rows: Array, robot: LeggedRobot, params: Params) -> str | None:
    """Servos give under a load, so with no IMU a log still shows whether the feet bore weight."""
    servos = [
        j for j in robot.driven if run.has(j.position) and f"{j.name}.gain" in params.parameters
    ]
    legs = [leg for leg in robot.legs if leg.joints and all(j in servos for j in leg.joints)]
    if len(legs) < 2:
        return None
    pose = [
        np.nanmean(run[j.position][rows]) if run.has(j.position) else j.home for j in robot.driven
    ]
    data = robot.posed(np.array(pose) - robot.zero_offsets(params))
    forces = [_support(leg, data, run, rows, robot, params) for leg in legs]
    shares = np.array(forces) * len(robot.legs) / (robot.mass * GRAVITY)
    if CARRIED[0] < shares.mean() < CARRIED[1] and shares.min() > CARRIED[0] / 2:
        return f"its servos give as if the feet carried {shares.mean():.0%} of the robot's weight"
    return None


def _support(
    leg: Leg, data: mujoco.MjData, run: Run, rows: Array, robot: LeggedRobot, params: Params
) -> float:
    """The upward force on a foot (N) that best explains the mean torques of its servos."""
    assert run.commands is not None
    model, foot = robot.model, data.body(leg.foot)
    dofs, levers = [model.joint(j.name).dofadr[0] for j in leg.joints], np.zeros((3, model.nv))
    mujoco.mj_jac(model, data, levers, None, leg.point_in(data), foot.id)
    torques = [
        params[f"{j.name}.gain"] * np.nanmean((run.commands[j.command] - run[j.position])[rows])
        for j in leg.joints
    ]
    up, least = levers[2, dofs], SHORTEST_LEVER * robot.leg_length
    return float(up @ (data.qfrc_bias[dofs] - torques) / (up @ up + least**2))
