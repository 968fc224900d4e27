"""An actuator model for joints that go where they are told, as a stepper's does."""

import numpy as np

from sim2real.core.signals import Array
from sim2real.rig.world import World


class PathServo:
    """Leads a joint along a path, through a stiff `<position>` actuator of the model.

    A plain servo would trail the path by its damping and the joint's inertia, so the torque
    that those take is fed forward:

        target = path + (kv · path speed + inertia · path acceleration) / kp
    """

    def __init__(self, world: World, joint: str, actuator: str) -> None:
        self._world, self._joint, self._actuator = world, joint, actuator
        self._stiffness, self._damping = -world.model.actuator(actuator).biasprm[1:3]
        self._speed, self._inertia = np.zeros((2, world.count))

    def place(self, rows: Array) -> None:
        """The path of `rows` starts afresh, at the joint's present speed."""
        self._speed[rows] = self._world.velocity(self._joint)[rows]
        self._inertia[rows] = self._world.batch.joint(self._joint).M0[rows, 0]

    def lead(self, now: Array, then: Array, seconds: Array) -> None:
        """Set the actuator for a physics step in which the path goes from `now` to `then`."""
        step = np.where(seconds > 0, seconds, np.inf)
        speed = (then - now) / step
        torque = self._damping * speed + self._inertia * (speed - self._speed) / step
        self._world.control(self._actuator)[:] = now + torque / self._stiffness
        self._speed = np.where(seconds > 0, speed, self._speed)
