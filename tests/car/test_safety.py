"""The car's safety rule, alone and in the simulator."""

from itertools import zip_longest

import numpy as np

from sim2real import Scenario
from sim2real.control.loading import load_policy
from sim2real.control.safety import Safety
from sim2real.core.signals import batch_of_one
from sim2real.sim.loop import Simulation


def filtered(car, readings, pwm=90, on_task=True):
    """Whether the car moves at each reading, which is the IR counts and the range in mm."""
    params = car.params()
    rule, moving = Safety(car, params, car.settings(params), 1, on_task), []
    for ir, mm in readings:
        values = [*ir, mm, 1, 190, 0, 0.1, 0, 1, 0]
        raw = dict(zip_longest(car.topics.raw.signals, values, fillvalue=np.nan))  # no camera
        requested = batch_of_one({"left": pwm, "right": pwm})
        moving.append(bool(rule.filter(car.readings(batch_of_one(raw), params), requested)["left"]))
    return moving, rule


def test_the_stop_holds_when_the_echo_vanishes_close_up(car):
    readings = [((40, 850, 40), mm) for mm in (0, 900, 300, 200, 120, 0, 0, 0, 900)]
    assert filtered(car, readings)[0] == [True, True, *[False] * 6, True]
    assert all(filtered(car, readings, -50)[0])


def test_a_lost_line_stops_a_policy_but_not_an_experiment(car):
    blind = [((40, 40, 40), 0)] * 200
    moving, rule = filtered(car, [*blind, ((40, 850, 40), 0)])
    assert moving[100] and not moving[-1] and rule.reason().word == "lost"
    assert all(filtered(car, blind, on_task=False)[0])


def test_a_car_at_full_speed_on_the_worst_link_never_touches_the_wall(car):
    shipped = car.params()
    names = "delay", "drop_rate", "busy_time", "no_load_speed", "battery", "stall_rate"
    worst = {name: shipped.parameters[name].range[1] for name in names}
    params = shipped.fixing(**worst, speed_difference=0, battery_sag=0)
    settings = load_policy(car, None, shipped).settings
    simulation = Simulation(car, params, settings, 200, Scenario(experiment="wall"))
    simulation.reset()
    for _ in range(200):
        simulation.step(np.ones((200, 2)))
        assert not car.failures["crashed"](simulation.world).any()
    assert np.median(simulation.world.position("x")) > 1
