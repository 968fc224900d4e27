"""Writes a learner's actor as a policy file."""

import copy
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from torch import Tensor, nn

from sim2real.control.policy_file import Example, Metadata, Normalisation, save_policy
from sim2real.learn.run import Run
from sim2real.learn.vec_env import TrainingEnv

STATE = ("hidden", "cell")
_graphs: dict[object, onnx.ModelProto] = {}  # by the actor's layers, and what made them


class Actor(nn.Module):
    """One step of a learner's actor, as deployed. An LSTM's state goes in and comes out."""

    def __init__(self, layers: list[nn.Module]) -> None:
        super().__init__()
        first, self.memory = layers[0], None
        if isinstance(first, nn.LSTM):
            with torch.random.fork_rng():  # or its first weights would use up training's draws
                self.memory = nn.LSTMCell(first.input_size, first.hidden_size)
            weights = {name.removesuffix("_l0"): each for name, each in first.state_dict().items()}
            self.memory.load_state_dict(weights)
        self.layers = copy.deepcopy(nn.Sequential(*(layers[1:] if self.memory else layers))).cpu()

    def forward(self, observation: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        if self.memory:
            state = self.memory(observation, state)
            observation = state[0]
        return nn.functional.hardtanh(self.layers(observation)), *state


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
        task=run.rig.task,
        made_from=f"{run.plan.command} (step {learner.num_timesteps})",
        settings=run.rig.settings(run.params).model_dump(),
        observation=env.simulation.controller.layout.described(),
        normalisation=Normalisation(
            mean=normaliser.obs_rms.mean[:size].tolist(),
            scale=np.sqrt(normaliser.obs_rms.var[:size] + normaliser.epsilon).tolist(),
            clip=normaliser.clip_obs,
        ),
        params=run.stated_params.model_dump(mode="json", exclude_none=True),
        test_vector=Example(observations=observations[:, :size].tolist(), actions=actions),
    )
    actor = Actor(learner.policy.actor_layers())
    save_policy(path, _to_onnx(actor, size, made_by=run.rig.network), metadata)


def _to_onnx(actor: Actor, inputs: int, made_by: object) -> onnx.ModelProto:
    """Tracing takes a second or more, so each checkpoint puts its weights in the same graph."""
    if (layers := (repr(actor), inputs, made_by)) not in _graphs:
        _graphs[layers] = _traced(actor, inputs)
    model, weights = copy.deepcopy(_graphs[layers]), actor.state_dict()
    for tensor in model.graph.initializer:
        if tensor.name in weights:  # and not a constant
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights[tensor.name].numpy(), tensor.name))
    return onnxscript.optimizer.optimize(model)


def _traced(actor: Actor, inputs: int) -> onnx.ModelProto:
    state = STATE if actor.memory else ()
    sizes = [inputs, *[actor.memory.hidden_size] * 2] if actor.memory else [inputs]
    batch = {0: torch.export.Dim("batch")}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # of torch's own internals
        program = torch.onnx.export(
            actor.eval(),
            tuple(torch.zeros(2, size) for size in sizes),
            input_names=["obs", *state],
            output_names=["action", *(f"next_{name}" for name in state)],
            dynamic_shapes=[batch, (batch, batch)] if state else [batch],
            opset_version=18,
            dynamo=True,
            optimize=False,  # which would merge and rename weights
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of the trainer's machine
    return model
