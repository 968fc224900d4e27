"""The policy that a run starts from, and what the run takes from it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import onnx

from sim2real.control.loading import load_policy, policy_path
from sim2real.control.onnx_files import read_model
from sim2real.control.policy import Policy
from sim2real.control.policy_file import PolicyFile
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.rig.registry import find_rig, rig_names
from sim2real.rig.specs.task import TaskSpec

Layer = tuple[Array, Array]  # weights as output × input, and biases


@dataclass(frozen=True)
class WarmStart:
    """A policy to carry on from, or to learn from.

    Attributes:
        rig: The one that the policy observes, which for a derived rig may be the original.
        layers: Its linear layers in order, if it is a file. An LSTM's two come first.
    """

    name: str
    rig: TaskSpec
    policy: Policy
    layers: list[Layer]
    memory: int | None  # the units of its LSTM

    @property
    def algo(self) -> str:
        return "lstm" if self.memory else "ppo"

    def inherited(self, algo: str, of_recipe: Collection[str]) -> dict[str, Any]:
        """The settings and the shape of network that a run of `algo` takes from it.

        It passes on the settings that were stated for it, and its values of those that are named
        in `of_recipe`. Settings that were derived from its params are derived again.
        """
        if not isinstance(self.policy, PolicyFile):
            return {}
        trained_on = self.policy.trained_on
        taken = dict(trained_on.settings if trained_on else self.policy.metadata.settings)
        taken |= {name: value for name, value in self.policy.settings if name in of_recipe}
        taken.pop("frames", None)
        if (algo == "lstm") == bool(self.memory):
            widths = [len(bias) for _, bias in self.layers[2 if self.memory else 0 : -1]]
            frames = self.policy.settings.frames
            taken |= {"frames": frames, "layers": widths or None, "memory": self.memory}
        return {name: value for name, value in taken.items() if value is not None}


def find_warm_start(rig: TaskSpec, choice: str, params: Params) -> WarmStart:
    """The policy that `--from` names. A derived rig may also take one of the original rig's."""
    try:
        policy = load_policy(rig, choice, params)
    except UserError:
        if rig.address == rig.name or rig.name not in rig_names():
            raise
        rig = find_rig(rig.name)
        policy = load_policy(rig, choice, rig.params())
    if not policy.gives_actions:
        raise UserError(f"a teacher must be a network or a baseline; {choice} gives no actions")
    if not isinstance(policy, PolicyFile):
        return WarmStart(choice, rig, policy, [], None)
    graph = read_model(policy_path(rig, choice)).graph
    layers = _linear_layers(graph)
    is_lstm = len(graph.input) == 3 and len(layers) > 2
    return WarmStart(choice, rig, policy, layers, layers[1][0].shape[1] if is_lstm else None)


def _linear_layers(graph: onnx.GraphProto) -> list[Layer]:
    """For a network from elsewhere this is only a guess, so a copy must be checked."""
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    products = [node for node in graph.node if node.op_type == "Gemm" and len(node.input) == 3]
    products.sort(key=lambda node: node.input[0] != graph.input[0].name)  # the observation's first
    layers = [(weights.get(node.input[1]), weights.get(node.input[2])) for node in products]
    return [(w, b) for w, b in layers if w is not None and b is not None and b.ndim == 1]
