"""Recordings of rigs with planted faults, made many at once and with only what a real bag holds."""

from pathlib import Path

import numpy as np

from sim2real.control.loading import load_policy
from sim2real.core.events import Event
from sim2real.core.signals import gather
from sim2real.data.bags.recording import Recording, Series
from sim2real.rig.scenario import Scenario
from sim2real.rigs.pendulum.stepper import Stepper
from sim2real.sim.loop import Simulation

POLE = 4 * 2 * np.pi / 200  # rad by which a stepper of 200 full steps slips


def recordings(rig, policy, seconds, count=1, seed=0, course=None, mishap=None, **faults):
    """Each rig is drawn from the params' ranges, apart from its `faults`.

    `mishap(world)` is called once, and returns what to call before each tick.
    """
    params = rig.params()
    pilot = load_policy(rig, policy, params)
    scenario = Scenario(seed, course=course, seconds=seconds, threads=1)
    truth = params.fixing(**faults)
    simulation = Simulation(rig, params, pilot.settings, count, scenario, truth, scored=False)
    world, raws, commands = simulation.world, [], []
    disturb, lengths = mishap(world) if mishap else lambda: None, np.zeros(count, int)
    for _ in simulation.play(pilot):
        raws.append(simulation.plant.raw)
        commands.append(simulation.command)
        lengths += world.running
        disturb()
    raws, commands = gather(raws[:-1]), gather(commands[1:])
    began = Event("policy_runner", "policy", {"settings": pilot.settings.model_dump()})
    for row, length in enumerate(lengths):
        raw, sent = ({n: v[:length, row] for n, v in each.items()} for each in (raws, commands))
        raw["armed"], topics = np.ones(length), rig.topics
        stamps = np.round(1e9 * (1 + raw["board_time"])).astype(np.int64)
        signals = {topics.raw: raw, topics.command: sent}
        signals |= dict.fromkeys(topics.sensors.values(), rig.readings(raw, params))
        series = {
            topic.name: Series(stamps, {name: each[name] for name in topic.signals})
            for topic, each in signals.items()
        }
        yield Recording(Path(f"run{row}"), rig, series, [began], {}, [])


def losing_steps(every=1.5, size=POLE, lasting=0.016):
    """Now and then the rotor falls back by `size`, while the count goes on."""

    def mishap(world):
        servo = world.part(Stepper)._servo
        lead = servo.lead

        def lost(time):
            slips, since = np.divmod(time, every)
            return size * np.maximum(slips - 1 + np.minimum(since / lasting, 1), 0)

        def slipping(now, then, seconds):
            lead(now - lost(world.time), then - lost(world.time + seconds), seconds)

        servo.lead = slipping
        return lambda: None

    return mishap


def knocked(joint, speed, every=1.5):
    def mishap(world):
        def knock():
            due = world.time >= every * (world.memory["knocks"] + 1)
            world.velocity(joint)[:] += speed * due
            world.memory["knocks"] = world.memory["knocks"] + due

        return knock

    return mishap
