"""What other programs' files hold: logs of the pendulum, and upstream's `sysid_params` JSON."""

import math
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from sim2real import Array, Column, Converted, LogFormat, Params, Signals, validated
from sim2real.rigs.pendulum.hanging import detect_zero
from sim2real.rigs.pendulum.hardware import ACCELERATING, POSITIONING, SPEED_WINDOW

ARM_NAMES = ("motor", "rotary_arm", "alpha", "base")
ROD_NAMES = ("phi", "pend", "pole", "rod")
STATE = (
    Column("arm", "rad", ARM_NAMES, needed=True, most=7, fastest=40, turns=True),
    Column(
        "pendulum",
        "rad",
        ROD_NAMES,
        needed=True,
        fastest=50,
        turns=True,
        first_turn=0.35,  # so that a pendulum which starts near upright starts at +π, not −π
        named_zeros={"hanging": 0.0, "upright": -math.pi},
        detect_zero=detect_zero,
    ),
    Column("arm_speed", "rad/s", most=40, rate_of="arm", lag=SPEED_WINDOW / 2),
    Column("pendulum_speed", "rad/s", most=80, rate_of="pendulum", lag=SPEED_WINDOW / 2),
)
OTHERS = (
    Column.command("acceleration", "rad/s²", ("accel_cmd", "arm_accel_cmd"), most=500),
    Column.command("target", "rad", ("motor_target", "arm_target"), most=7, target_of="arm"),
    Column("rate", "Hz", ("control_freq",)),
)


def convert(log: Signals) -> Converted:
    commands: dict[str, Array | float] = {}
    if "acceleration" in log:
        commands = {"acceleration": log["acceleration"], "target": 0, "mode": ACCELERATING}
    elif "target" in log:
        commands = {"acceleration": 0, "target": log["target"], "mode": POSITIONING}
    details = {"rate": float(log["rate"][0])} if "rate" in log else {}
    return Converted({column.name: log[column.name] for column in STATE}, commands, details)


LOGS = LogFormat((*STATE, *OTHERS), convert, joints=("arm", "pendulum"))


class Derived(BaseModel, allow_inf_nan=False):
    viscous_friction: float = Field(alias="viscous_friction_N_m_s")
    coulomb_friction: float = Field(alias="coulomb_friction_N_m")
    inertia: float | None = Field(None, alias="inertia_measured_kg_m2")  # about the hinge


def params_from_sysid(content: Any, prior: Params, path: Path) -> Params | None:
    """`prior` with the friction and the inertia that the file measured, if it is such a file."""
    if not (isinstance(content, dict) and isinstance(content.get("pendulum"), dict)):
        return None
    derived = validated(Derived, content["pendulum"].get("derived"), f"{path}: pendulum.derived")
    values = derived.model_dump(exclude_none=True)
    if "inertia" in values:
        values["inertia"] -= prior["mass"] * prior["com"] ** 2
    source = f"measured in {path.name}"
    changes = {name: {"value": v, "range": (v, v), "source": source} for name, v in values.items()}
    return prior.replacing(changes).model_copy(update={"made_from": [path.name]})
