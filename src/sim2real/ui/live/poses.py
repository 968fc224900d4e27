"""Where a running rig's bodies are, as well as that is known."""

import cmath
from dataclasses import replace

import mujoco
import numpy as np

from sim2real.core.signals import Array, Sample, sample_at, select
from sim2real.data.bags.recording import Series
from sim2real.deploy.graph.dead_reckoning import DeadReckoning
from sim2real.rig.mobile import Mobile
from sim2real.rig.scenario import Scenario
from sim2real.rig.settings import Settings
from sim2real.rig.topics import NANOSECONDS
from sim2real.rig.travelling import Travelling
from sim2real.sim.pictures.scene import Scene, travelling_body
from sim2real.sim.plant import Plant
from sim2real.ui.live.history import History

MEASURED = "As the readings show it"


class PoseTracker:
    """From the simulator's truth if there is one, and else from the readings.

    Args:
        simulated: The scenario of the simulator that the readings are from; None for a real rig.

    Attributes:
        bodies: Those of `scene.model` to draw.
        basis: For the user: how far the picture can be trusted.
    """

    def __init__(self, history: History, settings: Settings, simulated: Scenario | None) -> None:
        self._history, rig = history, history.rig
        scenario = simulated or Scenario(randomise=False, course=rig.courses.default)
        plant = Plant(rig, history.params, settings, 1, scenario, scored=False)
        plant.reset()
        self._world = plant.world
        # Nothing tells what surrounds a real rig, and a course's scenery would be misleading.
        is_bare = not simulated and bool(rig.courses.names)
        self.scene = Scene(replace(rig, dress=None) if is_bare else rig, plant.world)
        model = self.scene.model
        self.bodies = [b for b in range(model.nbody) if not is_bare or model.body_mocapid[b] < 0]
        self.traveller = travelling_body(model)

        self._mobile = None if simulated else rig.feature(Mobile)
        self._reckoning = DeadReckoning()
        travelling = None if simulated else rig.feature(Travelling)  # type: ignore[type-abstract]
        self._odometer = travelling and travelling.make_odometer(history.params)
        self._base: Sample = {}  # by the odometer
        self._counted_to = -1  # the stamp of the last reading that it has had
        if simulated:
            self.basis = "The simulator's true state"
        elif self._mobile:
            self.basis = "Estimated from the commands, so it drifts"
        elif self._odometer:
            self.basis = "As the readings show it. Its path is estimated, so it drifts"
        else:
            self.basis = MEASURED

    def poses(self) -> tuple[Array, Array]:
        """Each body's position (m) and quaternion (w, x, y, z), at the newest reading."""
        history, data = self._history, self.scene.data
        if raw := history.published(history.rig.topics.raw, history.newest - 1):
            self.scene.pose(self._joints(raw))
            if self._mobile and np.isfinite(raw.signals.get("x", [np.nan])[-1]):  # it is tracked
                self._mobile, self._reckoning, self.basis = None, DeadReckoning(), MEASURED
            if self._mobile:
                self._reckon(self._mobile, raw)
        positions, quaternions = data.xpos.copy(), data.xquat.copy()
        base = self._reckoning
        for body in np.flatnonzero(self.scene.model.body_rootid == self.traveller):
            moved = complex(base.x, base.y) + complex(*positions[body, :2]) * cmath.exp(
                1j * base.yaw
            )
            positions[body, :2] = moved.real, moved.imag
            mujoco.mju_mulQuat(quaternions[body], np.array(base.quaternion), data.xquat[body])
        return positions, quaternions

    def _joints(self, raw: Series) -> Array:
        """A joint whose reading is not a number stays where it was."""
        history, rig = self._history, self._history.rig
        rig.place(self._world, np.arange(1), select(raw.signals, slice(-1, None)))
        qpos = self._world.batch.qpos[0].copy()
        # The newest reading's own truth may still be on its way.
        truth = history.actual(rig.topics.truth, history.newest - NANOSECONDS)
        state = sample_at(truth.signals, -1) if truth else self._estimated_base()
        for index, name in enumerate(rig.coordinates):
            qpos[index] = state.get(name, qpos[index])
        return np.where(np.isfinite(qpos), qpos, self.scene.data.qpos[: len(qpos)])

    def _estimated_base(self) -> Sample:
        history, odometer = self._history, self._odometer
        if odometer and (raw := history.published(history.rig.topics.raw, self._counted_to)):
            for index in range(len(raw.stamps)):
                self._base |= odometer(sample_at(raw.signals, index))
            self._counted_to = int(raw.stamps[-1])
        return self._base

    def _reckon(self, mobile: Mobile, raw: Series) -> None:
        history = self._history
        if not (commands := history.actual(history.rig.topics.command, self._reckoning.stamp)):
            return
        readings = sample_at(history.rig.readings(raw.signals, history.params), -1)
        for index, stamp in enumerate(commands.stamps.tolist()):
            motion = mobile.motion_of(sample_at(commands.signals, index), readings, history.params)
            self._reckoning.advance(stamp, motion)
