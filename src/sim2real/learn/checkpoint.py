"""A learner's state as plain tensors and numbers, so that resuming unpickles no code."""

import io
from pathlib import Path
from typing import Any

import torch

from sim2real.core.errors import UserError
from sim2real.core.files import write_atomically
from sim2real.learn.learner import Learner
from sim2real.learn.selection import Standings


def save_checkpoint(path: Path, learner: Learner, standings: Standings, seconds: float) -> None:
    """Write all that `--resume` needs. `seconds` is how long the run has taken so far."""
    statistics = {name: vars(getattr(learner.normaliser, name)) for name in ("obs_rms", "ret_rms")}
    state = {
        "networks": learner.model.get_parameters(),
        "steps": learner.steps,
        "seconds": seconds,
        "kept": standings.kept,
        "best_returns": None if standings.best is None else torch.tensor(standings.best),
        "stale": standings.stale,
        "temperature": getattr(learner.model, "log_ent_coef", None),
        "statistics": {
            name: {key: torch.tensor(value) for key, value in running.items()}
            for name, running in statistics.items()
        },
    }
    content = io.BytesIO()
    torch.save(state, content)
    write_atomically(path, content.getvalue())


def load_checkpoint(path: Path, learner: Learner) -> tuple[Standings, float]:
    """Restore `learner`, and return the standings and seconds, which the oldest files lack."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        _drop_tutor_inputs(state, learner)
        learner.model.set_parameters(state["networks"])
    except Exception as error:  # torch reports damage with many unrelated classes
        raise UserError(f"{path} is damaged or belongs to another run: {error}") from None
    learner.model.num_timesteps = state["steps"]
    if state["temperature"] is not None:
        learner.model.log_ent_coef.data.copy_(state["temperature"].data)
    for name, statistics in state["statistics"].items():
        running = getattr(learner.normaliser, name)
        vars(running).update({key: value.numpy() for key, value in statistics.items()})
    best = state.get("best_returns")
    standings = Standings(best if best is None else best.numpy(), state.get("stale", 0))
    standings.kept = state.get("kept")
    return standings, state.get("seconds", 0.0)


def _drop_tutor_inputs(state: dict[str, Any], learner: Learner) -> None:
    """In older files the critic's inputs end with the tutor's actions. Cut those off."""
    size, statistics = len(learner.inputs.names), state["statistics"]["obs_rms"]
    if len(statistics["mean"]) != size + len(learner.run.rig.action_names):
        return
    statistics.update({key: statistics[key][:size] for key in ("mean", "var")})
    weights, optimiser = state["networks"]["policy"], state["networks"]["policy.optimizer"]
    for index, (name, own) in enumerate(learner.policy.named_parameters()):
        if own.shape != weights[name].shape:
            weights[name], moments = weights[name][:, :size], optimiser["state"].get(index, {})
            for key in moments.keys() - {"step"}:
                moments[key] = moments[key][:, :size].contiguous()
