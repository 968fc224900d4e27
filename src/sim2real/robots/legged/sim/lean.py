"""The model that a legged robot trains on: all that walking needs, and nothing else."""

from collections.abc import Collection

import mujoco

LONGEST_STEP = 1 / 150  # s
TOLERANCE = 1e-3  # of the solver


def make_lean(
    spec: mujoco.MjSpec, base: str, soles: Collection[str], step: float, read: Collection[str]
) -> None:
    """Only the feet collide, and not with each other.

    The feet keep the maker's law of friction, which decides how far a step carries the robot.

    Args:
        spec: The robot's model, in which every geom has a name.
        base: The name of the body that carries the whole robot.
        soles: Those of the feet's geoms.
        step: The longest timestep that the servos allow, in s.
        read: The names of the model's sensors that are to be kept.
    """
    option = spec.option
    # A contact that is to settle in less than two steps would be softened.
    settling = [each.solref[0] for each in (*map(spec.geom, soles), *spec.pairs)]
    longest = min(LONGEST_STEP, step, *(seconds / 2 for seconds in settling if seconds > 0))
    option.timestep = max(option.timestep, longest)
    option.tolerance = max(option.tolerance, TOLERANCE)
    option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.noslip_iterations = 0
    spec.visual.global_.bvactive = 0
    own = {geom.name for geom in spec.body(base).find_all("geom")}
    for geom in spec.geoms:
        if geom.name in own:
            geom.contype, geom.conaffinity = geom.name in soles, 0
        elif geom.contype or geom.conaffinity:
            geom.conaffinity |= 1
    for pair in spec.pairs:
        ours = own & {pair.geomname1, pair.geomname2}
        if len(ours) == 2 or ours.difference(soles):
            spec.delete(pair)
    unread = [sensor for sensor in spec.sensors if sensor.name not in read]
    for element in *unread, *spec.lights, *spec.cameras:
        spec.delete(element)
