"""Policy files that have learnt nothing."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.adoption import adopt


def random_policy(rig, folder, bias=0.0, spread=0.3):
    """A small network with random weights, adopted."""
    size = PolicyAdapter(rig, rig.params(), rig.settings(rig.params())).layout.size
    rng, actions = np.random.default_rng(0), len(rig.action_names)
    weights = {
        "w": rng.normal(0, spread / size**0.5, (size, actions)),
        "b": np.zeros(actions) + bias,
    }
    nodes = [
        helper.make_node("Gemm", ["obs", "w", "b"], ["sums"]),
        helper.make_node("Tanh", ["sums"], ["action"]),
    ]
    takes, gives = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])]
        for name, width in (("obs", size), ("action", actions))
    )
    tensors = [numpy_helper.from_array(np.float32(each), name) for name, each in weights.items()]
    graph = helper.make_graph(nodes, "actor", takes, gives, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "network.onnx")
    adopt(rig, folder / "network.onnx", {}, folder / "random.onnx")
    return folder / "random.onnx"
