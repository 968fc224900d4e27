"""What a rig gets for the fields that it leaves out."""

from collections.abc import Mapping, Sequence

import numpy as np

from sim2real.core.figures import Figure, Line
from sim2real.core.signals import Array, Signals
from sim2real.rig.belief import Belief
from sim2real.rig.mjcf import velocity_names
from sim2real.rig.terms import Score, Sensor
from sim2real.rig.topics import Joints, Named, Topic
from sim2real.rig.world import World

MOST_FIGURES = 12
SURVIVAL = {"survived": Score(lambda world: ~world.failed, good=(0.9, 1), phrase="it survived")}


def observe_everything(belief: Belief) -> Signals:
    """Every reading but the time, and the last action."""
    readings = {name: values for name, values in belief.readings.items() if name != "time"}
    return readings | {f"action_{name}": values for name, values in belief.action.items()}


def joint_state(world: World, coordinates: Sequence[str]) -> Signals:
    """Each entry of `qpos` and of `qvel`. Joints that a scene or `build` adds are left out."""
    positions = zip(coordinates, world.batch.qpos.T.copy(), strict=False)
    velocities = zip(velocity_names(coordinates), world.batch.qvel.T.copy(), strict=False)
    return dict((*positions, *velocities))


def truth_topic(rig: str, coordinates: Sequence[str]) -> Topic:
    if any(name.endswith(".qw") for name in coordinates):
        return Named(f"/{rig}/truth", (*coordinates, *velocity_names(coordinates)))
    return Joints.of(f"/{rig}/truth", coordinates)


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
