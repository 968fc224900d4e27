"""The car's drivetrain in MuJoCo: DC motors, gearbox stiction and tyre scrub."""

from collections.abc import Sequence

import numpy as np

from sim2real import Array, Motors, Params, Part, Rig, Signals, UserError, World, hold_from_rest
from sim2real.rigs.car.hardware import FULL_PWM, REFERENCE_VOLTS, SIDES, TRACK, WHEEL_RADIUS

SIDE_MASS = 0.08  # kg, two wheels
YAW_GYRATION = 0.075  # m, of a plate the car's size with its wheels at the edge
LEVER = TRACK / WHEEL_RADIUS  # yaw torque for each N·m on both sides
SETTLING_TIME = 0.7  # s


class Drivetrain(Part):
    """Each side's torque is gain · (duty · no-load speed − speed). Zero brakes, as shields do."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.volts = np.zeros(world.count)  # of the battery, under load
        self._motors = _motors(world.values)

    def reset(self, rows: Array) -> None:
        world = self.world
        values = {name: column[rows] for name, column in world.values.items()}
        self._motors, motors = _motors(world.values), _motors(values)
        gain, scrub = motors.gain, motors.scrub(values["spin_ratio"], LEVER)
        # Half a step's damping, added as inertia, turns explicit Euler into the trapezoidal rule.
        # MuJoCo's implicit damping would be hidden from the contact solver and let wheels slip.
        half_step = world.model.opt.timestep / 2
        for side in SIDES:
            world.field(f"actuator/{side}/gainprm/0")[rows] = gain
            world.field(f"actuator/{side}/biasprm/2")[rows] = -gain
            rotors = 2 * values["rotor_inertia"]
            world.field(f"joint/{side}/armature")[rows] = rotors + half_step * gain
        world.field("joint/yaw/damping")[rows] = scrub
        world.field("joint/yaw/armature")[rows] = half_step * scrub
        world.position("z")[rows] = -1.5e-5  # m: already resting on its tyres
        self.volts[rows] = values["battery"]

    def actuate(self, command: Signals, seconds: Array) -> None:
        world, motors = self.world, self._motors
        duty = np.array([command[side] for side in SIDES]) / FULL_PWM
        self.volts = REFERENCE_VOLTS * motors.supply(duty)
        for side, free_speed in zip(SIDES, motors.free_speed(duty), strict=True):
            world.control(side)[:] = free_speed
            world.field(f"joint/{side}/frictionloss")[:] = motors.dry_friction(world.velocity(side))


def _motors(values: Signals) -> Motors:
    """A side's two motors count as one, in rad/s and N·m."""
    return Motors(
        no_load_speed=values["no_load_speed"],
        stall_torque=2 * values["stall_torque"],
        stiction=values["stiction"] / FULL_PWM,
        stiction_fade=values["stiction_fade"] / WHEEL_RADIUS,
        battery=values["battery"] / REFERENCE_VOLTS,
        sag=values["battery_sag"] / REFERENCE_VOLTS,
        speed_difference=values["speed_difference"],
    )


def derive(values: Signals) -> Signals:
    tyres = {
        f"pair/{side}/friction/{axis}": values["tyre_friction"] for side in SIDES for axis in "xy"
    }
    per_count = _motors(values).stall_torque / FULL_PWM  # N·m
    return tyres | {
        "body/chassis/mass": values["mass"] - 2 * SIDE_MASS,
        "body/chassis/inertia": values["mass"] * YAW_GYRATION**2,
        "joint/yaw/frictionloss": values["scrub_friction"] * per_count * LEVER,
    }


def truth(world: World) -> Signals:
    """The pose (m and rad, unwrapped), the forward speed and the yaw rate."""
    yaw = world.position("yaw")
    return {
        **{joint: world.position(joint).copy() for joint in ("x", "y", "yaw")},
        "speed": world.velocity("x") * np.cos(yaw) + world.velocity("y") * np.sin(yaw),
        "yaw_rate": world.velocity("yaw").copy(),
    }


def ahead(world: World, distance: Array | float) -> Array:
    """The point on each car's axis at `distance` (m) before its centre."""
    x, y, yaw = world.position("x"), world.position("y"), world.position("yaw")
    return np.column_stack([x + distance * np.cos(yaw), y + distance * np.sin(yaw)])


def steady_motion(rig: Rig, values: Signals, left: Array, right: Array) -> tuple[Array, Array]:
    """The speed (m/s) and yaw rate (rad/s) at which each car settles, starting from rest."""
    state = truth(hold_from_rest(rig, values, {"left": left, "right": right}, SETTLING_TIME))
    return state["speed"], state["yaw_rate"]


def predict(rig: Rig, params: Params, pwm: Sequence[float]) -> dict[str, float]:
    if not all(abs(side) <= FULL_PWM for side in pwm):
        raise UserError(f"PWM must be within ±{FULL_PWM}, not {list(pwm)}")
    left, right = np.array(pwm, float)[:, None]
    speed, yaw_rate = steady_motion(rig, params.nominal(1), left, right)
    return {
        "speed": round(float(speed[0]), 4) + 0.0,
        "yaw_rate": round(float(yaw_rate[0]), 4) + 0.0,
    }
