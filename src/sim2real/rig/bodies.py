"""Where bodies and sites are in each world, and how they move."""

import copy
from dataclasses import dataclass
from typing import Literal

import mujoco
import numpy as np
from mujoco.batch import Batch

from sim2real.core.errors import UserError
from sim2real.core.signals import Array

# The fields of the model that forward kinematics reads, and that may differ between worlds.
GEOMETRY = ("qpos0", "body_pos", "body_quat", "jnt_pos", "jnt_axis", "site_pos", "site_quat")


@dataclass(frozen=True)
class Frame:
    """A body's or a site's frame in each world. Vectors are world × 3, along the world's axes.

    Attributes:
        position: Of its origin, in m.
        rotation: World × 3 × 3. The columns are its own x, y and z axes.
        velocity: Of its origin, in m/s.
        angular_velocity: In rad/s.
    """

    position: Array
    rotation: Array
    velocity: Array
    angular_velocity: Array

    def local(self, vectors: Array) -> Array:
        """One vector, or one for each world, expressed along this frame's own axes.

        `frame.local(frame.velocity)[:, 0]` is the forward speed, and `frame.local([0, 0, -1])` the
        direction of gravity as the body feels it.
        """
        return np.einsum("...ij,...i->...j", self.rotation, vectors)


class Kinematics:
    """Forward kinematics of a batch, computed again only when its state has changed.

    MuJoCo's own positions are a step old after a step. Bringing them up to date in the batch itself
    would spoil its force sensors and repeat its collision detection, so a second batch does it.
    """

    def __init__(self, batch: Batch) -> None:
        model, off = copy.copy(batch.model), mujoco.mjtDisableBit
        model.opt.disableflags |= off.mjDSBL_CONSTRAINT.value | off.mjDSBL_SENSOR.value
        self._source, self._batch = batch, Batch(model, batch.nsim, batch.nthread)
        for name in "xpos", "xmat", "site_xpos", "site_xmat", "cvel", "subtree_com":
            self._batch.bind(name)
        self._inputs: dict[str, Array] = {}  # as they were at the last computation

    def frame(self, kind: Literal["body", "site"], name: str) -> Frame:
        batch = self._batch
        try:
            element = getattr(batch.model, kind)(name)
        except KeyError as error:
            raise UserError(f"the model has no {kind} {name!r}. {error.args[0]}") from None
        self._update()
        body, prefix = (element.id, "") if kind == "body" else (element.bodyid[0], "site_")
        position, rotation = (getattr(batch, prefix + x)[:, element.id] for x in ("xpos", "xmat"))
        # MuJoCo gives a body's velocity at the centre of mass of its whole tree.
        angular, linear = np.hsplit(batch.cvel[:, body].copy(), 2)
        lever = position - batch.subtree_com[:, batch.model.body_rootid[body]]
        velocity = linear + np.cross(angular, lever)
        return Frame(position.copy(), rotation.reshape(-1, 3, 3).copy(), velocity, angular)

    def _update(self) -> None:
        varying = {name: self._source.expanded(name) for name in GEOMETRY}
        varying = {name: values for name, values in varying.items() if values is not None}
        inputs = varying | {"state": self._source.state}
        if all(
            np.array_equal(values, self._inputs.get(name, ())) for name, values in inputs.items()
        ):
            return
        self._inputs = {name: values.copy() for name, values in inputs.items()}
        for name, values in varying.items():
            self._batch.expand(name)[:] = values
        self._batch.state[:] = self._source.state
        self._batch.forward(stage=mujoco.mjtStage.mjSTAGE_VEL.value)
