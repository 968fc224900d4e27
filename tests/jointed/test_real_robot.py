"""A rig from `new`, on a robot that is simulated apart from it, behind ros2_control's topics."""

import copy
import math
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sensor_msgs.msg import JointState

from sim2real import (
    Connection,
    Conventions,
    LinkError,
    RigStopped,
    RosTopics,
    UserError,
    connect,
    find_rig,
)
from sim2real.data.bags.recording import read_recording
from sim2real.deploy.drivers.hardware import make_driver
from sim2real.deploy.ros.robot import driver as robot_driver
from sim2real.deploy.ros.robot.controllers import REPEAT_HOLD
from sim2real.deploy.ros.robot.states import JointStates
from sim2real.scaffold.new import make_rig
from support.processes import background, wait_until
from support.ros_robot import ARM, Forward, Trajectory, ros_robot
from support.stock import changed, stock_arm

JOINTS = ["elbow", "pan", "lift"]  # not the model's order
COMMANDS = "/forward_position_controller/commands"
USUAL = {"forward": {COMMANDS: JOINTS}}
MOTORS = ARM.replace("<position name", '<velocity kv="6" ctrlrange="-3 3" name')
WAVE = """
import math

class Controller:
    def act(self, readings):
        swing = 0.5 * math.sin(readings["time"])
        return {"pan.command": -1.5, "lift.command": swing, "elbow.command": -0.3}
"""


def forward(joints=JOINTS, **options):
    return Forward("forward_position_controller", joints, **options)


def rig_of(folder, xml=ARM):
    """Edited as its owner would, and made patient enough for a busy machine."""
    (folder / "robot.xml").write_text(xml)
    make_rig(folder / "arm", folder / "robot.xml")
    code = (folder / "arm" / "rig.py").read_text()
    code = code.replace(
        "# driver=", "known_directions=[joint.name for joint in ROBOT.driven], driver="
    )
    code = code.replace('["JOINT", ...]', repr(JOINTS))
    code = code.replace("    rate=", "    stale_after=2,\n    disarm_after=3,\n    rate=")
    (folder / "arm" / "rig.py").write_text(code)
    (folder / "arm" / "wave.py").write_text(WAVE)
    return find_rig(folder / "arm")


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return rig_of(tmp_path_factory.mktemp("servos"))


@pytest.fixture(scope="module")
def motors(tmp_path_factory):
    return rig_of(tmp_path_factory.mktemp("motors"), MOTORS)


def connection(rig):
    return Connection(rig, rig.settings(rig.params()), "")


@contextmanager
def connected(rig, **topics):
    wired = changed(rig, *rig.features[2:], driver=RosTopics(**topics or USUAL))
    with closing(make_driver(connection(wired))) as driver:
        driver.connect()
        yield driver


def holding(reading):
    return {f"{name}.command": reading[f"{name}.position"] for name in JOINTS}


def test_the_public_api_does_not_load_ros():
    code = "import sys; from sim2real import RosTopics; sys.exit('rclpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("topics", "message"),
    [
        ({"forward": {COMMANDS: ["JOINT", ...]}}, "unknown joint 'JOINT'; valid: pan, lift, elbow"),
        (
            {"forward": {COMMANDS: JOINTS[:2]}},
            r"lift.command must go to one controller, not 0.*uncommanded=\['lift'\]",
        ),
        ({**USUAL, "trajectory": {"/a/b": ["pan"]}}, "pan.command must go to one controller"),
        ({"forward": {COMMANDS: [*JOINTS, "pan"]}}, "listed twice"),
        ({"forward": {COMMANDS: set(JOINTS)}}, "a list of its joints"),
        ({"forward": COMMANDS}, "a list of its joints"),
        ({**USUAL, "states": "joint states"}, "'joint states' is not a topic's name"),
        ({**USUAL, "renamed": {"pan": "j1"}}, "unknown joint 'j1'"),
        ({**USUAL, "renamed": {"pan": "lift"}}, "one name of its own"),
    ],
)
def test_a_wrong_declaration_is_refused(arm, topics, message):
    with pytest.raises(UserError, match=message):
        RosTopics(**topics).wiring(connection(arm))


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({}, "keeps its last command"),
        ({"safe": 0.0}, "keeps its last command"),
        ({"timeout": 0.2, "safe": {"pan": 0}}, "keeps its last command"),
        ({"timeout": math.inf, "safe": 0.0}, "timeout must be from 0.04 s"),
        ({"timeout": 0.2, "safe": 0.1}, "make them agree"),
        ({"forward": {}, "trajectory": {"/a/b": JOINTS}}, "use a forward controller"),
    ],
)
def test_motors_need_a_safe_command_and_a_timeout(motors, declared, message):
    with pytest.raises(UserError, match=message):
        RosTopics(**USUAL | declared).wiring(connection(motors))


def test_a_namespace_moves_the_robots_topics_too(arm):
    wiring = RosTopics(**USUAL).wiring(replace(connection(arm), namespace="/red"))
    topics = wiring.states, wiring.controllers[0].topic
    assert topics == ("/red/joint_states", f"/red{COMMANDS}")


def state(seconds, velocity=(), **positions):
    stamp = SimpleNamespace(sec=int(seconds), nanosec=round(seconds % 1 * 1e9))
    fields = {"name": list(positions), "position": list(positions.values()), "velocity": velocity}
    return SimpleNamespace(header=SimpleNamespace(stamp=stamp), **fields)


@pytest.fixture
def states(arm):
    return JointStates(RosTopics(**USUAL).wiring(connection(arm)), stale_after=0.3)


@pytest.mark.parametrize(
    ("stamps", "seconds"), [((5, 5.02), 0.02), ((0, 0), 0.05), ((5, 2), 0.05), ((5, 900), 0.05)]
)
def test_speeds_and_time_go_by_the_stamps_that_make_sense(states, stamps, seconds):
    for stamp, now, pan in zip(stamps, (10, 10.05), (0.0, 0.1), strict=True):
        states.hear(state(stamp, [math.nan, 7], pan=pan, lift=0.0, elbow=0.0), now)
        assert states.has_news(0, now)
        reading = states.take(now)
        assert not states.has_news(0, now)
    assert reading["board_time"] == pytest.approx(seconds)
    assert reading["pan.velocity"] == pytest.approx(0.1 / seconds)
    assert (reading["lift.velocity"], reading["elbow.velocity"]) == (7, 0)


@pytest.mark.parametrize(
    ("later", "fault"),
    [
        (state(1, pan=0.0, lift=0.0, elbow=0.0), "pan has a frozen stamp"),
        (state(2, pan=0.0, lift=math.nan, elbow=0.0), "lift has no finite position"),
        (state(2, pan=0.0, lift=0.0), "no longer reports elbow"),
    ],
)
def test_one_bad_joint_makes_the_whole_reading_stale(states, later, fault):
    states.hear(state(1, pan=0.0, lift=0.0, elbow=0.0), 10)
    states.take(10)
    states.hear(later, 10.4)
    assert not states.has_news(0, 10.4)
    assert fault in states.fault(10.4)


def test_a_follower_that_the_driver_leaves_out_goes_by_its_leader(tmp_path):
    coupled = '<equality><joint joint1="elbow" joint2="lift" polycoef="0.1 -0.5 0 0 0"/></equality>'
    xml = ARM.replace('<position name="elbow" joint="elbow"/>', "")
    rig = rig_of(tmp_path, xml.replace("<actuator>", f"{coupled}<actuator>"))
    states = JointStates(RosTopics(forward={COMMANDS: JOINTS[1:]}).wiring(connection(rig)), 0.3)
    states.hear(state(1, [0, 2], pan=0.0, lift=0.6), 10)
    (robot := stock_arm()).read = lambda: states.take(10)
    reading = make_driver(connection(changed(rig, driver=lambda _: robot))).read()
    assert (reading["elbow.position"], reading["elbow.velocity"]) == pytest.approx((-0.2, -1))


def in_parts(message):
    """Two publishers' worth, with no velocities."""
    parts = [copy.deepcopy(message) for _ in range(2)]
    for part, own in zip(parts, (slice(1), slice(1, None)), strict=True):
        part.name, part.position, part.velocity = message.name[own], message.position[own], []
    return parts


@pytest.mark.realtime
def test_two_controllers_other_names_and_partial_states(arm):
    big, small = Trajectory("arm", ["my_pan", "my_lift"]), Forward("hand", ["my_elbow"])
    topics = {
        "trajectory": {"/arm/joint_trajectory": ["my_lift", "my_pan"]},
        "forward": {"/hand/commands": ["my_elbow"]},
        "renamed": {f"my_{name}": name for name in JOINTS},
    }
    goal = {"pan.command": -0.4, "lift.command": -0.5, "elbow.command": -0.9}
    with (
        ros_robot(big, small, prefix="my_", flaw=in_parts) as robot,
        connected(arm, **topics) as driver,
    ):
        readings = [driver.read() for _ in range(25)]
        assert np.median(np.diff([each["board_time"] for each in readings])) > 0.015
        driver.stop(holding(readings[-1]), readings[-1])
        assert driver.prepare(driver.read()) and not driver.warnings
        assert not big.heard and not small.heard

        def arrived():
            driver.send(goal, reading := driver.read())
            readings.append(reading)
            return holding(reading) == pytest.approx(goal, abs=0.06)

        wait_until(arrived)
        assert list(robot.pose.values()) == pytest.approx(list(goal.values()), abs=0.07)
        assert min(each["pan.velocity"] for each in readings) < -0.5


@pytest.mark.realtime
def test_a_stop_holds_its_first_pose_and_then_leaves_the_robot_to_others(arm):
    controller = Trajectory("arm", JOINTS)
    with (
        ros_robot(controller) as robot,
        connected(arm, trajectory={"/arm/joint_trajectory": JOINTS}) as driver,
    ):
        driver.send(holding(first := driver.read()), first)
        until = time.perf_counter() + REPEAT_HOLD + 0.3
        driver.stop(holding(first), first)
        while time.perf_counter() < until:
            driver.stop(holding(reading := driver.read()), reading)
        heard = len(controller.heard)
        for _ in range(10):
            driver.stop(holding(reading := driver.read()), reading)
        assert len(controller.heard) == heard
        assert {each["lift"] for each in controller.heard} == {first["lift.position"]}
        assert 0.01 < robot.pose["lift"] - first["lift.position"] < 0.08  # it sags, but only once


@pytest.mark.realtime
@pytest.mark.long
def test_targets_are_heard_on_their_topic_by_a_graph_in_one_process(arm):
    words = "run", f"{arm.folder}_real", "policy:=direct", "--no-ros"
    with ros_robot(forward()) as robot, background(*words) as run:
        targets = robot.node.create_publisher(JointState, "/arm/target", 10)

        def ask(arrived, **message):
            wait_until(lambda: targets.publish(JointState(**message)) or arrived(), 30, run.log)

        with connect(arm, timeout=90) as running:
            ask(lambda: "is not armed" in run.log(), name=["pan"], position=[1.0])
            ask(lambda: "did you mean pan?" in run.log(), name=["pam"], position=[1.0])
            running.arm()
            at_arming = running.readings()
            assert at_arming["pan.target"] == pytest.approx(at_arming["pan.position"], abs=0.05)
            ask(lambda: running.readings()["pan.target"] == 2, name=["pan"], position=[9.0])
            assert running.readings()["lift.target"] == at_arming["lift.target"]


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("controller", "options", "message"),
    [
        (forward(sorted(JOINTS)), {}, r"has the joints \['elbow', 'lift', 'pan'\], but"),
        (forward(interface="velocity"), {}, "takes each joint's velocity, but"),
        (Trajectory("arm", JOINTS), {}, r"listens to /forw.*/arm/joint_trajectory \(trajectory\)"),
        (
            forward(),
            {"xml": ARM.replace('"-2 2"', '"-4 4"'), "pose": (3.1, 0, 0)},
            "pan stands at 3.1 rad, far outside the model's -2 to 2",
        ),
    ],
)
def test_arming_is_refused(arm, controller, options, message):
    with ros_robot(controller, **options), connected(arm) as driver:
        reading = driver.read()
        assert driver.problems
        with pytest.raises(RigStopped, match=message):
            driver.prepare(reading)
    assert not controller.heard


@pytest.mark.realtime
def test_an_inactive_controller_is_named_and_one_that_is_switched_off_stops(arm):
    (controller := forward()).state = "inactive"
    with ros_robot(controller, has_manager=True), connected(arm) as driver:
        assert "set_controller_state forward_position_controller active" in driver.problems[0]
        with pytest.raises(RigStopped, match="is inactive"):
            driver.prepare(driver.read())
        assert not controller.heard
        controller.state = "active"
        wait_until(lambda: driver.read() and not driver.problems)
        reading = driver.read()
        assert driver.prepare(reading)
        driver.send(holding(reading), reading)
        controller.state = "inactive"
        with pytest.raises(RigStopped, match="is inactive"):
            wait_until(lambda: not driver.read())


@pytest.mark.realtime
def test_a_joint_with_no_topic_can_be_left_uncommanded(arm):
    controller, rig = forward(JOINTS[1:]), changed(arm, uncommanded=["elbow"])
    with ros_robot(controller), connected(rig, forward={COMMANDS: JOINTS[1:]}) as driver:
        assert driver.prepare(reading := driver.read())
        wait_until(lambda: driver.send(holding(reading), reading) or controller.heard)
        assert list(controller.heard[0]) == ["pan", "lift"]
        reading = driver.read()
        assert reading["elbow.target"] == reading["elbow.position"]
    with pytest.raises(UserError, match="elbow is uncommanded, so leave it out"):
        RosTopics(**USUAL).wiring(connection(rig))


@pytest.mark.realtime
def test_an_order_that_cannot_be_confirmed_is_warned_of_and_a_lost_controller_stops(arm):
    with ros_robot(forward(declares=False)) as robot, connected(arm) as driver:
        reading = driver.read()
        assert driver.prepare(reading)
        assert "cannot confirm its order" in driver.warnings[0]
        driver.send(holding(reading), reading)
        robot.unload("forward_position_controller")
        with pytest.raises(RigStopped, match="stopped listening"):
            wait_until(lambda: not driver.read())


@pytest.mark.long
@pytest.mark.realtime
@pytest.mark.parametrize(
    ("topics", "message"),
    [
        ({"states": "/states"}, "no messages on /states; .*: /joint_states.*network:=true"),
        ({}, "/joint_states lacks pan, lift, elbow; it has my_elbow, my_lift, my_pan"),
    ],
)
def test_what_is_missing_is_named(arm, monkeypatch, topics, message):
    monkeypatch.setattr(robot_driver, "DISCOVERY", 3)
    with (
        ros_robot(prefix="my_"),
        pytest.raises(LinkError, match=message),
        connected(arm, **USUAL | topics),
    ):
        pass


@pytest.mark.realtime
def test_motors_are_sent_the_safe_command_when_the_link_closes(motors):
    controller = forward(interface="velocity")
    with ros_robot(controller, xml=MOTORS):
        with connected(motors, **USUAL, safe=0.0, timeout=0.2) as driver:
            reading = driver.read()
            assert driver.prepare(reading)
            driver.send(dict.fromkeys(motors.commands, 0.2), reading)
            wait_until(lambda: controller.heard)
        wait_until(lambda: controller.heard[-1] == dict.fromkeys(JOINTS, 0))


def assert_held(robot, controller):
    """The commands end in one pose, which is about where the arm is."""

    def is_quiet():
        heard = len(controller.heard)
        time.sleep(0.7)
        return len(controller.heard) == heard

    wait_until(is_quiet, 20)
    assert robot.pose == pytest.approx(controller.heard[-1], abs=0.08)
    # No command of the controller's has this elbow: it is a reading, with the sag in it.
    assert 0.005 < controller.heard[-1]["elbow"] + 0.3 < 0.08


@contextmanager
def waving(arm, *words):
    with background("run", f"{arm.folder}_real", f"policy:={arm.folder}/wave.py", *words) as graph:
        graph.wait_for("connected")
        yield graph


def wait_for_waving(controller):
    heard = len(controller.heard)
    wait_until(lambda: len(controller.heard) > heard + 40, 30)


@pytest.mark.long
@pytest.mark.realtime
def test_the_graph_of_nodes_arms_gently_and_every_stop_holds(arm, cli):
    with ros_robot(controller := forward()) as robot, waving(arm) as graph:
        time.sleep(0.5)
        assert not controller.heard
        cli("arm", arm.folder)
        wait_for_waving(controller)
        pans = [0.3, *(each["pan"] for each in controller.heard)]
        # Up to 5 rad/s at 50 Hz. On a busy machine, a command may give way to the next.
        assert pans[-1] == -1.5 and len(set(pans)) > 12
        assert np.median(np.diff(pans[:4])) == pytest.approx(-0.1)
        cli("stop", arm.folder)
        assert_held(robot, controller)

        cli("arm", arm.folder)
        wait_for_waving(controller)
        os.kill(graph.node("safety_stop"), signal.SIGKILL)
        graph.result()
        assert "safety_stop node died" in graph.log()
        assert_held(robot, controller)


@pytest.mark.long
@pytest.mark.realtime
def test_one_process_holds_at_lost_states_ctrl_z_and_ctrl_c(arm, cli):
    words = "--no-ros", "armed:=true"
    with ros_robot(controller := forward()) as robot, waving(arm, *words) as graph:
        wait_for_waving(controller)
        robot.flaw = lambda message: []
        graph.wait_for("/joint_states no longer reports")
        assert_held(robot, controller)
        robot.flaw, heard = lambda message: [message], len(controller.heard)
        wait_until(lambda: graph.log().count("]: connected") == 2, 30, graph.log)
        time.sleep(0.3)
        assert len(controller.heard) == heard

        for key in signal.SIGTSTP, signal.SIGINT:
            cli("arm", arm.folder)
            wait_for_waving(controller)
            graph.process.send_signal(key)
            assert_held(robot, controller)
            graph.process.send_signal(signal.SIGCONT)
            time.sleep(0.3)
        assert graph.result()["outcome"] == "interrupted"


@pytest.mark.long
@pytest.mark.realtime
def test_excite_records_what_the_robot_did(arm, tmp_path):
    words = "excite", "--out", tmp_path / "bag", "seconds:=5", "armed:=true", "--no-ros"
    with ros_robot(forward()) as robot, background("measure", arm.folder, *words) as measuring:
        result = measuring.result()
        assert result, measuring.log()
        poses = np.array(robot.poses)
    assert [row["lowest"] for row in result["runs"]] == pytest.approx(poses.min(axis=0), abs=0.05)
    assert np.allclose(poses[-1], poses[0], atol=0.15) and np.ptp(poses, axis=0).min() > 0.2
    assert read_recording(tmp_path / "bag", arm).details("finished")["outcome"] == "completed"


@pytest.mark.long
@pytest.mark.realtime
def test_a_run_and_its_bag_are_in_the_models_terms(arm, cli, tmp_path, monkeypatch):
    rig = changed(arm, Conventions(reversed=["pan"]))
    monkeypatch.setattr("sim2real.deploy.graph.description.find_rig", lambda name: rig)
    words = f"policy:={arm.folder}/wave.py", "armed:=true", f"record:={tmp_path}/bag", "--no-ros"
    with ros_robot(forward()) as robot:
        cli("run", f"{arm.folder}_real", *words, "duration:=2.5")
    recording = read_recording(tmp_path / "bag", rig)
    assert recording.details("conventions")["conversions"]["pan.command"] == ["pan.command", -1, 0]
    pans = recording[rig.topics.raw]["pan.position"]
    assert pans[0] == pytest.approx(-0.3) and pans[-1] < -0.6 and robot.pose["pan"] > 0.6


@pytest.mark.long
@pytest.mark.realtime
def test_with_no_manager_an_inactive_controller_is_sent_no_far_command(arm):
    (controller := forward()).state = "inactive"
    with ros_robot(controller), waving(arm, "--no-ros", "armed:=true") as graph:
        graph.wait_for("pan does not follow its commands")
        wait_until(lambda: controller.heard[-1]["pan"] == pytest.approx(0.3))
    assert 0.2 < max(abs(each["pan"] - 0.3) for each in controller.heard) < 0.4


@pytest.mark.long
@pytest.mark.realtime
def test_ctrl_c_while_it_looks_for_the_robot_is_a_clean_end(arm):
    words = f"{arm.folder}_real", "policy:=direct", "--no-ros"
    with ros_robot(flaw=lambda message: []) as robot, background("run", *words) as graph:
        wait_until(lambda: robot.node.count_subscribers("/joint_states"), 60, graph.log)
        assert graph.interrupt()["outcome"] == "interrupted"
        assert graph.process.returncode == 0, graph.log()
