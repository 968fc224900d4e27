"""A legged robot behind ros2_control's topics and an IMU's, in stock MuJoCo."""

import numpy as np
from sensor_msgs.msg import Imu

from support.processes import wait_until
from support.ros_robot import BEST_EFFORT, RosRobot
from support.walkers import Chip, Walker


class RosWalker(RosRobot):
    """Its attributes may be changed while it runs.

    Attributes:
        imu_flaw: Turns each Imu message into those that are published in its place.
    """

    def __init__(self, file, controllers, pose=0.0, mounting=(0, 0, 0), has_orientation=True):
        super().__init__(file, controllers, pose, "", lambda message: [message], False)
        self.chip, self._has_orientation = Chip(self.data, mounting), has_orientation
        self.imu_flaw = lambda message: [message]
        self._hands = (
            None  # the pitch to which they are turning the base, since when, and its height
        )
        self._imu = self.node.create_publisher(Imu, "/imu", BEST_EFFORT)

    def _build(self, file, pose, prefix):
        walker = Walker(file, pose)
        self.model, self.data, self.names = walker.model, walker.data, walker.joints

    def lift_front(self, angle, height=0.5):
        """Hands hold it at `height` (m), and turn it from level to `angle` (rad) in a second."""
        self.model.dof_armature[:6] = 1e4  # so that it stays put between updates
        self._hands = -angle, self.data.time, height
        wait_until(lambda: self.data.time > self._hands[1] + 1.3)

    def let_go(self):
        self._hands, self.model.dof_armature[:6] = None, 0

    def _broadcast(self, now):
        if hands := self._hands:
            angle, share = hands[0], min(self.data.time - hands[1], 1)
            self.data.qpos[2] = hands[2]
            self.data.qpos[3:7] = np.cos(share * angle / 2), 0, np.sin(share * angle / 2), 0
            self.data.qvel[:6] = 0, 0, 0, 0, angle * (share < 1), 0
        super()._broadcast(now)
        message, (gyro, acceleration) = Imu(), self.chip.read()
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(now * 1e9), 10**9)
        spin, force, turn = (
            message.angular_velocity,
            message.linear_acceleration,
            message.orientation,
        )
        spin.x, spin.y, spin.z, force.x, force.y, force.z = np.append(gyro, acceleration).tolist()
        if self._has_orientation:
            turn.x, turn.y, turn.z, turn.w = self.chip.orientation().as_quat().tolist()
        else:
            message.orientation_covariance[0] = -1
        for each in self.imu_flaw(message):
            self._imu.publish(each)
