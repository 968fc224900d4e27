"""A puck on a table, whose real side is a formula that knows nothing of goals."""

import time
from pathlib import Path

import numpy as np

from sim2real import Command, Driver, Goal, Hardware, Rig, Sensor, Task

RATE = 25


class Puck(Driver):
    def __init__(self, connection):
        super().__init__()
        self._state, self._command = {"x": 0.3, "y": 0.0, "board_time": 0.0}, {"vx": 0, "vy": 0}

    def connect(self): ...

    def read(self):
        time.sleep(1 / RATE)
        rates = {"x": self._command["vx"], "y": self._command["vy"], "board_time": 1}
        self._state = {name: value + rates[name] / RATE for name, value in self._state.items()}
        return dict(self._state)

    def send(self, command, reading):
        self._command = command

    def close(self): ...


def toward(x, y):
    def baseline(seen, params):
        return {"vx": 4 * (seen[x] - seen["x"])[:, -1], "vy": 4 * (seen[y] - seen["y"])[:, -1]}

    return {"plain": baseline}


def as_asked(seen, params):
    return {"vx": seen["asked.forward"][:, -1], "vy": seen["asked.turn"][:, -1] / 2}


def reset(world, rows):
    for values in world.goals.values():
        values[rows] = -0.25


REWARDS = {"still": (-1.0, lambda world: np.abs(world.velocity("x")))}
POINT = {
    "target.x": Goal("m", "x", (-0.5, 0.5)),
    "target.y": Goal("m", lambda readings, params: readings["y"], lambda params: (-0.4, 0.4)),
}
VELOCITY = {
    "asked.forward": Goal("m/s", limit=(-0.5, 1)),
    "asked.turn": Goal("rad/s", limit=(-2, 2)),
}
BALL = {f"ball.{axis}": Sensor(lambda world: np.full(world.count, 0.1), "m") for axis in "xy"}
COMMON = {"rewards": REWARDS, "reset": reset, "seconds": 1}
RIG = Rig(
    name="puck",
    folder=Path(__file__).parent,
    rate=RATE,
    sensors={axis: Sensor(f"{axis}.position", "m") for axis in "xy"},
    commands={f"v{axis}": Command(axis, "m/s", limit=1) for axis in "xy"},
    tasks={
        "point": Task(goals=POINT, baselines=toward("target.x", "target.y"), **COMMON),
        "velocity": Task(goals=VELOCITY, baselines={"plain": as_asked}, **COMMON),
        "chase": Task(
            supplied=BALL, supplied_timeout=1.5, baselines=toward("ball.x", "ball.y"), **COMMON
        ),
    },
    stale_after=5,
    disarm_after=5,
    features=(Hardware(driver=Puck, needs_port=False),),
)
