"""Writes a learner's actor as a policy file."""

from pathlib import Path

from torch import nn

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.policy_file import Example, Metadata, Normalisation, save_policy
from sim2real.learn.learner import Learner
from sim2real.learn.onnx_graph import OnnxGraph
from sim2real.learn.rollouts import CLIP


def export_policy(path: Path, learner: Learner) -> None:
    run, normaliser, size = learner.run, learner.normaliser, learner.inputs.actor_size
    observations, settings = learner.inputs.sample, run.rig.settings(run.params)
    # The trainer's own answers, so that loading the file checks the export too.
    actions, state = [], None
    for observation in normaliser.normalize_obs(observations):
        action, state = learner.model.predict(observation[None], state, deterministic=True)
        actions.append(action[0].tolist())
    metadata = Metadata(
        rig=run.params.rig,
        task=run.rig.task,
        made_from=f"{run.plan.command} (step {learner.steps})",
        settings=settings.model_dump(),
        observation=PolicyAdapter(run.rig, run.params, settings).layout.described(),
        normalisation=Normalisation(
            mean=normaliser.mean[:size].tolist(), scale=normaliser.scale[:size].tolist(), clip=CLIP
        ),
        params=run.stated_params.model_dump(mode="json", exclude_none=True),
        test_vector=Example(observations=observations[:, :size].tolist(), actions=actions),
    )
    graph = OnnxGraph(size)
    graph.name("action", graph.layers([*learner.policy.actor_layers(), nn.Hardtanh()]))
    model = graph.model("action")
    if graph.is_traced:
        from onnxscript.optimizer import optimize

        model = optimize(model)  # a trace has many needless nodes
    save_policy(path, model, metadata)
