"""The gaps between a robot's links, and between them and the table, in any pose."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from pathlib import Path

import mujoco
import numpy as np

from sim2real.core.errors import notify
from sim2real.core.signals import Array
from sim2real.rig.mjcf import compiled, read_spec
from sim2real.robots.jointed.guard.distances import Geometry, measure_each
from sim2real.robots.jointed.guard.shapes import PLANET, Shape, shapes_of, stick, table_at
from sim2real.robots.jointed.joints import HINGE, SLIDE, Joint, descendants
from sim2real.robots.jointed.linkage import Linkages

CLEARANCE = 0.005  # m that shapes must keep between them
SAMPLES, ALWAYS = 1000, 0.9  # random poses, and the fraction of them that shows a fit by design
LINKAGE_SAMPLES = 60
NEAR = 0.12  # of the robot's reach


class Collisions:
    """A mesh counts as its convex hull. Links that a joint joins are left to its limits.

    Args:
        joints: Those that a pose gives the positions of, as the model counts them.
        table: Its height in the model (m), if there is one.
        grippers: Joints whose fingers are meant to meet.

    Attributes:
        names: Every hinge and slide. `geometry` takes their angles from the model's own pose.
        shapes: The robot's and its fixed surroundings', the table first.
        geometry: With only the pairs of shapes that can meet.
        clearances: The gap that each such pair must keep, in m.
        is_table: Whether each such pair is of a link and the table.
        levers: About the most that a unit of each angle changes a gap, in m.
        reach: How far the moving links extend in the model's own pose, in m.
        has_shapes: If the model has none, each link is taken for a thin stick.
    """

    def __init__(
        self,
        path: Path,
        joints: Sequence[Joint],
        table: float | None,
        grippers: Collection[str] = (),
    ) -> None:
        self._model, solid = _solid_model(path)
        model, self._joints = self._model, joints
        mujoco.mj_kinematics(model, data := mujoco.MjData(model))
        self._ids = np.flatnonzero(np.isin(model.jnt_type, (HINGE, SLIDE)))
        self.names = [model.joint(each).name for each in self._ids]
        self.shapes = self._find_shapes(data, solid, table)
        self._offsets, self._slopes = self._fit_linkages()
        self.geometry = self._geometry(data, grippers)
        self._keep_what_can_meet(self._samples(SAMPLES, 1.06))

    def angles(self, poses: Array) -> Array:
        """Of every hinge and slide, from the model's own pose. Each row is a pose."""
        return self._offsets + poses @ self._slopes

    def gaps(self, poses: Array, cutoff: float) -> tuple[Array, Array]:
        """As pose × pair, infinite beyond `cutoff` (m), and their derivatives by each angle."""
        gaps = np.empty((len(poses), len(self.geometry.pairs)))
        slopes = np.zeros((*gaps.shape, len(self.names)))
        cutoffs = np.full(gaps.shape[1], cutoff)
        measure_each(self.geometry, self.angles(poses), cutoffs, gaps, slopes)
        return gaps, slopes

    def intrusions(self, poses: Array) -> Array:
        """By how much (m) each pair lacks its clearance, as pose × pair. 0 where it is free."""
        return np.maximum(self.clearances - self.gaps(poses, CLEARANCE)[0], 0)

    def spare_room(self, poses: Array, uncertainties: Mapping[str, float]) -> Array:
        """Each pair's gap beyond its clearance, if the named joints may be off by so much."""
        cutoff = CLEARANCE + self.reach * sum(uncertainties.values()) / 2
        gaps, slopes = self.gaps(poses, cutoff)
        margins = np.abs(slopes) @ [uncertainties.get(name, 0.0) for name in self.names]
        return np.minimum(gaps - margins, cutoff) - self.clearances

    def describe(self, pair: int) -> str:
        return " and ".join(self._name(self.shapes[each]) for each in self.geometry.pairs[pair])

    def _name(self, shape: Shape) -> str:
        if shape.radius == PLANET:
            return "the table"
        return self._model.body(shape.body).name if shape.body else "the base"

    def _find_shapes(
        self, data: mujoco.MjData, solid: list[int], table: float | None
    ) -> list[Shape]:
        """The robot's and its fixed surroundings'. Loose things are there to be touched."""
        model = self._model
        roots = model.body_rootid[[model.joint(joint.name).bodyid[0] for joint in self._joints]]
        is_link = np.isin(model.body_rootid, roots) & (model.body_weldid > 0)
        is_free = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value
        floats = is_link[model.jnt_bodyid[is_free]].any()
        is_fixed = (model.body_weldid == 0) & (model.body_mocapid < 0) & ~floats
        links = shapes_of(model, data, [g for g in solid if is_link[model.geom_bodyid[g]]])
        self.has_shapes = bool(links)
        links = links or [stick(model, data, int(body)) for body in np.flatnonzero(is_link)]
        points = np.vstack([shape.points for shape in links])
        self.reach = float(np.linalg.norm(np.ptp(points, axis=0)) + 2 * links[0].radius)
        fixed = shapes_of(model, data, [g for g in solid if is_fixed[model.geom_bodyid[g]]])
        if table is None or floats:
            return [*(each for each in fixed if each.radius != PLANET), *links]  # nor a floor
        if max(each.centre[2] for each in links if each.body == links[0].body) < table + 1e-6:
            notify(
                f"the robot's first link is not above its table, at {table:g} m, so there is "
                "taken to be none. In rig.py, give `table` its true height, or None"
            )
            return [*fixed, *links]
        return [table_at(table), *fixed, *links]

    def _samples(self, count: int, span: float) -> Array:
        """Many have a joint at an end of that fraction of its range, where links come nearest."""
        low, high = np.transpose([joint.span(span) for joint in self._joints])
        shares = np.random.default_rng(0).uniform(-0.2, 1.2, (count, len(low)))
        return low + np.clip(shares, 0, 1) * (high - low)

    def _geometry(self, data: mujoco.MjData, grippers: Collection[str]) -> Geometry:
        model, shapes, ids = self._model, self.shapes, self._ids
        moved = [descendants(model, body) for body in model.jnt_bodyid[ids]]
        moves = np.array([[body in each for each in moved] for body in range(model.nbody)])
        carried = moves[[shape.body for shape in shapes]]  # shape × joint
        coupling = np.diag(~self._slopes.any(axis=0)).astype(float)
        coupling[:, [self.names.index(joint.name) for joint in self._joints]] = self._slopes.T
        steered = [self.names.index(j.name) for j in self._joints if j.name not in grippers]
        is_steered = coupling[:, steered].any(axis=1)
        pairs = [
            (a, b)
            for a, b in combinations(range(len(shapes)), 2)
            if ((carried[a] != carried[b]) & is_steered).any()
            and not self._are_joined(shapes[a].body, shapes[b].body)
        ]
        first, second = np.array(pairs, int).reshape(-1, 2).T
        ends = np.cumsum([len(shape.points) for shape in shapes])
        above = moves[model.jnt_bodyid[ids]] & (ids < ids[:, None])
        return Geometry(
            screws=np.column_stack([data.xaxis, data.xanchor, model.jnt_type == SLIDE])[ids],
            parents=np.array([*map(_last, above)]),
            coupling=coupling,
            points=np.vstack([shape.points for shape in shapes]),
            shapes=np.column_stack([[*map(_last, carried)], [0, *ends[:-1]], ends]),
            balls=np.array([[*shape.centre, shape.bound, shape.radius] for shape in shapes]),
            pairs=np.column_stack([first, second]),
            sides=carried[first].astype(float) - carried[second],
        )

    def _fit_linkages(self) -> tuple[Array, Array]:
        """Offsets and slopes for `angles`. What a linkage moves is taken to move in proportion."""
        model, poses = self._model, self._samples(LINKAGE_SAMPLES, 0.7)
        driven = [model.joint(joint.name).qposadr[0] for joint in self._joints]
        qpos = np.tile(model.qpos0, (len(poses), 1))
        qpos[:, driven] = poses
        qpos = Linkages(model).completed(qpos)
        angles = (qpos - model.qpos0)[:, model.jnt_qposadr[self._ids]]
        terms = np.column_stack([np.ones(len(poses)), qpos[:, driven]])
        fitted = np.linalg.lstsq(terms, angles)[0].round(7)
        return fitted[0], fitted[1:]

    def _are_joined(self, first: int, second: int) -> bool:
        """By a joint, as MuJoCo has it, or by a loop's constraint, or by an <exclude>."""
        model = self._model
        low, high = sorted(model.body_weldid[[first, second]])
        loops = np.isin(model.eq_type, (mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD))
        ends = np.column_stack([model.eq_obj1id, model.eq_obj2id])[loops]
        by_site = model.eq_objtype[loops] == mujoco.mjtObj.mjOBJ_SITE.value
        ends[by_site] = model.site_bodyid[ends[by_site]]
        links = [sorted(each) for each in model.body_weldid[ends].tolist()]
        is_child = low == model.body_weldid[model.body_parentid[high]]
        is_excluded = (min(first, second) << 16) + max(first, second) in model.exclude_signature
        return bool(low and (is_child or [low, high] in links)) or (first > 0 and is_excluded)

    def _keep_what_can_meet(self, poses: Array) -> None:
        """Shapes that nearly always overlap are ignored. Those always close must only not touch."""
        model, geometry = self._model, self.geometry
        gaps, slopes = self.gaps(poses, NEAR * self.reach + CLEARANCE)
        self.levers = np.abs(slopes).max(axis=(0, 1), initial=0)
        # The more joints lie between two shapes, the more the samples may have missed.
        missed = 2 * NEAR * self.reach * SAMPLES ** (-1 / np.abs(geometry.sides).sum(axis=1))
        is_kept = (gaps.min(axis=0) < CLEARANCE + missed) & (np.mean(gaps < 0, axis=0) < ALWAYS)
        # A link that touches the base in the model's own pose is mounted there.
        own = [[joint.home for joint in self._joints]]
        for pair in np.flatnonzero(self.gaps(np.array(own), CLEARANCE)[0] < CLEARANCE):
            base, link = (self.shapes[each] for each in geometry.pairs[pair])
            carrier = model.body_weldid[model.body_parentid[model.body_weldid[link.body]]]
            is_kept[pair] &= base.radius == PLANET or carrier != model.body_weldid[base.body]
        is_close = np.mean(gaps < CLEARANCE, axis=0) >= ALWAYS
        self.clearances = np.where(is_close, 0, CLEARANCE)[is_kept]
        self.geometry = geometry._replace(
            pairs=geometry.pairs[is_kept], sides=geometry.sides[is_kept]
        )
        self.is_table = geometry.balls[geometry.pairs[is_kept, 0], 4] == PLANET


def _solid_model(path: Path) -> tuple[mujoco.MjModel, list[int]]:
    """With its solid geoms. A body that has none, as the SO-101's base, gets its visual ones."""
    spec = read_spec(path)
    solid: list[mujoco.MjsGeom] = []
    for body in spec.bodies:
        solid += [each for each in body.geoms if each.contype or each.conaffinity] or body.geoms
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0  # or MuJoCo would take seconds over the meshes' hulls
    spec.compiler.discardvisual = False
    return compiled(spec, path), [geom.id for geom in solid]


def _last(flags: Array) -> int:
    return int(max(np.flatnonzero(flags), default=-1))
