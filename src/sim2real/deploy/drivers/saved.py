"""The params and policy that `setup` made, which the real rig then takes by default."""

from collections.abc import Mapping
from pathlib import Path

from platformdirs import user_config_path
from pydantic import Field

from sim2real.core.errors import UserError, notify
from sim2real.core.files import Strict, read_yaml, validated, write_atomically, yaml_text
from sim2real.data.bags.recording import Recording
from sim2real.rig.declaration import Rig


class SavedSetup(Strict):
    rig: str  # its address, since rigs in two folders may share a name
    params: str
    policy: str | None = Field(None, pattern=r"\.onnx$")  # never a controller, which is code


def saved_path(rig: Rig) -> Path:
    return user_config_path("sim2real") / f"{rig.name}.setup.yaml"


def save(rig: Rig, params: Path, policy: Path | None) -> None:
    saved = SavedSetup(
        rig=rig.address,
        params=str(params.resolve()),
        policy=str(policy.resolve()) if policy else None,
    )
    write_atomically(saved_path(rig), yaml_text(saved.model_dump(exclude_none=True)))


def defaults(rig: Rig, given: Mapping[str, str]) -> dict[str, str]:
    """Launch arguments for the real rig, where `given` has none."""
    if not (saved := _load(rig)):
        return {}
    offered = {"params": saved.params, "policy": None if "experiment" in given else saved.policy}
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
    return saved if saved.rig == rig.address else None
