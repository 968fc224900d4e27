"""A third rig, as its owner's own package."""

import ast
import shutil

import numpy as np
import pytest

import sim2real
from sim2real import Scenario, find_rig, read_recording, run_episodes
from sim2real.control.loading import load_policy
from sim2real.ui.clips import read_frames

PLANTED = {"mass": 0.9, "height": 0.072, "stall_torque": 0.24, "delay": 0.016}


@pytest.fixture(scope="module")
def balancer(example):
    return find_rig(example / "balancer")


@pytest.fixture(scope="module")
def installed(terminal, example):
    shutil.copytree(example, terminal.folder / "copy")
    terminal.run("pip install --no-deps ./copy")
    shutil.rmtree(terminal.folder / "copy")
    return terminal


@pytest.fixture(scope="module")
def bag(installed, balancer):
    """The shipped policy drives a planted robot, with noisy sensors, as a ROS graph."""
    planted = balancer.params().fixing(**PLANTED)
    planted.save(installed.folder / "planted.yaml")
    ran = installed.json(
        "sim2real run balancer_sim params:=planted.yaml randomise:=true record:=bag duration:=10 "
        "pace:=0"
    )
    assert ran["outcome"] == "duration"
    return read_recording(installed.folder / "bag", balancer)


def test_it_is_short_and_uses_only_the_public_api(example):
    sources = [path.read_text("utf-8") for path in example.glob("balancer/*.py")]
    assert sum(len(text.splitlines()) for text in sources) <= 300
    nodes = [node for text in sources for node in ast.walk(ast.parse(text))]
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    others = [node for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    allowed = {"dataclasses", "math", "pathlib", "numpy", "sim2real"}
    assert plain | {node.module for node in others} <= allowed
    ours = {alias.name for node in others if node.module == "sim2real" for alias in node.names}
    assert ours <= set(sim2real.__all__)


@pytest.mark.long
def test_the_shipped_policy_stays_up_and_follows_the_asked_speed(balancer):
    params = balancer.params(None, ["mass=0.64:0.96", "delay=0:0.02"])
    policy, scenario = load_policy(balancer, None, params), Scenario(seed=1, seconds=10, threads=1)
    episodes = run_episodes(balancer, policy, params, 200, scenario)
    follows = (episodes["speed_error"] <= 0.05) & (episodes["turn_error"] <= 0.2)
    assert np.mean(episodes["stayed_up"] & follows) >= 0.95


def test_without_control_it_falls(balancer, cli, tmp_path):
    (tmp_path / "limp.py").write_text(
        "class Controller:\n    def act(self, readings):\n        return dict(left=0, right=0)\n"
    )
    scores = cli("eval", balancer.address, "--policy", tmp_path / "limp.py", "--episodes", 20)
    assert scores["stayed_up"] == 0


@pytest.mark.long
def test_installed_it_trains_evaluates_and_renders(installed):
    trained = installed.json("sim2real train balancer --out run --steps 20000 --set threads=1")
    assert trained["outcome"] == "completed"
    brief, shipped = (
        installed.json(f"sim2real eval balancer --policy {policy} --episodes 10")["stayed_up"]
        for policy in ("run/policy.onnx", "shipped")
    )
    assert brief < shipped == 1
    installed.run("sim2real render balancer --out run.mp4 --size 160x120 --fps 2 --seconds 3")
    _, frames = zip(*read_frames(installed.folder / "run.mp4", 160), strict=True)
    blue = [(frame[..., 2].astype(int) - frame[..., 0] > 40).sum() for frame in frames]
    assert len(frames) == 7 and min(blue) > 50  # the camera keeps the body in view


@pytest.mark.long
def test_replaying_its_bag_gives_the_same_commands(installed, bag, balancer):
    installed.run("sim2real run balancer_replay bag:=bag record:=again pace:=0")
    again, topic = read_recording(installed.folder / "again", balancer), balancer.topics.requested
    assert len(again[topic].stamps) >= 10 * balancer.rate - 5
    for side, sent in again[topic].signals.items():
        assert sent == pytest.approx(bag[topic][side][: len(sent)], abs=1e-6)


@pytest.mark.long
def test_fit_recovers_a_planted_robot(installed, bag, balancer):
    found = installed.json("sim2real fit balancer bag --out fitted.yaml")["parameters"]
    for name in "height", "stall_torque", "delay":
        low, high = found[name]["low"], found[name]["high"]
        assert found[name]["identified"] and low <= PLANTED[name] <= high, name
        assert high - low < np.ptp(balancer.reference.parameters[name].range) / 2, name


@pytest.mark.long
def test_the_bag_of_a_rig_that_is_not_installed_needs_its_folder(cli, bag, balancer, tmp_path):
    words = "plot", bag.path, "--out", tmp_path / "run.png"
    assert "--rig" in cli.refusal(*words)
    cli(*words, "--rig", balancer.address)
    assert (tmp_path / "run.png").is_file()
