"""Finds the policy that a user asked for."""

from pathlib import Path

from sim2real.control.policy import HandWritten, Policy, hand_written_names
from sim2real.core.errors import UserError
from sim2real.core.files import check_input
from sim2real.core.params import Params
from sim2real.rig.specs.control import ControlSpec

SHIPPED = "shipped"


def named_policies(rig: ControlSpec) -> dict[str, Path]:
    """The networks that come with a rig, beside its usual one."""
    return {path.stem: path for path in rig.folder.glob("policies/*.onnx")}


def policy_path(rig: ControlSpec, choice: str | Path | None) -> Path:
    if not choice or choice == SHIPPED:
        return rig.default_policy
    return named_policies(rig).get(choice, Path(choice)) if isinstance(choice, str) else choice


def load_policy(rig: ControlSpec, choice: str | Path | None, params: Params) -> Policy:
    """One of the rig's own by name, a file, or by default the policy in the rig's folder."""
    if isinstance(choice, str) and choice in hand_written_names(rig):
        return HandWritten(rig, choice, params)
    if choice and Path(choice).suffix == ".py":
        check_input(Path(choice))
        return HandWritten(rig, Path(choice), params)

    from sim2real.control.policy_file import PolicyFile  # ONNX takes most of a second to load

    if not (path := policy_path(rig, choice)).exists() and (choice or SHIPPED) == SHIPPED:
        raise UserError(
            f"the {rig.name} comes with no policy: name one, or make one with "
            f"`sim2real train {rig.address or rig.name} --out run`"
        )
    return PolicyFile(path, rig, params)
