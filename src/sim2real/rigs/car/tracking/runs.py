"""Measures one unbroken track: which end is the front, and where the tape is in each frame."""

from dataclasses import dataclass, replace

import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking import line
from sim2real.rigs.car.tracking.footprint import find_footprint, stretches
from sim2real.rigs.car.tracking.poses import Poses
from sim2real.rigs.car.tracking.tape_map import TapeMap

LEAST_TRAVEL = 0.09  # lengths, to tell the front from the back
LEAST_CROSSING = 0.5  # lengths across the picture, for that to tell
LEAST_WEAVE = np.radians(1.5)
WIDEST_TAPE = 0.25  # lengths
MOST_POSITION_SIGMA, MOST_BIAS = 0.04, 0.12  # lengths
MOST_ANGLE_SIGMA = np.radians(5)
STRETCH = 2.5  # s over which the car's speed is taken as steady


@dataclass(frozen=True)
class TrackSegment:
    poses: Poses
    footprint: Poses
    bias: float  # lengths: how far the offsets may be out
    line_poses: Array
    tape_width: float  # lengths
    front_from: str | None  # "user", "floor", "tape" or "picture"; None if it is unknown

    @property
    def indices(self) -> Array:
        return self.poses.indices

    @property
    def follows_tape(self) -> bool:
        seen = self.line_poses[np.isfinite(self.line_poses["offset"])]
        along = (np.abs(seen["offset"]) < 0.35) & (np.abs(seen["heading"]) < 0.5)
        return bool(along.sum() >= max(3, len(seen) / 4) and self.tape_width < WIDEST_TAPE)

    @property
    def blanks(self) -> Array:
        """Why each of its frames cannot be measured, or "" if it can."""
        poses, clip = self.poses, self.poses.clip
        noses = poses.places + line.SENSOR * poses.lengths * poses.ways
        in_view = clip.shows(self.indices, poses.places) & clip.shows(self.indices, noses)
        faults = {
            "car_unclear": (poses.position_sigmas > MOST_POSITION_SIGMA) | ~in_view,
            "car_shape": np.full(len(self.indices), self.bias > MOST_BIAS),
            "no_heading": (poses.angle_sigmas > MOST_ANGLE_SIGMA) | (not self.front_from),
            "no_tape": np.isnan(self.line_poses["offset"]),
        }
        return np.select(list(faults.values()), list(faults), "")


def measure(poses: Poses) -> TrackSegment:
    if abs(poses.travel) > LEAST_TRAVEL:
        return _run(poses, poses.travel, "floor")
    run = _run(poses, 1, None)
    if poses.clip.shows_floor(run.indices):
        return run  # the floor shows that it stands still
    if speed := _speed_by_drift(poses.clip.seconds[run.indices], run.line_poses):
        return _run(poses, speed, "tape")
    crossing = poses.progress[-1]
    return _run(poses, crossing, "picture") if abs(crossing) > LEAST_CROSSING else run


def facing(poses: Poses, front: complex, index: int) -> TrackSegment:
    """For a car that the user says points towards `front` in the picture `index`."""
    at = index - poses.indices[0]
    ends = poses.places[at] + np.array([0, poses.lengths[at] * poses.ways[at] / 2])
    middle, nose = poses.clip.in_picture(index, ends)
    return _run(poses, ((nose - middle) / front).real, "user")


def _run(poses: Poses, way: float, front_from: str | None) -> TrackSegment:
    poses = replace(poses, ways=-poses.ways, travel=-poses.travel) if way < 0 else poses
    tape_map = TapeMap(poses)
    footprint, bias = find_footprint(poses, tape_map)
    line_poses = tape_map.line_poses(footprint, np.arange(len(poses.frames)))
    width = tape_map.width * float(np.median(poses.lengths / footprint.lengths))
    return TrackSegment(poses, footprint, bias, line_poses, width, front_from)


def _speed_by_drift(seconds: Array, line_poses: Array) -> float:
    """Lengths a second, or 0 if unclear. Going forwards, a car drifts the way that it points."""
    speeds = [
        np.linalg.lstsq(terms, offsets)[0][0]
        for within, offsets, terms in stretches(seconds, seconds, line_poses, STRETCH)
        if line_poses["heading"][within].std() > LEAST_WEAVE
    ]
    return float(np.median(speeds)) if speeds and abs(np.median(speeds)) > LEAST_TRAVEL else 0.0
