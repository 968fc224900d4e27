"""The parts of a rig's declaration that follow from a jointed robot's model."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params, reference
from sim2real.core.signals import Array, Signals
from sim2real.rig.declaration import Rig
from sim2real.rig.mjcf import compiled, read_spec, set_aside
from sim2real.rig.scenario import Scenario
from sim2real.rig.terms import Command, Sensor
from sim2real.rig.world import Part
from sim2real.robots.jointed.joints import Joint, joints_of, loose_objects, moving_bodies
from sim2real.robots.jointed.sim.actuators import Actuators, LinkedJoints

LONGEST_STEP = 0.005  # s, in training


class Robot:
    """Reads the model.xml of a folder that `sim2real new` made.

    What has no parameters counts as scenery: a loose cube, or what was added to the model later.

    Args:
        folder: Holds model.xml and params.yaml.
        contacts: Whether to simulate collisions. They cost most of a step's time, and an arm
            that moves in free space has none. By default they are simulated only if something is
            loose, or if the task declares `contacts`.

    Attributes:
        joints: Every hinge and slide.
        driven: Those that have an actuator. A pose is an array with an entry for each of them.
        home: The model's own pose.
        loose: The free joints of the scene's loose objects.
    """

    def __init__(self, folder: Path, contacts: bool | None = None) -> None:
        self.folder = folder
        spec = read_spec(folder / "model.xml")
        _without_contacts(spec)
        spec.compiler.discardvisual = True  # so that no mesh is read
        self.model = compiled(spec, folder / "model.xml")
        self._contacts = contacts
        known, joints = reference(folder / "params.yaml").parameters, joints_of(self.model)
        for joint in joints:
            if joint.actuator and f"{joint.name}.delay" not in known:
                raise UserError(
                    f"{folder}: params.yaml has no values for the actuator of {joint.name}. Make a "
                    f"rig of the model as it now is: sim2real new DIR --model {folder}/model.xml"
                )
        self.joints = [joint for joint in joints if f"{joint.name}.zero" in known]
        self.driven = [joint for joint in self.joints if joint.actuator]
        self.home = np.array([joint.home for joint in self.driven])
        self.loose = [self.model.joint(joint).name for joint in loose_objects(self.model)]
        self._bodies = [name for name in moving_bodies(self.model) if f"{name}.spread_1" in known]

    def rig(self, **fields: Any) -> Rig:
        """This robot as a `Rig`, with its `folder`, `sensors`, `build`, `derive`, `parts`, `loose`.

        Args:
            fields: The other fields of `Rig`, and any of those six that are to be replaced.
        """
        own = "folder", "sensors", "build", "derive", "parts", "loose"
        return Rig(**{name: getattr(self, name) for name in own} | fields)

    @property
    def sensors(self) -> dict[str, Sensor]:
        """`JOINT.position` and `JOINT.velocity`."""
        positions, speeds = {}, {}
        for j in self.joints:
            positions[j.position] = Sensor(j.position, j.unit, noise=f"{j.name}.noise")
            speeds[j.velocity] = Sensor(j.velocity, f"{j.unit}/s", noise=f"{j.name}.speed_noise")
        return positions | speeds

    def commands(
        self, fastest: float, safe: Mapping[str, float] | None = None
    ) -> dict[str, Command]:
        """`JOINT.command`. A servo's moves at up to `fastest` rad/s, and a stop holds it still.

        Neither a servo nor a velocity drive is asked for more than its joint's `max_speed`.

        Args:
            fastest: In rad/s. For a slide, 0.15 m counts as 1 rad.
            safe: What stops each other joint, by its name, if not 0.
        """
        safe = safe or {}
        others = [joint.name for joint in self.driven if joint.drive != "position"]
        if fault := unknown_name(safe, others, "velocity- or torque-driven joint"):
            raise UserError(fault)
        return {
            joint.command: Command(
                actuator=joint.actuator.name,
                unit=joint.command_unit,
                limit=joint.command_range,
                safe=joint.position if joint.drive == "position" else safe.get(joint.name, 0.0),
                delay=f"{joint.name}.delay",
                slew=min(fastest * joint.scale, joint.max_speed)
                if joint.drive == "position"
                else math.inf,
            )
            for joint in self.joints
            if joint.actuator
        }

    @property
    def parts(self) -> list[type[Part]]:
        return [type("Actuators", (Actuators,), {"joints": self.driven}), LinkedJoints]

    @property
    def empty_scene(self) -> Callable[[mujoco.MjSpec, Scenario], None] | None:
        """The `scene` of a task in free space, which sets any loose objects aside."""
        return partial(set_aside, self.loose) if self.loose else None

    def build(self, spec: mujoco.MjSpec, scenario: Scenario) -> None:
        self.make_adjustable(spec)
        free = [joint.parent for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
        has_loose = any(map(_is_solid, free))
        needs_contacts = has_loose or scenario.senses_contacts
        if not (needs_contacts if self._contacts is None else self._contacts):
            _without_contacts(spec)
            if scenario.training:
                self._lengthen_step(spec)

    def _lengthen_step(self, spec: mujoco.MjSpec) -> None:
        """Train servos at a timestep of 1/ω of the stiffest. Scores use the model's own step."""
        stiffnesses = [j.actuator.stiffness if j.actuator else 0 for j in self.joints]
        if stiffnesses and min(stiffnesses) > 0 and all(j.drive == "position" for j in self.joints):
            swing = min(j.inertia / k for j, k in zip(self.joints, stiffnesses, strict=True)) ** 0.5
            spec.option.timestep = max(spec.option.timestep, min(swing, LONGEST_STEP))
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST

    def make_adjustable(self, spec: mujoco.MjSpec) -> None:
        """Enable the fields that the parameters set. The model behaves almost as it did."""
        # Euler's method chatters if an actuator's damping is large beside its joint's inertia.
        if spec.option.integrator == mujoco.mjtIntegrator.mjINT_EULER:
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        for name in self._bodies:
            spec.body(name).simple = False
        for actuator in filter(None, (joint.actuator for joint in self.joints)):
            element = spec.actuator(actuator.name)
            element.delay, element.nsample = 0, 0  # the plant's link delays commands
            if actuator.is_affine:
                element.biastype = mujoco.mjtBias.mjBIAS_AFFINE
                element.forcelimited = mujoco.mjtLimited.mjLIMITED_TRUE
                element.forcerange = actuator.force_range or (-1, 1)

    def derive(self, values: Signals) -> Signals:
        """The model's fields that follow from the parameters, by their paths."""
        fields: Signals = {}
        for joint in self.joints:
            fields |= self._joint_fields(joint, values)
            fields |= _actuator_fields(joint, values)
        for body in self._bodies:
            spreads = np.column_stack([values[f"{body}.spread_{axis}"] for axis in "123"])
            # I₁ = m · (s₂² + s₃²), and so on. Any mass and spreads give a body that could exist.
            others = np.square(spreads).sum(axis=1, keepdims=True) - np.square(spreads)
            fields[f"body/{body}/inertia"] = values[f"{body}.mass"][:, None] * others
        return fields

    def zero_offsets(self, params: Params) -> Array:
        """Each driven joint's reading minus the model's angle for the same pose."""
        return np.array([params[f"{joint.name}.zero"] for joint in self.driven]) - self.home

    def posed(self, pose: Array, speed: Array | float = 0.0) -> mujoco.MjData:
        """The model's state with the driven joints at these positions and speeds."""
        data = mujoco.MjData(self.model)
        for joint, *state in zip(self.driven, *np.broadcast_arrays(pose, speed), strict=True):
            data.joint(joint.name).qpos, data.joint(joint.name).qvel = state
        mujoco.mj_fwdPosition(self.model, data)
        mujoco.mj_fwdVelocity(self.model, data)
        return data

    def torques(self, pose: Array, speed: Array | float, acceleration: Array | float) -> Array:
        """What the driven joints need for this motion, by the model's inverse dynamics."""
        data, inertial = self.posed(pose, speed), np.zeros(self.model.nv)
        dofs = [self.model.joint(joint.name).dofadr[0] for joint in self.driven]
        data.qacc[dofs] = acceleration
        mujoco.mj_mulM(self.model, data, inertial, data.qacc)
        return (inertial + data.qfrc_bias - data.qfrc_passive)[dofs]

    def _joint_fields(self, joint: Joint, values: Signals) -> Signals:
        own, path = self.model.joint(joint.name), f"joint/{joint.name}"
        # MuJoCo's dry friction is soft: under a load that it should hold, a joint creeps.
        creep = values[f"{joint.name}.creep"]
        firmness = f"dof/{joint.name}/solimp"
        fields = {f"{firmness}/0": 1 - creep, f"{firmness}/1": 1 - creep / 2}
        if own.stiffness[0]:  # a spring rests where it did, whatever that place is now called
            shift = values[f"{joint.name}.zero"] - joint.home
            fields[f"{path}/qpos_spring"] = own.qpos_spring[0] + shift
        return fields


def _actuator_fields(joint: Joint, values: Signals) -> Signals:
    """force = gain · (command + bias − position) − active_damping · speed, for a servo."""
    actuator, name = joint.actuator, joint.name
    if not (actuator and actuator.is_affine):
        return {}
    gain = np.sign(actuator.gain) * values[f"{name}.gain"]
    damping = gain if actuator.is_speed_servo else values.get(f"{name}.active_damping", 0 * gain)
    forces = np.array(actuator.force_range or (-1, 1))
    fields = {
        "gainprm/0": gain,
        "biasprm/0": actuator.offset + gain * values[f"{name}.bias"],
        "biasprm/1": -gain * actuator.stiffness / actuator.gain,
        "biasprm/2": -damping,
        "forcerange": np.outer(values[f"{name}.force_limit"], forces / np.abs(forces).max()),
    }
    if joint.drive == "position" and joint.range and actuator.command_range:
        limits = np.column_stack([values[f"{name}.lower"], values[f"{name}.upper"]])
        fields["ctrlrange"] = actuator.command_range + (limits - joint.range)
    return {f"actuator/{actuator.name}/{field}": each for field, each in fields.items()}


def _is_solid(body: mujoco.MjsBody) -> bool:
    return any(geom.contype or geom.conaffinity for geom in body.find_all("geom"))


def _without_contacts(spec: mujoco.MjSpec) -> None:
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT.value
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0
