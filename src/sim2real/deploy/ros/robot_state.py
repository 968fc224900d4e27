"""What ROS's own tools expect of a robot: its description, joint states, odometry and frames."""

from importlib.util import find_spec
from typing import Any

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from sim2real.core.signals import Sample
from sim2real.deploy.drivers.hardware import hardware_of
from sim2real.deploy.graph.dead_reckoning import DeadReckoning
from sim2real.deploy.graph.steps.step import NodeParameter, Step
from sim2real.deploy.ros.bus import DATA, KEPT, RosBus, message_class
from sim2real.deploy.ros.links import Pose, UrdfLink, links_of
from sim2real.deploy.ros.urdf import urdf_text
from sim2real.rig.mjcf import compiled, read_spec
from sim2real.rig.mobile import Mobile
from sim2real.rig.topics import set_stamp

ODOM = "odom"
ODOMETRY_ERROR = 0.15  # standard deviation, as a fraction of each distance and turn


class RobotState:
    """Runs in the source's node. It publishes after each command, if there are subscribers."""

    def __init__(self, source: Step, bus: RosBus) -> None:
        self._source, rig = source, source.rig
        spec = read_spec(rig.model_file)
        model = compiled(spec, rig.model_file)
        self._links = links_of(model)
        self._joints = [link.joint for link in self._links if link.joint]
        self._raw: Sample = {}
        description = bus.advertise(String, f"/{rig.name}/robot_description", KEPT)
        description.publish(String(data=urdf_text(rig.name, self._links, spec, model)))

        topic = f"/{rig.name}/joint_states"
        has_own = any(each.name == topic for each in rig.topics.sensors.values())
        self._states: Any = None if has_own else bus.advertise(JointState, topic, DATA)
        self._mobile, self._reckoning = rig.feature(Mobile), DeadReckoning()
        self._odometry: Any = self._mobile and bus.advertise(Odometry, f"/{rig.name}/odom", DATA)
        if self._mobile:
            how = "The odometry comes from the commands and the fitted model; no sensor checks it"
            source.parameters["odometry"] = NodeParameter("dead reckoning", how)
        is_ours = not (source.setup.real and hardware_of(rig).publishes_transforms)
        self._transforms: Any = self._advertise_transforms(bus) if is_ours else None
        bus.subscribe(rig.topics.raw, lambda _, raw: self._raw.update(raw))
        bus.subscribe(rig.topics.command, self._publish)

    def _advertise_transforms(self, bus: RosBus) -> Any:
        if not find_spec("tf2_msgs"):
            bus.log("info", "no transforms are published, as tf2_msgs is not installed")
            return None
        self._bundle = message_class("tf2_msgs/msg/TFMessage")
        fixed = [link for link in self._links if not link.joint]
        static = bus.advertise(self._bundle, "/tf_static", KEPT)
        static.publish(self._bundle(transforms=transforms(fixed, {}, bus.now())))
        return bus.advertise(self._bundle, "/tf", DATA)

    def _publish(self, stamp: int, command: Sample) -> None:
        source, base, reckoning = self._source, self._links[0].name, self._reckoning
        if self._mobile:
            readings = source.setup.calibrate(self._raw)
            reckoning.advance(stamp, self._mobile.motion_of(command, readings, source.setup.params))
        if _has_subscribers(self._odometry):
            self._odometry.publish(_odometry(reckoning, base))
        if _has_subscribers(self._states):
            positions = self._positions()
            message = JointState(name=list(positions), position=list(positions.values()))
            set_stamp(message.header.stamp, stamp)
            self._states.publish(message)
        if _has_subscribers(self._transforms):
            moving = [link for link in self._links if link.joint]
            if self._mobile:
                pose = Pose.of([reckoning.x, reckoning.y, 0], reckoning.quaternion)
                moving.append(UrdfLink(base, ODOM, pose))
            messages = transforms(moving, self._positions(), stamp)
            self._transforms.publish(self._bundle(transforms=messages))

    def _positions(self) -> Sample:
        """A joint that nothing senses is shown at rest."""
        sensed = self._source.rig.sensed_joints
        return {
            joint.name: float(self._raw[sensed[joint.name]] if joint.name in sensed else joint.rest)
            for joint in self._joints
        }


def transforms(links: list[UrdfLink], positions: Sample, stamp: int) -> list[TransformStamped]:
    """Each link's pose in its parent's frame."""
    messages = []
    for link in links:
        if not link.parent:
            continue
        pose = link.origin
        if link.joint:
            pose = pose.then(link.joint.motion(positions[link.joint.name]))
        messages.append(message := TransformStamped(child_frame_id=link.name))
        message.header.frame_id = link.parent
        set_stamp(message.header.stamp, stamp)
        shift, turn = message.transform.translation, message.transform.rotation
        shift.x, shift.y, shift.z = map(float, pose.position)
        turn.x, turn.y, turn.z, turn.w = map(float, pose.rotation.as_quat())
    return messages


def _odometry(reckoning: DeadReckoning, base: str) -> Odometry:
    message = Odometry(child_frame_id=base)
    message.header.frame_id = ODOM
    set_stamp(message.header.stamp, reckoning.stamp)
    pose, twist, motion = message.pose.pose, message.twist.twist, reckoning.motion
    pose.position.x, pose.position.y = reckoning.x, reckoning.y
    pose.orientation.w, _, _, pose.orientation.z = reckoning.quaternion
    twist.linear.x, twist.angular.z = float(motion["speed"]), float(motion["yaw_rate"])
    # The diagonal's entries for x, y and yaw. A wrong heading grows with the distance too.
    x, y, yaw, error = 0, 7, 35, ODOMETRY_ERROR
    message.pose.covariance[[x, y]] = (error * reckoning.driven) ** 2 + 1e-6
    message.pose.covariance[yaw] = (error * (reckoning.turned + reckoning.driven)) ** 2 + 1e-6
    message.twist.covariance[[x, y]] = (error * twist.linear.x) ** 2 + 1e-4
    message.twist.covariance[yaw] = (error * twist.angular.z) ** 2 + 1e-2
    return message


def _has_subscribers(publisher: Any) -> bool:
    return bool(publisher and publisher.get_subscription_count())
