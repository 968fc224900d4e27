"""A legged rig from `new`, on a robot that is simulated apart from it: over ROS, and on a bus."""

import json
import math
import os
import signal
import threading
import time
from contextlib import closing, contextmanager

import mujoco
import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import Twist, TwistStamped

from sim2real import Connection, RealLegs, connect
from sim2real.deploy.drivers.hardware import make_driver
from support.leg_owner import legged_rig
from support.legged_models import Plan, mjcf
from support.processes import background, wait_until
from support.ros_robot import Forward, running
from support.ros_walker import RosWalker
from support.servos import STS3215, XM430, FakeBus
from support.walkers import FOLDED, PUPPER, UPKIE, Chip, Walker, tilt_of

pytestmark = pytest.mark.realtime
MOUNTING = math.pi, 0, math.pi / 2
OVER_ROS = f"""driver=RosTopics(forward={{"/legs/commands": JOINTS}}), known_directions=JOINTS,
    imu=Imu("/imu", mounting={MOUNTING}),"""
JOINTS = "JOINTS = [joint.name for joint in ROBOT.driven]\n"
# The fake chip's registers are a file.
READ_IMU = """import numpy
REGISTERS = numpy.memmap(Path(__file__).parent.parent / "imu", float, "r", shape=(2, 3))
"""


@pytest.fixture(scope="module")
def pup(data, tmp_path_factory):
    return legged_rig(tmp_path_factory.mktemp("ros") / "pup", data / PUPPER, OVER_ROS, code=JOINTS)


@contextmanager
def ros_pupper(data, pose=0.0, mounting=MOUNTING, **options):
    controller = Forward("legs", Walker(data / PUPPER).joints)
    with running(RosWalker(data / PUPPER, [controller], pose, mounting, **options)) as robot:
        yield robot, controller


@contextmanager
def asking(kind=Twist, x=0.3, y=0.0):
    """Publishes a velocity for as long as this lasts, from a node of its own."""
    context, done, message = rclpy.Context(), threading.Event(), kind()
    context.init(args=[])
    node = rclpy.create_node("teleop", context=context, enable_rosout=False)
    publisher, twist = (
        node.create_publisher(kind, "/pup/cmd_vel", 1),
        getattr(message, "twist", message),
    )
    twist.linear.x, twist.linear.y = x, y

    def ask():
        while not done.wait(0.1):
            publisher.publish(message)

    (thread := threading.Thread(target=ask)).start()
    try:
        wait_until(publisher.get_subscription_count, 20)
        yield
    finally:
        done.set()
        thread.join()
        node.destroy_node()
        context.shutdown()


def mean_speed(robot):
    """Ahead and to its left, over 4 s once it is under way."""
    time.sleep(2)
    speeds = []
    for _ in range(400):
        time.sleep(0.01)
        speeds.append(robot.data.xmat[1].reshape(3, 3).T @ robot.data.qvel[:3])
    return np.mean(speeds, axis=0)[:2]


@contextmanager
def walking(robot, graph):
    with asking():
        start = robot.data.qpos[:2].copy()
        wait_until(lambda: np.linalg.norm(robot.data.qpos[:2] - start) > 0.15, 20, graph.log)
        yield


def wait_for_the_stance(rig, controller):
    stance = rig.feature(RealLegs).robot.stance

    def has_settled():
        count = len(controller.heard)
        time.sleep(0.5)
        return np.allclose([list(each.values()) for each in controller.heard[count - 1 :]], stance)

    wait_until(has_settled, 20, lambda: controller.heard[-1])


def wait_until_it_stands(rig, robot, controller):
    wait_for_the_stance(rig, controller)
    stance = rig.feature(RealLegs).robot.stance
    assert tilt_of(robot.data) < 10 and abs(robot.data.qpos[7:] - stance).max() < 0.3


@pytest.mark.long
def test_over_ros_it_rises_walks_and_is_left_standing_by_ctrl_c(pup, data):
    words = f"{pup.folder}_real", "policy:=scripted", "armed:=true", "--no-ros"
    with ros_pupper(data, FOLDED) as (robot, controller), background("run", *words) as graph:
        wait_until(lambda: len(controller.heard) > 60, 90, graph.log)
        rising = np.array([list(each.values()) for each in controller.heard[:25]])
        assert abs(rising[0] - FOLDED).max() < 0.15 and abs(np.diff(rising, axis=0)).max() < 0.1
        with walking(robot, graph):
            assert graph.interrupt()["outcome"] == "interrupted"
        wait_until_it_stands(pup, robot, controller)


@pytest.mark.study
def test_over_ros_it_is_steered_and_every_stop_leaves_it_standing(pup, data, cli):
    words = f"{pup.folder}_real", "policy:=scripted", "armed:=true", "--no-ros"
    with (
        ros_pupper(data, has_orientation=False) as (robot, controller),
        background("run", *words) as graph,
    ):
        wait_until(lambda: len(controller.heard) > 50, 120, graph.log)
        with asking(Twist, 0.3):
            ahead = mean_speed(robot)
        with asking(TwistStamped, 0.0, 0.1):
            aside = mean_speed(robot)
        assert ahead == pytest.approx([0.3, 0], abs=0.1), graph.log()
        assert aside == pytest.approx([0, 0.1], abs=0.05)
        time.sleep(2)
        start = robot.data.qpos[:2].copy()
        time.sleep(1)
        assert np.allclose(robot.data.qpos[:2], start, atol=0.01) and "disarmed" not in graph.log()

        with connect(pup) as remote, walking(robot, graph):
            remote.stop()
            wait_until_it_stands(pup, robot, controller)
        for flaw, words in ("imu_flaw", "IMU on /imu has gone silent"), ("flaw", "stale"):
            cli("arm", pup.folder)
            with walking(robot, graph):
                setattr(robot, flaw, lambda message: [])
                graph.wait_for(words)
                wait_until_it_stands(pup, robot, controller)
            if flaw == "flaw":
                graph.wait_for("link was lost")
            setattr(robot, flaw, lambda message: [message])
            wait_until(lambda f=flaw: graph.log().count("connected") > (f == "flaw"), 30, graph.log)
            time.sleep(1)

        cli("arm", pup.folder)
        with walking(robot, graph):
            robot.data.qvel[2:4] = 1, 25
            graph.wait_for("leans by over 50°")
        time.sleep(2)
        assert tilt_of(robot.data) > 50 and abs(robot.data.actuator_force).max() < 1
        heard = len(controller.heard)
        cli("arm", pup.folder)
        graph.wait_for("cannot be armed: the robot leans")
        assert len(controller.heard) == heard
        assert "speeds are now taken" not in graph.log()
    print(f"asked for 0.3 m/s ahead: {ahead}; for 0.1 m/s to the left: {aside}")


@pytest.mark.study
def test_over_ros_it_is_sent_its_stance_when_the_safety_stop_is_killed(pup, data):
    words = f"{pup.folder}_real", "policy:=scripted", "armed:=true"
    with ros_pupper(data) as (robot, controller), background("run", *words) as graph:
        wait_until(lambda: controller.heard, 120, graph.log)
        with walking(robot, graph):
            os.kill(graph.node("safety_stop"), signal.SIGKILL)
            wait_for_the_stance(pup, controller)


@pytest.mark.study
def test_over_ros_a_balancer_keeps_its_balance_until_it_is_stopped(data, tmp_path, cli):
    joints = Walker(data / UPKIE).joints
    wheels = Forward("wheels", [name for name in joints if "wheel" in name], "velocity")
    legs = Forward("legs", [name for name in joints if "wheel" not in name])
    topics = {f"/{each.name}/commands": each.joints for each in (legs, wheels)}
    real = f"""driver=RosTopics(forward={topics}, safe=0.0, timeout=0.2), known_directions=JOINTS,
    imu=Imu("/imu"),"""
    rig = legged_rig(tmp_path / "pup", data / UPKIE, real, code=JOINTS)
    words = f"{rig.folder}_real", "policy:=scripted", "armed:=true", "--no-ros"
    with running(RosWalker(data / UPKIE, [legs, wheels])) as robot:
        robot.lift_front(0.0, height=robot.data.qpos[2])
        with background("run", *words) as graph:
            wait_until(lambda: len(wheels.heard) > 10, 90, graph.log)
            robot.let_go()
            with asking(x=0.3):
                ahead = mean_speed(robot)[0]
            time.sleep(3)
            assert tilt_of(robot.data) < 10 and "disarmed:" not in graph.log(), graph.log()
            cli("stop", rig.folder)
            wait_until(lambda: not any(wheels.heard[-1].values()), 5, graph.log)
            assert "falls over when it is stopped" in graph.log()
    print(f"asked for 0.3 m/s: {ahead:.2f}")
    assert ahead == pytest.approx(0.3, abs=0.1)


@pytest.mark.long
def test_doctor_finds_an_imu_that_faces_backwards_and_asks_where_each_foot_went(pup, data):
    backwards = math.pi, 0, -math.pi / 2
    with ros_pupper(data, mounting=backwards) as (robot, _):
        driver = make_driver(Connection(pup, pup.settings(pup.params()), ""))

        def tilt(question, answers):
            robot.lift_front(0.5 * ("front" in question))
            return "done"

        with closing(driver):
            driver.connect()
            for _ in range(25):
                driver.read()
            assert driver.problems == []
            [fault] = driver.examine(tilt, print)
    assert "mounting=(3.1416, 0.0, -1.5708)" in fault.replace("-3.1416", "3.1416")

    check = pup.feature(RealLegs).direction_check(driver, pup, pup.params())
    for index, joint in enumerate(pup.feature(RealLegs).robot.driven):
        walker = Walker(data / PUPPER, pup.feature(RealLegs).robot.stance)
        foot = walker.data.site(f"{joint.name[:-1]}3_foot_site").xpos
        before = foot.copy()
        walker.data.qpos[7 + index] += 0.1
        mujoco.mj_kinematics(walker.model, walker.data)
        ways = {"forward": 0, "left": 1, "up": 2, "back": 3, "right": 4, "down": 5}
        moved = np.append(foot - before, before - foot)
        assert moved[ways[check._question(joint, None)[1][0]]] > 0.8 * moved.max()


@pytest.mark.study
@pytest.mark.parametrize(("family", "product"), [("feetech", STS3215), ("dynamixel", XM430)])
def test_on_a_servo_bus_it_rises_walks_and_is_left_standing(family, product, data, tmp_path, cli):
    registers = np.memmap(tmp_path / "imu", float, "w+", shape=(2, 3))
    real = "imu=Imu(lambda: REGISTERS.tolist()),"
    rig = legged_rig(tmp_path / "pup", data / PUPPER, real, family, READ_IMU)
    bus = FakeBus(data / PUPPER, product, FOLDED)
    calibration = bus.calibrate_as_lerobot(tmp_path / "pup.json", full_turn=())
    chip, step, state = Chip(bus.body.data), bus.body.step, bus.body.data

    def step_and_sense(*arguments):
        step(*arguments)
        registers[:] = chip.read()

    bus.body.step = step_and_sense
    words = f"port:={bus.port}", f"calibration:={calibration}", "--no-ros"
    with bus:
        wait_until(lambda: state.time > 1, 60)  # for it to come to rest on its belly
        notes = " ".join(cli("doctor", rig.folder, *words)["notes"])
        assert "12 servos" in notes and "its accelerometer and gyro" in notes
        with background("run", f"{rig.folder}_real", "policy:=scripted", *words) as graph:
            graph.wait_for("connected")
            with connect(rig, timeout=60) as robot:
                robot.arm()
                time.sleep(2)
                start, began = state.qpos[0], state.time
                for _ in range(60):
                    robot.set_goals({"asked.forward": 0.15})
                    time.sleep(0.1)
                speed = (state.qpos[0] - start) / (state.time - began)
            result = graph.interrupt()
        time.sleep(1)
        print(family, f"{speed:.2f} m/s", json.dumps(result["link"]))
        assert speed > 0.05 and result["stops"] == [], graph.log()
        assert bus.angles == pytest.approx(rig.feature(RealLegs).robot.stance, abs=0.1)
        assert all(bus.torques_on()) and tilt_of(state) < 5
        assert bus.largest_jump() < 0.02 and bus.eeprom_writes() == []


@pytest.mark.study
@pytest.mark.parametrize(("family", "product"), [("feetech", STS3215), ("dynamixel", XM430)])
def test_a_hexapods_bus_is_read_and_written_at_every_tick(family, product, tmp_path):
    (model := tmp_path / "robot.xml").write_text(mjcf(Plan(legs=6, size=0.15)))
    rig = legged_rig(
        tmp_path / "hexapod", model, "imu=Imu(lambda: ([0, 0, 0], [0, 0, 9.8])),", family
    )
    bus = FakeBus(model, product, rig.feature(RealLegs).robot.stance)
    calibration = bus.calibrate_as_lerobot(tmp_path / "hexapod.json", full_turn=())
    connection = Connection(rig, rig.settings(rig.params()), bus.port, calibration=calibration)
    with bus, closing(make_driver(connection)) as driver:
        driver.connect()
        first, times, waits = driver.read(), [], []
        command = {name: first[name.replace("command", "position")] for name in rig.commands}
        assert driver.prepare(first)
        for _ in range(200):
            driver.send(command, reading := driver.read())
            times.append(reading["board_time"])
            waits.append(time.perf_counter() - times[-1])
    print(family, f"{1 / np.diff(times).mean():.1f} Hz, busy for {np.median(waits) * 1000:.1f} ms")
    assert len(bus.servos) == 18 and all(len(servo.goals) > 150 for servo in bus.servos)
