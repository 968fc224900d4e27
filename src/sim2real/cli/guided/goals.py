"""Goals for a real arm's first run. With none, it would only hold the pose that it starts in."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event, Thread

from sim2real.core.errors import UserError
from sim2real.core.signals import Sample, sample_at, select
from sim2real.deploy.graph import remote
from sim2real.deploy.graph.setup import Setup
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.sim.plant import Plant
from sim2real.workflow.connecting import RunningRig

COUNT = 4
POLL_PERIOD = 0.1  # s


def goals_to_try(setup: Setup) -> list[Sample]:
    """Those of the task's first simulated episodes. A task that moves an object gets none."""
    rig, params = setup.rig, setup.params
    is_jointed = rig.feature(GuardedRobot) is not None
    if not (is_jointed and setup.real and setup.goals) or rig.supplied:
        return []
    plant = Plant(rig, params, rig.settings(params), COUNT, replace(setup.scenario, seconds=None))
    plant.reset()
    goals = {name: plant.raw[name] for name in setup.goals}
    return [sample_at(select(goals, slice(index, index + 1))) for index in range(COUNT)]


@contextmanager
def giving_goals(setup: Setup, goals: list[Sample]) -> Iterator[None]:
    """Within this, the running rig gets each goal for one episode's time, once it is armed."""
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
                running.set_goals(goal)
                if ended.wait(setup.rig.seconds):
                    return

    if goals:
        Thread(target=give, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
