"""What torques will do to a robot's speeds, and what torques would give other speeds."""

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.deploy.tracing.calls import Opaque
from sim2real.rig.scenario import Scenario
from sim2real.rig.settings import Settings
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.robots.jointed.guard.dynamics import dynamics, tree_of
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.sim.backlash import dense
from sim2real.sim.physics import Physics

TOO_LARGE_FOR_A_BOARD = (
    "a board is too small for the model that keeps this robot clear of its table, itself and its "
    "limits. If its task cannot bring it there, write RealRobot(..., keeps_clear=False) in rig.py"
)


class Torques:
    """By the model and its params, over the next `seconds`. Arrays are world × joint.

    Joints that a servo or a velocity drive holds are taken to keep their speeds.

    Args:
        motors: Whether each of `joints` is sent a torque.
    """

    def __init__(
        self,
        rig: PhysicsSpec,
        params: Params,
        settings: Settings,
        count: int,
        joints: list[Joint],
        motors: Array,
        seconds: float,
    ) -> None:
        scenario = Scenario(randomise=False, threads=1)
        physics = Physics(rig.robot_alone, params, settings, count, scenario)
        physics.reset(np.arange(count), params.nominal(count))
        self._world, self._joints, self._seconds = physics.world, joints, seconds
        batch, model = physics.world.batch, physics.world.model
        self._mass, self._bias, self._passive = map(batch.bind, ("M", "qfrc_bias", "qfrc_passive"))
        self._free = np.flatnonzero(motors | [joint.is_free for joint in joints])
        self._motors = motors[self._free]
        free = [joints[each] for each in self._free]
        self._dofs = [model.joint(joint.name).dofadr[0] for joint in free]
        self._damping = np.diag([params[f"{joint.name}.damping"] for joint in free])
        self._strengths = np.array([_strength(joint, params) for joint in free])

    def speeds_after(self, pose: Array, speed: Array, command: Array) -> Array:
        mass, unforced = self._dynamics(np.nan_to_num(pose), np.nan_to_num(speed))
        self._response = self._seconds * np.linalg.inv(mass + self._seconds * self._damping)
        force = self._strengths * self._motors * command[:, self._free] + unforced
        after = speed.copy()
        after[:, self._free] += np.einsum("wij,wj->wi", self._response, force)
        return after

    def commands_for(self, change: Array) -> Array:
        """What to add to the last commands, so that the speeds after them change by this much."""
        motors, columns = self._motors, self._free[self._motors]
        torques = np.linalg.solve(self._response[:, motors][:, :, motors], change[:, columns, None])
        commands = np.zeros_like(change)
        commands[:, columns] = torques[..., 0] / self._strengths[motors]
        return commands

    def _dynamics(self, pose: Array, speed: Array) -> tuple[Array, Array]:
        """The free joints' mass matrix, and the forces on them that no motor gives."""
        if not isinstance(pose, np.ndarray):  # it is being traced, for a file that has no MuJoCo
            tree = tree_of(self._world.batch.get_model(0), [joint.name for joint in self._joints])
            mass, force = Opaque(dynamics, TOO_LARGE_FOR_A_BOARD)(tree, pose[0], speed[0])
            return mass[self._free][None, :, self._free], force[None, self._free]
        for index, joint in enumerate(self._joints):
            self._world.position(joint.name)[:] = pose[:, index]
            self._world.velocity(joint.name)[:] = speed[:, index]
        self._world.batch.forward()
        mass = dense(self._world.model, self._mass)[:, self._dofs][..., self._dofs]
        return mass, (self._passive - self._bias)[:, self._dofs]


def _strength(joint: Joint, params: Params) -> float:
    """The joint's torque for a unit of its command."""
    if not (actuator := joint.actuator):
        return 0.0
    fitted = params.parameters.get(f"{joint.name}.gain")
    gain = np.sign(actuator.gain) * fitted.value if fitted else actuator.gain
    return float(gain * actuator.gear)
