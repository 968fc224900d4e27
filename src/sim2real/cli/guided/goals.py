"""Goals for a real robot's first run. With none, it would only stay as it starts."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event, Thread

from sim2real.core.errors import UserError
from sim2real.core.signals import Sample, sample_at, select
from sim2real.deploy.graph import remote
from sim2real.deploy.graph.setup import Setup
from sim2real.rig.topics import FORWARD, TURN
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.legged.real.hardware import RealLegs
from sim2real.sim.plant import Plant
from sim2real.workflow.connecting import RunningRig

COUNT = 4
RISING = 2  # goals of rest, in which a legged robot gets up
POLL_PERIOD = 0.1  # s
# A velocity lasts this long (s), and is at most these (m/s, rad/s) and this share of its limit.
VELOCITY_TIME, GENTLE, GENTLE_SHARE = 1.5, {FORWARD: 0.3, TURN: 0.6}, 0.5


def goals_to_try(setup: Setup) -> list[Sample]:
    """Those of the task's first simulated episodes. A task that moves an object gets none.

    A robot that follows a velocity goes ahead and back, and then along a curve and back.
    """
    rig, params = setup.rig, setup.params
    if setup.real and GENTLE.keys() <= setup.goals.keys():
        speed, turn = (
            min(top, GENTLE_SHARE * setup.goal_ranges[n][1]) for n, top in GENTLE.items()
        )
        moves = [{FORWARD: way * speed, TURN: way * each} for each in (0, turn) for way in (1, -1)]
        return [dict.fromkeys(GENTLE, 0.0)] * RISING * bool(rig.feature(RealLegs)) + moves
    is_jointed = rig.feature(GuardedRobot) is not None
    if not (is_jointed and setup.real and setup.goals) or rig.supplied:
        return []
    plant = Plant(rig, params, rig.settings(params), COUNT, replace(setup.scenario, seconds=None))
    plant.reset()
    goals = {name: plant.raw[name] for name in setup.goals}
    return [sample_at(select(goals, slice(index, index + 1))) for index in range(COUNT)]


@contextmanager
def giving_goals(setup: Setup, goals: list[Sample]) -> Iterator[None]:
    """Within this, the running rig gets each goal for a while, once it is armed."""
    ended = Event()

    def give() -> None:
        while not (graphs := remote.find(setup.rig.name, setup.namespace)):
            if ended.wait(POLL_PERIOD):
                return
        with RunningRig(graphs[0]) as running, suppress(UserError):  # the run may end at any time
            while running.why or not running.readings():
                if ended.wait(POLL_PERIOD):
                    return
            for goal in goals:
                waits = [POLL_PERIOD] * round(VELOCITY_TIME / POLL_PERIOD)  # to repeat it
                for seconds in waits if FORWARD in goal else [setup.rig.seconds]:
                    running.set_goals(goal)
                    if ended.wait(seconds):
                        return

    if goals:
        Thread(target=give, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
