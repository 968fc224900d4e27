"""Makes a robot follow a path, whatever drives its joints."""

from collections import deque

import mujoco
import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array, Sample
from sim2real.robots.jointed.guard.guarded import GuardedRobot

LAG = 0.4  # s by which a joint may be behind its path
ASTRAY = 0.25  # rad from the whole of the path in that time, at which the run is stopped
BANDWIDTH_PER_HZ, MOST_BANDWIDTH = 0.16, 16.0  # rad/s: low enough for two ticks of delay


class Follower:
    """A servo is sent the path. For the others a gentle loop is closed here, with bandwidth ω:

        velocity = the path's + ω/2 · error
        torque = gravity + inertia · (ω² · (error + ω/4 · ∫error) + 2ω · the error's speed)

    The guard knows nothing of that loop's path, so here a motor that strays from it ends the run.

    Args:
        zero_offset: Each joint's reading minus the model's angle for the same pose.
    """

    def __init__(self, guarded: GuardedRobot, zero_offset: Array, rate: float) -> None:
        robot = guarded.robot
        self._motors = [joint for joint in guarded.commanded if joint.drive != "position"]
        self._joints, self._model, self._zero_offset, self._rate = (
            robot.driven,
            robot.model,
            zero_offset,
            rate,
        )
        self._data = mujoco.MjData(self._model)
        self._addresses = [self._model.joint(each.name).qposadr[0] for each in self._joints]
        self._dofs = [self._model.joint(each.name).dofadr[0] for each in self._joints]
        self._bandwidth = min(BANDWIDTH_PER_HZ * rate, MOST_BANDWIDTH)
        self._recent: deque[Array] = deque(maxlen=max(2, round(LAG * rate)))
        self._error_integral = np.zeros(len(self._joints))

    def pose(self, reading: Sample) -> Array:
        return np.array([reading[joint.position] for joint in self._joints])

    def command(self, aim: Array, reading: Sample) -> Sample:
        """Call it once a tick."""
        pose, omega = self.pose(reading), self._bandwidth
        aimed_speed = (aim - self._recent[-1]) * self._rate if self._recent else 0 * aim
        self._recent.append(aim)
        self._refuse_straying(pose)
        by_drive = {"position": aim, "velocity": aimed_speed + omega / 2 * (aim - pose)}
        if any(joint.drive == "torque" for joint in self._joints):
            speed = np.array([reading[joint.velocity] for joint in self._joints])
            self._error_integral += (aim - pose) / self._rate
            error = aim - pose + omega / 4 * self._error_integral
            acceleration = omega**2 * error + 2 * omega * (aimed_speed - speed)
            by_drive["torque"] = self._efforts(pose, speed, acceleration)
        return {
            joint.command: float(by_drive[str(joint.drive)][index])
            for index, joint in enumerate(self._joints)
        }

    def _efforts(self, pose: Array, speed: Array, acceleration: Array) -> Array:
        """The model's inverse dynamics, in each actuator's own unit."""
        data = self._data
        data.qpos[self._addresses] = pose - self._zero_offset
        data.qvel[self._dofs], data.qacc[self._dofs] = speed, acceleration
        mujoco.mj_fwdPosition(self._model, data)
        mujoco.mj_fwdVelocity(self._model, data)
        inertial = np.zeros(self._model.nv)
        mujoco.mj_mulM(self._model, data, inertial, data.qacc)
        torques = (inertial + data.qfrc_bias - data.qfrc_passive)[self._dofs]
        return torques / [j.actuator.gain * j.actuator.gear for j in self._joints if j.actuator]

    def _refuse_straying(self, pose: Array) -> None:
        nearest = np.clip(pose, np.min(self._recent, axis=0), np.max(self._recent, axis=0))
        for joint, position, aim in zip(self._joints, pose, nearest, strict=True):
            if joint in self._motors and abs(position - aim) > ASTRAY * joint.scale:
                raise UserError(
                    f"{joint.name} is at {position:.2f} {joint.unit} and should be at {aim:.2f}, "
                    "so the robot was stopped. Check that nothing is in its way, that its motor is "
                    "on and its controller active, and the order of the joints. For a slow robot, "
                    "lower `speed` in rig.py"
                )
