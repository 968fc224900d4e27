"""Wraps a network that was trained elsewhere as a policy file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.onnx_files import all_nodes, load_weights, read_model
from sim2real.control.policy_file import (
    Example,
    Metadata,
    Normalisation,
    OnnxNetwork,
    save_policy,
)
from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.rig.specs.control import ControlSpec

NO_CLIP = 1e9
DRAWS = ("Random", "Multinomial", "Bernoulli")  # how the operators that draw numbers start


def adopt(rig: ControlSpec, path: Path, given: Mapping[str, Any], out: Path) -> None:
    """The network must take the rig's own observation, unscaled, and give actions within ±1."""
    params = rig.params()
    settings = rig.settings(params, given)
    layout, model = PolicyAdapter(rig, params, settings).layout, read_model(path)
    load_weights(model, path)
    network, size, outputs = OnnxNetwork(model, path), layout.size, len(rig.action_names)
    if not network.inputs or len(shape := network.inputs[0].shape) != 2 or shape[1] != size:
        shapes = [port.shape for port in network.inputs]
        raise UserError(
            f"{path} takes {shapes}, but {settings.frames} frame(s) of "
            f"{', '.join(layout.frame)} make [batch, {size}]: check --frames"
        )
    if isinstance(shape[0], int):  # exporters often fix the batch at 1
        for port in *model.graph.input, *model.graph.output:
            if port.name in {each.name for each in (*network.inputs, *network.outputs)}:
                port.type.tensor_type.shape.dim[0].dim_param = "batch"
        del model.graph.value_info[:]
        network = OnnxNetwork(model, path)
    observations = np.random.default_rng(0).uniform(-1, 1, (4, 1, size)).astype(np.float32)
    try:
        together = network(observations[:, 0])
    except Exception as error:  # onnxruntime's errors share no base class
        raise UserError(f"{path} cannot be run on a batch of float32: {error}") from None
    if together.shape != (4, outputs) or not np.isfinite(together).all():
        raise UserError(f"{path} must give {outputs} finite action(s) a row")
    _refuse_random(model, network, observations[:, 0], path)
    network.state = None
    actions = [network(observation)[0].tolist() for observation in observations]
    metadata = Metadata(
        rig=rig.name,
        task=rig.task,
        made_from=f"adopted from {path.name}",
        settings=settings.model_dump(),
        observation=layout.described(),
        normalisation=Normalisation(mean=[0.0] * size, scale=[1.0] * size, clip=NO_CLIP),
        params=None,
        robot=params.robot,
        test_vector=Example(observations=observations[:, 0].tolist(), actions=actions),
    )
    save_policy(out, model, metadata)


def _refuse_random(model: onnx.ModelProto, network: OnnxNetwork, batch: Array, path: Path) -> None:
    """Tried rather than read off the graph, which may draw a number and never use it."""
    actions = []
    for _ in range(8):
        network.state = None
        actions.append(network(batch))
    if np.ptp(actions, axis=0).max() > 1e-6:
        drawn = [node.op_type for node in all_nodes(model) if node.op_type.startswith(DRAWS)]
        raise UserError(
            f"{path} is random ({drawn[0] if drawn else 'dropout'}): it gives different actions "
            "for one observation. Export the actor's mean, in eval mode; in SB3, call it with "
            "deterministic=True"
        )
