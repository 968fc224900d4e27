"""One run to show, from a policy or from a bag."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import mujoco
import numpy as np

from sim2real.control.policy import Policy
from sim2real.core.errors import notify
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, gather, sample_at
from sim2real.data.bags.recording import Recording
from sim2real.identify.fitting import fitting_of
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario
from sim2real.rig.topics import points_among
from sim2real.rig.travelling import Travelling
from sim2real.rig.world import World
from sim2real.sim.loop import Simulation
from sim2real.sim.pictures.rendering import Renderer
from sim2real.sim.pictures.scene import Scene
from sim2real.sim.plant import Plant

GOAL_COLOUR = (0.09, 0.63, 0.27, 0.8)
# Times the model's extent. A goal in space is a ball, and one on the floor a disc with a pole.
BALL, DISC, POLE = 0.025, 0.035, 0.25


@dataclass(frozen=True)
class Playback:
    scene: Scene
    seconds: Array
    qpos: Array  # sample × coordinate
    goals: Signals  # at each sample

    @classmethod
    def of_policy(cls, rig: Rig, policy: Policy, params: Params, scenario: Scenario) -> Self:
        simulation = Simulation(rig, params, policy.settings, 1, scenario, scored=False)
        world, seconds, qpos, goals = simulation.world, [], [], []
        for _ in simulation.play(policy):
            seconds.append(world.time[0])
            qpos.append(world.batch.qpos[0].copy())
            goals.append(sample_at(world.goals, 0))
        return cls(_with_goals(rig, world), np.array(seconds), np.array(qpos), gather(goals))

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
        elif travelling := rig.feature(Travelling):  # type: ignore[type-abstract]
            motion = _travelled(recording, travelling, params, plant.truth())
        else:
            motion = fitting_of(rig).motion(recording, params, plant.truth())
        scene, seconds = _with_goals(rig, plant.world), motion["time"]
        qpos, asked = _joint_paths(scene, rig.coordinates, motion), {}
        if rig.topics.raw in recording:
            raw = recording[rig.topics.raw]
            for name in raw.signals.keys() & {*rig.goals, *rig.supplied}:
                if (is_known := np.isfinite(raw.signals[name])).any():
                    known = raw.seconds[is_known], raw.signals[name][is_known]
                    asked[name] = np.interp(seconds, *known)
        for name, address in rig.supplied_coordinates(scene.model).items():
            if name in asked and not np.ptp(qpos[:, address]):  # or the truth has shown it
                qpos[:, address] = asked[name]
        return cls(scene, seconds, qpos, {name: asked[name] for name in rig.goals if name in asked})

    def poses(self, rate: float, seconds: float | None) -> Iterator[float]:
        """Put the scene in each frame's state in turn, and yield the frame's time."""
        for time in np.arange(0, min(self.seconds[-1], seconds or np.inf) + 1e-9, 1 / rate):
            for point, names in points_among(self.goals).items():
                marker = self.scene.model.body(f"goal/{point}").mocapid[0]
                place = [np.interp(time, self.seconds, self.goals[name]) for name in names]
                self.scene.data.mocap_pos[marker, : len(place)] = place
            self.scene.pose(np.array([np.interp(time, self.seconds, q) for q in self.qpos.T]))
            yield float(time)

    def frames(
        self, size: tuple[int, int], rate: float, seconds: float | None = None
    ) -> Iterator[tuple[float, Array]]:
        with closing(Renderer(self.scene.model, *size)) as renderer:
            for time in self.poses(rate, seconds):
                yield time, renderer.picture(self.scene.data, self.scene.camera)


def _travelled(
    recording: Recording, travelling: Travelling, params: Params, start: Signals
) -> Signals:
    """`time`, the joints as they were read, and the base as its odometer has it."""
    raw, odometer = recording[recording.rig.topics.raw], travelling.make_odometer(params)
    states = [sample_at(start)]
    for index in range(len(raw.seconds)):
        reading = sample_at(raw.signals, index)
        joints = {joint: reading[name] for joint, name in recording.rig.sensed_joints.items()}
        states.append(states[-1] | joints | odometer(reading))
    return {"time": raw.seconds, **gather(states[1:])}


def _with_goals(rig: Rig, world: World) -> Scene:
    """The scene, with a marker for each goal that is a point."""

    def dress(spec: mujoco.MjSpec, world: World) -> None:
        if rig.dress:
            rig.dress(spec, world)
        kinds, extent = mujoco.mjtGeom, world.model.stat.extent
        planes = [geom.pos[2] for geom in spec.geoms if geom.type == kinds.mjGEOM_PLANE]
        floor, pole = [0, 0, max(planes, default=0)], POLE * extent
        for point, names in points_among(rig.goals).items():
            marker = spec.worldbody.add_body(name=f"goal/{point}", mocap=True, pos=floor)
            add = partial(marker.add_geom, contype=0, conaffinity=0, rgba=GOAL_COLOUR)
            if len(names) == 3:
                add(type=kinds.mjGEOM_SPHERE, size=[BALL * extent, 0, 0])
            else:
                add(type=kinds.mjGEOM_CYLINDER, size=[DISC * extent, pole / 200, 0])
                add(type=kinds.mjGEOM_CYLINDER, size=[pole / 80, pole / 2, 0], pos=[0, 0, pole / 2])

    return Scene(replace(rig, dress=dress), world)


def _joint_paths(scene: Scene, coordinates: list[str], motion: Signals) -> Array:
    """A coordinate that `motion` does not name stays where it starts."""
    qpos = np.tile(scene.data.qpos, (len(motion["time"]), 1))
    for index, name in enumerate(coordinates):
        qpos[:, index] = motion.get(name, qpos[:, index])
    # An angle that a topic wraps would spin backwards between two samples.
    hinges = scene.model.jnt_qposadr[scene.model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE.value]
    qpos[:, hinges] = np.unwrap(qpos[:, hinges], axis=0)
    return np.asfortranarray(qpos)  # each coordinate is looked up by itself
