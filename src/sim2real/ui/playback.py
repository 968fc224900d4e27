"""One run to show, from a policy or from a bag."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Self

import mujoco
import numpy as np

from sim2real.control.policy import Policy
from sim2real.core.errors import notify
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.data.bags.recording import Recording
from sim2real.identify.fitting import fitting_of
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario
from sim2real.sim.loop import Simulation
from sim2real.sim.pictures.rendering import Renderer
from sim2real.sim.pictures.scene import Scene
from sim2real.sim.plant import Plant


@dataclass(frozen=True)
class Playback:
    scene: Scene
    seconds: Array
    qpos: Array  # sample × coordinate

    @classmethod
    def of_policy(cls, rig: Rig, policy: Policy, params: Params, scenario: Scenario) -> Self:
        simulation = Simulation(rig, params, policy.settings, 1, scenario, scored=False)
        world, seconds, qpos = simulation.world, [], []
        for _ in simulation.play(policy):
            seconds.append(world.time[0])
            qpos.append(world.batch.qpos[0].copy())
        return cls(Scene(rig, world), np.array(seconds), np.array(qpos))

    @classmethod
    def of_recording(cls, recording: Recording, params: Params, course: str | None) -> Self:
        """From a simulator's truth, or else from what a real rig's readings tell."""
        rig, word = recording.rig, recording.rig.courses.word
        course = course or recording.course
        if rig.courses.names and not course:
            course = rig.courses.default
            notify(f"{recording.path} does not name its {word}; drawing {course}. See --course")
        plant = Plant(
            rig, params, rig.settings(params), 1, Scenario(randomise=False, course=course)
        )
        plant.reset()
        if rig.topics.truth in recording:
            truth = recording[rig.topics.truth]
            motion = {"time": truth.seconds, **truth.signals}
        else:
            motion = fitting_of(rig).motion(recording, params, plant.truth())
        scene = Scene(rig, plant.world)
        return cls(scene, motion["time"], _joint_paths(scene, rig.coordinates, motion))

    def poses(self, rate: float, seconds: float | None) -> Iterator[float]:
        """Put the scene in each frame's state in turn, and yield the frame's time."""
        for time in np.arange(0, min(self.seconds[-1], seconds or np.inf) + 1e-9, 1 / rate):
            self.scene.pose(np.array([np.interp(time, self.seconds, q) for q in self.qpos.T]))
            yield float(time)

    def frames(
        self, size: tuple[int, int], rate: float, seconds: float | None = None
    ) -> Iterator[tuple[float, Array]]:
        with closing(Renderer(self.scene.model, *size)) as renderer:
            for time in self.poses(rate, seconds):
                yield time, renderer.picture(self.scene.data, self.scene.camera)


def _joint_paths(scene: Scene, coordinates: list[str], motion: Signals) -> Array:
    """A coordinate that `motion` does not name stays where it starts."""
    qpos = np.tile(scene.data.qpos, (len(motion["time"]), 1))
    for index, name in enumerate(coordinates):
        qpos[:, index] = motion.get(name, qpos[:, index])
    # An angle that a topic wraps would spin backwards between two samples.
    hinges = scene.model.jnt_qposadr[scene.model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE.value]
    qpos[:, hinges] = np.unwrap(qpos[:, hinges], axis=0)
    return np.asfortranarray(qpos)  # each coordinate is looked up by itself
