"""What `colcon test` runs: the built workspace, used as its owner would.

This runs under colcon's Python, so it imports nothing but pytest and the standard library.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.loopback import stay_on_loopback

GRAPH = "car_sim", "policy:=pd", "pace:=0", "duration:=1"


@pytest.fixture(scope="module", autouse=True)
def sourced(tmp_path_factory):
    """colcon has sourced the workspace, so the commands on PATH are the ones that it built."""
    stay_on_loopback()
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))
    prefix = Path(shutil.which("sim2real")).parents[1]
    assert (prefix / "share/sim2real/package.sh").is_file(), f"{prefix} is not colcon's"


def run(*command):
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, timeout=300).stdout


def plots(bag):
    picture = bag.with_name("path.png")
    run("sim2real", "plot", bag, "--out", picture)
    return picture.read_bytes().startswith(b"\x89PNG")


def test_a_graph_runs_and_its_bag_is_plotted(tmp_path):
    report = run("sim2real", "run", *GRAPH, f"record:={tmp_path}/bag", "--json")
    assert json.loads(report)["outcome"] == "duration"
    assert plots(tmp_path / "bag")


def test_launch_files_can_import_the_package_without_its_dependencies():
    run(sys.executable, "-S", "-c", "import sim2real.deploy.ros")


@pytest.mark.skipif(not shutil.which("ros2"), reason="there is no ros2 command")
def test_ros2_launch_starts_the_nodes(tmp_path):
    name, *arguments = GRAPH
    log = run(
        "ros2", "launch", "sim2real", f"{name}.launch.py", *arguments, f"record:={tmp_path}/bag"
    )
    assert "process has died" not in log
    assert plots(tmp_path / "bag")
