"""The camera's mounting, lens and delay, from how straight tape moves in its pictures.

Where the tape's edges meet shows the pitch. How far that point moves for each turn that the gyro
felt shows the lens, and how late it moves shows the delay. The tape's width, and the camera's swing
about the car's centre, give the height. Driving tells the camera's yaw from the car's.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from sim2real import Array, Estimate, Params, Recording
from sim2real.rigs.car.camera.mounting import AHEAD, Mounting
from sim2real.rigs.car.identify.replay import dead_reckoning, run_of

FOUND = ("camera_height", "camera_pitch", "camera_yaw", "camera_fov", "camera_delay")
AHEAD_ERROR, SPEED_ERROR, LEAST_TAPE_ERROR = 0.01, 0.15, 0.0003  # m, a fraction, and m
NOISES = 0.003, 0.0015  # of the tape's middle and width, as fractions of the picture's
INDEPENDENT = 30  # frames' worth, since neighbours share their errors


@dataclass(frozen=True)
class DeadReckoning:
    """The car's path from where it began, by its commands and its gyro."""

    stamps: Array  # ns
    place: Array  # m, as x + iy
    heading: Array  # rad

    @classmethod
    def of(cls, recording: Recording, params: Params) -> "DeadReckoning":
        run, stamps = run_of(recording), recording[recording.rig.topics.raw].stamps
        known = np.isfinite(run["heading"])
        heading = np.interp(run.seconds, run.seconds[known], run["heading"][known])
        # The board's clock is steadier than the readings' arrivals.
        steady = 1e9 * run.seconds + np.median(stamps - stamps[0] - 1e9 * run.seconds)
        return cls(stamps[0] + steady, *dead_reckoning(run, params, heading))


@dataclass(frozen=True)
class Calibration:
    estimates: dict[str, Estimate]
    misfit: float  # the median error, in `NOISES`
    path: DeadReckoning
    start: tuple[float, float, float]  # m left of the tape, rad left of it, and the speed's gain

    def pose(self, stamps: Array) -> tuple[Array, Array]:
        return _pose(self.path, stamps, self.estimates["camera_delay"].value, *self.start)


def calibrate(
    path: DeadReckoning, stamps: Array, stripes: Array, params: Params, source: str
) -> Calibration:
    """`stripes` holds what `find_stripe` gave for the frames that arrived at `stamps`."""
    least, most = params.parameters["tape_width"].range
    expected = np.array([1, AHEAD, params["tape_width"]])
    prior_errors = SPEED_ERROR, AHEAD_ERROR, max((most - least) / 3, LEAST_TAPE_ERROR)
    weight = np.sqrt(min(INDEPENDENT / len(stamps), 1))

    def errors(unknowns: Array) -> Array:
        height, pitch, yaw, fov, delay, aside, angle, gain, ahead, tape = unknowns
        mounting, v = Mounting(height, pitch, yaw, fov, ahead), stripes[..., 0]
        left, heading = (each[:, None] for each in _pose(path, stamps, delay, aside, angle, gain))
        # Along a row of the picture, the distance to the left of the tape is linear in u.
        at_0, at_1 = (left + (mounting.to_floor(u, v) * np.exp(1j * heading)).imag for u in (0, 1))
        predicted = np.stack([at_0 / (at_0 - at_1), tape / np.abs(at_0 - at_1)], axis=-1)
        return ((predicted - stripes[..., 1:]) / NOISES).ravel()

    def residuals(unknowns: Array) -> Array:
        softened = np.arcsinh(errors(unknowns))  # so that a few wrong frames count for little
        return np.append(weight * softened, (unknowns[-3:] - expected) / prior_errors)

    limits = [params.plausible(name) for name in FOUND] + [(-0.1, 0.1), (-0.5, 0.5)]
    limits += [(0.3, 3), (0.03, 0.2), (0.003, 0.08)]
    starts = [
        [0.12, pitch, 0, 1, delay, 0, 0, *expected] for pitch, delay in ((0.2, 0.1), (0.6, 0.3))
    ]
    bounds = np.transpose(limits)
    tries = [
        scipy.optimize.least_squares(
            residuals, np.clip(each, *bounds), bounds=bounds, x_scale="jac"
        )
        for each in starts
    ]
    best = min(tries, key=lambda each: each.cost)
    spreads = 2 * np.sqrt(np.diag(np.linalg.pinv(best.jac.T @ best.jac)))
    estimates = {
        name: Estimate(value, max(value - spread, low), min(value + spread, high), source)
        for name, value, spread, (low, high) in zip(
            FOUND, best.x.tolist(), spreads.tolist(), limits, strict=False
        )
    }
    return Calibration(
        estimates, float(np.median(np.abs(errors(best.x)))), path, tuple(best.x[5:8])
    )


def _pose(
    path: DeadReckoning, stamps: Array, delay: float, aside: float, angle: float, gain: float
) -> tuple[Array, Array]:
    """m and rad to the left of the tape, when the frames that arrived at `stamps` were taken."""
    taken, times = (stamps - path.stamps[0]) / 1e9 - delay, (path.stamps - path.stamps[0]) / 1e9
    moved = gain * np.interp(taken, times, path.place) * np.exp(1j * angle)
    return aside + moved.imag, angle + np.interp(taken, times, path.heading)
