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
Pose = tuple[Array, Array]  # m and rad to the left of the tape


@dataclass(frozen=True)
class DrivenPath:
    """The car's path from where it began, by its commands and its gyro."""

    stamps: Array  # ns
    place: Array  # m, as x + iy
    heading: Array  # rad

    @classmethod
    def of(cls, recording: Recording, params: Params) -> "DrivenPath":
        run, stamps = run_of(recording), recording[recording.rig.topics.raw].stamps
        known = np.isfinite(run["heading"])
        heading = np.interp(run.seconds, run.seconds[known], run["heading"][known])
        # The board's clock is steadier than the readings' arrivals.
        steady = 1e9 * run.seconds + np.median(stamps - stamps[0] - 1e9 * run.seconds)
        return cls(stamps[0] + steady, *dead_reckoning(run, params, heading))

    def pose(self, stamps: Array, delay: float, aside: float, angle: float, gain: float) -> Pose:
        """When the frames that arrived at `stamps` were taken, after a start `aside` at `angle`."""
        taken, times = (stamps - self.stamps[0]) / 1e9 - delay, (self.stamps - self.stamps[0]) / 1e9
        moved = gain * np.interp(taken, times, self.place) * np.exp(1j * angle)
        return aside + moved.imag, angle + np.interp(taken, times, self.heading)


def calibrate(
    path: DrivenPath, stamps: Array, stripes: Array, params: Params, source: str
) -> tuple[dict[str, Estimate], float, Pose]:
    """The estimates, the median error in `NOISES`, and the car's pose in each frame.

    `stripes` holds what `find_stripe` gave for the frames that arrived at `stamps`.
    """
    least, most = params.parameters["tape_width"].range
    expected = np.array([1, AHEAD, params["tape_width"]])
    prior_errors = SPEED_ERROR, AHEAD_ERROR, max((most - least) / 3, LEAST_TAPE_ERROR)
    weight = np.sqrt(min(INDEPENDENT / len(stamps), 1))

    def errors(unknowns: Array) -> Array:
        height, pitch, yaw, fov, delay, aside, angle, gain, ahead, tape = unknowns
        mounting, v = Mounting(height, pitch, yaw, fov, ahead), stripes[..., 0]
        left, heading = (each[:, None] for each in path.pose(stamps, delay, aside, angle, gain))
        # Along a row of the picture, the distance to the left of the tape is linear in u.
        at_0, at_1 = (left + (mounting.to_floor(u, v) * np.exp(1j * heading)).imag for u in (0, 1))
        predicted = np.stack([at_0 / (at_0 - at_1), tape / np.abs(at_0 - at_1)], axis=-1)
        return ((predicted - stripes[..., 1:]) / NOISES).ravel()

    def residuals(unknowns: Array) -> Array:
        softened = np.arcsinh(errors(unknowns))  # so that a few wrong frames count for little
        return np.append(weight * softened, (unknowns[-3:] - expected) / prior_errors)

    limits = [params.plausible(name) for name in FOUND] + [(-0.1, 0.1), (-0.5, 0.5)]
    limits += [(0.3, 3), (0.03, 0.2), (0.003, 0.08)]
    bounds, tries = np.transpose(limits), []
    for pitch, delay in (0.2, 0.1), (0.6, 0.3):
        start = np.clip([0.12, pitch, 0, 1, delay, 0, 0, *expected], *bounds)
        tries.append(scipy.optimize.least_squares(residuals, start, bounds=bounds, x_scale="jac"))
    best = min(tries, key=lambda each: each.cost)
    spreads = 2 * np.sqrt(np.diag(np.linalg.pinv(best.jac.T @ best.jac)))
    lows, highs = np.clip([best.x - spreads, best.x + spreads], *bounds).tolist()
    values = best.x.tolist()
    estimates = {n: Estimate(values[i], lows[i], highs[i], source) for i, n in enumerate(FOUND)}
    return estimates, float(np.median(np.abs(errors(best.x)))), path.pose(stamps, *best.x[4:8])
