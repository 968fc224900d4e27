"""A rig from `new --kind`, on a robot that is simulated apart from it, behind its ROS driver."""

import math
import signal
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest
from geometry_msgs.msg import Twist
from std_msgs.msg import Float64MultiArray, Int16

import sim2real
from sim2real import Connection, Conventions, LinkError, UserError, WheeledTopics, find_rig
from sim2real.deploy.drivers.hardware import hardware_of, make_driver
from sim2real.deploy.ros.robot import driver as robot_driver
from sim2real.robots.wheeled.real.messages import WheelDecoder
from sim2real.robots.wheeled.twist import TwistDrive
from sim2real.scaffold.wheeled import make_wheeled_rig
from support.processes import background, wait_until
from support.ros_rover import MASS, RADIUS, TRACK, ros_rover
from support.terminals import on_terminal

USUAL = {"cmd_vel": "/cmd_vel", "timeout": 0.5, "odometry": "/odom", "imu": "/imu"}
WHEELS = {"left_wheels": ["left_wheel_joint"], "right_wheels": ["right_wheel_joint"]}


@pytest.fixture(scope="module")
def rover(tmp_path_factory):
    """Edited as its owner would, and made patient enough for a busy machine."""
    folder = tmp_path_factory.mktemp("rigs") / "rover"
    make_wheeled_rig(folder, "differential", {"mass": MASS, "track": TRACK, "wheel_radius": RADIUS})
    code = (folder / "rig.py").read_text().replace("# driver=", "driver=")
    code = code.replace("    rate=", "    stale_after=1.5,\n    disarm_after=2,\n    rate=")
    (folder / "rig.py").write_text(code)
    return find_rig(folder)


def connection(rig, *features, **topics):
    hardware = replace(hardware_of(rig), driver=WheeledTopics(**USUAL | topics))
    rig = replace(rig, features=[hardware, *features, *rig.features])
    return Connection(rig, rig.settings(rig.params()), "")


@contextmanager
def connected(rig, *features, **topics):
    with closing(make_driver(connection(rig, *features, **topics))) as driver:
        driver.connect()
        yield driver


def drive_until(driver, command, condition):
    def has_come():
        driver.send(command, reading := driver.read())
        return condition(reading) and reading

    return wait_until(has_come, 20, driver.read)


@pytest.mark.parametrize(
    ("topics", "message"),
    [
        ({"timeout": None}, "Give its driver a time-out"),
        ({"timeout": 5}, "timeout must be from"),
        ({"cmd_vel": "/rover/cmd_vel"}, "sim2real's own.*namespace:=rover"),
        ({"odometry": "rover/odom"}, "sim2real's own"),
        ({"cmd_vel": None}, "either cmd_vel"),
        ({"cmd_vel": None, "commands": {"/a": ["left"]}}, "no topic takes the command right"),
        ({"cmd_vel": None, "commands": {"/a": ["left", "rigth"]}}, "did you mean right"),
        ({"left_wheels": "left_wheel_joint"}, "give left_wheels="),
    ],
)
def test_a_wrong_declaration_is_refused(rover, topics, message):
    with pytest.raises(UserError, match=message):
        make_driver(connection(rover, **topics))


@pytest.mark.parametrize(
    "state",
    [
        lambda angle: ([angle], [12 * RADIUS]),  # in m/s
        lambda angle: ([math.remainder(angle, math.tau)], []),
        lambda angle: ([], [12.0]),
    ],
    ids=["wrong unit", "wraps, with no speed", "no position"],
)
def test_a_wheels_speed_is_right_however_its_driver_reports_it(state):
    decode, speeds = WheelDecoder({"left.velocity": ["wheel"]}, []), []
    for seconds in (tick / 50 for tick in range(100)):
        position, velocity = state(12 * seconds)
        message = SimpleNamespace(name=["wheel"], position=position, velocity=velocity)
        speeds.append(decode(message, seconds)["left.velocity"])
    assert speeds[20:] == pytest.approx([12] * 80)


@pytest.mark.realtime
@pytest.mark.parametrize(("stamped", "clock_offset"), [(False, 0), (True, 60), (True, -60)])
def test_it_is_driven_as_asked_and_times_out_whatever_its_clock(rover, stamped, clock_offset):
    with (
        ros_rover(stamped, clock_offset=clock_offset) as robot,
        connected(rover, pose="/pose", **WHEELS) as driver,
    ):
        assert not driver.problems and not driver.warnings and not robot.heard
        command = {n: float(v) for n, v in rover.feature(TwistDrive).commands(0.3, 2).items()}
        first = driver.read()
        reading = drive_until(driver, command, lambda r: r["yaw"] > first["yaw"] + 1.5)
        assert robot.heard[-1] == pytest.approx((0.3, 2))
        assert (reading["speed"], reading["yaw_rate"]) == pytest.approx((0.3, 2), rel=0.25)
        assert reading["right.velocity"] > 2 * reading["left.velocity"] > 0
        wait_until(lambda: abs(driver.read()["speed"]) < 0.01, 10)  # with no stop sent
        assert robot.heard[-1] == pytest.approx((0.3, 2))


@pytest.mark.realtime
def test_commands_go_straight_to_motors_in_their_own_order_and_units(rover):
    both, one = [], []
    topics = {"cmd_vel": None, "commands": {"/wheels": ["right", "left"], "/pwm": ["left"]}}
    with ros_rover() as robot:
        robot.node.create_subscription(Float64MultiArray, "/wheels", both.append, 1)
        robot.node.create_subscription(Int16, "/pwm", one.append, 1)
        with connected(rover, Conventions(scales={"left": 1 / 255}), **topics) as driver:
            drive_until(driver, {"left": 0.2, "right": -0.5}, lambda _: both and one)
            assert (list(both[-1].data), one[-1].data) == (pytest.approx([-0.5, 51]), 51)
        wait_until(lambda: not any(both[-1].data) and not one[-1].data)


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("timeout", "topics", "message"),
    [
        (0, {}, "has a cmd_vel_timeout of 0 s"),
        (0.5, {"cmd_vel": "/cmd"}, "listens to /cmd; those that listen: /cmd_vel (TwistStamped)"),
        (0.5, {"odometry": None}, "speed among its on_board readings"),
    ],
)
def test_what_must_be_fixed_before_arming_is_named(rover, timeout, topics, message):
    with ros_rover(timeout=timeout), connected(rover, **topics) as driver:
        driver.read()
        assert message in driver.problems[0]


@pytest.mark.realtime
@pytest.mark.long
@pytest.mark.parametrize(
    ("topics", "message"),
    [
        ({"imu": "/imu/data"}, "no messages on /imu/data; Imu topics with a publisher: /imu"),
        ({"imu": "/pose"}, "/pose carries geometry_msgs/msg/PoseStamped"),
        ({**WHEELS, "left_wheels": ["l"]}, "lacks l; it has left_wheel_joint"),
    ],
)
def test_a_sensor_that_gives_nothing_is_named(rover, monkeypatch, topics, message):
    monkeypatch.setattr(robot_driver, "DISCOVERY", 3)
    with ros_rover(), pytest.raises(LinkError, match=message), connected(rover, **topics):
        pass


@pytest.mark.realtime
@pytest.mark.long
def test_cmd_vel_steers_the_policy_and_every_fault_stops_the_robot(rover, cli):
    words = "run", f"{rover.folder}_real", "policy:=pi", "--no-ros"
    with ros_rover() as robot:
        assert cli("doctor", rover.folder)["problems"] == []
        ours, ahead = robot.node.create_publisher(Twist, "/rover/cmd_vel", 1), Twist()
        ahead.linear.x = 0.25

        def comes_to(speed, asking=True):
            def has_come():
                if asking:
                    ours.publish(ahead)
                time.sleep(0.05)
                return abs(robot.robot.speed - speed) < 0.02

            wait_until(has_come, 20, run.log)

        with background(*words) as run, sim2real.connect(rover, timeout=90) as running:
            wait_until(lambda: ours.publish(ahead) or running.readings(), 60, run.log)
            assert not robot.heard
            running.arm()
            comes_to(0.25)
            comes_to(0, asking=False)
            assert running.why is None
            comes_to(0.25)
            robot.silent = {"imu"}
            comes_to(0)
            run.wait_for("/imu no longer gives yaw_rate")
            robot.silent = set()
            wait_until(lambda: run.log().count(": connected") == 2, 60, run.log)
            running.arm()
            comes_to(0.25)
            run.process.send_signal(signal.SIGKILL)
            comes_to(0)
            run.process.wait()


@pytest.mark.realtime
@pytest.mark.study
def test_excite_stays_in_its_space_and_gives_a_good_fit(rover, cli, tmp_path):
    with ros_rover() as robot:
        words = "--out", tmp_path / "bag", "space:=2", "armed:=true", "--no-ros"
        measured = cli("measure", rover.folder, "excite", *words)
    assert robot.robot.furthest < 0.8
    assert measured["furthest"] == pytest.approx(robot.robot.furthest, abs=0.2)
    assert sim2real.fit(rover, tmp_path / "bag", quiet=True).good


@pytest.mark.realtime
@pytest.mark.study
@pytest.mark.parametrize(("policy", "answer"), [("pi", "still running"), ("none", "disarmed")])
def test_keys_ask_its_policy_for_a_curve_or_drive_it_themselves(rover, policy, answer):
    words = "run", f"{rover.folder}_real", f"policy:={policy}", "--no-ros"
    with (
        ros_rover() as robot,
        background(*words) as run,
        sim2real.connect(rover, timeout=90) as running,
        on_terminal("drive", rover.folder) as keys,
    ):
        keys.wait_for("DISARMED | speed")
        running.arm()
        with keys.holding("u"):
            wait_until(lambda: robot.robot.speed > 0.15 and robot.robot.gyro() > 0.15, 20, run.log)
        wait_until(lambda: abs(robot.robot.speed) < 0.01, 20, run.log)
        keys.press("q")
        assert answer in keys.result()["answer"]
