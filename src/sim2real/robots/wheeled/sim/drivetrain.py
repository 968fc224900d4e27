"""The part that drives a wheeled robot's MuJoCo model."""

from typing import ClassVar

import numpy as np

from sim2real.core.signals import Array, Signals, select
from sim2real.rig.world import Part, World
from sim2real.robots.wheeled.kinds import READINGS, Kind, motors_of
from sim2real.robots.wheeled.sim import chassis
from sim2real.robots.wheeled.sim.motors import SIDE_SHARES, Motors

STICTION_FADE = 0.015  # m/s


class Drivetrain(Part):
    """Turns commands into motion over the floor.

    It works out each step itself, and leaves the joints where MuJoCo's own step will bring them to
    that result. So MuJoCo adds only collisions and outside forces.

    Attributes:
        states: A `chassis.STATE` for each world.
        readings: What ideal sensors would read, as reading × world.
    """

    kind: ClassVar[Kind]

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._names = motors_of(self.kind)
        self._robots = np.zeros(world.count, chassis.ROBOT)
        self.states = np.zeros(world.count, chassis.STATE)
        self.readings = np.zeros((len(READINGS), world.count))
        self._duty, self._speeds = np.zeros((2, len(self._names), world.count))
        # The model's first three joints are x, y and yaw.
        self._joints = world.batch.qpos[:, :3], world.batch.qvel[:, :3]
        self._motors = motors(self.kind, world.values)

    def reset(self, rows: Array) -> None:
        self._motors = motors(self.kind, self.world.values)
        values, robots = select(self.world.values, rows), self._robots
        named = {name.replace(".", "_"): each for name, each in values.items()}
        for name in named.keys() & set(chassis.ROBOT.names or ()):
            robots[name][rows] = named[name]
        robots["force_limit"][rows] /= len(self._names)
        if self.kind == "ackermann":
            robots["steered"][rows] = 1
        else:
            lever = values["track"] * values["track_factor"]
            robots["scrub"][rows] = motors(self.kind, values).scrub(values["spin_ratio"], lever)
        self.states[rows], self._duty[:, rows] = 0, 0
        self.states["steer"][rows] = robots["steering_trim"][rows]

    def place(self, rows: Array) -> None:
        chassis.read_joints(self.states, *self._joints)
        self._sense()

    def take_states(self) -> None:
        """Move the robots to `states`, which have been set by hand."""
        chassis.write_joints(self.states, *self._joints, np.zeros(self.world.count))
        self._sense()

    def actuate(self, command: Signals, seconds: Array) -> None:
        motors, values = self._motors, self.world.values
        duty = self._lagged(motors.duty(np.array([command[n] for n in self._names])), seconds)
        push = motors.gain * motors.free_speed(duty) * np.where(duty < 0, values["reverse"], 1)
        damping, friction = motors.gain * motors.conduction(duty), motors.dry_friction(self._speeds)
        if "friction_difference" in values:
            friction *= 1 + SIDE_SHARES * values["friction_difference"]
        steering = np.array(command.get("steering", seconds), float)
        chassis.read_joints(self.states, *self._joints)
        chassis.advance(self._robots, self.states, push, damping, friction, steering, seconds)
        chassis.write_joints(self.states, *self._joints, seconds)
        self._sense()

    def _lagged(self, asked: Array, seconds: Array) -> Array:
        """The mean over this step of a duty that follows `asked` with a first-order lag."""
        lags = np.maximum(seconds, 1e-12) / np.maximum(self.world.values["motor_lag"], 1e-6)
        change = (self._duty - asked) * np.expm1(-lags)
        self._duty += change
        return asked - change / lags

    def _sense(self) -> None:
        chassis.sense(self._robots, self.states, self.readings, self._speeds)


def motors(kind: Kind, values: Signals) -> Motors:
    """The motors that these parameters describe, in m/s and N at the tyres."""
    return Motors(
        no_load_speed=values["top_speed"],
        stall_torque=values["stall_force"] / len(motors_of(kind)),
        stiction=values["stiction"],
        stiction_fade=np.array(STICTION_FADE),
        sag=values["battery_sag"],
        speed_difference=values.get("speed_difference", 0.0),
        friction=values["friction"],
        dead_zone=values["dead_zone"],
        braking=values["braking"],
    )
