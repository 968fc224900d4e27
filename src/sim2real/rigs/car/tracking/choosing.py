"""Decides which of the things in a clip is the car: the one that travels along the tape."""

from collections.abc import Callable, Iterator

import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking.chase import chase
from sim2real.rigs.car.tracking.film import Film
from sim2real.rigs.car.tracking.geometry import mapped
from sim2real.rigs.car.tracking.poses import find_poses
from sim2real.rigs.car.tracking.runs import TrackSegment, facing, measure
from sim2real.rigs.car.tracking.things import Thing

Seed = tuple[int, Thing]  # a frame's index, and something in it
FEWEST_SIGHTS = 3
ALIKE = 0.55  # the share of their colours that two sights of one car have in common
UNLIKELY = 0.05  # likeness, below which a thing is tried only if nothing else has been
SAME_TAPE = 0.3  # by which its width, in car lengths, may differ between runs
BREAK = 0.7  # s
PATIENCE = 1.5  # times the clip's frames, that may be spent on chasing other things


def find_runs(
    film: Film, pointed: Seed | None, front: complex | None, advance: Callable[..., None]
) -> list[TrackSegment]:
    """In order. With none, the likeliest thing's run shows what is wrong, if there is a thing.

    `front` is the way that the car points where it is pointed to, or else when it is first seen.
    """
    free = np.ones(len(film.seconds), bool)
    cars, others = list[tuple[Thing, TrackSegment]](), list[tuple[Thing, TrackSegment]]()
    if pointed:
        if not (run := _followed(film, pointed, free, advance)):
            return []
        cars.append((pointed[1], facing(film, run.poses, front, pointed[0]) if front else run))
        free[run.indices] = False
    for index, thing in _seeds(film):
        if sum(len(run.indices) for _, run in others) > PATIENCE * len(free):
            break
        worth_trying = (
            free[index]
            and (thing.likeness > UNLIKELY or not (cars or others))
            and (not cars or _might_be(cars[0][0], thing))
            and not any(_covers(film, run, index, thing) for _, run in others)
        )
        if worth_trying and (run := _followed(film, (index, thing), free, advance)):
            same_tape = (
                not cars or not abs(np.log(run.tape_width / cars[0][1].tape_width)) > SAME_TAPE
            )
            if run.front_from and run.follows_tape and same_tape:
                cars.append((thing, run))
                free[run.indices] = False
            else:
                others.append((thing, run))

    cars = cars or sorted(others, key=lambda each: not each[1].follows_tape)[:1]
    runs = sorted((run for _, run in cars), key=lambda run: run.indices[0])
    if front and runs and not pointed and not _seen_before(film, cars[0][0], runs[0].indices[0]):
        runs[0] = facing(film, runs[0].poses, front, runs[0].indices[0])
    return runs


def _followed(
    film: Film, seed: Seed, free: Array, advance: Callable[..., None]
) -> TrackSegment | None:
    frames = chase(film, *seed, free, advance)
    if np.isfinite(frames["centre"]).sum() < FEWEST_SIGHTS:
        return None
    return measure(film, find_poses(film, frames))


def _seen_before(film: Film, car: Thing, index: int) -> bool:
    """Whether the car showed long enough before that frame to have turned end for end."""
    return any(
        _might_be(car, thing) and abs(np.log(thing.radius / car.radius)) < 0.2
        for key, things in zip(film.keys, film.things, strict=True)
        if film.seconds[key] < film.seconds[index] - BREAK
        for thing in things
    )


def _seeds(film: Film) -> list[Seed]:
    """The most promising first: like a car, on the move, and like others that are."""
    seeds = [
        (int(key), thing)
        for key, things in zip(film.keys, film.things, strict=True)
        for thing in things
    ]
    if not seeds:
        return []
    promise = np.array([thing.likeness for _, thing in seeds])
    promise *= np.where(list(_stand_still(film)), 0.15, 1)
    best = [(promise[i], seeds[i][1]) for i in np.argsort(-promise)[:100]]
    support = [
        sum(vote * _alike(thing, voter) ** 2 for vote, voter in best if voter.kind == thing.kind)
        for _, thing in seeds
    ]
    return [seeds[i] for i in np.argsort(-promise * support, kind="stable")]


def _stand_still(film: Film) -> Iterator[bool]:
    """For each thing, whether one is in its place a second earlier or later."""
    for count, (key, things) in enumerate(zip(film.keys, film.things, strict=True)):
        others = [
            film.in_picture(key, mapped(film.to_floor[film.keys[other]], thing.centre))
            for other in (count - 2, count + 2)
            if 0 <= other < len(film.keys) and film.scenes[film.keys[other]] == film.scenes[key]
            for thing in film.things[other]
        ]
        yield from (
            any(abs(other - each.centre) < 0.3 * each.radius for other in others) for each in things
        )


def _covers(film: Film, run: TrackSegment, index: int, thing: Thing) -> bool:
    """Whether the run was of this very thing."""
    there = film.in_picture(index, run.poses.places[run.indices == index])
    return bool((np.abs(there - thing.centre) < 0.5 * thing.radius).any())


def _alike(one: Thing, other: Thing) -> float:
    return float(np.minimum(one.colours, other.colours).sum())


def _might_be(car: Thing, thing: Thing) -> bool:
    """By its colours, and by its size beside the tape, since either may be nearer the camera."""
    ratios = [each.tape_width / each.radius for each in (car, thing)]
    return _alike(car, thing) > ALIKE and (not min(ratios) or max(ratios) < 1.7 * min(ratios))
