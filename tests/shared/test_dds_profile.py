"""Fast DDS 3's type lookup can crash a node, so ours run without it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from sim2real.deploy.graph.ros_environment import DDS_PROFILE_VARIABLES, use_dds_profile
from support.processes import background

# It runs as ROS is set up by default, and ends when it has heard a message and an answer.
STOCK_NODE = """
import pathlib, rclpy
from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import Trigger
rclpy.init()
node, heard = rclpy.create_node("stock"), []
node.create_subscription(DiagnosticArray, "/diagnostics", heard.append, 1)
client = node.create_client(Trigger, "/pendulum/stop")
answers = []
node.create_timer(0.5, lambda: answers.append(client.call_async(Trigger.Request())))
while not (heard and any(answer.done() for answer in answers)):
    rclpy.spin_once(node, timeout_sec=0.1)
print(*(name.read_text() for name in pathlib.Path("/proc/self/task").glob("*/comm")))
"""


@pytest.fixture
def no_profile(monkeypatch):
    for variable in DDS_PROFILE_VARIABLES:
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="it reads threads' names from /proc")
def test_our_nodes_look_up_no_types_and_still_talk_to_a_node_that_does(no_profile):
    with background("run", "pendulum_sim", "duration:=600") as graph:
        command = [sys.executable, "-c", STOCK_NODE]
        stock = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
        graph.wait_for("the stop service was called")
        if "dds.tls.replies" not in stock.stdout:
            pytest.skip("this middleware has no type lookup")
        for role in "mujoco_sim", "policy_runner", "safety_stop":
            tasks = Path(f"/proc/{graph.node(role)}/task")
            threads = "".join(name.read_text() for name in tasks.glob("*/comm"))
            assert "dds.ev" in threads and "dds.tls" not in threads


@pytest.mark.parametrize("variable", DDS_PROFILE_VARIABLES)
def test_the_users_own_profile_is_kept(no_profile, monkeypatch, variable):
    monkeypatch.setenv(variable, "mine.xml")
    use_dds_profile()
    assert [os.environ[name] for name in DDS_PROFILE_VARIABLES if name in os.environ] == [
        "mine.xml"
    ]
