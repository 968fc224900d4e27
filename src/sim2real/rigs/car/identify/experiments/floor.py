"""IR calibration: spin, so that each sensor sweeps both floor and tape."""

from typing import Any

import numpy as np

from sim2real import Array, Estimate, Recording, Script, Signals, UserError
from sim2real.rigs.car.control.calibration import SENSOR_NAMES, ir_levels, ir_of
from sim2real.rigs.car.identify.experiments.base import (
    ON_STRAIGHT_TAPE,
    CarExperiment,
    command_spans,
)

SPIN_TIME = 9.0  # s, which is more than a turn for most cars
LEAST_CONTRAST = 80  # counts; pale tape may read as little as 250
# Tape stands out from the floor's median by at least this many times its upper quartile's lead.
LEAST_PROMINENCE = 7


def spin_levels(raw: Signals) -> tuple[Array, Array]:
    """Each sensor's counts over floor and over tape in a spin, as rows of low, likeliest, high."""
    counts = np.sort(ir_of(raw), axis=0)
    floor, tape = np.quantile(counts, [0.35, 0.45, 0.55], axis=0), counts[-3:]
    grain = np.ptp(np.quantile(counts, [0.5, 0.75], axis=0), axis=0)
    needed = np.maximum(LEAST_CONTRAST, LEAST_PROMINENCE * grain)
    for name, low, high, least in zip(SENSOR_NAMES, floor[1], tape[1], needed, strict=True):
        if high - low < least:
            raise UserError(
                f"the {name} IR sensor saw no contrast in the spin ({low:.0f} to {high:.0f}): "
                "start on matt black tape on a light floor, and check the sensor's cable"
            )
    return floor, tape


class Floor(CarExperiment):
    placement = f"{ON_STRAIGHT_TAPE} It will spin on the spot."
    calibrates = True
    default_pwm = (55,)

    def script(self) -> Script:
        yield from self.hold((-self.pwm[0], self.pwm[0]), SPIN_TIME)

    def analyse(self, recording: Recording) -> dict[str, Any]:
        found = self.estimates(recording)
        floor, tape = ir_levels(self.params)
        measured = {
            level: [found[f"ir_{level}_{name}"].value for name in SENSOR_NAMES]
            for level in ("floor", "tape")
        }
        bare = floor + self.params["ir_offset"] * (tape - floor)
        return {**measured, "predicted": {"floor": bare.tolist(), "tape": tape.tolist()}}

    def estimates(self, recording: Recording) -> dict[str, Estimate]:
        self.refuse_disturbed(recording)
        source = recording.path.name
        spin = max(command_spans(recording), key=lambda span: (span.moves, span.seconds))
        # Calibration takes away the floor's brightness, so no offset is left.
        found = {"ir_offset": Estimate(0.0, 0.0, 0.0, source)}
        for level, counts in zip(("floor", "tape"), spin_levels(spin.raw), strict=True):
            for name, (low, value, high) in zip(SENSOR_NAMES, counts.T.tolist(), strict=True):
                found[f"ir_{level}_{name}"] = Estimate(value, low, high, source)
        return found
