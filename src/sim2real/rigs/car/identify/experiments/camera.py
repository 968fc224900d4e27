"""The camera's mounting, lens, rate, delay and noise, from a few turns and moves over tape."""

from typing import Any

import numpy as np
import scipy

from sim2real import Estimate, Recording, Script, UserError, gather, read_pictures
from sim2real.rigs.car.camera.declaration import extractor
from sim2real.rigs.car.camera.line import SENSORS_AHEAD
from sim2real.rigs.car.control.corners import SURE
from sim2real.rigs.car.hardware import TICK
from sim2real.rigs.car.identify.camera_calibration import DrivenPath, calibrate
from sim2real.rigs.car.identify.experiments.base import REST, STOP, CarExperiment

SWING, ASKEW = 0.16, 0.06  # rad, that it turns to either side, and at which it drives
NUDGE, PAUSE, MOVE = 0.2, 0.56, 1.2  # s
MOST_NUDGES = 8  # for one turn
PATIENCE = 5.0  # s for the first picture
FEWEST_FRAMES, LEAST_TURN, MOST_MISFIT = 30, 0.15, 1.5
NO_GYRO = "no gyro answers, and the lens is measured against it. Flash the car's firmware again"
NO_PICTURES = "no pictures arrive: check camera:=URL, and close any other viewer of the stream"


class CameraExperiment(CarExperiment):
    placement = (
        "Stand the car on straight tape, pointing along it, with 1.2 m of it ahead and nothing on "
        "it. It will turn a little each way, and drive 0.2 m and back twice."
    )
    default_pwm = (55,)
    needs_pictures = True

    def script(self) -> Script:
        for _ in self.ticks(PATIENCE):
            if (yield {"left": 0, "right": 0})["camera_age"] >= 0:
                break
        else:
            raise UserError(NO_PICTURES)
        at_rest = (yield from self.hold(STOP, REST))["gyro"]
        if np.isnan(at_rest).all():
            raise UserError(NO_GYRO)
        self._bias, self._heading, pwm = np.nanmedian(at_rest), 0.0, self.pwm[0]
        for heading in SWING, -SWING, SWING, -SWING:
            yield from self._turn_to(heading)
        for heading in -ASKEW, ASKEW:
            yield from self._turn_to(heading)
            for sign in 1, -1:
                yield from self._move((sign * pwm, sign * pwm), MOVE)

    def _turn_to(self, heading: float) -> Script:
        """In nudges, since a slow link would let a steady turn carry the tape out of view."""
        sign = 1 if heading > self._heading else -1
        for _ in range(MOST_NUDGES):
            if sign * (heading - self._heading) > ASKEW / 2:
                yield from self._move((-sign * self.pwm[0], sign * self.pwm[0]), NUDGE)

    def _move(self, pwm: tuple[int, int], seconds: float) -> Script:
        for command, lasting in (pwm, seconds), (STOP, PAUSE):
            rates = (yield from self.hold(command, lasting))["gyro"]
            self._heading += TICK * np.nansum(rates - self._bias)

    def estimates(self, recording: Recording) -> dict[str, Estimate]:
        from sim2real.rigs.car.camera.stripe import find_stripe  # needs the `video` extra

        self.refuse_disturbed(recording)
        source, path = recording.path.name, DrivenPath.of(recording, self.params)
        pictures = (each for each in read_pictures(recording) if each[0] > path.stamps[0])
        frames = [(at, find_stripe(picture)) for at, picture in pictures]
        seen = [(at, stripe) for at, stripe in frames if stripe is not None]
        if len(seen) < max(FEWEST_FRAMES, len(frames) / 3):
            raise UserError(
                f"{recording.path}: straight tape shows in only {len(seen)} of {len(frames)} "
                "pictures. Aim the camera ahead and a little down, in good light, at black tape"
            )
        if np.ptp(path.heading) < LEAST_TURN:
            raise UserError(f"{recording.path}: the car hardly turned; try a higher pwm:=")
        stamps, stripes = map(np.array, zip(*seen, strict=True))
        found, misfit, (left, heading) = calibrate(path, stamps, stripes, self.params, source)
        if misfit > MOST_MISFIT:
            raise UserError(
                f"{recording.path}: the tape does not move in the pictures as the car turned. It "
                "must be straight, the camera must be firm, and the picture must not be mirrored"
            )
        gaps = np.diff([at for at, _ in frames]) / 1e9
        rate_error = 2 * scipy.stats.sem(gaps) / gaps.mean() ** 2
        found["camera_rate"] = Estimate.within(1 / gaps.mean(), rate_error, source)

        # How the extractor does with that mounting, in the frames that hold the tape.
        reader = extractor(self.params.fixing(**{name: each.value for name, each in found.items()}))
        read = {at: reader.read(each) for at, each in read_pictures(recording) if at in stamps}
        lines = gather([read[at] for at in stamps])
        sure = lines["camera_confidence"] > SURE
        if sure.sum() < FEWEST_FRAMES:
            raise UserError(
                f"{recording.path}: the camera sees too little floor within 0.65 m to follow a "
                "line there. Tilt it further down"
            )
        errors = lines["camera_offset"] + left + SENSORS_AHEAD * np.sin(heading)
        noise = float(scipy.stats.median_abs_deviation(errors[sure], scale="normal"))
        return found | {
            "camera_noise": Estimate.within(noise, noise / 3, source),
            "camera_dropouts": Estimate.within(float(np.mean(~sure)), len(sure) ** -0.5, source),
        }

    def analyse(self, recording: Recording) -> dict[str, Any]:
        found = self.estimates(recording)
        return {
            **{name.removeprefix("camera_"): each.value for name, each in found.items()},
            "predicted": {name.removeprefix("camera_"): self.params[name] for name in found},
        }
