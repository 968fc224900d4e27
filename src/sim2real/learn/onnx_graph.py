"""Writes torch layers as an ONNX graph."""

import copy
import logging
import warnings
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

OPSET, IR_VERSION = 18, 10
_traces = WeakKeyDictionary[nn.Module, onnx.ModelProto]()


class OnnxGraph:
    """A network from the input `obs`. Methods return the name of the value that they add.

    torch's exporter takes seconds, and the shards need a new graph after every update. So the
    usual layers are written directly, and only those of a user's own `network` are traced, once.
    """

    def __init__(self, inputs: int) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []
        self._widths = {"obs": inputs}
        self._state: list[str] = []
        self.is_traced = False

    def layers(self, layers: Iterable[nn.Module], value: str = "obs") -> str:
        for layer in layers:
            width = self._widths[value]
            if type(layer) is nn.Sequential:
                value = self.layers(layer, value)
                width = self._widths[value]
            elif type(layer) is nn.Linear and layer.bias is not None:
                value, width = self._linear(value, layer.weight, layer.bias), layer.out_features
            elif type(layer) is nn.LSTM:
                value, width = self._lstm(layer, value), layer.hidden_size
            elif type(layer) is nn.Hardtanh:
                limits = torch.tensor([layer.min_val, layer.max_val], dtype=torch.float32)
                value = self._node("Clip", value, *map(self.constant, limits))
            elif type(layer) in (nn.ReLU, nn.Tanh):
                value = self._node(type(layer).__name__.capitalize(), value)
            else:
                value, width = self._traced(layer, value)
            self._widths[value] = width
        return value

    def constant(self, values: Tensor) -> str:
        name = f"weights_{len(self._weights)}"
        self._weights.append(numpy_helper.from_array(values.detach().cpu().numpy(), name))
        return name

    def name(self, name: str, value: str) -> None:
        """Rename a value, to make it an output."""
        if value in self._widths:
            self._widths[name] = self._widths[value]
        for node in self._nodes:
            for names in node.input, node.output:
                names[:] = [name if each == value else each for each in names]
        for tensor in self._weights:
            tensor.name = name if tensor.name == value else tensor.name

    def model(self, *outputs: str) -> onnx.ModelProto:
        """An LSTM's state follows both the input and these outputs."""

        def port(name: str) -> onnx.ValueInfoProto:
            shape: Any = ["batch", self._widths[name]] if name in self._widths else None
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        inputs = [port(name) for name in ("obs", *self._state)]
        results = [port(name) for name in (*outputs, *(f"next_{each}" for each in self._state))]
        graph = helper.make_graph(self._nodes, "actor", inputs, results, self._weights)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator.lower()}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _linear(self, value: str, weight: Tensor, bias: Tensor) -> str:
        return self._node("Gemm", value, self.constant(weight), self.constant(bias), transB=1)

    def _lstm(self, layer: nn.LSTM, value: str) -> str:
        """One step of it."""
        node, weights = self._node, layer.state_dict()
        from_input = self._linear(value, weights["weight_ih_l0"], weights["bias_ih_l0"])
        from_state = self._linear("hidden", weights["weight_hh_l0"], weights["bias_hh_l0"])
        gates = ["input_gate", "forget_gate", "candidate", "output_gate"]
        total = node("Add", from_input, from_state)
        self._nodes.append(helper.make_node("Split", [total], gates, axis=1, num_outputs=4))
        kept = node("Mul", node("Sigmoid", "forget_gate"), "cell")
        added = node("Mul", node("Sigmoid", "input_gate"), node("Tanh", "candidate"))
        self.name("next_cell", node("Add", kept, added))
        hidden = node("Mul", node("Sigmoid", "output_gate"), node("Tanh", "next_cell"))
        self.name("next_hidden", hidden)
        self._state = ["hidden", "cell"]
        self._widths |= dict.fromkeys(("hidden", "cell", "next_cell"), layer.hidden_size)
        return "next_hidden"

    def _traced(self, layer: nn.Module, value: str) -> tuple[str, int]:
        if layer not in _traces:
            _traces[layer] = _trace(layer, self._widths[value])
        self.is_traced, weights = True, layer.state_dict()
        graph = copy.deepcopy(_traces[layer].graph)
        for tensor in graph.initializer:
            if (values := weights.get(tensor.name)) is not None:  # and not a constant
                tensor.CopyFrom(numpy_helper.from_array(values.cpu().numpy(), tensor.name))
        graph = onnx.compose.add_prefix_graph(graph, f"layer_{len(self._nodes)}.")
        self._nodes += graph.node
        self._weights += graph.initializer
        self.name(value, graph.input[0].name)
        return graph.output[0].name, graph.output[0].type.tensor_type.shape.dim[1].dim_value


def _trace(layer: nn.Module, inputs: int) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # of torch's own internals
        program = torch.onnx.export(
            copy.deepcopy(layer).cpu().eval(),
            (torch.zeros(2, inputs),),
            dynamic_shapes=[{0: torch.export.Dim("batch")}],
            opset_version=OPSET,
            dynamo=True,
            optimize=False,  # which would merge and rename weights
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of the trainer's machine
    return model
