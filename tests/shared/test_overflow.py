"""A network whose sums overflow stops the rig, whatever limit it ends with."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from sim2real.control.policy_file import Metadata, OnnxNetwork, save_policy
from sim2real.data.bags.recording import read_recording
from support.processes import background

ENDINGS = {
    "clip": [("Clip", "low", "high")],
    "tanh": [("Tanh",)],
    "tanh and clip": [("Tanh",), ("Clip", "low", "high")],
    "scaled": [("Tanh",), ("Mul", "high"), ("Identity",)],
    "min and max": [("Min", "high"), ("Max", "low")],
}


def network(weights, ending):
    """Its action is the observation times `weights`, twice over, through `ending`."""
    constants = {"weights": weights, "again": np.abs(weights).max(), "low": -1, "high": 1}
    steps = [("MatMul", "weights"), ("Mul", "again"), *ending]
    names = ["obs", *(f"value{index}" for index in range(1, len(steps))), "action"]
    nodes = [
        helper.make_node(operator, [names[index], *operands], [names[index + 1]])
        for index, (operator, *operands) in enumerate(steps)
    ]
    takes, gives = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size])]
        for name, size in zip(["obs", "action"], weights.shape, strict=True)
    )
    tensors = [numpy_helper.from_array(np.float32(v), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, "actor", takes, gives, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def overflowing_policy(samples, path, released):
    """It gives 0 on its test vector, and overflows on any real reading."""
    content = json.loads(onnx.load(samples / "released" / released).metadata_props[0].value)
    mean, actions = content["normalisation"]["mean"], len(content["test_vector"]["actions"][0])
    content["test_vector"] = {"observations": [mean], "actions": [[0] * actions]}
    model = network(np.full((len(mean), actions), 1e30), ENDINGS["clip"])
    save_policy(path, model, Metadata(**content))
    return path


@pytest.mark.parametrize("ending", ENDINGS)
def test_only_the_rows_that_overflow_lose_their_action(ending):
    actor = OnnxNetwork(network(np.array([[1e15]]), ENDINGS[ending]), "a test")
    actions = actor(np.array([[1.0], [1e15], [-1e15], [-1.0], [0.0]]))
    assert actions[:, 0] == pytest.approx([1, np.nan, np.nan, -1, 0], nan_ok=True)


def test_eval_stops_each_episode_and_says_why(cli, samples, tmp_path):
    policy = overflowing_policy(samples, tmp_path / "p.onnx", "car-ppo.onnx")
    scores = cli("eval", "car", "--policy", policy, "--course", "oval", "--episodes", 3)
    assert scores["courses"]["oval"]["speed"] < 0.01
    assert "3 of 3 episodes ended in the `invalid` stop" in cli.errors


def test_in_the_graph_no_command_reaches_the_motors(samples, tmp_path):
    policy = overflowing_policy(samples, tmp_path / "p.onnx", "pendulum.onnx")
    with background("run", "pendulum_sim", f"policy:={policy}", f"record:={tmp_path}/bag") as run:
        assert run.result()["stops"] == ["invalid"], run.log()
    recording = read_recording(tmp_path / "bag")
    assert not np.any([*recording[recording.rig.topics.command].signals.values()])
