"""Velocity commands of both types, from other nodes to a running graph."""

import time
from contextlib import ExitStack, contextmanager

import pytest
import rclpy
from geometry_msgs.msg import Twist, TwistStamped

from support.observer import observing
from support.processes import background, wait_until

pytestmark = pytest.mark.realtime
TOPIC = "/green/car/cmd_vel"


@contextmanager
def publisher(kind):
    """In a context of its own, as if in another process."""
    (context := rclpy.Context()).init(args=[], initialize_logging=False)
    node = rclpy.create_node(kind.__name__, context=context)
    try:
        yield node.create_publisher(kind, TOPIC, 10)
    finally:
        node.destroy_node()
        context.shutdown()


@pytest.mark.long
def test_twist_and_twist_stamped_are_heard_alone_and_together():
    left, right = TwistStamped(), Twist()
    left.twist.angular.z, right.angular.z = 1.0, -1.0
    words = "run", "car_sim", "policy:=none", "armed:=true", "namespace:=green"
    with observing("car", "/green") as observer, background(*words) as graph, ExitStack() as nodes:
        applied = observer.listen("sensor_msgs/msg/JointState", "/green/car/command/applied")
        wait_until(lambda: applied, 120, graph.log)

        def turns(output, message, way):
            def is_obeyed():
                output.publish(message)
                time.sleep(0.05)
                return way * applied[-1].effort[1] > 0 > way * applied[-1].effort[0]

            wait_until(is_obeyed, 30, graph.log)

        def types():
            return dict(observer.node.get_topic_names_and_types()).get(TOPIC)

        stamped = nodes.enter_context(publisher(TwistStamped))
        turns(stamped, left, 1)
        wait_until(lambda: types() == ["geometry_msgs/msg/TwistStamped"], 20, types)  # for rosbag2
        turns(nodes.enter_context(publisher(Twist)), right, -1)
        turns(stamped, left, 1)
        wait_until(lambda: not any(applied[-1].effort), 20, graph.log)
        assert graph.interrupt()["stops"] == [] and "Traceback" not in graph.log()
