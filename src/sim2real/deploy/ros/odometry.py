"""Where a rig would be if it moved as the fitted model says. Nothing here is measured."""

import math

from nav_msgs.msg import Odometry

from sim2real.core.signals import Sample
from sim2real.rig.topics import NANOSECONDS, set_stamp

ODOM = "odom"
DOUBT = 0.15  # of each distance and turn, as a standard deviation
LONGEST_STEP = 1.0  # s; over a longer gap the motors were stopped


class DeadReckoning:
    def __init__(self) -> None:
        self.x = self.y = self.yaw = 0.0  # m, m and rad
        self._motion = {"speed": 0.0, "yaw_rate": 0.0}
        self._driven = self._turned = 0.0  # m and rad, in all
        self._stamp = 0

    def advance(self, stamp: int, motion: Sample) -> None:
        """Go on to `stamp` at the last motion, and take `motion` from there."""
        seconds = (stamp - self._stamp) / NANOSECONDS
        if 0 < seconds < LONGEST_STEP:
            distance, turn = self._motion["speed"] * seconds, self._motion["yaw_rate"] * seconds
            self.x += distance * math.cos(self.yaw + turn / 2)
            self.y += distance * math.sin(self.yaw + turn / 2)
            self.yaw += turn
            self._driven += abs(distance)
            self._turned += abs(turn)
        self._stamp, self._motion = stamp, motion

    def message(self, base: str) -> Odometry:
        message = Odometry(child_frame_id=base)
        message.header.frame_id = ODOM
        set_stamp(message.header.stamp, self._stamp)
        pose, twist = message.pose.pose, message.twist.twist
        pose.position.x, pose.position.y = self.x, self.y
        pose.orientation.z, pose.orientation.w = math.sin(self.yaw / 2), math.cos(self.yaw / 2)
        twist.linear.x, twist.angular.z = map(
            float, (self._motion[k] for k in ("speed", "yaw_rate"))
        )
        # The diagonal's entries for x, y and yaw. A wrong heading grows with the distance too.
        x, y, yaw = 0, 7, 35
        message.pose.covariance[[x, y]] = (DOUBT * self._driven) ** 2 + 1e-6
        message.pose.covariance[yaw] = (DOUBT * (self._turned + self._driven)) ** 2 + 1e-6
        message.twist.covariance[[x, y]] = (DOUBT * twist.linear.x) ** 2 + 1e-4
        message.twist.covariance[yaw] = (DOUBT * twist.angular.z) ** 2 + 1e-2
        return message
