"""Which of a jointed robot's parameters are fitted, and which joints share a prior."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from sim2real.core.params import Params
from sim2real.identify.prior import Unknown
from sim2real.robots.jointed.identify.hints import kind_of
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.sim import backlash

EFFECTS = ("force_limit", "lag", "load_friction", *backlash.KINDS, "dead_band", "speed_limit")
MEASURED_DIRECTLY = ("noise", "speed_noise", "lower", "upper")
DEFINE_A_MOTOR = ("gain", "active_damping", "damping", "armature", "friction")
OF_MOTOR = (*DEFINE_A_MOTOR, "creep", "delay", *EFFECTS)


def unknowns_of(
    joints: Sequence[Joint],
    moving: Collection[Joint],
    prior: Params,
    free: Sequence[str] | None,
    effects: Collection[str],
) -> dict[str, Unknown]:
    """Those that have a range, or those in `free`, and with no `free` the optional `effects`.

    A joint that never moved would only seem to be very stiff, so it is not fitted by itself. It
    takes its values from joints that have the same motor.
    """
    absent = [
        name
        for joint in joints
        for kind in effects
        if (name := f"{joint.name}.{kind}") in prior.parameters
        and prior[name] in prior.plausible(name)
    ]
    names = [name for name in prior.parameters if name in (free or (*prior.varying, *absent))]
    unknowns = {n: Unknown.near(prior, n) for n in names if kind_of(n) not in MEASURED_DIRECTLY}
    for joint in joints:
        # A torque's unit is taken on trust, or all masses could be scaled along with it.
        if (gain := f"{joint.name}.gain") in unknowns and joint.command_unit == joint.force_unit:
            unknowns[gain] = replace(unknowns[gain], trusted=True)
    for alike in identical_motors(joints, prior):
        for kind in OF_MOTOR if len(alike) > 1 and any(joint in moving for joint in alike) else ():
            members = {n: unknowns[n] for j in alike if (n := f"{j.name}.{kind}") in unknowns}
            unknowns |= _as_a_group(members)
    still = [joint for joint in joints if joint not in moving]
    idle = {f"{joint.name}.{kind}" for joint in still for kind in (*OF_MOTOR, "bias", "stiffness")}
    return {name: each for name, each in unknowns.items() if each.group or name not in idle}


def identical_motors(joints: Sequence[Joint], prior: Params) -> list[list[Joint]]:
    """The driven joints, grouped by whether their first guesses describe the same motor."""
    groups: dict[tuple[object, ...], list[Joint]] = {}
    for joint in joints:
        if motor := joint.actuator:
            entries = [prior.parameters.get(f"{joint.name}.{kind}") for kind in DEFINE_A_MOTOR]
            strength = motor.force_range, motor.command_range if joint.drive == "torque" else None
            key = joint.unit, joint.drive, motor.gear, strength, *(e and e.value for e in entries)
            groups.setdefault(key, []).append(joint)
    return list(groups.values())


def _as_a_group(members: dict[str, Unknown]) -> dict[str, Unknown]:
    """They get the same prior, so that equal solver coordinates mean equal values."""
    each = list(members.values())
    if len(each) < 2 or len({(unknown.guess, unknown.is_optional) for unknown in each}) > 1:
        return {}
    low, high = np.mean([unknown.likely for unknown in each], axis=0)  # type: ignore[arg-type]
    common = replace(
        each[0],
        low=max(unknown.low for unknown in each),
        high=min(unknown.high for unknown in each),
        resolution=float(np.mean([unknown.resolution for unknown in each])),
        likely=each[0].likely if each[0].is_optional else (low, high),
        group=next(iter(members)),
    )
    return dict.fromkeys(members, common)
