"""The simulated mechanics: the firmware's ramp, the stepper that follows it, and the base."""

import numpy as np

from sim2real import Array, Part, PathServo, Signals, World
from sim2real.rigs.pendulum import hardware


class Stepper(Part):
    """The path that the firmware steps the arm along. A disengaged arm is taken to stand still."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._servo = PathServo(world, joint="arm", actuator="stepper")
        self.angle, self._speed, self._lagged = np.zeros((3, world.count))

    def reset(self, rows: Array) -> None:
        self._lagged[rows] = 0

    def place(self, rows: Array) -> None:
        self.angle[rows] = self.world.position("arm")[rows]
        self._speed[rows] = self.world.velocity("arm")[rows]
        self._servo.place(rows)

    def actuate(self, command: Signals, seconds: Array) -> None:
        """A command may also give the `arm` outright, as a log or a board's pins do."""
        reached = command["arm"] if "arm" in command else self._ramp(command, seconds)
        reached = np.where(seconds > 0, reached, self.angle)
        self._servo.lead(self.angle, reached, seconds)
        self.angle = reached

    def _ramp(self, command: Signals, seconds: Array) -> Array:
        values, speed, step = self.world.values, self._speed, np.maximum(seconds, 1e-9)
        limit, cap = values["accel_limit"], values["speed_cap"]
        # The acceleration follows the command with a first-order lag. This is its mean in the step.
        wanted = np.clip(command["acceleration"], -limit, limit)
        kept = np.exp(-step / np.maximum(values["lag"], 1e-9))
        behind = self._lagged - wanted
        acceleration = values["arm_gain"] * (wanted + behind * (1 - kept) * values["lag"] / step)
        self._lagged = np.where(seconds > 0, wanted + behind * kept, self._lagged)
        if (positioning := command["mode"] == hardware.POSITIONING).any():
            gap = command["target"] - self.angle
            closing = np.abs(gap) / np.maximum(values["motor_lag"], step)
            goal = np.sign(gap) * np.min([closing, np.sqrt(limit * np.abs(gap)), cap], axis=0)
            to_goal = np.clip((goal - speed) / step, -limit, limit)
            acceleration = np.where(positioning, to_goal, acceleration)

        after = np.clip(speed + acceleration * seconds, -cap, cap)
        size = np.maximum(np.abs(acceleration), 1e-9)
        ramping = np.minimum(np.abs(after - speed) / size, seconds)  # s before it meets the cap
        travel = after * seconds - (after - speed) * ramping / 2
        # A ramp made of whole steps has a slowest speed, and jumps across those below it.
        reverses = (speed * after < 0) & ~positioning
        jump = reverses * values["reversal_kick"] * np.sqrt(size / hardware.FULL_ACCELERATION)
        travel += jump * after / size
        engaged = command["mode"] != hardware.DISENGAGED
        self._speed = np.where(engaged | (seconds == 0), after + np.copysign(jump, after), 0)
        return self.angle + travel * engaged


class Base(Part):
    """Tilts gravity: by the slope that was fitted, and then any way by `base_tilt`."""

    def reset(self, rows: Array) -> None:
        values = self.world.values
        downhill = self.world.rng.uniform(0, 2 * np.pi, self.world.count)
        x = (values["tilt_x"] + np.sin(values["base_tilt"]) * np.cos(downhill))[rows]
        y = (values.get("tilt_y", 0) + np.sin(values["base_tilt"]) * np.sin(downhill))[rows]
        down = np.column_stack([x, y, -np.sqrt(1 - x**2 - y**2)])
        self.world.field("opt/gravity")[rows] = hardware.GRAVITY * down


def derive(values: Signals) -> Signals:
    return {
        "body/pendulum/ipos/z": -values["com"],
        "body/pendulum/inertia/x": values["inertia"],
        "body/pendulum/inertia/y": values["inertia"],
        "joint/pendulum/damping": values["friction_scale"] * values["viscous_friction"],
        "joint/pendulum/frictionloss": values["friction_scale"] * values["coulomb_friction"],
    }
