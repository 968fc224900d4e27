"""What a rig gets for the fields that it leaves out."""

from collections.abc import Mapping, Sequence

import numpy as np

from sim2real.core.figures import Figure, Line
from sim2real.core.signals import Array, Signals
from sim2real.rig.belief import Belief
from sim2real.rig.terms import Score, Sensor
from sim2real.rig.topics import Joints, Named, Topic
from sim2real.rig.world import World

MOST_FIGURES = 12


def observe_everything(belief: Belief) -> Signals:
    """Every reading but the time, and the last action."""
    readings = {name: values for name, values in belief.readings.items() if name != "time"}
    return readings | {f"action_{name}": values for name, values in belief.action.items()}


def survival() -> dict[str, Score]:
    return {"survived": Score(lambda world: ~world.failed, good=(0.9, 1), phrase="it survived")}


def joint_state(world: World, coordinates: Sequence[str]) -> Signals:
    """Each entry of `qpos`, and where all joints are hinges or slides each `JOINT_speed`."""
    state = dict(zip(coordinates, world.batch.qpos.T.copy(), strict=False))
    if _all_simple(coordinates):
        state |= zip(
            [f"{name}_speed" for name in coordinates], world.batch.qvel.T.copy(), strict=False
        )
    return state


def truth_topic(rig: str, coordinates: Sequence[str]) -> Topic:
    if _all_simple(coordinates):
        return Joints.of(f"/{rig}/truth", coordinates)
    return Named(f"/{rig}/truth", tuple(coordinates))


def pose_from(
    world: World, rows: Array, raw: Signals, sensors: Mapping[str, Sensor], joints: Sequence[str]
) -> None:
    """A reading sets the joint that is its source, or that it is named after."""
    for name, sensor in sensors.items():
        if name not in raw:
            continue
        joint, _, quantity = str(sensor.source).rpartition(".")
        if quantity in ("position", "velocity"):
            is_speed = quantity == "velocity" or bool(sensor.over)
        else:
            joint, is_speed = name.removesuffix("_speed"), name.endswith("_speed")
        if joint in joints:
            (world.velocity(joint) if is_speed else world.position(joint))[rows] = raw[name]


def figures(traces: Sequence[Signals], course: str | None) -> list[Figure]:
    """Each part of the true state that moves, against time."""
    moving = [name for name in traces[0] if any(np.ptp(trace[name]) > 1e-9 for trace in traces)]
    names = [name for name in moving if name != "time"][:MOST_FIGURES]
    return [
        Figure(name, "s", "SI units", [Line("", trace["time"], trace[name]) for trace in traces])
        for name in names
    ]


def _all_simple(coordinates: Sequence[str]) -> bool:
    return not any(name.endswith(".qw") for name in coordinates)
