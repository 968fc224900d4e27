"""Decides which of the blobs in a clip is the car: the one that travels along the tape."""

from collections.abc import Callable

import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking.blobs import Blob
from sim2real.rigs.car.tracking.clip import Clip
from sim2real.rigs.car.tracking.geometry import mapped
from sim2real.rigs.car.tracking.poses import find_poses
from sim2real.rigs.car.tracking.runs import TrackSegment, facing, measure
from sim2real.rigs.car.tracking.tracker import track_blob

FEWEST_DETECTIONS = 3
ALIKE = 0.55  # the overlap of the colour histograms of two views of one car
UNLIKELY = 0.05  # a blob with a lower score is tried only if nothing else has been
SAME_TAPE = 0.3  # by which its width, in car lengths, may differ between runs
BREAK = 0.7  # s
PATIENCE = 1.5  # times the clip's frames: the most to spend on tracking other blobs


def find_runs(
    clip: Clip, pointed: Blob | None, front: complex | None, advance: Callable[..., None]
) -> list[TrackSegment]:
    """The car's tracks, in order; or the likeliest blob's, which shows what went wrong.

    `front` is the way that the car points where it is pointed to, or else when it is first seen.
    """
    free = np.ones(len(clip.seconds), bool)
    cars, others = list[tuple[Blob, TrackSegment]](), list[tuple[Blob, TrackSegment]]()

    def followed(blob: Blob) -> TrackSegment | None:
        frames = track_blob(clip, blob, free, advance)
        is_seen = np.isfinite(frames["centre"]).sum() >= FEWEST_DETECTIONS
        return measure(find_poses(clip, frames)) if is_seen else None

    if pointed:
        if not (run := followed(pointed)):
            return []
        cars.append((pointed, facing(run.poses, front, pointed.frame) if front else run))
        free[run.indices] = False
    for blob in _likeliest_first(clip):
        if sum(len(run.indices) for _, run in others) > PATIENCE * len(free):
            break
        tried = [at for _, run in others for at in run.poses.places[run.indices == blob.frame]]
        worth_trying = (
            free[blob.frame]
            and (blob.score > UNLIKELY or not (cars or others))
            and (not cars or _might_be(cars[0][0], blob))
            and not _is_near(clip, blob, tried, 0.5)
        )
        if worth_trying and (run := followed(blob)):
            other_tape = cars and abs(np.log(run.tape_width / cars[0][1].tape_width)) > SAME_TAPE
            if run.front_from and run.follows_tape and not other_tape:
                cars.append((blob, run))
                free[run.indices] = False
            else:
                others.append((blob, run))

    cars = cars or sorted(others, key=lambda each: not each[1].follows_tape)[:1]
    runs = sorted((run for _, run in cars), key=lambda run: run.indices[0])
    if front and runs and not pointed and not _seen_before(clip, cars[0][0], runs[0].indices[0]):
        runs[0] = facing(runs[0].poses, front, runs[0].indices[0])
    return runs


def _seen_before(clip: Clip, car: Blob, index: int) -> bool:
    """Whether the car showed long enough before that frame to have turned end for end."""
    return any(
        _might_be(car, blob) and abs(np.log(blob.radius / car.radius)) < 0.2
        for key, blobs in clip.blobs.items()
        if clip.seconds[key] < clip.seconds[index] - BREAK
        for blob in blobs
    )


def _likeliest_first(clip: Clip) -> list[Blob]:
    """First come the blobs that look like a car, move, and resemble each other."""
    blobs = [blob for each in clip.blobs.values() for blob in each]
    priority = np.array([blob.score * (0.15 if _stands_still(clip, blob) else 1) for blob in blobs])
    best = [(priority[i], blobs[i]) for i in np.argsort(-priority)[:100]]
    support = [
        sum(vote * _alike(blob, voter) ** 2 for vote, voter in best if voter.kind == blob.kind)
        for blob in blobs
    ]
    return [blobs[i] for i in np.argsort(-priority * support, kind="stable")]


def _stands_still(clip: Clip, blob: Blob) -> bool:
    """Whether there is a blob in the same place two key frames earlier or later."""
    keys = np.array([*clip.blobs])
    apart = np.abs(np.arange(len(keys)) - np.searchsorted(keys, blob.frame))
    keys = keys[(apart == 2) & (clip.scenes[keys] == clip.scenes[blob.frame])]
    places = [mapped(clip.to_floor[key], each.centre) for key in keys for each in clip.blobs[key]]
    return _is_near(clip, blob, places, 0.3)


def _is_near(clip: Clip, blob: Blob, places: list[Array], radii: float) -> bool:
    """Whether any of these places on the floor is within so many radii of the blob's centre."""
    there = clip.in_picture(blob.frame, np.array(places))
    return bool((np.abs(there - blob.centre) < radii * blob.radius).any())


def _alike(one: Blob, other: Blob) -> float:
    return float(np.minimum(one.colours, other.colours).sum())


def _might_be(car: Blob, blob: Blob) -> bool:
    """Compares colours, and size relative to the tape, as the camera's distance may change."""
    ratios = [each.tape_width / each.radius for each in (car, blob)]
    return _alike(car, blob) > ALIKE and (not min(ratios) or max(ratios) < 1.7 * min(ratios))
