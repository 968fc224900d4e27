"""Another program's bag as a table, with a row for each message of its joint states.

Other topics keep no step with those. Each of their messages goes to the row that was recorded
nearest to it, which for a controller that answers each reading is the row that it answered.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.signals import Array
from sim2real.data.bags.messages import deserialise
from sim2real.data.bags.storage import Record, read_records
from sim2real.data.logs.formats.trajectories import Trajectory, seconds_of, targets
from sim2real.data.logs.headings import FIELDS, RECEIVED, STAMP, names_commands
from sim2real.data.logs.table import MOST_HEADINGS, Table, forward_filled, table_of_arrays

JOINT_STATE = "sensor_msgs/msg/JointState"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
LISTS = ("std_msgs/msg/Float64MultiArray", "std_msgs/msg/Float32MultiArray")
NUMBERS = ("std_msgs/msg/Float64", "std_msgs/msg/Float32")
PLAIN = (JOINT_STATE, *LISTS, *NUMBERS)


def _pose(position: str, orientation: str) -> list[str]:
    return [f"{position}.x", f"{position}.y", *(f"{orientation}.{axis}" for axis in "xyzw")]


# The messages of a robot that moves over a floor, and the fields that tell of that motion.
MOTION = {
    "geometry_msgs/msg/Twist": ["linear.x", "angular.z"],
    "geometry_msgs/msg/TwistStamped": ["twist.linear.x", "twist.angular.z"],
    "sensor_msgs/msg/Imu": ["angular_velocity.z"],
    "nav_msgs/msg/Odometry": [
        *_pose("pose.pose.position", "pose.pose.orientation"),
        *("twist.twist.linear.x", "twist.twist.angular.z"),
    ],
    "geometry_msgs/msg/PoseStamped": _pose("pose.position", "pose.orientation"),
    "geometry_msgs/msg/PoseWithCovarianceStamped": _pose(
        "pose.pose.position", "pose.pose.orientation"
    ),
    "geometry_msgs/msg/TransformStamped": _pose("transform.translation", "transform.rotation"),
}
LONGEST_LIST = 100  # beyond which it is a map or a scan, and no robot's joints


class Messages:
    """The messages of one topic, as numbers under headings."""

    def __init__(self, topic: str, kind: str) -> None:
        self.topic, self.kind = topic, kind
        self.received, self.stamps = array("d"), array("d")  # s
        self.trajectories: dict[int, Trajectory] = {}  # by the message's index
        # By a list's names and the pattern of its headings: which messages have it, and what.
        self._lists: dict[tuple[tuple[str, ...], str], tuple[array[int], array[float]]] = (
            defaultdict(lambda: (array("q"), array("d")))
        )

    def add(self, record: Record) -> None:
        if self.kind == CONTROLLER_STATE:
            message = _start_of_controller_state(record.data)
            self._add(message.joint_names, "reference/{}/position", message.reference.positions)
        elif self.kind == JOINT_STATE:
            message = deserialise(record.data, self.kind)
            self.stamps.append(seconds_of(message.header.stamp))
            for field in FIELDS:
                self._add(message.name, "{}/" + field, getattr(message, field))
        elif self.kind == TRAJECTORY:
            if trajectory := Trajectory.of(deserialise(record.data, self.kind)):
                self.trajectories[len(self.received)] = trajectory
        elif self.kind in MOTION:
            self._add_motion(deserialise(record.data, self.kind), MOTION[self.kind])
        elif self.kind in NUMBERS:
            self._add(["data"], "{}", np.array([deserialise(record.data, self.kind).data]))
        elif len(data := deserialise(record.data, self.kind).data) <= LONGEST_LIST:
            self._add(list(map(str, range(len(data)))), "data[{}]", data)
        self.received.append(record.time / 1e9)

    def _add_motion(self, message: Any, fields: Sequence[str]) -> None:
        pattern = "{}"
        if header := getattr(message, "header", None):
            self.stamps.append(seconds_of(header.stamp))
            if header.frame_id.endswith("odom") and "odom" not in self.topic:
                pattern = "in_odom_frame/{}"  # which by REP-105 is dead reckoning
        names = [field.replace(".", "/") for field in fields]
        self._add(names, pattern, np.array(attrgetter(*fields)(message), float, ndmin=1))

    def _add(self, names: Sequence[str], pattern: str, values: Array) -> None:
        if len(names) == len(values) > 0:
            indices, numbers = self._lists[tuple(names), pattern]
            indices.append(len(self.received))
            numbers.extend(values.tolist())

    def columns(self, rows: Array, count: int) -> dict[str, Array]:
        """`count` rows under each heading, given the row of each message. The last one wins."""
        found: dict[str, Array] = defaultdict(lambda: np.full(count, np.nan))
        for (names, pattern), (indices, numbers) in self._lists.items():
            for name, values in zip(names, np.reshape(numbers, (len(indices), -1)).T, strict=True):
                found[f"{self.topic}/{pattern.format(name)}"][rows[indices]] = values
                if len(found) > MOST_HEADINGS:
                    raise UserError(f"{self.topic} names over the limit of {MOST_HEADINGS} values")
        return dict(found)


def open_bag(path: Path, only: Sequence[str]) -> Table:
    warnings: list[str] = []
    topics, counts = read_topics(path, only, (*PLAIN, TRAJECTORY, CONTROLLER_STATE), warnings)
    leader = _joint_states(path, topics, counts)
    received, stamps = np.array(leader.received), np.array(leader.stamps)
    if len(received) < 2:
        raise UserError("; ".join([f"{path} has only one message on {leader.topic}", *warnings]))
    columns = leader.columns(np.arange(len(received)), len(received))
    halfway = np.maximum.accumulate(received[1:] + received[:-1]) / 2
    clock = stamps if stamps.any() else received
    for other in topics.values():
        rows = np.sort(np.searchsorted(halfway, other.received))
        if other.kind == TRAJECTORY:
            # A controller's own account is better, and covers goals that came as actions too.
            if not any(_is_state_of(other, each) for each in topics.values()):
                columns |= _targets(other, rows, clock, columns, leader.topic)
                if passed := len(rows) - len(other.trajectories):
                    warnings.append(
                        f"{path}: skipped {passed} message(s) on {other.topic} that give no "
                        "positions, or whose times do not increase"
                    )
        elif other.kind == CONTROLLER_STATE:  # it sends each reference a tick before reporting it
            columns |= other.columns(np.concatenate([rows[:1], rows[:-1]]), len(received))
        elif other is not leader:
            columns |= other.columns(rows, len(received))
    columns, units = {STAMP: stamps, RECEIVED: received, **columns}, {STAMP: "s", RECEIVED: "s"}
    return table_of_arrays(str(path), columns, "message", units=units, warnings=warnings)


def read_topics(
    path: Path, only: Sequence[str], kinds: Sequence[str], warnings: list[str]
) -> tuple[dict[str, Messages], Counter[str]]:
    """The messages of these `kinds`, by topic, and how many every topic has."""
    topics: dict[str, Messages] = {}
    counts: Counter[str] = Counter()
    for record in read_records(path, warnings):
        counts[record.topic] += 1
        if record.type in kinds and (not only or record.topic in only):
            if record.topic not in topics:
                topics[record.topic] = Messages(record.topic, record.type)
            try:
                topics[record.topic].add(record)
            except (SerdeError, ValueError, AssertionError) as error:
                cause = f"{path} has a damaged message on {record.topic}: {error}"
                raise UserError(cause) from None
    if fault := unknown_name(only, sorted(counts), "topic"):
        raise UserError(f"{path}: {fault}")
    return topics, counts


def held(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in sorted(counts.items())) or "no messages"


def _joint_states(path: Path, topics: Mapping[str, Messages], counts: Counter[str]) -> Messages:
    """The topic of the robot's joint states."""
    states = [m for m in topics.values() if m.kind == JOINT_STATE and not names_commands(m.topic)]
    if not states:
        raise UserError(f"{path} has no JointState topic to read; it has {held(counts)}")
    return max(states, key=lambda each: (each.topic.endswith("/joint_states"), len(each.received)))


def _is_state_of(trajectories: Messages, other: Messages) -> bool:
    controller = trajectories.topic.rpartition("/")[0]
    return other.kind == CONTROLLER_STATE and other.topic.startswith(f"{controller}/")


def _targets(
    messages: Messages, rows: Array, clock: Array, columns: Mapping[str, Array], leader: str
) -> dict[str, Array]:
    """The columns of a topic of trajectories, given those of the joint states."""
    sent, states, unknown = list(messages.trajectories.values()), {}, np.full(len(clock), np.nan)
    for joint in {joint for each in sent for joint in each.joints}:
        state = [columns.get(f"{leader}/{joint}/{field}", unknown) for field in FIELDS[:2]]
        states[joint] = np.column_stack([forward_filled(values) for values in state])
    found = targets(sent, rows[list(messages.trajectories)], clock, states) if sent else {}
    path = messages.topic if names_commands(messages.topic) else f"{messages.topic}/trajectory"
    return {f"{path}/{joint}/position": values for joint, values in found.items()}


def _start_of_controller_state(data: bytes) -> Any:
    """Its later fields differ between releases of ROS, so only the first three are read."""
    store = _controller_typestore()
    definition = store.get_msgdef(CONTROLLER_STATE)
    read = definition.deserialize_cdr_le if data[1:2] == b"\1" else definition.deserialize_cdr_be
    try:
        return read(data[4:], 0, definition.cls, store)[0]
    except Exception as error:  # whatever its unpacking trips over
        raise SerdeError(error) from None


@cache
def _controller_typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    fields = "std_msgs/Header header\nstring[] joint_names\n"
    fields += "trajectory_msgs/JointTrajectoryPoint reference"
    store.register(get_types_from_msg(fields, CONTROLLER_STATE))
    return store
