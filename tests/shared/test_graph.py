"""Whole graphs in simulation: as separate nodes over DDS, and in one process."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from sim2real import Scenario, read_recording
from sim2real.control.loading import load_policy
from sim2real.sim.loop import Simulation
from support.processes import background, wait_until

WAYS = pytest.param((), id="nodes", marks=pytest.mark.long), pytest.param(("--no-ros",), id="alone")


def commands_in_training(rig, scenario, ticks):
    params = rig.params()
    policy = load_policy(rig, None, params)
    simulation = Simulation(rig, params, policy.settings, 1, scenario)
    steps = simulation.play(policy)
    next(steps)
    return [
        [v[0] for v in simulation.command.values()] for _ in zip(range(ticks), steps, strict=False)
    ]


def commands(bag):
    recording = read_recording(bag)
    assert not recording.warnings
    return np.column_stack([*recording[recording.rig.topics.command].signals.values()]).tolist()


def contents(bag):
    """Each topic's type and messages, by an independent reader of rosbag2."""
    with AnyReader([bag]) as reader:
        found = {(each.topic, each.msgtype): [] for each in reader.connections}
        for connection, stamp, data in reader.messages():
            found[connection.topic, connection.msgtype].append((stamp, bytes(data)))
    return found


def test_a_short_run_in_one_process_is_driven_as_in_training_and_replays(cli, car, tmp_path):
    words = "randomise:=true", "seed:=3", "duration:=2", "pace:=0", "--no-ros"
    cli("run", "car_sim", *words, f"record:={tmp_path}/a")
    applied = commands(tmp_path / "a")
    assert applied == commands_in_training(car, Scenario(seed=3, course="l_track"), 50)
    cli("run", "car_replay", f"bag:={tmp_path}/a", "pace:=0", f"record:={tmp_path}/b", "--no-ros")
    assert commands(tmp_path / "b") == applied


@pytest.mark.long
def test_the_l_track_is_driven_as_in_training_and_both_ways_give_one_bag(cli, car, tmp_path):
    words = "run", "car_sim", "course:=l_track", "randomise:=true", "seed:=3", "pace:=0"
    result = cli(*words, f"record:={tmp_path}/nodes")
    assert result["outcome"] == "completed"
    assert cli(*words, f"record:={tmp_path}/alone", "--no-ros")["scores"] == result["scores"]
    by_nodes, alone = contents(tmp_path / "nodes"), contents(tmp_path / "alone")
    data = [(topic.name, topic.type) for topic in car.topics.all]
    assert len({len(by_nodes[each]) for each in data}) == 1
    assert all(by_nodes[each] == alone[each] for each in data)

    truth = read_recording(f"{tmp_path}/nodes")[car.topics.truth]
    assert [truth["x"][-1], truth["y"][-1]] == pytest.approx([1.5, -1.1], abs=0.05)
    applied = commands(tmp_path / "nodes")
    in_training = commands_in_training(car, Scenario(seed=3, course="l_track"), len(applied))
    np.testing.assert_array_equal(applied, in_training)

    for name, way in ("b", ()), ("c", ("--no-ros",)):
        replay = "car_replay", f"bag:={tmp_path}/nodes", "pace:=0", f"record:={tmp_path / name}"
        assert cli("run", *replay, *way)["outcome"] == "completed"
        assert commands(tmp_path / name) == applied

    cli("plot", tmp_path / "nodes", "--out", tmp_path / "path.png")
    assert (tmp_path / "path.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.long
def test_the_pendulum_swings_up_as_in_training_and_replays(cli, pendulum, tmp_path):
    result = cli("run", "pendulum_sim", "duration:=5", "pace:=0", f"record:={tmp_path}/a")
    assert result["outcome"] == "duration" and result["scores"]["catch_time"] < 3
    assert result["scores"]["calm_action"] is None  # the simulator node sees no actions
    applied = commands(tmp_path / "a")
    assert applied == commands_in_training(pendulum, Scenario(randomise=False), 250)
    replay = "pendulum_replay", f"bag:={tmp_path}/a", "pace:=0", f"record:={tmp_path}/b"
    cli("run", *replay, "--no-ros")
    assert commands(tmp_path / "b") == applied


@pytest.mark.long
def test_a_node_that_hangs_as_it_leaves_ros_is_ended(tmp_path):
    (controller := tmp_path / "mine.py").write_text(
        "import ctypes\n"
        "from rclpy.publisher import Publisher\n"
        "Publisher.wait_for_all_acked = lambda *_: ctypes.PyDLL(None).sleep(600)  # with the GIL\n"
        "class Controller:\n"
        "    def act(self, readings):\n"
        "        return dict(left=60, right=60)\n"
    )
    words = f"policy:={controller}", "course:=oval", f"record:={tmp_path}/bag"
    with background("run", "car_sim", *words) as graph:
        wait_until((tmp_path / "bag").exists, 120, graph.log)
        time.sleep(1)
        assert graph.interrupt()["bag"] == str(tmp_path / "bag")
        assert "in <lambda>" in graph.log()  # where it hung


def test_without_rclpy_it_runs_in_one_process_and_says_so():
    code = "import sys; sys.modules['rclpy'] = None; from sim2real.cli import main; main()"
    words = "run", "pendulum_sim", "pace:=0", "duration:=1", "--json"
    ended = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert json.loads(ended.stdout)["outcome"] == "duration" and "one process" in ended.stderr


@pytest.mark.parametrize("way", WAYS)
def test_ctrl_c_leaves_the_bag_whole(tmp_path, way):
    bag = tmp_path / "bag"
    with background(
        "run", "car_sim", "policy:=pd", "course:=oval", f"record:={bag}", *way
    ) as graph:
        wait_until(bag.exists, 120, graph.log)
        time.sleep(1)
        assert graph.interrupt()["outcome"] == "interrupted"
    assert np.any(commands(bag))


@pytest.mark.long
def test_the_training_graph_writes_a_policy(cli, car, tmp_path):
    assert cli("run", "car_train", f"out:={tmp_path}/run", "steps:=1000")["steps"] >= 1000
    policy = load_policy(car, tmp_path / "run/policy.onnx", car.params())
    assert "car_train" in policy.metadata.made_from


def test_a_run_that_was_mostly_stopped_says_so_first(cli):
    result = cli("run", "car_sim", "armed:=false", "duration:=2", "pace:=0", "--no-ros")
    assert next(iter(result)) == "summary" and "100%" in result["summary"]
    assert "armed:=true" in result["summary"]
    assert "summary" not in cli("run", "car_sim", "duration:=2", "pace:=0", "--no-ros")


def test_an_experiment_that_is_cut_short_gives_no_figures_and_frees_its_name(cli, tmp_path):
    words = "measure", "car", "turn", "port:=sim", "pace:=0", "--no-ros", "--out", tmp_path / "turn"
    for attempt in 1, 2:
        assert f"turn.failed{attempt}" in cli.refusal(*words, "duration:=1")
    assert cli(*words)["bag"] == str(tmp_path / "turn")


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("RMW_IMPLEMENTATION", "rmw_absent_cpp", ()),
        ("ROS_DOMAIN_ID", "red", ()),
        ("DISPLAY", "", ("viewer:=true",)),
    ],
)
def test_a_variable_that_would_kill_a_node_is_named(cli, monkeypatch, variable, value, words):
    monkeypatch.setenv(variable, value)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    assert variable in cli.refusal("run", "car_sim", *words)
    if not words:
        assert variable in cli("doctor", "car", "port:=sim", status=1)["problems"][0]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (("car_sim", "polcy:=pd"), "did you mean policy"),
        (("sim",), "rig:="),
        (("bus_sim",), "car_sim"),
        (("car_sim", "rig:=pendulum"), "not a car"),
        (("car_sim", "namespace:=2 cars"), "namespace"),
        (("car_sim", "policy:=none", "pace:=0"), "by the clock"),
    ],
)
def test_a_mistake_in_the_arguments_is_named(cli, words, named):
    assert named in cli.refusal("run", *words)


@pytest.mark.parametrize(("words", "status"), [(["--help"], 0), ([], 1), (["car_sim"], 1)])
def test_the_nodes_executable_explains_itself(words, status):
    executable = Path(sys.executable).with_name("sim2real-node")
    ended = subprocess.run([executable, *words], capture_output=True, text=True)
    assert ended.returncode == status and (ended.stdout + ended.stderr).startswith("usage:")


@pytest.mark.parametrize(("words", "reach"), [([], "LOCALHOST"), (["network:=true"], "SUBNET")])
def test_discovery_stays_on_this_machine_though_ros_was_sourced(words, reach):
    """A stand-in for the node's work reads the environment, so that ROS never starts."""
    code = (
        "import os, sim2real.deploy.ros.host as host, sim2real.deploy.ros.node as node;"
        "host.run_node = lambda *_: {k: v for k, v in os.environ.items() if k.startswith('ROS_')};"
        "node.main()"
    )
    sourced = "env", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", "ROS_STATIC_PEERS=127.0.0.2"
    command = *sourced, sys.executable, "-c", code, "car_sim", "safety_stop", "run", *words
    seen = json.loads(subprocess.check_output(command))
    assert seen["ROS_AUTOMATIC_DISCOVERY_RANGE"] == reach
    assert ("ROS_STATIC_PEERS" in seen) == bool(words)
