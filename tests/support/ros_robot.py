"""A robot behind ros2_control's topics: stock MuJoCo, and nothing of sim2real's.

What the controllers do follows ros2_controllers' forward_controllers_base.cpp,
joint_trajectory_controller.cpp, trajectory.cpp and joint_state_broadcaster.cpp, and the manager
ros2_control's controller_manager.cpp.
"""

import math
import threading
import time
from contextlib import contextmanager

import mujoco
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Empty
from trajectory_msgs.msg import JointTrajectory

UPDATE_RATE = 100  # Hz
BEST_EFFORT = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)

# Soft servos, so that it sags. It can reach the table, and fold into its own base.
ARM = """
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint damping="0.3" armature="0.01" frictionloss="0.02"/>
    <geom type="capsule" size="0.015"/>
    <position kp="8" forcerange="-3 3" inheritrange="1"/>
  </default>
  <worldbody>
    <geom type="box" size="0.04 0.04 0.03" pos="0 0 0.03"/>
    <body name="turret" pos="0 0 0.06">
      <joint name="pan" axis="0 0 1" range="-2 2"/>
      <geom fromto="0 0 0 0 0 0.05" mass="0.1"/>
      <body name="upper" pos="0 0 0.06">
        <joint name="lift" axis="0 1 0" range="-1.7 1.7"/>
        <geom fromto="0 0 0 0 0 0.15" mass="0.15"/>
        <body name="lower" pos="0 0 0.15">
          <joint name="elbow" axis="0 1 0" range="-1.5 1.5"/>
          <geom fromto="0 0 0 0.2 0 0" mass="0.2"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="pan" joint="pan"/>
    <position name="lift" joint="lift"/>
    <position name="elbow" joint="elbow"/>
  </actuator>
</mujoco>
"""


class Forward:
    """Keeps its last command for ever, and takes its numbers in the order of `joints`."""

    kind, topic, state = Float64MultiArray, "commands", "active"

    def __init__(self, name, joints, interface="position", declares=True):
        self.name, self.joints, self.heard = name, joints, []
        self.parameters = {"joints": joints, "interface_name": interface} if declares else {}

    def hear(self, message):
        if all(map(math.isfinite, message.data)):
            self.heard.append(dict(zip(self.joints, message.data, strict=True)))

    def update(self, now, measured):
        return self.heard[-1] if self.heard else {}


class Trajectory:
    """Goes to the first point in a straight line, which starts at the measured position."""

    kind, topic, state = JointTrajectory, "joint_trajectory", "active"

    def __init__(self, name, joints):
        self.name, self.joints, self.heard = name, joints, []
        self.parameters = {"joints": joints}
        self._seconds = self._began = None

    def hear(self, message):
        if sorted(message.joint_names) != sorted(self.joints) or not message.points:
            return
        point, stamp = message.points[0], message.header.stamp
        seconds = point.time_from_start.sec + point.time_from_start.nanosec / 1e9
        is_past = (stamp.sec or stamp.nanosec) and stamp.sec + seconds < time.time()
        if not (is_past or any(message.points[-1].velocities) or point.effort):
            self.heard.append(dict(zip(message.joint_names, point.positions, strict=True)))
            self._seconds, self._began = seconds, None

    def update(self, now, measured):
        if not self.heard:
            return {}
        self._began = then, start = self._began or (now, measured)
        share = 1 if now >= then + self._seconds else (now - then) / self._seconds
        return {n: start[n] + share * (goal - start[n]) for n, goal in self.heard[-1].items()}


class RosRobot:
    """Its attributes may be changed while it runs.

    Attributes:
        controllers: One whose `state` is `inactive` listens, but moves nothing.
        flaw: Turns each JointState into those that are published in its place.
    """

    def __init__(self, xml, controllers, pose, prefix, flaw, has_manager):
        self._build(xml, pose, prefix)
        self.controllers, self.flaw, self.poses = controllers, flaw, []
        self.context, self.ending = rclpy.Context(), threading.Event()
        self.context.init(args=[])
        self.executor = SingleThreadedExecutor(context=self.context)
        self.node = self._node("joint_state_broadcaster")
        self._states = self.node.create_publisher(JointState, "/joint_states", BEST_EFFORT)
        self.subscriptions = {}
        for each in controllers:
            node = self._node(each.name, start_parameter_services=bool(each.parameters))
            for name, value in each.parameters.items():
                node.declare_parameter(name, value)
            listening = node.create_subscription(each.kind, f"~/{each.topic}", each.hear, 10)
            self.subscriptions[each.name] = node, listening
        if has_manager:
            manager = self._node("controller_manager")
            manager.create_service(Empty, "~/list_controllers", lambda _, answer: answer)  # by name
            self._diagnostics = manager.create_publisher(DiagnosticArray, "/diagnostics", 1)
            manager.create_timer(1.0, self._report)

    def _build(self, xml, pose, prefix):
        self.model = mujoco.MjModel.from_xml_string(xml)
        self.data = mujoco.MjData(self.model)
        self.names = [prefix + self.model.joint(each).name for each in range(self.model.njnt)]
        self.data.qpos = pose
        self.data.ctrl = np.where(self.model.actuator_biasprm[:, 1], pose, 0)

    @property
    def pose(self):
        return dict(zip(self.names, self.data.qpos[-len(self.names) :].tolist(), strict=True))

    def unload(self, controller):
        node, listening = self.subscriptions[controller]
        self.executor.create_task(node.destroy_subscription, listening)

    def run(self):
        """Read, update and write, as the controller manager does."""
        began = due = time.perf_counter()
        epoch = time.time()
        while not self.ending.is_set():
            due = max(due + 1 / UPDATE_RATE, time.perf_counter() + 0.002)
            while (left := due - time.perf_counter()) > 0:
                self.executor.spin_once(timeout_sec=left)
            while self.data.time < time.perf_counter() - began:
                mujoco.mj_step(self.model, self.data)
            self.poses.append(self.data.qpos.copy())
            for controller in (each for each in self.controllers if each.state == "active"):
                for name, value in controller.update(self.data.time, self.pose).items():
                    self.data.ctrl[self.names.index(name)] = value
            self._broadcast(epoch + self.data.time)

    def _broadcast(self, now):
        """In an order of its own, with NaN for what the hardware does not measure."""
        order = np.argsort(self.names) - len(self.names)  # from the end, as a base may come first
        message = JointState(name=sorted(self.names), effort=[math.nan] * len(order))
        message.position = self.data.qpos[order].tolist()
        message.velocity = self.data.qvel[order].tolist()
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(now * 1e9), 10**9)
        for each in self.flaw(message):
            self._states.publish(each)

    def _report(self):
        states = [KeyValue(key=f"{each.name}.state", value=each.state) for each in self.controllers]
        status = DiagnosticStatus(name="controller_manager: Controllers Activity", values=states)
        self._diagnostics.publish(DiagnosticArray(status=[status]))

    def _node(self, name, **options):
        node = rclpy.create_node(name, context=self.context, enable_rosout=False, **options)
        self.executor.add_node(node)
        return node


@contextmanager
def ros_robot(
    *controllers, xml=ARM, pose=(0.3, 0.2, -0.2), prefix="", flaw=lambda m: [m], has_manager=False
):
    with running(RosRobot(xml, controllers, pose, prefix, flaw, has_manager)) as robot:
        yield robot


@contextmanager
def running(robot):
    (thread := threading.Thread(target=robot.run)).start()
    try:
        yield robot
    finally:
        robot.ending.set()
        thread.join()
        for node in robot.executor.get_nodes():
            node.destroy_node()
        robot.executor.shutdown()
        robot.context.shutdown()
