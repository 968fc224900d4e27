"""The user's own ROS node, beside a graph that runs by the clock in a namespace."""

import math
import time
from xml.etree import ElementTree

import pytest
from geometry_msgs.msg import Twist
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState

from sim2real.deploy.ros.bus import KEPT
from sim2real.rig.topics import NANOSECONDS, stamp_of
from support.observer import observing
from support.processes import background, wait_until

pytestmark = pytest.mark.realtime
JOINT_STATE, ODOMETRY = "sensor_msgs/msg/JointState", "nav_msgs/msg/Odometry"


@pytest.fixture(scope="module")
def red():
    words = "run", "car_sim", "policy:=none", "namespace:=red"
    with observing("car", "/red") as observer, background(*words) as graph:
        observer.applied = observer.listen(JOINT_STATE, "/red/car/command/applied")
        observer.truth = observer.listen(ODOMETRY, "/red/car/truth")
        observer.odom = observer.listen(ODOMETRY, "/red/car/odom")
        wait_until(lambda: observer.applied and observer.truth and observer.odom, 120, graph.log)
        observer.log = graph.log
        yield observer


def simulated_time(red):
    return stamp_of(red.applied[-1]) / NANOSECONDS


def keep_sending(red, type_name, topic, message, seconds):
    output = red.speak(type_name, topic)
    wait_until(output.get_subscription_count, 20)
    red.call("arm")
    end = simulated_time(red) + seconds
    wait_until(lambda: output.publish(message) or time.sleep(0.05) or simulated_time(red) > end, 60)


@pytest.mark.long
def test_a_twist_drives_the_car_off_the_line_and_silence_stops_it_without_disarming(red):
    twist = Twist()
    twist.linear.x, twist.angular.z = 0.2, 0.3
    red.events.clear()
    keep_sending(red, "geometry_msgs/msg/Twist", "/red/car/cmd_vel", twist, 8)
    last_sent = simulated_time(red)
    motion = red.truth[-1].twist.twist
    assert (motion.linear.x, motion.angular.z) == pytest.approx((0.2, 0.3), rel=0.15)
    wait_until(lambda: simulated_time(red) > last_sent + 2, 30)
    last_driven = max(stamp_of(each) for each in red.applied if any(each.effort)) / NANOSECONDS
    assert 0.3 < last_driven - last_sent < 1
    assert "disarmed" not in [event.word for event in red.events]

    def distance(messages):
        places = [(m.pose.pose.position.x, m.pose.pose.position.y) for m in messages]
        return sum(map(math.dist, places, places[1:]))

    odometry = red.odom[-1]
    assert (odometry.header.frame_id, odometry.child_frame_id) == ("odom", "base_link")
    assert distance(red.odom) == pytest.approx(distance(red.truth), rel=0.15)
    assert odometry.pose.covariance[0] > 0.01


def test_an_unstamped_command_is_capped_and_a_node_that_goes_quiet_disarms_the_car(red):
    asked = JointState(name=["right", "left"], effort=[-50.0, 1000.0])
    keep_sending(red, JOINT_STATE, "/red/car/command/requested", asked, 0.6)
    assert [95, -50] in [list(each.effort) for each in red.applied], red.log()
    wait_until(lambda: any(e.word == "disarmed" for e in red.events), 20, red.log)
    assert "your node" in red.stop_for("stale_command").details["why"]
    wait_until(lambda: not any(red.applied[-1].effort))


def test_everything_is_under_the_namespace(red):
    names = [name for name, _ in red.node.get_topic_names_and_types()]
    names += [name for name, _ in red.node.get_service_names_and_types()]
    outside = {name for name in names if not name.startswith(("/red/", "/observer/"))}
    assert outside <= {"/rosout", "/parameter_events"} and "/red/clock" in names


def test_settings_are_described_parameters_and_limits_are_read_only(red):
    def changes(node, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        answer = red.ask(SetParameters, f"/red/{node}/set_parameters", parameters=parameters)
        return answer.results[0].successful

    service, names = "/red/car_safety_stop/describe_parameters", ["stop_distance", "stale_after"]
    described = red.ask(DescribeParameters, service, names=names).descriptors
    assert [each.read_only and " " in each.description for each in described] == [True, True]
    assert not changes("car_safety_stop", "pwm_cap", 255)
    assert not changes("car_mujoco_sim", "pace", -1.0) and changes("car_mujoco_sim", "pace", 1.0)


def test_a_node_that_is_told_to_uses_simulated_time(red):
    on = [Parameter("use_sim_time", value=True).to_parameter_msg()]
    red.ask(SetParameters, "/red/car_ir/set_parameters", parameters=on)
    reports = red.listen("diagnostic_msgs/msg/DiagnosticArray", "/red/diagnostics")

    def stamps():
        return [stamp_of(each) / NANOSECONDS for each in reports if each.status[0].name == "car_ir"]

    wait_until(lambda: stamps() and 1 < stamps()[-1] < simulated_time(red) + 1, 20, stamps)


def test_the_joint_states_are_those_of_the_robot_description(red):
    descriptions = red.listen("std_msgs/msg/String", "/red/car/robot_description", KEPT)
    states = red.listen(JOINT_STATE, "/red/car/joint_states")
    wait_until(lambda: descriptions and states, 20)
    joints = ElementTree.fromstring(descriptions[0].data).findall("joint")
    assert states[0].name == [each.get("name") for each in joints if each.get("type") != "fixed"]


@pytest.mark.long
def test_a_second_car_runs_beside_it_in_another_namespace(red, cli):
    words = "car_sim", "namespace:=blue", "policy:=pd", "duration:=2", "pace:=0"
    before = len(red.applied)
    assert cli("run", *words)["scores"]["speed"] > 0.05
    assert not any(any(each.effort) for each in red.applied[before + 30 :])
