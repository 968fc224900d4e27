"""Commands reach the actuators as closed forms say, and a tick moves as in stock MuJoCo."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real import Command, Part, Plant, Scenario, Sensor, Timing, find_rig
from sim2real.sim.delay import Timeline


@given(
    gaps=st.lists(st.floats(0, 0.03), min_size=1, max_size=6),
    watchdog=st.sampled_from([0.013, np.inf]),
    delay=st.floats(0, 0.02),
)
def test_a_step_gets_the_mean_of_what_was_in_force(slider, gaps, watchdog, delay):
    params = slider.params()
    world = Plant(slider, params, slider.settings(params), 1, Scenario()).world
    times, values = np.cumsum(gaps), np.arange(1.0, len(gaps) + 1)
    commands = {"u": Command(None, "1", delay=delay)}
    timeline = Timeline(commands, times[None], values[None, None], np.array([[-1.0]]), watchdog)
    means = timeline.in_steps(world, np.zeros(1), np.array([0.01]), 12).ravel()

    moments = (np.arange(120_000) + 0.5) * 1e-6 - delay
    newest = np.searchsorted(times, moments) - 1
    in_force = np.where((newest >= 0) & (moments < times[newest] + watchdog), values[newest], -1)
    assert means == pytest.approx(in_force.reshape(12, -1).mean(axis=1), abs=2e-3)


class Idle(Part):
    def actuate(self, command, seconds):
        """Its only effect is that each physics step is taken by itself."""


@pytest.mark.parametrize("parts", [(), (Idle,)])
def test_uneven_ticks_move_and_read_as_in_stock_mujoco(samples, parts):
    rig = find_rig(samples / "released" / "second" / "cartpole")
    [(name, command)] = rig.commands.items()

    def add_sensors(spec, scenario):
        kinds, things = mujoco.mjtSensor, mujoco.mjtObj
        for sensor, kind, thing, of in (
            ("force", kinds.mjSENS_ACTUATORFRC, things.mjOBJ_ACTUATOR, command.actuator),
            ("angle", kinds.mjSENS_JOINTPOS, things.mjOBJ_JOINT, rig.coordinates[-1]),
        ):
            spec.add_sensor(name=sensor, type=kind, objtype=thing, objname=of)

    sensors = {"force": Sensor("force", "N"), "last_angle": Sensor("angle", "rad")}
    changes = {"build": add_sensors, "sensors": rig.sensors | sensors, "failures": {}}
    rig = replace(rig, parts=parts, timing=Timing(tick_jitter=0.4), **changes)
    params = rig.params()
    plant = Plant(rig, params, rig.settings(params), 5, Scenario(seed=3))
    plant.reset()
    world = plant.world
    stock = [(world.batch.get_model(row), world.batch.get_data(row)) for row in range(5)]
    timestep = world.model.opt.timestep
    for asked in np.random.default_rng(0).uniform(*command.range, (10, 5)):
        began = world.time.copy()
        plant.step({name: asked})
        for (model, data), control, tick in zip(stock, asked, world.time - began, strict=True):
            count = round(tick / timestep)
            model.opt.timestep, data.ctrl = tick / count, control
            mujoco.mj_step(model, data, count)
    assert np.ptp(world.time) > timestep
    assert world.batch.qpos == pytest.approx(np.array([data.qpos for _, data in stock]), abs=1e-7)
    assert plant.raw["force"] == pytest.approx([data.actuator_force[0] for _, data in stock])
    assert plant.raw["last_angle"] == pytest.approx([data.qpos[-1] for _, data in stock], abs=1e-7)
