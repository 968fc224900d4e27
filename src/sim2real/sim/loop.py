"""The control loop of the ROS graph, for many simulated rigs at once."""

from collections.abc import Iterator

import numpy as np

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.policy import Policy
from sim2real.control.safety import Safety
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.rig.scenario import Scenario
from sim2real.rig.settings import Settings
from sim2real.rig.specs.task import TaskSpec
from sim2real.sim.plant import Plant


class Simulation:
    """plant → calibration → policy → safety → plant. The caller resets the ended worlds.

    Args:
        params: What the control step believes, and unless `truth` is given what the rigs are.
        scored: Whether to keep the rig's scores, which training has no use for.
    """

    def __init__(
        self,
        rig: TaskSpec,
        params: Params,
        settings: Settings,
        count: int,
        scenario: Scenario,
        truth: Params | None = None,
        scored: bool = True,
    ) -> None:
        params, truth = scenario.driven_with or params, truth or params
        self.rig, self.params, self.count = rig, params, count
        self.plant = Plant(rig, truth, settings, count, scenario, scored)
        self.world = self.plant.world
        self.controller = PolicyAdapter(rig, params, settings, count, self.world.course)
        self.safety = Safety(rig, params, settings, count, course=self.world.course)
        self.readings: Signals = {}
        self.requested: Signals = {}
        self.command: Signals = {}
        self.rewards: Signals = {}  # each term of the last step's

    def reset(self, rows: Array | None = None) -> Array:
        """Start new episodes in `rows`, or everywhere, and return their observations."""
        rows = np.arange(self.count) if rows is None else rows
        self.plant.reset(rows)
        self.safety.reset(rows)
        self.readings = self.rig.readings(self.plant.raw, self.params)
        return self.controller.restart(rows, self.readings)

    def step(self, action: Array) -> tuple[Array, Array]:
        """Return observations and rewards; `world.running` says which episodes go on."""
        self.world.previous_action = self.controller.belief.action
        requested = self.controller.command(action)
        self.world.action = self.controller.belief.action
        return self._follow(requested)

    def play(self, policy: Policy) -> Iterator[Array]:
        """Run one episode in each world, yielding rewards after the reset and after every step."""
        policy.attach(self.controller.belief, self.world)
        policy.reset()
        observation = self.reset()
        yield np.zeros(self.count)
        while (running := self.world.running.copy()).any():
            if policy.gives_actions:
                observation, reward = self.step(policy.act(observation))
            else:
                observation, reward = self._follow(policy.request(self.controller, observation))
            yield reward * running

    def _follow(self, requested: Signals) -> tuple[Array, Array]:
        self.requested = requested
        self.command = self.safety.filter(self.readings, requested)
        self.plant.step(self.command, stopped=self.safety.disarmed)
        self.readings = self.rig.readings(self.plant.raw, self.params)
        self.rewards = self.plant.rewards()
        reward = sum(self.rewards.values(), np.zeros(self.count))
        return self.controller.observe(self.readings), reward
