"""Turns the velocity commands of the user's node into the rig's own, by the fitted model."""

import math

from sim2real.core.signals import Sample, batch_of_one, sample_at
from sim2real.deploy.graph.inputs import VELOCITY_TIMEOUT
from sim2real.deploy.graph.steps.step import NodeParameter, Step
from sim2real.rig.mobile import Mobile
from sim2real.rig.topics import FORWARD, NANOSECONDS, TURN


class VelocityFollower(Step):
    """After the time-out it sends the safe command once, so the rig stops but stays armed."""

    def configure(self) -> None:
        mobile = self.rig.feature(Mobile)
        assert mobile
        self._mobile = mobile
        meaning = "Seconds without a velocity command after which the rig stops"
        self.parameters["time_out"] = NodeParameter(VELOCITY_TIMEOUT, meaning)
        self._motion: Sample | None = None
        self._stamp = self._asked_at = 0  # ns: of the newest reading, and when the motion came
        self._command_for({"speed": 0.1, "yaw_rate": 0.0}, self.blank_reading().calibrated)
        self._publish = self.bus.publisher(self.topics.requested)
        self.bus.subscribe(self.topics.cmd_vel, self._on_motion)
        self.bus.subscribe(self.topics.raw, self._answer)

    def _on_motion(self, _: int, asked: Sample) -> None:
        self._motion = {"speed": asked[FORWARD], "yaw_rate": asked[TURN]}
        self._asked_at = self._stamp

    def _answer(self, stamp: int, raw: Sample) -> None:
        self._stamp = stamp
        if self._motion is None:
            return
        readings = self.setup.calibrate(raw)
        if (stamp - self._asked_at) / NANOSECONDS < VELOCITY_TIMEOUT:
            self._publish(stamp, self._command_for(self._motion, readings))
        else:
            self._motion = None
            self._publish(stamp, sample_at(self.rig.safe_command(batch_of_one(readings))))

    def _command_for(self, motion: Sample, readings: Sample) -> Sample:
        if not all(map(math.isfinite, motion.values())):
            return dict.fromkeys(self.rig.commands, math.nan)  # for the `invalid` stop
        setup = self.setup
        asked = self._mobile.command_for(motion, readings, setup.params, setup.settings)
        return self.rig.with_defaults(asked)
