"""The policy file: one ONNX network whose metadata says how to use it."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from sim2real.control.adapter import Layout, PolicyAdapter
from sim2real.control.onnx_files import external_tensors, read_model
from sim2real.control.overflow import nan_where_overflowed, with_unlimited_outputs
from sim2real.control.policy import Policy
from sim2real.core.errors import UserError, notify
from sim2real.core.files import Strict, check_format, parse_json, validated, write_atomically
from sim2real.core.identity import JointIdentity, difference, notify_other_robot
from sim2real.core.params import Params, checked
from sim2real.core.signals import Array
from sim2real.rig.specs.control import ControlSpec

FORMAT = 1
KEY = "sim2real"


class Normalisation(Strict):
    """The network's input is (observation − mean) / scale, clipped to ±clip."""

    mean: list[float]
    scale: list[float]
    clip: float


class Example(Strict):
    """Raw observations, and the network's outputs when they are fed one after another."""

    observations: list[list[float]]
    actions: list[list[float]]


class Metadata(Strict):
    format: int = FORMAT
    rig: str
    task: str | None = None  # the name of the rig's task; None if the file does not say
    made_from: str
    settings: dict[str, Any]  # rate, action mapping and safety
    observation: dict[str, list[str]]
    normalisation: Normalisation
    params: dict[str, Any] | None  # trained on; unknown for an adopted network
    robot: dict[str, JointIdentity] | None = None  # that it was adopted for
    test_vector: Example
    network_sha256: str = ""


class OnnxNetwork:
    """An ONNX model from an observation to an action, with a state as well if it is recurrent."""

    def __init__(self, model: onnx.ModelProto, origin: object) -> None:
        if external_tensors(model):
            raise UserError(f"{origin} keeps its weights in another file; save it as one file")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        watched = with_unlimited_outputs(model).SerializeToString()
        try:
            self._session = onnxruntime.InferenceSession(watched, options)
        except Exception as error:  # onnxruntime's errors share no base class
            raise UserError(f"{origin} is not a network that can be run: {error}") from None
        self.inputs = self._session.get_inputs()
        self.outputs = self._session.get_outputs()[: len(model.graph.output)]
        self.state: list[Array] | None = None
        self._made_from = model, origin

    def __reduce__(self) -> tuple[type, tuple[onnx.ModelProto, object]]:
        """A session cannot be pickled, so a worker process makes its own."""
        return OnnxNetwork, self._made_from

    def __call__(self, observation: Array) -> Array:
        if self.state is None:
            shapes = [(len(observation), port.shape[1]) for port in self.inputs[1:]]
            self.state = [np.zeros(shape, np.float32) for shape in shapes]
        values = [observation.astype(np.float32), *self.state]
        feed = {port.name: value for port, value in zip(self.inputs, values, strict=True)}
        action, *rest = self._session.run(None, feed)
        self.state = rest[: len(self.state)]
        return nan_where_overflowed(action, rest[len(self.outputs) - 1 :])


class PolicyFile(Policy):
    """A policy file, refused unless it is whole and suits `rig`."""

    def __init__(self, path: Path, rig: ControlSpec, params: Params) -> None:
        self.model = model = read_model(path)
        self.metadata = metadata = _read_metadata(model, path)
        if metadata.rig != rig.name:
            raise UserError(f"{path} is a policy for the {metadata.rig}, not the {rig.name}")
        if metadata.task is not None and metadata.task != rig.task:
            raise UserError(f"{path} is a policy for {_other_task(metadata.task, rig)}")
        try:
            self.settings = rig.settings(params, metadata.settings)
        except UserError as error:
            raise UserError(f"{path} does not suit the {rig.name}: {error}") from None
        if new := {name: value for name, value in self.settings if name not in metadata.settings}:
            taken = ", ".join(map(str, new.values()))
            notify(f"{path} is older than the setting {', '.join(new)}; taking {taken}")
        if metadata.params is not None:
            self.trained_on = checked(metadata.params, rig.reference, f"{path} (its params)")
        if why := difference(metadata.robot, rig.reference.robot):
            notify_other_robot(path, why)
        layout = PolicyAdapter(rig, params, self.settings).layout
        self._network = OnnxNetwork(model, path)
        if metadata.network_sha256 != _digest(model):
            raise UserError(f"{path} is damaged: its weights do not match their checksum")
        self._mean = np.array(metadata.normalisation.mean, np.float32)
        self._scale = np.array(metadata.normalisation.scale, np.float32)
        sizes = {len(self._mean), len(self._scale), self._network.inputs[0].shape[-1]}
        sizes |= {len(row) for row in metadata.test_vector.observations}
        if metadata.observation != layout.described() or sizes != {layout.size}:
            raise UserError(f"{path} expects observations {_difference(metadata, layout, rig)}")
        self._check_test_vector(path, len(rig.action_names))

    def act(self, observation: Array) -> Array:
        return self._network(self.normalised(observation))

    def normalised(self, observation: Array) -> Array:
        """What the network is given."""
        clip = self.metadata.normalisation.clip
        return np.clip((observation - self._mean) / self._scale, -clip, clip)

    def reset(self) -> None:
        self._network.state = None

    def _check_test_vector(self, path: Path, action_size: int) -> None:
        example = self.metadata.test_vector
        actions = [self.act(np.array([row], np.float32))[0] for row in example.observations]
        self.reset()
        whole = actions and len(actions) == len(example.actions)
        if not whole or not all(
            len(got) == len(saved) == action_size and np.allclose(got, saved, atol=1e-3)
            for got, saved in zip(actions, example.actions, strict=True)
        ):
            raise UserError(f"{path} is damaged: it does not reproduce its own test vector")


def save_policy(path: Path, model: onnx.ModelProto, metadata: Metadata) -> None:
    metadata = metadata.model_copy(update={"network_sha256": _digest(model)})
    onnx.helper.set_model_props(model, {KEY: metadata.model_dump_json()})
    write_atomically(path, model.SerializeToString())


def _other_task(task: str, rig: ControlSpec) -> str:
    theirs, ours = (f"the task {name}" if name else "its own task" for name in (task, rig.task))
    address = (rig.robot_address or rig.name) + (f":{task}" if task else "")
    return f"the {rig.name} with {theirs}, not {ours}; name that rig as {address}"


def _difference(metadata: Metadata, layout: Layout, rig: ControlSpec) -> str:
    wanted = [name for names in metadata.observation.values() for name in names]
    given = [*layout.frame, *layout.memory]
    cure = "; if it was trained on a rig in a folder, name that folder"
    if lacking := [name for name in wanted if name not in given]:
        return f"of {', '.join(lacking)}, which the {rig.name} does not give{cure}"
    if extra := [name for name in given if name not in wanted]:
        return f"without {', '.join(extra)}, which the {rig.name} gives{cure}"
    if metadata.observation != layout.described():
        return f"in the order {', '.join(wanted)}, but the {rig.name}'s is {', '.join(given)}{cure}"
    return f"of size {len(metadata.normalisation.mean)}, but its settings make {layout.size}"


def _digest(model: onnx.ModelProto) -> str:
    weights = (onnx.numpy_helper.to_array(tensor).tobytes() for tensor in model.graph.initializer)
    return hashlib.sha256(b"".join(weights)).hexdigest()


def _read_metadata(model: onnx.ModelProto, path: Path) -> Metadata:
    text = {entry.key: entry.value for entry in model.metadata_props}.get(KEY)
    if text is None:
        raise UserError(
            f"{path} has no sim2real metadata: it is cut short, or is a network trained "
            "elsewhere, which `sim2real adopt` can wrap"
        )
    content = parse_json(text, f"{path} is damaged: its metadata")
    check_format(content, FORMAT, "policy", path)
    return validated(Metadata, content, path)
