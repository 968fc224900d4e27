"""The only step that commands the motors. It holds the arming state, and says why it stops."""

import time
from typing import Any

from sim2real.control.arming import Arming, State, Timeouts
from sim2real.control.safety import INVALID, Reason, Safety
from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.core.signals import Sample, batch_of_one
from sim2real.deploy.graph.remote import DISCONNECTED, Request
from sim2real.deploy.graph.steps.asking import Asking
from sim2real.deploy.graph.steps.controls import Controls
from sim2real.deploy.graph.steps.episodes import repeats_episodes
from sim2real.deploy.graph.steps.latched_command import LatchedCommand
from sim2real.deploy.graph.steps.step import SUSPENDED, WATCH_PERIOD, NodeParameter, Reading, Step
from sim2real.deploy.graph.steps.stop_tally import NOT_ARMED, NOT_READY, StopTally
from sim2real.deploy.graph.steps.teleop import Teleop
from sim2real.rig.topics import NANOSECONDS

SERVICE = Reason("stopped", "the stop service was called")
LET_GO = Reason("let_go", "`sim2real drive` has ended or gone quiet")
SIMULATED = Timeouts(10.0, 10.0)  # a simulated rig waits for the graph, so only a hang is stale


class SafetyStop(Step):
    def configure(self) -> None:
        setup, bus, rig = self.setup, self.bus, self.rig
        self._rule = rule = Safety(rig, setup.params, setup.settings, on_task=setup.on_task)
        warm_up = batch_of_one(self.blank_reading().calibrated)
        rule.filter(warm_up, rig.safe_command(warm_up))
        timeouts = Timeouts(rig.stale_after, rig.disarm_after) if setup.real else SIMULATED
        self._arming = Arming(rig, timeouts, rule, self._on_change, rule.settling)
        self._tally = StopTally(asked_for=(SERVICE, LET_GO, SUSPENDED))
        self._latched = LatchedCommand(rig) if setup.graph.has_external_policy else None
        self._teleop = Teleop(setup)
        self._asking = Asking(self, lambda: self._arming.state is not State.DISARMED)
        self._arms_for_next_episode = False
        self._newest: Reading | None = None
        self._early_request: tuple[int, Sample] | None = None  # that came before its reading
        silence = "Seconds without a reading or a command before the rig is"
        self.parameters["stale_after"] = NodeParameter(rig.stale_after, f"{silence} stopped")
        self.parameters["disarm_after"] = NodeParameter(rig.disarm_after, f"{silence} disarmed")
        self.parameters |= self.policy_parameters()

        self._publish = bus.publisher(self.topics.command)
        self._controls = Controls(self, self._arm, self._stop)
        self._controls.handlers |= {
            "goals": self._asking.set_goals,
            "supply": self._asking.supply,
            "axes": self._describe_axes,
            "steer": self._steer,
            DISCONNECTED: self._on_disconnect,
        }
        self.on_readings(self._on_reading)
        bus.subscribe(self.topics.requested, self._on_request)
        bus.every(WATCH_PERIOD, self._watch)
        if setup.armed:
            self._arm()

    def start(self) -> None:
        self._controls.open()

    def on_event(self, event: Event) -> None:
        if event.word == "link_lost":
            self._arming.stop(Reason(event.details["stop"], event.details["why"]))
        elif event.word == "episode" and self._arms_for_next_episode:
            self._arm()

    def suspend(self) -> None:
        self._arms_for_next_episode = False
        self._arming.stop(SUSPENDED)

    def close(self) -> None:
        self._send_halt()
        self._controls.close()
        if self.setup.real:
            self._count_up_to(self.bus.now())
        self.report |= self._tally.report()
        if self.setup.experiment and not self.setup.experiment.moves:
            self.report.pop("summary", None)

    def health(self) -> tuple[str, dict[str, Any]]:
        reason = self._arming.reason
        return reason.why if reason else "", {"armed": self._arming.state is not State.DISARMED}

    def _watch(self) -> None:
        self._arming.watch(time.perf_counter())
        if self._teleop.has_gone(time.perf_counter()):
            self._hand_back()

    def _on_reading(self, reading: Reading) -> None:
        self._count_up_to(reading.stamp)
        was_armed, self._newest = self._newest and self._newest.is_armed, reading
        now = time.perf_counter()
        if self.setup.graph.kind == "replay" and reading.is_armed and not was_armed:
            self._arm()  # the recorded run was armed here
        was_running = self._arming.state is State.ARMED
        if reading.is_armed:
            self._arming.ready(now)
        else:
            self._arming.unready()
        self._arming.hear(reading.stamp, reading.calibrated, now)
        self._arming.settle()
        if latched := self._latched:
            if not was_running:
                latched.rest_at(self._arming.idle)
            self._answer(reading.stamp, latched.command, latched.stale_reason(reading.stamp))
        elif self._early_request and self._early_request[0] == reading.stamp:
            early, self._early_request = self._early_request, None
            self._answer(*early)

    def _on_request(self, stamp: int, requested: Sample) -> None:
        newest = self._newest.stamp if self._newest else -1
        if self._latched:
            self._latched.take(requested, newest)
        elif stamp > newest:
            self._early_request = stamp, requested
        else:
            self._answer(stamp, requested)

    def _answer(self, stamp: int, requested: Sample, veto: Reason | None = None) -> None:
        if self._teleop.client and self._newest:
            if self._arming.state is not State.ARMED or self._arming.reason:
                self._teleop.rest()
            readings, safe = self._newest.calibrated, self._arming.idle
            requested, veto = self._teleop.command(readings, safe, time.perf_counter()), None
        allowed = self._arming.answer(stamp, requested, time.perf_counter(), veto)
        self._publish(stamp, allowed or self._arming.halt)

    def _on_change(self, reason: Reason | None) -> None:
        if not reason:
            self.announce("resumed")
            self.bus.log("info", "resumed")
            return
        self._send_halt()
        self._tally.note(reason)
        word = "disarmed" if reason.disarms else "stopped"
        by_rule = reason.disarms and reason in self._rule.reasons
        halt = self._arming.halt
        self.announce(word, reason=reason.word, why=reason.why, by_rule=by_rule, command=halt)
        # After NaN from the policy, arming again would only fail again.
        is_task_failure = by_rule and reason != INVALID and not self._teleop.client
        self._arms_for_next_episode = is_task_failure and repeats_episodes(self.setup)
        if self._arms_for_next_episode:
            return
        command = f"sim2real arm {self.rig.address or self.rig.name}"
        command += f" --namespace {self.setup.namespace}" if self.setup.namespace else ""
        self.bus.log("warning", f"{word}: {reason.why} (to arm: `{command}`)")

    def _count_up_to(self, stamp: int) -> None:
        if self._newest:
            waits = {State.DISARMED: NOT_ARMED, State.PREPARING: NOT_READY}
            stop = self._arming.reason or waits.get(self._arming.state)
            seconds = max(stamp - self._newest.stamp, 0) / NANOSECONDS
            self._tally.add(seconds, stop, is_armed=self._arming.state is State.ARMED)

    def _send_halt(self) -> None:
        """A simulated rig waits for each reading's own command."""
        if self._newest and self.setup.real:
            self._publish(self._newest.stamp, self._arming.halt)

    def _on_disconnect(self, request: Request) -> None:
        self._asking.let_go(request.caller)
        if request.caller is self._teleop.client:
            self._hand_back()

    def _describe_axes(self, _: Request) -> dict[str, Any]:
        if axes := self._asking.axes:
            top_speed = self.setup.goal_ranges[axes[0]][1]
            return {"axes": axes, "top_speed": top_speed, "takes_over": False}
        speed = self._teleop.top_speed((self._newest or self.blank_reading()).calibrated)
        return {"axes": self._teleop.axes, "top_speed": speed, "takes_over": True}

    def _steer(self, request: Request) -> None:
        if self.setup.graph.kind == "replay" or self.setup.arguments.experiment:
            raise UserError("a replay or an experiment is running, which keys cannot steer")
        if self._asking.axes:
            self._asking.steer(request)
            return
        if not self._teleop.axes:
            raise UserError(f"the {self.rig.name} needs a `Steering`, or limits on its commands")
        if self._teleop.client not in (None, request.caller):
            raise UserError(f"another `sim2real drive` is steering the {self.rig.name}")
        if not self._teleop.client:
            self._rule.on_task = False
            self.announce("taken_over")
            self.bus.log("info", "`sim2real drive` has taken over")
        self._teleop.take(request.caller, request.values, request.sent_at)

    def _hand_back(self) -> None:
        """Disarmed, as nobody expects the policy to carry on from wherever the rig now is."""
        self._arming.stop(LET_GO)
        self._teleop.client, self._rule.on_task = None, self.setup.on_task
        self.announce("handed_back")

    def _arm(self) -> str:
        self._arms_for_next_episode = False
        held = self._arming.reason if self._arming.state is State.ARMED else None
        if self._arming.arm():
            if self._latched:
                self._latched.rest_at(self._arming.idle)
            self.announce("armed")
        return f"armed, and the {held.word} stop is released" if held else "armed"

    def _stop(self) -> str:
        self._arms_for_next_episode = False
        self._arming.stop(SERVICE)
        return "disarmed"
