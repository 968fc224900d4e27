"""Makes a robot follow a path, whatever drives its joints."""

from collections import deque

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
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
    """

    def __init__(self, guarded: GuardedRobot, params: Params, rate: float) -> None:
        self._robot, self._joints, self._rate = guarded.robot, guarded.robot.driven, rate
        self._motors = [joint for joint in guarded.commanded if joint.drive != "position"]
        self._zero_offsets = guarded.robot.zero_offsets(params)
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
            torques = self._robot.torques(pose - self._zero_offsets, speed, acceleration)
            strengths = [j.actuator.gain * j.actuator.gear for j in self._joints if j.actuator]
            by_drive["torque"] = torques / strengths
        return {
            joint.command: float(by_drive[str(joint.drive)][index])
            for index, joint in enumerate(self._joints)
        }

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
