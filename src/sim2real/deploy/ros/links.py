"""A rig's MuJoCo model as ROS sees a robot: a tree of links, with one joint between each two."""

from dataclasses import dataclass, field
from typing import Literal

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from sim2real.core.signals import Array
from sim2real.sim.pictures.scene import travelling_body

BASE = "base_link"
HINGE, SLIDE = mujoco.mjtJoint.mjJNT_HINGE.value, mujoco.mjtJoint.mjJNT_SLIDE.value


@dataclass(frozen=True)
class Pose:
    position: Array = field(default_factory=lambda: np.zeros(3))  # m
    rotation: Rotation = field(default_factory=Rotation.identity)

    @classmethod
    def of(cls, position: ArrayLike, quaternion: ArrayLike) -> "Pose":
        """From MuJoCo's w, x, y, z."""
        return cls(np.array(position), Rotation.from_quat(quaternion, scalar_first=True))

    def then(self, other: "Pose") -> "Pose":
        """`other`, given in this pose's frame, in the frame that this one is given in."""
        position = self.position + self.rotation.apply(other.position)
        return Pose(position, self.rotation * other.rotation)

    def inverse(self) -> "Pose":
        return Pose(-self.rotation.inv().apply(self.position), self.rotation.inv())


@dataclass(frozen=True)
class UrdfJoint:
    name: str
    kind: Literal["hinge", "slide"]
    axis: Array
    range: tuple[float, float] | None
    rest: float  # its position in the model's initial pose

    def motion(self, position: float) -> Pose:
        if self.kind == "slide":
            return Pose(position * self.axis)
        return Pose(rotation=Rotation.from_rotvec(position * self.axis))


@dataclass(frozen=True)
class UrdfLink:
    """Its `origin` is in its parent's frame, with its joint at 0. With no joint it is fixed."""

    name: str
    parent: str | None
    origin: Pose = field(default_factory=Pose)
    joint: UrdfJoint | None = None
    shapes: list[tuple[int, Pose]] = field(default_factory=list)  # the model's geoms


def links_of(model: mujoco.MjModel) -> list[UrdfLink]:
    """Parents come first. The root is the mobile base, or else the floor itself.

    Each named site becomes a link, for a sensor's frame.
    """
    root = travelling_body(model) or 0
    names = [model.body(body).name or f"body{body}" for body in range(model.nbody)]
    names[root] = names[root] if BASE in names else BASE
    links = [UrdfLink(names[root], None)]
    placed = {root: (links[0], Pose())}  # each body's link, and the body's pose in it
    for body in range(root + 1, model.nbody):
        if (parent := model.body_parentid[body]) in placed:
            above, pose = placed[parent]
            pose = pose.then(Pose.of(model.body_pos[body], model.body_quat[body]))
            chain, inside = _chain(model, body, names[body], above.name, pose)
            links += chain
            placed[body] = chain[-1], inside
    for geom in range(model.ngeom):
        if (body := model.geom_bodyid[geom]) in placed:
            link, inside = placed[body]
            pose = Pose.of(model.geom_pos[geom], model.geom_quat[geom])
            link.shapes.append((geom, inside.then(pose)))
    for site in map(model.site, range(model.nsite)):
        if site.name and site.name not in names and site.bodyid[0] in placed:
            link, inside = placed[site.bodyid[0]]
            links.append(UrdfLink(site.name, link.name, inside.then(Pose.of(site.pos, site.quat))))
    return links


def _chain(
    model: mujoco.MjModel, body: int, name: str, parent: str, pose: Pose
) -> tuple[list[UrdfLink], Pose]:
    """A link at the anchor of each of a body's joints, and the body's pose in the last of them."""
    indices = np.flatnonzero((model.jnt_bodyid == body) & np.isin(model.jnt_type, (HINGE, SLIDE)))
    chain = []
    for own in map(model.joint, indices):
        joint = UrdfJoint(
            name=own.name,
            kind="hinge" if own.type[0] == HINGE else "slide",
            axis=own.axis.copy(),
            range=(float(own.range[0]), float(own.range[1])) if own.limited[0] else None,
            rest=float(own.qpos0[0]),
        )
        origin = pose.then(Pose(own.pos.copy())).then(joint.motion(-joint.rest))
        is_last = own.id == indices[-1]
        chain.append(UrdfLink(name if is_last else f"{name}_{own.name}", parent, origin, joint))
        parent, pose = chain[-1].name, Pose(-own.pos)
    return (chain, pose) if chain else ([UrdfLink(name, parent, pose)], Pose())
