"""A cart that must stay put in a gusty wind, so that its commands only ever answer the gusts."""

from functools import partial
from pathlib import Path

import numpy as np

from sim2real import Command, Part, Rig, Score, Sensor, Timing

KEPT = 0.9  # of the wind, from one tick to the next
GAINS = {"soft": (2.0, 0.4), "firm": (6.0, 0.8), "stiff": (12.0, 1.4)}  # on x, and on its speed


class Wind(Part):
    def update(self, seconds):
        world, force = self.world, self.world.control("wind")
        fresh = world.randomised * world.values["wind"] * world.rng.standard_normal(world.count)
        force[:] = KEPT * force + np.sqrt(1 - KEPT**2) * fresh


def pd(stiffness, damping, seen, params):
    return {"push": -stiffness * seen["x"][:, -1] - damping * seen["speed"][:, -1]}


RIG = Rig(
    name="buffeted",
    folder=Path(__file__).parent,
    rate=50,
    sensors={
        "x": Sensor("x.position", "m", noise=0.0002),
        "speed": Sensor("x.velocity", "m/s", noise="speed_noise"),
    },
    commands={"push": Command("motor", "", limit=1)},
    timing=Timing(delay="delay"),
    parts=[Wind],
    baselines={name: partial(pd, *gains) for name, gains in GAINS.items()},
    scores={"wander": Score(lambda world: world.position("x"), "rms", unit="m")},
)
