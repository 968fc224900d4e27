"""Which fields of a model decide the friction between the feet and the floor."""

from collections.abc import Collection

import mujoco


def frictions_at(
    model: mujoco.MjModel, floor: str, soles: Collection[str]
) -> dict[str, tuple[str, float]]:
    """By each field's path, the parameter that sets it and what that is to be multiplied by.

    A contact takes its explicit pair's friction, or that of the geom with the higher priority, or
    the larger of the two. So all of them are set.

    Args:
        model: In which every geom and pair has a name.
        floor, soles: The names of geoms.
    """
    fields = {}
    elements = [("geom", model.geom(name), 1) for name in (floor, *soles)]
    for pair in map(model.pair, range(model.npair)):
        names = {model.geom(geom).name for geom in (*pair.geom1, *pair.geom2)}
        if floor in names and names.intersection(soles):
            elements.append(("pair", pair, 2))
    for kind, element, sliding in elements:  # after sliding come spinning and rolling
        for index, own in enumerate(element.friction.tolist()):
            setting = ("floor.friction", 1.0) if index < sliding else ("floor.spin_friction", own)
            fields[f"{kind}/{element.name}/friction/{index}"] = setting
    return fields
