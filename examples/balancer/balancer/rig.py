"""A two-wheeled robot that stays up, and drives and turns as it is asked to."""

from pathlib import Path

import numpy as np

from sim2real import Command, Rig, Stop, Timing

from .fitting import BalancerFitting, pose_from
from .robot import SENSORS, SIDES, TIPPED, motors
from .task import VELOCITY

RIG = Rig(
    name="balancer",
    folder=Path(__file__).parent,
    rate=50,
    sensors=SENSORS,
    commands={side: Command(side, "duty", limit=1) for side in SIDES},
    timing=Timing(delay="delay"),
    derive=motors,
    stops={
        "tipped": Stop(
            lambda belief: np.abs(belief.readings["pitch"]) > TIPPED,
            "the robot has tipped over: stand it up, and arm it again",
        )
    },
    pose_from=pose_from,
    features=[BalancerFitting(window=0.4)],
    tasks={"velocity": VELOCITY},
)
