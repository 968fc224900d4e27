"""Passes the goals and readings that Python and `sim2real drive` give on to the source."""

import math
from collections.abc import Callable

from sim2real.core.errors import UserError
from sim2real.core.signals import Sample
from sim2real.deploy.graph.inputs import NOT_ARMED, check_supplied, checked_goals, input_topics
from sim2real.deploy.graph.remote import Request
from sim2real.deploy.graph.steps.step import Step
from sim2real.rig.topics import FORWARD, LEFT, TURN, VELOCITY_GOALS


class Asking:
    """Checks each request first, so that its sender learns what was wrong with it.

    Args:
        step: The step that receives the requests.
        is_armed: Says whether the rig has been armed.

    Attributes:
        axes: The goals that keys steer. If there are none, `drive` takes over from the policy.
    """

    def __init__(self, step: Step, is_armed: Callable[[], bool]) -> None:
        self._setup = setup = step.setup
        self._topics, self._is_armed = step.topics, is_armed
        heard = set(input_topics(setup)) - {step.topics.cmd_vel}
        self._publishers = {topic: step.bus.publisher(topic) for topic in heard}
        is_steered = setup.on_task and {FORWARD, TURN} <= setup.goals.keys()
        axes = (FORWARD, TURN, LEFT) if is_steered else ()
        self.axes = tuple(name for name in axes if name in setup.goals)
        self._steering: dict[object, Sample] = {}  # the velocity that each `drive` last asked for

    def set_goals(self, request: Request) -> Sample:
        """Returns the goals as they were taken, within their limits."""
        if self._setup.graph.kind == "replay":
            raise UserError("a replay has the goals that were recorded")
        goals = checked_goals(self._setup, dict(request.values))
        if not self._is_armed() and goals.keys() - VELOCITY_GOALS:
            raise UserError(f"arm it first: {NOT_ARMED}")
        if goals:
            self._publishers[self._topics.target](0, goals)
        return goals

    def supply(self, request: Request) -> None:
        """A simulator makes these readings itself, so the same program can be rehearsed on one."""
        check_supplied(self._setup, readings := dict(request.values))
        if publish := self._publishers.get(self._topics.supplied):
            publish(0, readings)

    def steer(self, request: Request) -> None:
        """A push of 1 asks for a goal's limit. Idle keys leave the rig to whoever else steers."""
        velocity = {axis: self._scaled(axis, request.values.get(axis, 0.0)) for axis in self.axes}
        if not self._is_armed():
            self._steering.pop(request.caller, None)
        elif any(velocity.values()) or velocity != self._steering.get(request.caller):
            self._steering[request.caller] = velocity
            self._publishers[self._topics.target](0, velocity)

    def let_go(self, caller: object) -> None:
        if any(self._steering.pop(caller, {}).values()):
            self._publishers[self._topics.target](0, dict.fromkeys(self.axes, 0.0))

    def _scaled(self, axis: str, push: float) -> float:
        low, high = self._setup.goal_ranges[axis]
        if not math.isfinite(high - low):
            raise UserError(f"the goal {axis} needs a limit, of which keys ask for a fraction")
        return abs(push) * (high if push > 0 else low) + 0.0
