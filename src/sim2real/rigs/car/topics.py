"""The car's topics, beside those that every rig has."""

import math
from typing import Any

from sim2real import Named, Sample, Topic
from sim2real.rigs.car.control.calibration import IR, SENSOR_NAMES
from sim2real.rigs.car.hardware import BEAM_DEGREES, BLIND_ZONE, MAX_RANGE


class Ultrasonic(Topic):
    """No echo is +inf, after REP-117."""

    type = "sensor_msgs/msg/Range"

    def read(self, message: Any) -> Sample:
        # The sensor counts in mm; rounding undoes the message's single precision.
        return {"range": round(float(message.range), 3)}

    def fill(self, message: Any, sample: Sample) -> None:
        message.field_of_view = math.radians(BEAM_DEGREES)
        message.min_range, message.max_range, message.range = BLIND_ZONE, MAX_RANGE, sample["range"]


class YawRate(Topic):
    """A covariance that starts with −1 marks what is not measured, as the message asks."""

    type = "sensor_msgs/msg/Imu"

    def read(self, message: Any) -> Sample:
        is_measured = message.angular_velocity_covariance[0] != -1
        return {"gyro": message.angular_velocity.z if is_measured else math.nan}

    def fill(self, message: Any, sample: Sample) -> None:
        is_measured = math.isfinite(sample["gyro"])
        message.orientation_covariance[0] = message.linear_acceleration_covariance[0] = -1
        message.angular_velocity_covariance[0] = 0 if is_measured else -1
        message.angular_velocity.z = sample["gyro"] if is_measured else 0.0


class PlanarOdometry(Topic):
    type = "nav_msgs/msg/Odometry"

    def read(self, message: Any) -> Sample:
        pose, twist = message.pose.pose, message.twist.twist
        return {
            "x": pose.position.x,
            "y": pose.position.y,
            "yaw": 2 * math.atan2(pose.orientation.z, pose.orientation.w),
            "speed": twist.linear.x,
            "yaw_rate": twist.angular.z,
        }

    def fill(self, message: Any, sample: Sample) -> None:
        pose, twist = message.pose.pose, message.twist.twist
        message.child_frame_id = "base_link"
        pose.position.x, pose.position.y = sample["x"], sample["y"]
        pose.orientation.z = math.sin(sample["yaw"] / 2)
        pose.orientation.w = math.cos(sample["yaw"] / 2)
        twist.linear.x, twist.angular.z = sample["speed"], sample["yaw_rate"]


IR_TOPIC = Named("/car/ir", IR, labels=SENSOR_NAMES)
RANGE_TOPIC = Ultrasonic("/car/range", ("range",), "ultrasonic")
IMU_TOPIC = YawRate("/car/imu", ("gyro",))
TRUTH = PlanarOdometry("/car/truth", ("x", "y", "yaw", "speed", "yaw_rate"), "map")
# From a video: m and rad left of the tape, and the corner in the car's frame (m).
TRACKED = Named("/car/tracked", ("offset", "heading", "corner_x", "corner_y"))
