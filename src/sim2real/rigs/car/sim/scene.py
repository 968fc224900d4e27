"""The car's course, for the eye: in the 3D scene, and as a map."""

from collections.abc import Sequence

import mujoco
import numpy as np

from sim2real import Figure, Line, Signals, World
from sim2real.rigs.car.sim.course import load_course
from sim2real.rigs.car.sim.ground import BOX_HEIGHT, Ground

BLACK = [0.06, 0.06, 0.07, 1]


def dress(spec: mujoco.MjSpec, world: World) -> None:
    course, tape_width = world.part(Ground).courses[0], world.values["tape_width"][0]
    for x0, y0, x1, y1 in course.tape:
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=[np.hypot(x1 - x0, y1 - y0) / 2 + tape_width / 4, tape_width / 2, 0.0005],
            pos=[(x0 + x1) / 2, (y0 + y1) / 2, 0],
            quat=_about_z(np.arctan2(y1 - y0, x1 - x0)),
            rgba=BLACK,
        )
    for index in range(world.model.nmocap):
        body = spec.body(f"box{index}")
        body.pos, body.quat = world.batch.mocap_pos[0, index], world.batch.mocap_quat[0, index]
        body.geoms[0].size = [*world.field(f"geom/box{index}/size")[0, :2], BOX_HEIGHT / 2]


def figures(traces: Sequence[Signals], course: str | None) -> list[Figure]:
    lines = []
    if course:
        laid = load_course(course)
        strips = np.pad(laid.tape, ((0, 0), (0, 2)), constant_values=np.nan).reshape(-1, 2)
        lines.append(Line("tape", strips[:, 0], strips[:, 1], "k-", 3))
        for x, y, yaw, width in laid.boxes:
            corners = complex(x, y) + width / 2 * np.exp(1j * yaw) * (1 + 1j) * 1j ** np.arange(5)
            lines.append(Line("", corners.real, corners.imag, "C5-", 2))
    for index, trace in enumerate(traces):
        lines.append(Line("" if index else "the car's centre", trace["x"], trace["y"], "C1-"))
    return [Figure(course or "path", "x (m)", "y (m)", lines, to_scale=True)]


def _about_z(angle: float) -> list[float]:
    return [np.cos(angle / 2), 0, 0, np.sin(angle / 2)]
