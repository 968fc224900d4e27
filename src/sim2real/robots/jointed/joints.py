"""What a model says of each of its hinges and slides, and of the actuator that drives it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import mujoco
import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.core.units import GRAVITY
from sim2real.rig.terms import Command, Goal
from sim2real.robots.jointed.linkage import Linkages, actuated_joints

Drive = Literal["position", "velocity", "torque"]
SLIDE_SCALE = 0.15  # m of a slide that count as much as a radian of a hinge: 2° is 5 mm
LEAST_LOAD = 0.2  # of the heaviest joint's. A wrist's motor is far stronger than its load.
FASTEST = 3.0  # rad/s asked of a velocity drive whose model sets no limit
STRENGTH = 3.0  # times its load, asked of a torque drive whose model sets no limit
PLAY = 0.1  # rad: a passive joint with less range than this stands for backlash
MAX_SPEED = "{}.max_speed"  # MJCF has no speed limits, so a custom <numeric> holds each
HINGE, SLIDE = mujoco.mjtJoint.mjJNT_HINGE.value, mujoco.mjtJoint.mjJNT_SLIDE.value
FREE = mujoco.mjtJoint.mjJNT_FREE.value
POSITION, VELOCITY, FORCE, VOLTAGE = 1, 2, 4, 8  # MuJoCo's mjtCtrlInput


@dataclass(frozen=True)
class Actuator:
    """MuJoCo's own law: force = gain · command + offset − stiffness · length − damping · speed.

    Attributes:
        is_affine: False for another law, such as a muscle's, which is left as the model has it.
            The coefficients then give its linear part, if it is a DC motor's or a PID's.
        takes: What the model declares its control to be, such as `VOLTAGE`; 0 if nothing.
        max_speed: At which its own controller moves its target.
        has_state: Whether the model gives it dynamics of its own, such as a filter.
    """

    name: str
    gain: float
    offset: float
    stiffness: float
    damping: float
    gear: float
    delay: float
    command_range: tuple[float, float] | None
    force_range: tuple[float, float] | None
    is_affine: bool
    has_state: bool
    integrates: bool
    takes: int
    max_speed: float

    @property
    def aim(self) -> Drive:
        """What its control sets, in whatever unit and through whatever gear."""
        if self.stiffness > 0:
            return "velocity" if self.integrates else "position"
        return "velocity" if self.is_speed_servo else "torque"

    @property
    def drive(self) -> Drive:
        """A command that is neither the joint's position nor its speed counts as a torque."""
        is_direct = self.gear == 1 and math.isclose(self.gain, self.stiffness or self.gain)
        return self.aim if is_direct else "torque"

    @property
    def is_speed_servo(self) -> bool:
        is_motor = self.takes in (FORCE, VOLTAGE)
        return not (self.stiffness or is_motor) and math.isclose(self.gain, self.damping)


@dataclass(frozen=True)
class Joint:
    """A hinge or a slide.

    Attributes:
        home: Its position in the model's own pose.
        inertia: What it moves in the model's initial pose, in kg·m² or kg.
        load: About the most that gravity could ask of it, in N·m or N. It scales first guesses.
        leader: The joint that it follows by an equality, such as a gripper's other finger.
        max_speed: The model's own speed limit, in rad/s or m/s, or less if a follower needs that.
        in_loop: Whether it is a passive joint of a closed loop, such as a parallelogram.
    """

    name: str
    is_slide: bool
    range: tuple[float, float] | None
    home: float
    inertia: float
    load: float
    actuator: Actuator | None
    leader: str | None
    max_speed: float
    in_loop: bool

    @property
    def position(self) -> str:
        return f"{self.name}.position"

    @property
    def velocity(self) -> str:
        return f"{self.name}.velocity"

    @property
    def command(self) -> str:
        return f"{self.name}.command"

    @property
    def target(self) -> str:
        return f"{self.name}.target"

    @property
    def goal(self) -> Goal:
        """Its target, which lies within its range and starts where the joint stands."""
        return Goal(self.unit, rest=self.position, limit=self.range or (-math.inf, math.inf))

    @property
    def drive(self) -> Drive | None:
        return self.actuator.drive if self.actuator else None

    @property
    def is_determined(self) -> bool:
        """Whether its position follows from other joints', so that it needs no encoder."""
        return bool(self.leader or self.in_loop)

    @property
    def is_free(self) -> bool:
        """Whether it swings by itself, with neither a motor nor a linkage to move it."""
        return not (self.actuator or self.is_determined)

    @property
    def swings(self) -> bool:
        """Whether it is free, over more range than a joint that only stands for backlash has."""
        return self.is_free and bool(np.ptp(self.span(1)) > PLAY * self.scale)

    @property
    def unit(self) -> str:
        return "m" if self.is_slide else "rad"

    @property
    def force_unit(self) -> str:
        return "N" if self.is_slide else "N·m"

    @property
    def scale(self) -> float:
        """How much of its own unit counts as a radian, so that slides and hinges compare."""
        return SLIDE_SCALE if self.is_slide else 1.0

    @property
    def command_unit(self) -> str:
        actuator = self.actuator
        assert actuator
        if actuator.takes == VOLTAGE:
            return "V"
        if self.drive == "torque":
            is_plain = (actuator.is_affine or actuator.takes == FORCE) and not actuator.stiffness
            return self.force_unit if is_plain and actuator.gain * actuator.gear == 1 else "1"
        return self.unit if self.drive == "position" else f"{self.unit}/s"

    @property
    def command_range(self) -> tuple[float, float]:
        """The model's own, or else a modest one."""
        actuator = self.actuator
        assert actuator
        if self.drive == "velocity":
            low, high = actuator.command_range or (-FASTEST * self.scale, FASTEST * self.scale)
            return max(low, -self.max_speed), min(high, self.max_speed)
        if actuator.command_range:
            return actuator.command_range
        if self.drive == "position":
            return self.span(1)
        force = STRENGTH * self.load / abs(actuator.gear)
        most = (max(actuator.force_range) if actuator.force_range else force) / abs(actuator.gain)
        return -most, most

    def span(self, share: float) -> tuple[float, float]:
        """The middle `share` of its range. A joint with no limits is taken to have one turn."""
        low, high = self.range or (-math.pi * self.scale, math.pi * self.scale)
        spare = (1 - share) * (high - low) / 2
        return low + spare, high - spare

    def limits(self, params: Params, command: Command | None) -> tuple[float, float]:
        """The tighter of its limits in the params and, for a servo, those of its command."""
        low, high = command.range if command and self.drive == "position" else (-math.inf, math.inf)
        if not self.range:
            return low, high
        return max(low, params[f"{self.name}.lower"]), min(high, params[f"{self.name}.upper"])

    def zero_uncertainty(self, params: Params) -> float:
        zero = params.parameters[f"{self.name}.zero"]
        return max(abs(end - zero.value) for end in zero.range)

    def command_for(self, action: Array, target: Array, trim: float) -> Array:
        """A servo is sent its target, moved by up to `trim` rad. For others ±1 spans the limits."""
        if self.drive == "position":
            return target + trim * self.scale * action
        low, high = self.command_range
        return (low + high) / 2 + (high - low) / 2 * action


def joints_of(model: mujoco.MjModel) -> list[Joint]:
    indices = [index for index in range(model.njnt) if model.jnt_type[index] in (HINGE, SLIDE)]
    linkages, actuated = Linkages(model), actuated_joints(model).tolist()
    followers, joints = linkages.followers, {}
    for index, load in zip(indices, _loads(model, indices), strict=True):
        name = model.joint(index).name
        actuator = actuator_of(model, actuated.index(index)) if index in actuated else None
        joints[name] = Joint(
            name=name,
            is_slide=bool(model.jnt_type[index] == SLIDE),
            range=_pair(model.jnt_range[index]) if model.jnt_limited[index] else None,
            home=float(model.joint(index).qpos0[0]),
            inertia=float(model.joint(index).M0[0]),
            load=load,
            actuator=actuator,
            leader=followers[name].leader if name in followers else None,
            max_speed=min(_max_speed(model, name), actuator.max_speed if actuator else math.inf),
            in_loop=name in linkages.joints,
        )
    for name, (leader, law) in followers.items():
        if ratio := float(np.abs(law.deriv()(np.linspace(*joints[leader].span(1)))).max()):
            slower = min(joints[leader].max_speed, joints[name].max_speed / ratio)
            joints[leader] = replace(joints[leader], max_speed=slower)
    return list(joints.values())


def descendants(model: mujoco.MjModel, body: int) -> list[int]:
    """`body`, and every body that it carries."""
    carried = [body]
    for other in range(body + 1, model.nbody):
        if model.body_parentid[other] in carried:
            carried.append(other)
    return carried


def loose_objects(model: mujoco.MjModel) -> list[int]:
    """The free joints of things such as a cube, which lie beside a jointed robot."""
    jointed = set(model.body_rootid[model.jnt_bodyid[np.isin(model.jnt_type, (HINGE, SLIDE))]])
    free = np.flatnonzero(model.jnt_type == FREE).tolist() if jointed else []
    return [joint for joint in free if model.jnt_bodyid[joint] not in jointed]


def moving_bodies(model: mujoco.MjModel) -> list[str]:
    """Those of the robot."""
    moves = (model.body_dofnum[model.body_weldid] > 0) & (model.body_mass > 0)
    moves &= ~np.isin(model.body_rootid, model.jnt_bodyid[loose_objects(model)])
    return [model.body(index).name for index in np.flatnonzero(moves)]


def _max_speed(model: mujoco.MjModel, joint: str) -> float:
    index = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_NUMERIC, MAX_SPEED.format(joint))
    speed = float(model.numeric(index).data[0]) if index >= 0 else 0
    return speed if speed > 0 else math.inf


def _loads(model: mujoco.MjModel, joints: list[int]) -> list[float]:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    loads = []
    for joint in joints:
        bodies = descendants(model, model.jnt_bodyid[joint])
        weights = GRAVITY * model.body_mass[bodies]
        # A wheel's mass is centred on its axle, so a body's own size counts too.
        sizes = np.sqrt(
            model.body_inertia[bodies].max(axis=1) * GRAVITY / np.maximum(weights, 1e-9)
        )
        levers = np.hypot(np.linalg.norm(data.xipos[bodies] - data.xanchor[joint], axis=1), sizes)
        loads.append(weights.sum() if model.jnt_type[joint] == SLIDE else weights @ levers)
    kinds, every = model.jnt_type[joints], np.array(loads)
    return [
        float(max(load, LEAST_LOAD * every[kinds == kind].max()))
        for load, kind in zip(loads, kinds, strict=True)
    ]


def actuator_of(model: mujoco.MjModel, index: int) -> Actuator:
    """For an actuator with one control."""
    actuator, takes = model.actuator(index), int(model.actuator_ctrlspec[index])
    law, bias_type, dynamics = actuator.gaintype[0], actuator.biastype[0], actuator.dyntype[0]
    has_affine_bias = bias_type == mujoco.mjtBias.mjBIAS_AFFINE.value
    is_affine = law == mujoco.mjtGain.mjGAIN_FIXED.value and actuator.gainprm[0]
    is_affine = is_affine and (has_affine_bias or bias_type == mujoco.mjtBias.mjBIAS_NONE.value)
    bias = actuator.biasprm[:3] * [1, -1, -1] if has_affine_bias else np.zeros(3)
    (offset, stiffness, damping), slew = bias.tolist(), 0.0
    gain = float(actuator.gainprm[0]) if is_affine else 1.0
    if law == mujoco.mjtGain.mjGAIN_PID.value:
        gain, slew = {POSITION: stiffness, VELOCITY: damping}.get(takes, 1), actuator.dynprm[1]
    if law == mujoco.mjtGain.mjGAIN_DCMOTOR.value:
        resistance, constant, _, _, stiffness, _, damping = actuator.gainprm[:7].tolist()
        gains = {POSITION: stiffness, VELOCITY: damping, VOLTAGE: constant / resistance}
        gain, slew = gains.get(takes, 1), actuator.dynprm[7]
    gear = float(actuator.gear.flat[0])
    return Actuator(
        name=actuator.name,
        gain=gain,
        offset=offset,
        stiffness=stiffness,
        damping=damping,
        gear=gear,
        delay=float(model.actuator_delay[index]),
        command_range=_pair(actuator.ctrlrange) if actuator.ctrllimited.any() else None,
        force_range=_pair(actuator.forcerange) if actuator.forcelimited.any() else None,
        is_affine=bool(is_affine),
        has_state=bool(model.actuator_actnum[index]),
        integrates=bool(dynamics == mujoco.mjtDyn.mjDYN_INTEGRATOR.value),
        takes=takes,
        max_speed=float(slew / abs(gear)) if slew and takes == POSITION else math.inf,
    )


def _pair(limits: Array) -> tuple[float, float]:
    return float(limits.flat[0]), float(limits.flat[1])
