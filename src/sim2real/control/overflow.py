"""Finds an overflow that a network's last step would hide.

An actor ends by limiting its output to ±1, which turns an infinity into full throttle. So the
values on their way into that limit are read too.
"""

import numpy as np
import onnx

from sim2real.core.signals import Array

LIMITS = {"Clip", "Tanh", "Sigmoid", "HardSigmoid", "Softsign", "Min", "Max"}
# What may stand between a limit and the output, as when it is scaled to an action space.
ADJUSTMENTS = {"Add", "Sub", "Mul", "Div", "Neg", "Cast", "Identity", "Reshape", "Flatten"}


def with_unlimited_outputs(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy whose own outputs are followed by the inputs of each limit on its action."""
    graph = model.graph
    varying = {port.name for port in graph.input[:1]}  # all that depends on the observation
    for node in graph.node:  # which ONNX keeps in the order of running
        if varying.intersection(node.input):
            varying.update(node.output)

    behind_action = {port.name for port in graph.output[:1]}
    unlimited: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in LIMITS | ADJUSTMENTS and behind_action.intersection(node.output):
            operands = varying.intersection(node.input)
            behind_action |= operands
            if node.op_type in LIMITS:
                unlimited |= operands

    watched = onnx.ModelProto()
    watched.CopyFrom(model)
    unlimited -= {port.name for port in graph.output}
    watched.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(unlimited))
    return watched


def nan_where_overflowed(action: Array, unlimited: list[Array]) -> Array:
    """`action`, with NaN in each row for which one of `unlimited` is not finite."""
    for values in (each for each in unlimited if each.ndim):  # and not a limit's own bounds
        is_finite = np.isfinite(values).reshape(len(action), -1).all(axis=1, keepdims=True)
        action = np.where(is_finite, action, np.nan)
    return action
