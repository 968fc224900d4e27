"""The ready task `velocity`, and what it must know of this robot."""

from dataclasses import replace

import numpy as np

from sim2real import Array, Belief, Mirror, MobileBase, Score, Signals, World, velocity_task

from .robot import TIPPED, WHEEL_RADIUS

# To speed up, the wheels must first go back, so a learner that is paid for their speed never dares.
# The speed that counts is that of a point up the body, which a jerk of the wheels leaves still.
STEADY_HEIGHT = 0.08  # m


class Balancer(MobileBase):
    def motion(self, world: World) -> Signals:
        yaw = world.position("yaw")
        axle = world.velocity("x") * np.cos(yaw) + world.velocity("y") * np.sin(yaw)
        forward = axle + STEADY_HEIGHT * world.velocity("pitch")
        return {"forward": forward, "turn": world.velocity("yaw")}

    def sensed(self, belief: Belief) -> Signals:
        readings = belief.readings
        wheels = (readings["left_speed"] + readings["right_speed"]) / 2
        axle = WHEEL_RADIUS * (wheels + readings["pitch_rate"])
        forward = axle + STEADY_HEIGHT * readings["pitch_rate"]
        return {"forward": forward, "turn": readings["yaw_rate"]}

    def observe(self, belief: Belief) -> Signals:
        return {name: belief.readings[name] for name in ("pitch", "pitch_rate")}


def reset(world: World, rows: Array) -> None:
    world.position("pitch")[rows] = world.rng.uniform(-0.1, 0.1, len(rows))


READY = velocity_task(
    Balancer(
        fastest={"forward": 0.3, "turn": 2.0},  # m/s and rad/s
        settling=1.5,  # s
        mirror=Mirror(same=("pitch", "pitch_rate"), swapped={"left": "right"}),
    )
)
STAYED_UP = Score(lambda world: ~world.failed, good=(0.95, 1), phrase="it stayed up in")
VELOCITY = replace(
    READY,
    reset=reset,
    failures={"fell": lambda world: np.abs(world.position("pitch")) > TIPPED},
    scores={"stayed_up": STAYED_UP, **READY.scores},
)
