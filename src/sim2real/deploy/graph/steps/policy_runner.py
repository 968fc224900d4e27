"""Answers each reading with the command that the policy, or the user's controller, asks for."""

import math
from typing import Any

import numpy as np

from sim2real.control.adapter import PolicyAdapter
from sim2real.core.signals import Sample, batch_of_one, sample_at
from sim2real.deploy.graph.steps.step import NodeParameter, Reading, Step
from sim2real.deploy.graph.summary import PREVIEW_PREFIX
from sim2real.rig.mobile import Mobile
from sim2real.rig.topics import NANOSECONDS


class PolicyRunner(Step):
    """A policy also runs while disarmed, to show what it would do. A user's code does not.

    Each arming starts a policy afresh, except on a wheeled rig. That stays where it was stopped,
    so its policy keeps what it remembered while armed, such as where the line went.
    """

    def configure(self) -> None:
        setup, bus = self.setup, self.bus
        self._policy = setup.policy
        policy = NodeParameter(setup.arguments.policy or "shipped", "The policy or controller")
        self.parameters |= {"policy": policy} | self.policy_parameters()
        self._adapter = PolicyAdapter(self.rig, setup.params, setup.settings)
        self._preview = PolicyAdapter(self.rig, setup.params, setup.settings)  # while disarmed
        self._runs_disarmed = self._policy.gives_actions
        has_inputs = self.rig.goals or self.rig.supplied  # which its memory would be stale about
        self._resumes = self._runs_disarmed and bool(self.rig.feature(Mobile)) and not has_inputs
        self._is_armed = False
        self._clock = 0.0  # s, the rig's own at the last reading
        self._armed_until = -math.inf  # ns
        self._shown: Sample = {}
        if self._runs_disarmed:
            self._ask(self.blank_reading())
            self._begin_run()
        self._publish = bus.publisher(self.topics.requested)
        self.on_readings(self._answer)
        trained_on = (self._policy.trained_on or setup.params).parameters
        ranges = {name: entry.range for name, entry in trained_on.items()}
        courses = self.rig.courses
        told = {courses.word: courses.default} if courses.read else {}
        self.announce("policy", settings=setup.settings.model_dump(), ranges=ranges, **told)

    def health(self) -> tuple[str, dict[str, Any]]:
        if self.setup.real and self._shown and not self._is_armed:
            shown = ", ".join(f"{name} {value:g}" for name, value in self._shown.items())
            self.bus.log("info", f"{PREVIEW_PREFIX} {shown}")
        return "", self._shown

    def _answer(self, reading: Reading) -> None:
        was_armed, self._is_armed = self._is_armed, reading.is_armed
        if self._resumes:
            self._keep_memory(reading)
        # A user's code, which may be slow to start, is got ready at the disarming before.
        if self._is_armed != was_armed and self._is_armed == self._runs_disarmed:
            self._begin_run()
        if self._is_armed or self._runs_disarmed:
            self._shown = requested = self._ask(reading)
        else:
            requested = sample_at(self.rig.safe_command(batch_of_one(reading.calibrated)))
        self._publish(reading.stamp, requested)

    def _keep_memory(self, reading: Reading) -> None:
        before, self._clock = self._clock, reading.calibrated["time"]
        if self._is_armed:
            self._armed_until = reading.stamp
        elif self._clock < before:  # a new episode, or the board has restarted
            self._adapter.reset()
            self._armed_until = -math.inf
        elif reading.stamp - self._armed_until < self.rig.stale_after * NANOSECONDS:
            # Commands that were on their way still move the rig, perhaps past a corner.
            self._adapter.observe(batch_of_one(reading.calibrated))
            self._adapter.command(np.zeros((1, len(self.rig.action_names))))

    def _begin_run(self) -> None:
        self._preview.reset()
        self._policy.reset()
        if not self._resumes:
            self._adapter.reset()

    def _ask(self, reading: Reading) -> Sample:
        adapter = self._adapter if self._is_armed else self._preview
        observation = adapter.observe(batch_of_one(reading.calibrated))
        return sample_at(self._policy.request(adapter, observation))
