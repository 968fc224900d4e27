"""Measures one unbroken chase: which end is the front, and what the sensors meet in each frame."""

from dataclasses import dataclass

import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking import line
from sim2real.rigs.car.tracking.drift import stretches
from sim2real.rigs.car.tracking.film import Film
from sim2real.rigs.car.tracking.footprint import Footprint, find_footprint
from sim2real.rigs.car.tracking.poses import Poses
from sim2real.rigs.car.tracking.survey import Survey

LEAST_TRAVEL = 0.09  # lengths, to tell the front from the back
LEAST_CROSSING = 0.5  # lengths across the picture, for that to tell
LEAST_WEAVE = np.radians(1.5)
WIDEST_TAPE = 0.25  # lengths
STRETCH = 2.5  # s over which the car's speed is taken as steady


@dataclass(frozen=True)
class TrackSegment:
    poses: Poses
    footprint: Footprint
    sightings: Array
    tape_width: float  # lengths
    in_view: Array  # whether its centre and its nose are in each picture
    front_from: str | None  # "user", "floor", "tape" or "picture"; None if it is unknown

    @property
    def indices(self) -> Array:
        return self.poses.frames["index"]

    @property
    def follows_tape(self) -> bool:
        seen = self.sightings[np.isfinite(self.sightings["offset"])]
        along = (np.abs(seen["offset"]) < 0.35) & (np.abs(seen["heading"]) < 0.5)
        return bool(along.sum() >= max(3, len(seen) / 4) and self.tape_width < WIDEST_TAPE)


def measure(
    film: Film,
    poses: Poses,
) -> TrackSegment:
    if abs(poses.travel) > LEAST_TRAVEL:
        return _run(film, poses, poses.travel, "floor")
    run = _run(film, poses, 1, None)
    if film.shows_floor(run.indices):
        return run  # the floor shows that it stands still
    if speed := _speed_by_drift(film.seconds[run.indices], run.sightings):
        return _run(film, poses, speed, "tape")
    crossing = np.sum(
        np.diff(poses.places) * np.exp(-1j * poses.angles[1:]) / poses.lengths[1:]
    ).real
    return _run(film, poses, crossing, "picture") if abs(crossing) > LEAST_CROSSING else run


def facing(film: Film, poses: Poses, front: complex, index: int) -> TrackSegment:
    """For a car that the user says points towards `front` in the picture `index`."""
    at = index - poses.frames["index"][0]
    ends = poses.places[at] + np.array([0, poses.lengths[at] * np.exp(1j * poses.angles[at]) / 2])
    middle, nose = film.in_picture(index, ends)
    return _run(film, poses, ((nose - middle) / front).real, "user")


def _run(film: Film, poses: Poses, way: float, front_from: str | None) -> TrackSegment:
    poses = poses.reversed() if way < 0 else poses
    survey = Survey(film, poses)
    footprint = find_footprint(film, poses, survey)
    sightings = survey.sightings(footprint.places, footprint.lengths, np.arange(len(poses.frames)))
    width = survey.width * float(np.median(poses.lengths / footprint.lengths))
    noses = poses.places + line.SENSOR * poses.lengths * np.exp(1j * poses.angles)
    in_view = film.shows(poses.frames["index"], poses.places) & film.shows(
        poses.frames["index"], noses
    )
    return TrackSegment(poses, footprint, sightings, width, in_view, front_from)


def _speed_by_drift(seconds: Array, sightings: Array) -> float:
    """Lengths a second, or 0 if unclear. Going forwards, a car drifts the way that it points."""
    speeds = [
        np.linalg.lstsq(terms, offsets)[0][0]
        for within, offsets, terms in stretches(seconds, seconds, sightings, STRETCH)
        if sightings["heading"][within].std() > LEAST_WEAVE
    ]
    return float(np.median(speeds)) if speeds and abs(np.median(speeds)) > LEAST_TRAVEL else 0.0
