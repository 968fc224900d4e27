"""The launch files and topics under ROS 2's own `ros2` command, whose Python may lack MuJoCo."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml

from sim2real import find_rig, read_recording
from support.processes import wait_until

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not shutil.which("ros2"), reason="ROS 2's `ros2` command is not installed"),
]

ROOT = Path(__file__).parents[2]
each_rig = pytest.mark.parametrize("rig", ["car", "pendulum"])


@pytest.fixture(autouse=True)
def workspace(monkeypatch, tmp_path):
    """What sourcing a built workspace does: the package can be imported, and its commands found."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "src"), prepend=os.pathsep)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))
    monkeypatch.chdir(tmp_path)


def ros2(*words, check=True):
    ended = subprocess.run(
        ["ros2", *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600
    )
    if check:
        assert ended.returncode == 0 and "process has died" not in ended.stdout, ended.stdout
    return ended.stdout


def launch_file(graph):
    return ROOT / "launch" / f"{graph}.launch.py"


def launch(graph, *arguments, **options):
    return ros2("launch", launch_file(graph), *arguments, **options)


@contextmanager
def running(*words):
    """A `ros2` command in a terminal of its own, until Ctrl-C is pressed there."""
    with subprocess.Popen(["ros2", *words], process_group=0) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGINT)


def commands(bag, rig=None):
    recording = read_recording(Path(bag), rig)
    assert not recording.warnings
    return list(zip(*recording[recording.rig.topics.command].signals.values(), strict=True))


@each_rig
def test_a_simulation_is_recorded_and_replayed(rig):
    launch(f"{rig}_sim", "pace:=0", "duration:=2", "record:=first")
    launch(f"{rig}_replay", "pace:=0", "bag:=first", "record:=second")
    assert np.any(commands("first"))
    assert commands("second") == commands("first")


@pytest.mark.realtime
@each_rig
def test_the_real_graph_drives_the_simulator_in_the_boards_place(rig):
    launch(f"{rig}_real", "port:=sim", "armed:=true", "duration:=1", "record:=bag")
    assert np.any(commands("bag"))


@each_rig
def test_the_training_graph_writes_a_policy(rig):
    launch(f"{rig}_train", "steps:=1000", "out:=training")
    assert Path("training/policy.onnx").is_file()


def test_a_rig_in_a_folder_needs_no_launch_files_of_its_own():
    rig = f"rig:={ROOT / 'tests/support/slider'}"
    launch("train", rig, "steps:=1000", "out:=training")
    policy = "policy:=training/policy.onnx"
    launch("sim", rig, policy, "pace:=0", "duration:=1", "record:=first")
    launch("replay", rig, policy, "pace:=0", "bag:=first", "record:=second")
    slider = find_rig(str(ROOT / "tests/support/slider"))
    assert np.any(commands("first", slider))
    assert commands("second", slider) == commands("first", slider)


@pytest.mark.realtime
def test_the_real_graph_takes_its_rig_by_name():
    launch("real", "rig:=car", "port:=sim", "armed:=true", "duration:=1", "record:=bag")
    assert np.any(commands("bag"))


def test_the_arguments_are_listed():
    listing = launch("car_sim", "--show-args")
    assert all(f"'{name}'" in listing for name in ("policy", "course", "record", "network"))


def test_a_mistake_is_named():
    output = launch("car_sim", "policy:=missing.onnx", check=False)
    assert "missing.onnx" in output and "Traceback" not in output


def applied(namespace=""):
    """The car's next command, as `ros2 topic echo` shows it."""
    topic = f"{namespace}/car/command/applied", "sensor_msgs/msg/JointState"
    return next(yaml.safe_load_all(ros2("topic", "echo", "--no-daemon", "--once", *topic)))[
        "effort"
    ]


OVAL = "launch", launch_file("car_sim"), "course:=oval"


def test_a_namespaced_rig_is_armed_and_ctrl_c_leaves_the_bag_whole():
    with running(*OVAL, "policy:=pd", "namespace:=red", "armed:=false", "record:=bag"):
        assert applied("/red") == [0, 0]
        assert "success=True" in ros2("service", "call", "/red/car/arm", "std_srvs/srv/Trigger")
        wait_until(lambda: any(applied("/red")), 180)
    assert np.any(commands("bag"))


@pytest.mark.realtime
def test_a_twist_turns_the_car():
    turn_left = "/car/cmd_vel", "geometry_msgs/msg/Twist", "{angular: {z: 2.0}}"
    with running(*OVAL, "policy:=none"), running("topic", "pub", "--rate", "20", *turn_left):

        def turns_left():
            left, right = applied()
            return left < 0 < right

        wait_until(turns_left, 180)


def test_parameters_are_described_and_only_the_safe_ones_can_be_set():
    def param(verb, *words):
        return ros2("param", verb, "--no-daemon", "--spin-time", "3", *words, check=False)

    distance = "/car_safety_stop", "stop_distance"
    with running(*OVAL, "policy:=pd", "armed:=false", "pace:=0.1"):
        applied()
        wait_until(lambda: "Read only: true" in param("describe", *distance), 180)
        wait_until(lambda: "read-only" in param("set", *distance, "0.0"), 180)
        wait_until(lambda: "successful" in param("set", "/car_mujoco_sim", "pace", "0.5"), 180)
