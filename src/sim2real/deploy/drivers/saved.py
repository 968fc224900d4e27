"""The params and policy that `setup` made, which the real rig then takes by default."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from platformdirs import user_config_path
from pydantic import Field

from sim2real.core.errors import UserError, notify
from sim2real.core.files import Strict, read_yaml, validated, write_atomically, yaml_text
from sim2real.data.bags.recording import Recording
from sim2real.rig.declaration import Rig

PolicyPath = Annotated[str, Field(pattern=r"\.onnx$")]  # never a controller, which is code


class SavedSetup(Strict):
    """A robot's tasks share its params, and each has its own policy."""

    rig: str  # the robot's address, since rigs in two folders may share a name
    params: str
    policy: PolicyPath | None = None  # for a task that has no name
    policies: dict[str, PolicyPath] = {}  # for the others


def saved_path(rig: Rig) -> Path:
    return user_config_path("sim2real") / f"{rig.name}.setup.yaml"


def save(rig: Rig, params: Path, policy: Path | None) -> None:
    earlier = _load(rig) if rig.tasks else None
    policies = {"": earlier.policy, **earlier.policies} if earlier else {}
    policies[rig.task] = str(policy.resolve()) if policy else None
    saved = SavedSetup(
        rig=rig.robot_address,
        params=str(params.resolve()),
        policy=policies.get(""),
        policies={task: path for task, path in policies.items() if task and path},
    )
    write_atomically(saved_path(rig), yaml_text(saved.model_dump(exclude_defaults=True)))


def defaults(rig: Rig, given: Mapping[str, str]) -> dict[str, str]:
    """Launch arguments for the real rig, where `given` has none."""
    if not (saved := _load(rig)):
        return {}
    policy = saved.policies.get(rig.task) if rig.task else saved.policy
    offered = {"params": saved.params, "policy": None if "experiment" in given else policy}
    taken = {name: path for name, path in offered.items() if path and name not in given}
    for name, path in taken.items():
        if not Path(path).is_file():
            raise UserError(
                f"the {name} file that `setup` saved is gone: {path}. Give {name}:=FILE or "
                f"{name}:=shipped, run `setup` on the folder where it is now, or delete "
                f"{saved_path(rig)}"
            )
    return taken


def notice(taken: Mapping[str, str]) -> str:
    words = " ".join(f"{name}:={path}" for name, path in taken.items())
    return f"using what `setup` saved: {words}"


def params_for(recording: Recording) -> Path | None:
    """The saved params, if this is a bag that a graph recorded from the real rig."""
    is_real = recording.details("params") and not recording.details("simulating")
    saved = _load(recording.rig) if is_real else None
    if not (saved and Path(saved.params).is_file()):
        return None
    notify(f"using what `setup` saved: --params {saved.params}")
    return Path(saved.params)


def _load(rig: Rig) -> SavedSetup | None:
    if not (path := saved_path(rig)).exists():
        return None
    saved = validated(SavedSetup, read_yaml(path), path)
    return saved if saved.rig == rig.robot_address else None
