"""A mistake in a rig's declaration is named, and never trains in silence."""

from dataclasses import replace

import numpy as np
import pytest

from sim2real import Command, Fitting, Scenario, Score, Sensor, UserError
from sim2real.sim.loop import Simulation

MISTAKES = {
    "like my_robot2": lambda rig: {"name": "My Robot"},
    r"Path\(__file__\).parent": lambda rig: {"folder": "."},
    "reward up must be a pair": lambda rig: {"rewards": {"up": lambda world: world.time}},
    r"reward up .* shape \(3, 1\)": lambda rig: {"rewards": {"up": (1, lambda w: w.time[:, None])}},
    "reward up .* not None": lambda rig: {"rewards": {"up": (1, lambda world: None)}},
    "failure fell must give true or false": lambda rig: {"failures": {"fell": lambda w: w.time}},
    "limit above 0": lambda rig: {"commands": {"go": Command(None, "1", limit=-1)}},
    "did you mean arm": lambda rig: {"commands": {"go": Command(None, "1", safe="arn")}},
    "did you mean rms": lambda rig: {"scores": {"calm": Score(np.abs, during="rmss")}},
    r"write Fitting\(": lambda rig: {"features": [Fitting]},
    "Stepper is not among": lambda rig: {"parts": []},
    "no joint 'elbow'": lambda rig: {"sensors": {**rig.sensors, "x": Sensor("elbow.position", "")}},
    "'hiss', which its params": lambda rig: {
        "sensors": {**rig.sensors, "x": Sensor("arm.position", "rad", noise="hiss")}
    },
}


@pytest.mark.parametrize("message", MISTAKES)
def test_it_is_named(pendulum, message):
    with pytest.raises(UserError, match=message):
        rig = replace(pendulum, **MISTAKES[message](pendulum))
        simulation = Simulation(rig, rig.reference, rig.settings(rig.reference), 3, Scenario())
        simulation.reset()
        simulation.step(np.zeros((3, 1)))
