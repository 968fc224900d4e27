"""The arm that the servos move: stock MuJoCo, on a table, within reach of its owner's hands."""

from pathlib import Path

import mujoco
import numpy as np

TIMESTEP = 0.002  # s
GEAR_FRICTION = 0.02  # as a share of the stall torque
HAND_GAINS = 40.0, 1.0  # N·m/rad, N·m·s/rad
HAND_SPEED = 2.5  # rad/s


class Body:
    """Each joint gets two actuators in place of the model's own: its servo, and a hand."""

    def __init__(self, model, products, overtravel):
        is_file = isinstance(model, Path)
        spec = mujoco.MjSpec.from_file(str(model)) if is_file else mujoco.MjSpec.from_string(model)
        self.joints = [actuator.target for actuator in spec.actuators]
        for each in [*spec.actuators, *spec.keys]:
            spec.delete(each)
        for joint in 2 * self.joints:
            spec.add_actuator(
                target=joint,
                trntype=mujoco.mjtTrn.mjTRN_JOINT,
                biastype=mujoco.mjtBias.mjBIAS_AFFINE,
                ctrllimited=False,
                forcelimited=True,
                forcerange=[-1, 1],
            )
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], contype=1)
        turret = spec.joint(self.joints[0]).parent  # MuJoCo lets it collide with a fixed base
        spec.add_exclude(bodyname1=turret.parent.name, bodyname2=turret.name)
        spec.option.timestep = TIMESTEP
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        joints = [self.model.joint(name) for name in self.joints]
        self._positions = [joint.qposadr[0] for joint in joints]
        self._dofs = [joint.dofadr[0] for joint in joints]
        self.products = products if isinstance(products, list) else len(joints) * [products]
        for joint, product in zip(joints, self.products, strict=True):
            joint.range += [-overtravel, overtravel]
            joint.solref = 0.005, 1  # a hard stop
            joint.armature = product.armature
            joint.damping = product.stall_torque / product.free_speed  # back-EMF
            joint.frictionloss = GEAR_FRICTION * product.stall_torque
        self.ranges = {joint.name: tuple(joint.range) for joint in joints}
        self.hands = {}  # joint: (rad to move it to, the most N·m)

    @property
    def angles(self):
        return self.data.qpos[self._positions]

    @property
    def speeds(self):
        return self.data.qvel[self._dofs]

    def place(self, angles):
        self.data.qpos[self._positions], self.data.qvel = angles, 0
        self.data.ctrl[len(self.joints) :] = angles

    def step(self, servos, steps):
        for index, servo in enumerate(servos):
            product = servo.product
            torque = servo.has_torque * product.stall_torque * servo.volts / product.rated_volts
            self._drive(index, servo.setpoint, *(torque * gain for gain in servo.gains()))
            hand = index + len(servos)
            if grip := self.hands.get(servo.joint):
                reach, now = HAND_SPEED * steps * TIMESTEP, self.data.ctrl[hand]
                self._drive(hand, min(max(grip[0], now - reach), now + reach), *HAND_GAINS, grip[1])
            else:
                self._drive(hand, servo.angle, 0, 0, 0)
        mujoco.mj_step(self.model, self.data, steps)
        assert np.isfinite(self.data.qpos).all()

    def _drive(self, actuator, target, stiffness, damping, most):
        self.data.ctrl[actuator] = target
        self.model.actuator_gainprm[actuator, 0] = stiffness
        self.model.actuator_biasprm[actuator, :3] = 0, -stiffness, -damping
        self.model.actuator_forcerange[actuator] = -most, most
