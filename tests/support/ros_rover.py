"""A wheeled robot behind its ROS driver: stock MuJoCo with contacts, and nothing of sim2real's.

The driver follows ros2_controllers' diff_drive_controller.cpp and odometry.cpp.
"""

import math
import threading
import time
from collections import deque
from contextlib import contextmanager

import mujoco
import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState

UPDATE_RATE = 50  # Hz
MASS, WHEELBASE, TRACK, RADIUS = 1.2, 0.14, 0.17, 0.035
AXLES = {"differential": [0], "skid": [-0.07, 0.07], "ackermann": [0, WHEELBASE]}


def model_text(kind, grip):
    wheels, motors = [], []
    for axle, x in enumerate(AXLES[kind]):
        for side, y in ("left", TRACK / 2), ("right", -TRACK / 2):
            name, is_steered = f"{side}{axle}", kind == "ackermann" and axle
            hinge = f'<joint name="{name}_hinge" axis="0 0 1" armature="1e-3" damping="0.2"/>'
            wheels.append(f"""<body pos="{x} {y} 0">{hinge * is_steered}
              <joint name="{name}" axis="0 1 0" armature="2e-4" frictionloss="0.003"/>
              <geom type="ellipsoid" size="{RADIUS} 0.02 {RADIUS}" mass="0.05"/></body>""")
            motors.append(
                f'<position name="{name}" joint="{name}_hinge" kp="4"/>'
                if is_steered
                else f'<velocity name="{name}" joint="{name}" kv="0.012" forcerange="-0.12 0.12"/>'
            )
    casters = "".join(
        f'<geom size="0.01" pos="{x} 0 {0.0102 - RADIUS}" condim="1" priority="1" mass="0"/>'
        for x in ((-WHEELBASE, 0.05) if kind == "differential" else ())
    )
    middle = -0.02 if kind == "differential" else np.mean(AXLES[kind])
    return f"""<mujoco><option timestep="0.004" integrator="implicitfast" cone="elliptic"/>
      <default><geom friction="{grip}"/></default>
      <worldbody><geom type="plane" size="0 0 1"/>
        <body name="base" pos="0 0 {RADIUS}"><freejoint/>
          <geom type="box" size="0.09 0.06 0.015" pos="{middle} 0 0" mass="{MASS - 0.1}"/>
          {casters}{"".join(wheels)}</body></worldbody>
      <actuator>{"".join(motors)}</actuator></mujoco>"""


class Rover:
    """The robot itself. Its marker is off its centre, and turned.

    Attributes:
        furthest: The furthest (m) that its base has been from the start.
    """

    def __init__(self, kind="differential", grip=0.8, seed=0):
        self.kind, self.model = kind, mujoco.MjModel.from_xml_string(model_text(kind, grip))
        self.data, self.rng = mujoco.MjData(self.model), np.random.default_rng(seed)
        self.furthest = 0.0

    def drive(self, left, right, steering, until):
        """The wheels' speeds are in rad/s, and the steering in rad."""
        sides = [left, right]
        self.data.ctrl = (sides + ([steering] * 2 if self.kind == "ackermann" else sides))[
            : self.model.nu
        ]
        while self.data.time < until - 1e-9:
            mujoco.mj_step(self.model, self.data)
        self.furthest = max(self.furthest, math.hypot(*self.data.qpos[:2]))

    @property
    def speed(self):
        return float(self.data.qvel[:3] @ self.data.body("base").xmat[::3])

    @property
    def wheels(self):
        """The rear ones' positions and speeds."""
        joints = [self.data.joint(name) for name in ("left0", "right0")]
        return [j.qpos.item() for j in joints], [j.qvel.item() for j in joints]

    def gyro(self):
        return float(self.data.qvel[5] + 0.01 + self.rng.normal(0, 0.01))

    def marker(self):
        base = self.data.body("base")
        x, y, _ = (
            base.xpos + base.xmat.reshape(3, 3) @ [0.04, 0.01, 0] + self.rng.normal(0, 1e-3, 3)
        )
        return x + 3, y - 2, math.remainder(math.atan2(base.xmat[3], base.xmat[0]) + 2, math.tau)


class DiffDriveController:
    """Its attributes may be changed while it runs.

    Attributes:
        silent: The topics that it has stopped publishing.
        heard: Each command that came, as its speed and yaw rate.
        clock_offset: Seconds by which its clock is ahead of this computer's.
    """

    def __init__(self, kind, timeout, clock_offset, prefix):
        self.robot, self.timeout, self.clock_offset = Rover(), timeout, clock_offset
        self.silent, self.heard, self._stamp = set(), [], -math.inf
        self._poses = deque(maxlen=3)  # its velocity_rolling_window_size
        self.context, self.ending = rclpy.Context(), threading.Event()
        self.context.init(args=[])
        self.node = node = rclpy.create_node(
            "diff_drive_controller", context=self.context, namespace=prefix, enable_rosout=False
        )
        node.declare_parameter("cmd_vel_timeout", float(timeout))
        node.create_subscription(kind, "cmd_vel", self._hear, 10)
        kinds = {"odom": Odometry, "imu": Imu, "joint_states": JointState, "pose": PoseStamped}
        self._publishers = {
            topic: node.create_publisher(each, topic, qos_profile_sensor_data)
            for topic, each in kinds.items()
        }
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(node)

    def now(self):
        return time.time() + self.clock_offset

    def run(self):
        began = due = time.perf_counter()
        command, updates = (0, 0), 0
        while not self.ending.is_set():
            due = max(due + 1 / UPDATE_RATE, time.perf_counter() + 0.002)
            while (left := due - time.perf_counter()) > 0:
                self.executor.spin_once(timeout_sec=left)
            self.robot.drive(*command, 0, until=time.perf_counter() - began)
            self._publish(updates := updates + 1)
            is_fresh = self.now() - self._stamp <= (self.timeout or math.inf)
            speed, yaw_rate = self.heard[-1] if self.heard and is_fresh else (0, 0)
            command = [(speed + way * yaw_rate * TRACK / 2) / RADIUS for way in (-1, 1)]

    def _hear(self, message):
        twist, self._stamp = message, self.now()
        if isinstance(message, TwistStamped):
            twist, stamp = message.twist, message.header.stamp
            self._stamp = stamp.sec + stamp.nanosec / 1e9 or self._stamp
        self.heard.append((twist.linear.x, twist.angular.z))

    def _publish(self, updates):
        robot, odometry, imu, pose = self.robot, Odometry(), Imu(), PoseStamped()
        positions, speeds = robot.wheels
        self._poses.append((robot.data.time, *positions))
        seconds, left, right = np.subtract(self._poses[-1], self._poses[0])
        odometry.twist.twist.linear.x = float(RADIUS * (left + right) / 2 / (seconds or 1))
        odometry.twist.twist.angular.z = float(RADIUS * (right - left) / TRACK / (seconds or 1))
        imu.angular_velocity.z = robot.gyro()
        x, y, yaw = map(float, robot.marker())
        pose.pose.position.x, pose.pose.position.y = x, y
        pose.pose.orientation.w, pose.pose.orientation.z = math.cos(yaw / 2), math.sin(yaw / 2)
        names = ["left_wheel_joint", "right_wheel_joint"]
        states = JointState(name=names, position=positions, velocity=speeds)
        messages = {"odom": odometry, "imu": imu, "joint_states": states}
        for topic, message in (messages | ({} if updates % 3 else {"pose": pose})).items():
            stamp = message.header.stamp
            stamp.sec, stamp.nanosec = divmod(round(self.now() * 1e9), 10**9)
            if topic not in self.silent:
                self._publishers[topic].publish(message)


@contextmanager
def ros_rover(stamped=True, timeout=0.5, clock_offset=0.0, prefix="/"):
    driver = DiffDriveController(TwistStamped if stamped else Twist, timeout, clock_offset, prefix)
    (thread := threading.Thread(target=driver.run)).start()
    try:
        yield driver
    finally:
        driver.ending.set()
        thread.join()
        driver.node.destroy_node()
        driver.executor.shutdown()
        driver.context.shutdown()
