"""Measures one unbroken track: which end is the front, and where the tape is in each frame."""

from dataclasses import dataclass

import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking import line
from sim2real.rigs.car.tracking.clip import Clip
from sim2real.rigs.car.tracking.drift import stretches
from sim2real.rigs.car.tracking.footprint import Footprint, find_footprint
from sim2real.rigs.car.tracking.poses import Poses
from sim2real.rigs.car.tracking.tape_map import TapeMap

LEAST_TRAVEL = 0.09  # lengths, to tell the front from the back
LEAST_CROSSING = 0.5  # lengths across the picture, for that to tell
LEAST_WEAVE = np.radians(1.5)
WIDEST_TAPE = 0.25  # lengths
STRETCH = 2.5  # s over which the car's speed is taken as steady


@dataclass(frozen=True)
class TrackSegment:
    poses: Poses
    footprint: Footprint
    line_poses: Array
    tape_width: float  # lengths
    in_view: Array  # whether its centre and its nose are in each picture
    front_from: str | None  # "user", "floor", "tape" or "picture"; None if it is unknown

    @property
    def indices(self) -> Array:
        return self.poses.frames["index"]

    @property
    def follows_tape(self) -> bool:
        seen = self.line_poses[np.isfinite(self.line_poses["offset"])]
        along = (np.abs(seen["offset"]) < 0.35) & (np.abs(seen["heading"]) < 0.5)
        return bool(along.sum() >= max(3, len(seen) / 4) and self.tape_width < WIDEST_TAPE)


def measure(clip: Clip, poses: Poses) -> TrackSegment:
    if abs(poses.travel) > LEAST_TRAVEL:
        return _run(clip, poses, poses.travel, "floor")
    run = _run(clip, poses, 1, None)
    if clip.shows_floor(run.indices):
        return run  # the floor shows that it stands still
    if speed := _speed_by_drift(clip.seconds[run.indices], run.line_poses):
        return _run(clip, poses, speed, "tape")
    crossing = np.sum(
        np.diff(poses.places) * np.exp(-1j * poses.angles[1:]) / poses.lengths[1:]
    ).real
    return _run(clip, poses, crossing, "picture") if abs(crossing) > LEAST_CROSSING else run


def facing(clip: Clip, poses: Poses, front: complex, index: int) -> TrackSegment:
    """For a car that the user says points towards `front` in the picture `index`."""
    at = index - poses.frames["index"][0]
    ends = poses.places[at] + np.array([0, poses.lengths[at] * np.exp(1j * poses.angles[at]) / 2])
    middle, nose = clip.in_picture(index, ends)
    return _run(clip, poses, ((nose - middle) / front).real, "user")


def _run(clip: Clip, poses: Poses, way: float, front_from: str | None) -> TrackSegment:
    poses = poses.reversed() if way < 0 else poses
    tape_map = TapeMap(clip, poses)
    footprint = find_footprint(clip, poses, tape_map)
    line_poses = tape_map.line_poses(
        footprint.places, footprint.lengths, np.arange(len(poses.frames))
    )
    width = tape_map.width * float(np.median(poses.lengths / footprint.lengths))
    noses = poses.places + line.SENSOR * poses.lengths * np.exp(1j * poses.angles)
    in_view = clip.shows(poses.frames["index"], poses.places) & clip.shows(
        poses.frames["index"], noses
    )
    return TrackSegment(poses, footprint, line_poses, width, in_view, front_from)


def _speed_by_drift(seconds: Array, line_poses: Array) -> float:
    """Lengths a second, or 0 if unclear. Going forwards, a car drifts the way that it points."""
    speeds = [
        np.linalg.lstsq(terms, offsets)[0][0]
        for within, offsets, terms in stretches(seconds, seconds, line_poses, STRETCH)
        if line_poses["heading"][within].std() > LEAST_WEAVE
    ]
    return float(np.median(speeds)) if speeds and abs(np.median(speeds)) > LEAST_TRAVEL else 0.0
