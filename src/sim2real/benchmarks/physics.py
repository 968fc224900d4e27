"""The simulator's speed beside that of MuJoCo alone."""

import time

import mujoco
import mujoco.rollout
import numpy as np

from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario
from sim2real.sim.loop import Simulation

WORLDS, TICKS = 512, 40
ACTIONS = 0.3  # the largest of the random actions
STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS


def physics(rig: Rig) -> dict[str, float | None]:
    """CPU microseconds for a world's tick. Plain is MuJoCo alone, with the same controls."""
    params, scenario = rig.params(), Scenario(threads=1, training=True)
    simulation = Simulation(rig, params, rig.settings(params), WORLDS, scenario, scored=False)
    world, shape = simulation.world, (TICKS + 1, WORLDS, len(rig.action_names))
    first, *actions = np.random.default_rng(0).uniform(-ACTIONS, ACTIONS, shape)
    simulation.reset()
    simulation.step(first)  # compiles

    models = [world.batch.get_model(row) for row in range(WORLDS)]
    starts = np.zeros((WORLDS, mujoco.mj_stateSize(world.model, STATE)))
    for row, model in enumerate(models):
        mujoco.mj_getState(model, world.batch.get_data(row), starts[row], STATE)

    controls, began = [], time.process_time()
    for action in actions:
        simulation.step(action)
        controls.append(world.batch.ctrl.copy())
        if not world.running.all():
            simulation.reset(np.flatnonzero(~world.running))
    ours = time.process_time() - began

    steps = max(round(1 / world.settings.rate / world.model.opt.timestep), 1)  # in a tick
    held, data = np.repeat(np.stack(controls, axis=1), steps, axis=1), mujoco.MjData(models[0])
    began = time.process_time()
    mujoco.rollout.rollout(models, data, starts, held)
    plain = time.process_time() - began
    each = 1e6 / (WORLDS * TICKS)
    return {"ours": each * ours, "plain": each * plain, "fraction_of_plain_speed": plain / ours}
