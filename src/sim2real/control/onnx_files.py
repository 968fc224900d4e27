"""Reads ONNX files, with the weights that some exporters keep in a second file."""

from collections.abc import Iterator
from pathlib import Path

import onnx

from sim2real.core.errors import UserError
from sim2real.core.files import MEGABYTE, read_bytes

MOST_MEGABYTES = 256


def read_model(path: Path) -> onnx.ModelProto:
    content = read_bytes(path, MOST_MEGABYTES)
    try:
        return onnx.load_model_from_string(content)
    except Exception:  # protobuf's error class differs between its implementations
        raise UserError(f"{path} is damaged or is not an ONNX file") from None


def load_weights(model: onnx.ModelProto, path: Path) -> None:
    """Bring in the weights that are kept beside `path`. No other file may be read."""
    files: dict[str, bytes] = {}
    total = 0
    for tensor in external_tensors(model):
        entries = {entry.key: entry.value for entry in tensor.external_data}
        name = entries.get("location", "")
        if name not in files:
            files[name] = _read_beside(path, name)
        offset, length = entries.get("offset", "0"), entries.get("length", "")
        damaged = UserError(f"{path.with_name(name)} is cut short, or is not from {path.name}")
        if not (offset.isdecimal() and (length or "0").isdecimal()):
            raise damaged
        end = int(offset) + int(length) if length else len(files[name])
        if not int(offset) <= end <= len(files[name]):
            raise damaged
        tensor.raw_data = files[name][int(offset) : end]
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
        total += end - int(offset)
        if max(total, sum(map(len, files.values()))) > MOST_MEGABYTES * MEGABYTE:
            raise UserError(f"{path} has weights beyond the limit of {MOST_MEGABYTES} MB")


def _read_beside(path: Path, name: str) -> bytes:
    weights = path.parent / name
    if "\0" in name or Path(name).name != name or weights.resolve().parent != path.resolve().parent:
        raise UserError(f"{path} takes its weights from {name!r}, which is not beside it")
    if not weights.is_file():
        raise UserError(f"{path} keeps its weights in {name}; put that file beside it")
    return read_bytes(weights, MOST_MEGABYTES)


def external_tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    graphs, attributes = [model.graph], [a for node in all_nodes(model) for a in node.attribute]
    graphs += [graph for each in attributes for graph in (each.g, *each.graphs)]
    sparse = [tensor for graph in graphs for tensor in graph.sparse_initializer]
    sparse += [tensor for a in attributes for tensor in (a.sparse_tensor, *a.sparse_tensors)]
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    tensors += [tensor for each in attributes for tensor in (each.t, *each.tensors)]
    tensors += [part for tensor in sparse for part in (tensor.values, tensor.indices)]
    return [tensor for tensor in tensors if tensor.external_data]


def all_nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    """Those inside branches, loops and functions too."""
    waiting = [*model.graph.node, *(node for each in model.functions for node in each.node)]
    while waiting:
        yield (node := waiting.pop())
        for attribute in node.attribute:
            waiting += [inner for graph in (attribute.g, *attribute.graphs) for inner in graph.node]
