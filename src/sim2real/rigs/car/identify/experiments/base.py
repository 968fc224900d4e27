"""What the car's experiments share."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sim2real import (
    Array,
    Estimate,
    Experiment,
    Params,
    Recording,
    Rig,
    Script,
    Signals,
    UserError,
    gather,
)
from sim2real.rigs.car.control.settings import CarSettings
from sim2real.rigs.car.hardware import TICK, VOLTS_PER_COUNT
from sim2real.rigs.car.identify.replay import is_driven
from sim2real.rigs.car.sim.physics import predict

STOP = (0, 0)
REST = 1.2  # s: more than the longest delay, the watchdog and braking together
ON_STRAIGHT_TAPE = (
    "Stand the car on the middle of a straight piece of tape at least 1 m long, pointing along "
    "it, with nothing within 0.8 m."
)


class Motion(NamedTuple):
    """The steady motion that a command gave. NaN means not measured."""

    left: float  # PWM
    right: float
    speed: float  # m/s
    yaw_rate: float  # rad/s
    volts: float  # of the battery, under load


@dataclass(frozen=True)
class CommandSpan:
    """A stretch of time with one motor command, and the raw readings during it."""

    left: float  # PWM
    right: float
    stamps: Array
    raw: Signals

    @property
    def moves(self) -> bool:
        return bool(self.left or self.right)

    @property
    def began(self) -> float:
        """Seconds on the board's clock."""
        return float(self.raw["board_time"][0])

    @property
    def seconds(self) -> float:
        return len(self.stamps) * TICK

    @property
    def volts(self) -> float:
        return float(np.median(self.raw["battery"]) * VOLTS_PER_COUNT)


class CarExperiment(Experiment):
    default_pwm: tuple[int, ...] = ()
    settings: CarSettings

    def __init__(self, rig: Rig, params: Params, argument: str | None = None) -> None:
        super().__init__(rig, params, argument)
        try:
            self.pwm = [*map(int, argument.split(","))] if argument else [*self.default_pwm]
        except ValueError:
            raise UserError(
                f"pwm must be whole numbers with commas between, not {argument!r}"
            ) from None
        cap = self.settings.pwm_cap
        if argument and max(map(abs, self.pwm)) > cap:
            raise UserError(f"pwm:={argument} is above the params' pwm_cap of {cap}")
        self.pwm = [min(pwm, cap) for pwm in self.pwm]  # the defaults, under a low cap

    def motions(self, recording: Recording) -> list[Motion]:
        """The steady motions that the recording shows, for the fit of the drivetrain."""
        return []

    def estimates(self, recording: Recording) -> dict[str, Estimate]:
        """Parameters that the bag shows directly."""
        return {}

    def hold(self, pwm: tuple[int, int], seconds: float) -> Script:
        """Hold a command, and return the raw readings of that time."""
        readings = []
        for _ in self.ticks(seconds):
            readings.append((yield {"left": pwm[0], "right": pwm[1]}))
        return gather(readings)

    def predicted(self, left: float, right: float) -> dict[str, float]:
        return predict(self.rig, self.params, (left, right))

    def refuse_disturbed(self, recording: Recording) -> None:
        """Refuse a run with a safety stop in it. The script ran on, so its timing is wrong."""
        if not (cause := _disturbance(recording)):
            return
        name, pwm = map(recording.details("experiment").get, ("name", "pwm"))
        repeat = f"sim2real measure car {name}"
        raise UserError(
            f"{recording.path} was interrupted, so nothing is concluded from it: {cause}. "
            f"Repeat `{repeat}{f' pwm:={pwm}' if pwm else ''}`. {self.placement}"
        )


def command_spans(recording: Recording) -> list[CommandSpan]:
    topics = recording.rig.topics
    raw = recording[topics.raw]
    sent = recording[topics.command].held_at(raw.stamps)
    changes = np.flatnonzero((np.diff(sent["left"]) != 0) | (np.diff(sent["right"]) != 0)) + 1
    return [
        CommandSpan(
            float(sent["left"][start]),
            float(sent["right"][start]),
            raw.stamps[start:end],
            {name: values[start:end] for name, values in raw.signals.items()},
        )
        for start, end in pairwise([0, *changes, len(raw.stamps)])
    ]


def _disturbance(recording: Recording) -> str | None:
    """What kept the motors from doing as the script asked, if anything did."""
    topics = recording.rig.topics
    sent = recording[topics.command]
    if topics.requested in recording:
        asked = recording[topics.requested].held_at(sent.stamps)
        # Every run ends with a stop, under the last reading's stamp.
        withheld = is_driven(asked) & ~is_driven(sent.signals) & (sent.stamps < sent.stamps[-1])
        if withheld.any():
            return recording.details("stopped").get("why", "a safety stop held the motors")
    raw = recording[topics.raw]
    fed_before = np.maximum.accumulate(raw["watchdog"] == 0)  # it holds until the first command
    if raw["watchdog"][fed_before & is_driven(sent.held_at(raw.stamps))].any():
        return "the link stalled, and the firmware's watchdog stopped the motors"
    return None
