"""Decides which of the blobs in a clip is the car: the one that travels along the tape."""

from collections.abc import Callable, Iterator

import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking.blobs import Blob
from sim2real.rigs.car.tracking.clip import Clip
from sim2real.rigs.car.tracking.geometry import mapped
from sim2real.rigs.car.tracking.poses import find_poses
from sim2real.rigs.car.tracking.runs import TrackSegment, facing, measure
from sim2real.rigs.car.tracking.tracker import track_blob

Seed = tuple[int, Blob]  # a frame's index, and something in it
FEWEST_DETECTIONS = 3
ALIKE = 0.55  # the overlap of the colour histograms of two views of one car
UNLIKELY = 0.05  # a blob with a lower score is tried only if nothing else has been
SAME_TAPE = 0.3  # by which its width, in car lengths, may differ between runs
BREAK = 0.7  # s
PATIENCE = 1.5  # times the clip's frames: the most to spend on tracking other blobs


def find_runs(
    clip: Clip, pointed: Seed | None, front: complex | None, advance: Callable[..., None]
) -> list[TrackSegment]:
    """The car's tracks, in order; or the likeliest blob's, which shows what went wrong.

    `front` is the way that the car points where it is pointed to, or else when it is first seen.
    """
    free = np.ones(len(clip.seconds), bool)
    cars, others = list[tuple[Blob, TrackSegment]](), list[tuple[Blob, TrackSegment]]()
    if pointed:
        if not (run := _followed(clip, pointed, free, advance)):
            return []
        cars.append((pointed[1], facing(clip, run.poses, front, pointed[0]) if front else run))
        free[run.indices] = False
    for index, blob in _seeds(clip):
        if sum(len(run.indices) for _, run in others) > PATIENCE * len(free):
            break
        worth_trying = (
            free[index]
            and (blob.score > UNLIKELY or not (cars or others))
            and (not cars or _might_be(cars[0][0], blob))
            and not any(_covers(clip, run, index, blob) for _, run in others)
        )
        if worth_trying and (run := _followed(clip, (index, blob), free, advance)):
            same_tape = (
                not cars or not abs(np.log(run.tape_width / cars[0][1].tape_width)) > SAME_TAPE
            )
            if run.front_from and run.follows_tape and same_tape:
                cars.append((blob, run))
                free[run.indices] = False
            else:
                others.append((blob, run))

    cars = cars or sorted(others, key=lambda each: not each[1].follows_tape)[:1]
    runs = sorted((run for _, run in cars), key=lambda run: run.indices[0])
    if front and runs and not pointed and not _seen_before(clip, cars[0][0], runs[0].indices[0]):
        runs[0] = facing(clip, runs[0].poses, front, runs[0].indices[0])
    return runs


def _followed(
    clip: Clip, seed: Seed, free: Array, advance: Callable[..., None]
) -> TrackSegment | None:
    frames = track_blob(clip, *seed, free, advance)
    if np.isfinite(frames["centre"]).sum() < FEWEST_DETECTIONS:
        return None
    return measure(clip, find_poses(clip, frames))


def _seen_before(clip: Clip, car: Blob, index: int) -> bool:
    """Whether the car showed long enough before that frame to have turned end for end."""
    return any(
        _might_be(car, blob) and abs(np.log(blob.radius / car.radius)) < 0.2
        for key, blobs in zip(clip.keys, clip.blobs, strict=True)
        if clip.seconds[key] < clip.seconds[index] - BREAK
        for blob in blobs
    )


def _seeds(clip: Clip) -> list[Seed]:
    """The blobs to try. First come those that look like a car, move, and resemble each other."""
    seeds = [
        (int(key), blob) for key, blobs in zip(clip.keys, clip.blobs, strict=True) for blob in blobs
    ]
    if not seeds:
        return []
    priority = np.array([blob.score for _, blob in seeds])
    priority *= np.where(list(_stand_still(clip)), 0.15, 1)
    best = [(priority[i], seeds[i][1]) for i in np.argsort(-priority)[:100]]
    support = [
        sum(vote * _alike(blob, voter) ** 2 for vote, voter in best if voter.kind == blob.kind)
        for _, blob in seeds
    ]
    return [seeds[i] for i in np.argsort(-priority * support, kind="stable")]


def _stand_still(clip: Clip) -> Iterator[bool]:
    """For each blob, whether there is one in the same place a second earlier or later."""
    for count, (key, blobs) in enumerate(zip(clip.keys, clip.blobs, strict=True)):
        others = [
            clip.in_picture(key, mapped(clip.to_floor[clip.keys[other]], blob.centre))
            for other in (count - 2, count + 2)
            if 0 <= other < len(clip.keys) and clip.scenes[clip.keys[other]] == clip.scenes[key]
            for blob in clip.blobs[other]
        ]
        yield from (
            any(abs(other - each.centre) < 0.3 * each.radius for other in others) for each in blobs
        )


def _covers(clip: Clip, run: TrackSegment, index: int, blob: Blob) -> bool:
    """Whether the run tracked this same blob."""
    there = clip.in_picture(index, run.poses.places[run.indices == index])
    return bool((np.abs(there - blob.centre) < 0.5 * blob.radius).any())


def _alike(one: Blob, other: Blob) -> float:
    return float(np.minimum(one.colours, other.colours).sum())


def _might_be(car: Blob, blob: Blob) -> bool:
    """Compares colours, and size relative to the tape, as the camera's distance may change."""
    ratios = [each.tape_width / each.radius for each in (car, blob)]
    return _alike(car, blob) > ALIKE and (not min(ratios) or max(ratios) < 1.7 * min(ratios))
