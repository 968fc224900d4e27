"""`sim2real.export_controller`."""

from sim2real.control.loading import SHIPPED
from sim2real.core.errors import UserError, notify
from sim2real.core.files import write_atomically
from sim2real.core.identity import refusing_other_robots
from sim2real.core.outputs import reserve
from sim2real.deploy.standalone.export import Exported, standalone_controller
from sim2real.rig.registry import find_rig
from sim2real.workflow import arguments
from sim2real.workflow.arguments import Overrides, ParamsLike, PathLike, RigLike, public

SLOW = 0.25  # of a tick, beyond which a slower computer would not keep up


@public()
@refusing_other_robots()  # it is for a real robot
def export_controller(
    rig: RigLike,
    policy: PathLike = SHIPPED,
    *,
    out: PathLike,
    params: ParamsLike = None,
    overrides: Overrides = (),
    force: bool = False,
) -> Exported:
    """Write a policy, with the rig's calibration, limits and stops, as a numpy-only file.

    Args:
        rig: A `Rig`, the name of one, or its folder.
        policy: A policy file, the name of one of the rig's own, or "shipped".
        out: The .py file to write.
        params: `Params` or a file, for the calibration and the limits. By default, those that the
            policy was trained on.
        overrides: Changes to those params, by name.
        force: Whether `out` may be replaced.
    """
    if (path := arguments.as_path(out, "out")).suffix != ".py":
        raise UserError(f"a policy is exported as Python, so name a .py file, not {path}")
    reserve(path, force=force)
    rig, name = find_rig(rig), arguments.policy_name(policy)
    changes = arguments.override_texts(rig, overrides)
    [loaded_policy], loaded = arguments.policies_and_params(rig, [name], params, changes)
    exported = standalone_controller(rig, loaded_policy, loaded)
    write_atomically(path, exported.source)
    if exported.step_seconds * exported.rate > SLOW:
        notify(
            f"a step took up to {1000 * exported.step_seconds:.0f} ms here, and has "
            f"{1000 / exported.rate:.0f} ms. Time it on the robot's computer before you rely on it"
        )
    return exported
