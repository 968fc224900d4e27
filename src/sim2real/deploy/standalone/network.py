"""Runs a policy file's ONNX graph with numpy, so that it is traced like the rest of the step."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx
import onnx.inliner

from sim2real.control.overflow import nan_where_overflowed, with_unlimited_outputs
from sim2real.control.policy_file import PolicyFile
from sim2real.core.errors import UserError
from sim2real.core.signals import Array, Signals
from sim2real.deploy.tracing.calls import Opaque, calls_in
from sim2real.deploy.tracing.tracer import recorded
from sim2real.rig.memory import State


class NumpyNetwork:
    """From one robot's observation to its action, as `PolicyFile.act` gives it."""

    _state: State[Signals]  # of a recurrent network

    def __init__(self, policy: PolicyFile) -> None:
        model = onnx.inliner.inline_local_functions(policy.model)
        graph = with_unlimited_outputs(model).graph
        self._policy, self._own_outputs = policy, len(model.graph.output)
        self._weights = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        self._input, *state = (port for port in graph.input if port.name not in self._weights)
        sizes = {port.name: port.type.tensor_type.shape.dim[1].dim_value for port in state}
        self._state = {name: np.zeros((1, size), np.float32) for name, size in sizes.items()}
        self._outputs = [port.name for port in graph.output]
        self._nodes: list[onnx.NodeProto] = []
        needed = set(self._outputs)
        for node in reversed(graph.node):
            if needed.intersection(node.output):
                needed.update(node.input)
                self._nodes.insert(0, node)
        if unknown := sorted({node.op_type for node in self._nodes} - OPERATORS.keys()):
            raise UserError(
                f"this network uses ONNX's {', '.join(unknown)}, which cannot be written as "
                "numpy. Linear layers, activations, normalisation, and LSTM and GRU cells can"
            )

    def __call__(self, observation: Array) -> Array:
        normalised = self._policy.normalised(observation)
        values: dict[str, Any] = {**self._weights, **self._state, self._input.name: normalised}
        values[""] = None  # how ONNX names an optional input that is left out
        for node in self._nodes:
            values.update(_run(node, [values[name] for name in node.input]))
        action, *rest = (values[name] for name in self._outputs)
        self._state = dict(zip(self._state, rest, strict=False))
        return nan_where_overflowed(action, rest[self._own_outputs - 1 :])


def _run(node: onnx.NodeProto, inputs: list[Any]) -> Any:
    """Pairs of an output's name and its value."""
    options = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    if node.op_type == "Split":
        options["num_outputs"] = len(node.output)
    try:
        outputs = [OPERATORS[node.op_type](*inputs, **options)]
    except TypeError as error:
        raise UserError(f"this network's {node.op_type} cannot be exported: {error}") from None
    outputs = outputs[0] if node.op_type == "Split" else outputs
    # Exporters' own names for these are often just numbers.
    for call in calls_in(recorded(outputs)):
        call.name = call.name or node.op_type.replace("Gemm", "linear")
    return zip(node.output, outputs, strict=False)


# ONNX's operators, by its own names for their attributes.


def _gemm(
    x: Any, w: Any, bias: Any = None, alpha: float = 1, beta: float = 1, **transposes: int
) -> Any:
    weights = w.T if transposes.get("transB") else w
    x = (x.T if transposes.get("transA") else x) @ weights
    x = x if alpha == 1 else alpha * x
    return x if bias is None else x + (bias if beta == 1 else beta * bias)


def _elu(x: Any, alpha: float = 1.0) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(x))


def erf(x: Array) -> Array:
    """The error function, which numpy lacks."""
    return np.vectorize(math.erf, [x.dtype])(x)


_erf = Opaque(erf, on_board="")


def _gelu(x: Any, approximate: bytes = b"none") -> Any:
    if approximate == b"tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + _erf(x / math.sqrt(2)))


def _softmax(x: Any, axis: int = -1) -> Any:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _layer_norm(
    x: Any, gain: Any, bias: Any = 0, axis: int = -1, epsilon: float = 1e-5, **_: Any
) -> Any:
    axes = tuple(range(axis % x.ndim, x.ndim))
    centred = x - x.mean(axes, keepdims=True)
    return centred / np.sqrt((centred**2).mean(axes, keepdims=True) + epsilon) * gain + bias


def _batch_norm(
    x: Any, gain: Any, bias: Any, mean: Any, variance: Any, epsilon: float = 1e-5, **_: Any
) -> Any:
    return (x - mean) / np.sqrt(variance + epsilon) * gain + bias


def _reduced(function: Any, x: Any, axes: Any = None, keepdims: int = 1, **_: Any) -> Any:
    return function(x, axis=_axes(axes), keepdims=bool(keepdims))


def _axes(axes: Any) -> Any:
    return None if axes is None else tuple(map(int, axes))


def _split(x: Any, split: Any = None, axis: int = 0, num_outputs: int = 1) -> Any:
    sizes = [math.ceil(x.shape[axis] / num_outputs)] * num_outputs if split is None else split
    ends = np.cumsum(sizes)
    return [_slice(x, [end - size], [end], [axis]) for size, end in zip(sizes, ends, strict=True)]


def _slice(x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    index = [slice(None)] * x.ndim
    for n, axis in enumerate(range(len(starts)) if axes is None else axes):
        index[axis] = slice(int(starts[n]), int(ends[n]), None if steps is None else int(steps[n]))
    return x[tuple(index)]


def _reshape(x: Any, shape: Any, allowzero: int = 0) -> Any:
    return x.reshape([int(size) or x.shape[axis] for axis, size in enumerate(shape)])


def _cast(x: Any, kind: Any) -> Any:
    return x if x.dtype == kind else x.astype(kind)


def _constant(**value: Any) -> Array:
    ((kind, content),) = value.items()
    if kind == "value":
        return onnx.numpy_helper.to_array(content)
    return np.array(content, np.float32 if "float" in kind else int)


OPERATORS: dict[str, Callable[..., Any]] = {
    **{"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "MatMul": np.matmul},
    **{"Neg": np.negative, "Abs": np.abs, "Sign": np.sign, "Sqrt": np.sqrt, "Exp": np.exp},
    **{"Log": np.log, "Sin": np.sin, "Cos": np.cos, "Tanh": np.tanh, "Where": np.where},
    **{"Less": np.less, "Greater": np.greater, "Equal": np.equal, "Not": np.logical_not},
    **{"Gemm": _gemm, "Elu": _elu, "Gelu": _gelu, "Erf": _erf},
    **{"Softmax": _softmax, "LayerNormalization": _layer_norm, "BatchNormalization": _batch_norm},
    **{"Split": _split, "Slice": _slice, "Reshape": _reshape, "Constant": _constant},
    **{"ReduceMean": partial(_reduced, np.mean), "ReduceSum": partial(_reduced, np.sum)},
    **{"ReduceMin": partial(_reduced, np.min), "ReduceMax": partial(_reduced, np.max)},
    "Div": lambda a, b: a // b if a.dtype.kind == "i" else a / b,
    "Pow": lambda x, power: x ** _cast(power, x.dtype),
    "Reciprocal": lambda x: 1 / x,
    "Min": lambda *inputs: reduce(np.minimum, inputs),
    "Max": lambda *inputs: reduce(np.maximum, inputs),
    "Clip": lambda x, min=None, max=None: x if min is max is None else np.clip(x, min, max),
    "Relu": lambda x: np.maximum(x, 0),
    "LeakyRelu": lambda x, alpha=0.01: np.where(x > 0, x, alpha * x),
    "PRelu": lambda x, slope: np.where(x > 0, x, slope * x),
    "Selu": lambda x, alpha=1.6732632, gamma=1.050701: gamma * _elu(x, alpha),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Identity": lambda x: x,
    "Dropout": lambda x, *_, **__: x,  # `adopt` has refused one that is switched on
    "Cast": lambda x, to, **_: _cast(x, onnx.helper.tensor_dtype_to_np_dtype(to)),
    "CastLike": lambda x, like, **_: _cast(x, like.dtype),
    "Shape": lambda x, start=0, end=None: np.array(x.shape[start:end], int),
    "ConstantOfShape": lambda shape, value=None: np.full(
        shape, _constant(value=value)[0] if value else np.float32(0)
    ),
    "Expand": lambda x, shape: x * np.ones(shape, x.dtype),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Squeeze": lambda x, axes=None: np.squeeze(x, _axes(axes)),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, _axes(axes)),
    "Transpose": lambda x, perm=None: np.transpose(x, perm),
    "Concat": lambda *inputs, axis: np.concatenate(inputs, axis),
    "Gather": lambda x, indices, axis=0: np.take(x, indices, axis),
}
