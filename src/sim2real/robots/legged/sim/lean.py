"""The model that a legged robot trains on: all that walking needs, and nothing else."""

from collections.abc import Collection

import mujoco


def make_lean(spec: mujoco.MjSpec, floor: str, feet: Collection[str], step: float) -> None:
    """Only the feet collide, and only with the ground.

    Args:
        spec: The robot's model.
        floor: The name of the floor's geom.
        feet: Those of the feet's geoms.
        step: The longest timestep that the servos allow, in s.
    """
    option = spec.option
    option.timestep = max(option.timestep, step)
    option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.cone, option.impratio = mujoco.mjtCone.mjCONE_PYRAMIDAL, 1
    option.noslip_iterations = 0
    spec.visual.global_.bvactive = 0
    ground = {geom.name for geom in spec.worldbody.geoms if geom.contype or geom.conaffinity}
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = geom.name in feet, geom.name in {floor, *ground}
        geom.condim = 3
    for pair in spec.pairs:
        pair.condim = 3
        if not {pair.geomname1, pair.geomname2} <= {floor, *feet}:
            spec.delete(pair)
    for element in *spec.sensors, *spec.lights, *spec.cameras:
        spec.delete(element)
