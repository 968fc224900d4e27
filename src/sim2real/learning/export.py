"""Writes a learner's actor as a policy file."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from sim2real.control.policy_file import Example, Metadata, Normalisation, save_policy
from sim2real.learning.run import Run
from sim2real.learning.vec_env import TrainingEnv

OPERATORS: dict[type, str] = {nn.ReLU: "Relu", nn.Tanh: "Tanh"}


def export_policy(path: Path, learner: Any, env: TrainingEnv, run: Run) -> None:
    normaliser, size = learner.get_vec_normalize_env(), env.actor_size
    observations = normaliser.get_original_obs()[:4]
    # The trainer's own answers, so that loading the file checks the export too.
    actions, state = [], None
    for observation in normaliser.normalize_obs(observations):
        action, state = learner.predict(observation[None], state, deterministic=True)
        actions.append(action[0].tolist())
    metadata = Metadata(
        rig=run.params.rig,
        made_from=f"{run.command} (step {learner.num_timesteps})",
        settings=env.env.rig.settings(run.params).model_dump(),
        observation=env.env.controller.layout,
        normalisation=Normalisation(
            mean=normaliser.obs_rms.mean[:size].tolist(),
            scale=np.sqrt(normaliser.obs_rms.var[:size] + normaliser.epsilon).tolist(),
            clip=normaliser.clip_obs,
        ),
        params=run.params.model_dump(mode="json", exclude_none=True),
        test_vector=Example(observations=observations[:, :size].tolist(), actions=actions),
    )
    save_policy(path, _to_onnx(learner.policy.actor_layers(), size, len(actions[0])), metadata)


def _to_onnx(layers: list[nn.Module], inputs: int, outputs: int) -> onnx.ModelProto:
    nodes, weights = [], []

    def constant(value: Any) -> str:
        weights.append(numpy_helper.from_array(np.asarray(value), f"weight{len(weights)}"))
        return weights[-1].name

    def port(name: str, size: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size])

    flow = "obs"
    for index, layer in enumerate(layers):
        result = f"layer{index}"
        if isinstance(layer, nn.Linear):
            operands = [flow, constant(layer.weight.detach()), constant(layer.bias.detach())]
            nodes.append(helper.make_node("Gemm", operands, [result], transB=1))
        else:
            nodes.append(helper.make_node(OPERATORS[type(layer)], [flow], [result]))
        flow = result
    limits = [constant(np.float32(limit)) for limit in (-1, 1)]
    nodes.append(helper.make_node("Clip", [flow, *limits], ["action"]))
    graph = helper.make_graph(
        nodes, "actor", [port("obs", inputs)], [port("action", outputs)], weights
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
