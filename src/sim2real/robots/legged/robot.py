"""The parts of a rig's declaration that follow from a legged robot's model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params, cached_by_params, reference
from sim2real.core.signals import Array, Signals
from sim2real.core.units import GRAVITY
from sim2real.rig.declaration import Rig
from sim2real.rig.mjcf import compiled, read_spec
from sim2real.rig.scenario import Scenario
from sim2real.rig.terms import Command, Sensor, Timing
from sim2real.rig.world import World
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.robot import Robot
from sim2real.robots.legged.anatomy import UNEVEN, Anatomy
from sim2real.robots.legged.shapes import name_contacts
from sim2real.robots.legged.sim.friction import frictions_at
from sim2real.robots.legged.sim.imu import DOWN, imu_sensors
from sim2real.robots.legged.sim.lean import make_lean
from sim2real.robots.legged.sim.stand import hold, orientations
from sim2real.robots.legged.twins import twins_of

SLEW = 25.0  # rad/s at which a servo's command may move, which holds no gait back
FASTEST_ROLL = 0.8  # times √(g · leg length): the top speed of wheels whose model states none


class LeggedRobot(Robot):
    """A robot that stands on feet or wheels at the ends of legs. `sim2real new` fills it in.

    Args:
        folder: Holds model.xml and params.yaml.
        base: The body that has the free joint.
        forward: The axis of that body that points ahead, such as "+x" or "-y".
        feet: The body at the end of each leg.
        stance: The pose in which it stands, in rad by joint. Others stay as the model has them.

    Attributes:
        free_joint, floor: The names of the base's joint and of the floor's geom.
        mass: Of the whole robot, in kg.
        axes: Forward, left and up when it stands, as rows in the base's frame.
        stance: An angle for each of `driven`.
        stance_as_read: For some params, each driven joint's stance as its encoder reads it.
        standing_qpos: The model's whole `qpos`: level, facing +x, its feet just on the floor.
        leg_length: The hips' mean height when it stands, in m.
        legs: A `Leg` for each foot.
        leg_load: The share of its weight that each leg carries, on average, in N.
        twins: For each driven joint, the one that a left-right mirror makes of it, and +1 or −1
            for the sign of its motion from the stance. Empty if the robot is not symmetric.
    """

    def __init__(
        self,
        folder: Path,
        *,
        base: str,
        forward: str,
        feet: Sequence[str],
        stance: Mapping[str, float],
    ) -> None:
        super().__init__(folder, contacts=True)
        name_contacts(spec := read_spec(folder / "model.xml"))
        spec.compiler.discardvisual = True
        model = compiled(spec, folder / "model.xml")
        anatomy = Anatomy(model, self.joints, base, forward, feet)
        if (floor := anatomy.shapes.floor()) is None:
            raise UserError(f"{folder / 'model.xml'} needs a level plane to stand on")
        self.base, self.axes = base, anatomy.axes
        self.free_joint: str = model.joint(model.body(base).jntadr[0]).name
        self.floor: str = model.geom(floor).name
        self.mass = float(model.body(base).subtreemass[0])
        self.stance = self._as_pose(stance)
        self.stance_as_read = cached_by_params(self._stance_as_read)
        self.standing_qpos = anatomy.stand(stance)
        if why := anatomy.why_not_standing():
            raise UserError(f"the robot cannot stand on these feet in this stance: {why}")
        self.leg_length, self.legs = anatomy.leg_length(), anatomy.legs()
        self._check_legs(forward)
        self.leg_load = self.mass * GRAVITY / len(self.legs)
        self.twins = twins_of(anatomy, self.leg_length)
        self._soles = [geom for leg in self.legs for geom in leg.geoms]
        self._frictions = frictions_at(model, self.floor, self._soles)
        trunk = model.body_mass * (model.body_weldid == anatomy.base)
        self._trunk = model.body(trunk.argmax()).name
        self._read: set[str] = set()  # the model's sensors that the rig's own are made of

    def _as_pose(self, stance: Mapping[str, float]) -> Array:
        if not (isinstance(stance, Mapping) and all(isinstance(a, Real) for a in stance.values())):
            raise UserError('the stance must give numbers by joint, as in {"knee": -1.2}')
        if fault := unknown_name(stance, [joint.name for joint in self.driven], "driven joint"):
            raise UserError(f"the stance: {fault}")
        pose = np.array([stance.get(joint.name, joint.home) for joint in self.driven], float)
        if not np.isfinite(pose).all():
            raise UserError("the stance must be finite")
        return pose

    def _check_legs(self, forward: str) -> None:
        is_of_legs = "payload" in reference(self.folder / "params.yaml").parameters
        if not is_of_legs or any(j.drive != "position" for leg in self.legs for j in leg.joints):
            raise UserError(
                f"{self.folder} lacks a legged robot's parameters or position servos. Make it "
                f"anew: sim2real new DIR --model {self.folder}/model.xml --task velocity"
            )
        aside = np.array([leg.place[1] for leg in self.legs]) / self.leg_length
        if min(aside.max(), -aside.min()) < UNEVEN:
            raise UserError(f"with forward={forward!r}, these feet are not to the left and right")

    def rig(self, **fields: Any) -> Rig:
        """As `Robot.rig`, with a `timing` in which every reading is `latency` old."""
        for sensor in fields.get("sensors", {}).values():
            if isinstance(sensor.source, str):
                self._read |= {sensor.source, sensor.source.rpartition(".")[0]} - {""}
        own = {"timing": Timing(staleness="latency"), "pose_from": self._pose_from}
        return super().rig(**own | fields)

    @property
    def sensors(self) -> dict[str, Sensor]:
        """The joints', and `gyro.x`, `.y`, `.z` and `gravity.x`, `.y`, `.z` in the base's frame."""
        return super().sensors | imu_sensors(self.free_joint)

    def commands(
        self, fastest: float = SLEW, safe: Mapping[str, float] | None = None
    ) -> dict[str, Command]:
        """As `Robot.commands`. A wheel's reaches far enough to give full torque at top speed."""
        commands = super().commands(fastest, safe)
        for leg in self.legs:
            if leg.wheel and leg.wheel.drive == "velocity":
                limit = self._wheel_limit(leg.wheel, leg.radius)
                commands[leg.wheel.command] = replace(commands[leg.wheel.command], limit=limit)
        return commands

    def _wheel_limit(self, wheel: Joint, radius: float) -> tuple[float, float]:
        actuator = wheel.actuator
        assert actuator
        top = min(wheel.max_speed, FASTEST_ROLL * math.sqrt(GRAVITY * self.leg_length) / radius)
        grip = self.leg_load * radius
        most = top + (max(actuator.force_range) if actuator.force_range else grip) / actuator.gain
        low, high = actuator.command_range or (-most, most)
        return max(low, -most), min(high, most)

    def build(self, spec: mujoco.MjSpec, scenario: Scenario) -> None:
        """Experiments and replays get a stand, and training a lean model. Scores get neither."""
        self.make_adjustable(spec)
        if scenario.experiment:
            hold(spec, self.free_joint, self.floor, self.leg_length)
            if not scenario.senses_contacts:
                spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT.value
        elif scenario.training:
            swings = [
                math.sqrt(joint.inertia / joint.actuator.stiffness)
                for joint in self.joints
                if joint.actuator and joint.actuator.stiffness
            ]
            make_lean(spec, self.base, self._soles, min(swings, default=math.inf), self._read)

    def _stance_as_read(self, params: Params) -> Mapping[Joint, float]:
        angles = self.stance + self.zero_offsets(params)
        return dict(zip(self.driven, angles.tolist(), strict=True))

    def sag(self, servo: Joint, params: Params) -> float:
        """About the most by which a servo gives way under the robot's weight, in rad or m."""
        assert servo.actuator
        gain = params.parameters.get(f"{servo.name}.gain")
        stiffness = gain.value if gain else servo.actuator.stiffness
        return self.leg_load * (1 if servo.is_slide else self.leg_length) / stiffness

    def place_in_leg(self, joint: Joint) -> int:
        """0 for a leg's first servo, 1 for its second and so on; −1 for any other joint."""
        return next((leg.joints.index(joint) for leg in self.legs if joint in leg.joints), -1)

    def _pose_from(self, world: World, rows: Array, raw: Signals) -> None:
        """Set the joints as they were read, and tilt the base as `gravity` was."""
        for joint in self.joints:
            for name, state in (joint.position, world.position), (joint.velocity, world.velocity):
                if name in raw:
                    state(joint.name)[rows] = raw[name]
        gravity = np.column_stack([raw.get(name, 0.0 * rows) for name in DOWN])
        upright = self.standing_qpos[self.model.joint(self.free_joint).qposadr[0] :][3:7]
        world.position(self.free_joint)[rows, 3:] = orientations(gravity, upright)

    def make_adjustable(self, spec: mujoco.MjSpec) -> None:
        super().make_adjustable(spec)
        name_contacts(spec)

    def derive(self, values: Signals) -> Signals:
        """The joints' fields, the base's mass with its payload, and the friction at the feet."""
        laden = values[f"{self._trunk}.mass"] + values["payload"]
        factor = values.get("servo_damping", 1)
        damped = {n: factor * each for n, each in values.items() if n.endswith(".active_damping")}
        fields = super().derive(values | damped | {f"{self._trunk}.mass": laden})
        friction = {path: times * values[name] for path, (name, times) in self._frictions.items()}
        return fields | friction | {f"body/{self._trunk}/mass": laden}
