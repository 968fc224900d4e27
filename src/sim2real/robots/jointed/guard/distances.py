"""The gaps between a robot's convex shapes, and how its joints change them, in compiled code.

An exported controller gets a copy of these functions, and runs them as plain Python.

Vectors are tuples, which cost no allocation. A joint's frame is the rigid motion, as a 3 × 4
matrix, that takes what it carries from the model's own pose to the present one.
"""

import math
from typing import Any, NamedTuple

import numba
import numba.extending
import numpy as np

from sim2real.core.signals import Array

Vector = tuple[float, float, float]
PRECISION = 2e-5  # m
MOST_STEPS = 30  # of one search for a distance
PULL = 0.002  # m by which overlapping shapes are pulled clear, so that they have a distance
jit = numba.njit(cache=True, nogil=True, error_model="numpy")


class Geometry(NamedTuple):
    """Everything is in the world's frame, with the model in its own pose.

    Attributes:
        screws: Each joint's axis and anchor, and then 1 if it slides.
        parents: The joint that carries each joint; −1 for none.
        coupling: How far each joint (row) moves with each joint that leads (column).
        points: Those of all shapes, a row each.
        shapes: Each one's joint (or −1), first point and last point + 1.
        balls: Each shape's centre, the radius that bounds it, and the radius that it is grown by.
        pairs: The shapes that may meet.
        sides: Pair × joint: 1 if it moves only the first shape, −1 if only the second, else 0.
    """

    screws: Array
    parents: Array
    coupling: Array
    points: Array
    shapes: Array
    balls: Array
    pairs: Array
    sides: Array


@jit
def measure(geometry: Geometry, pose: Array, cutoffs: Array, gaps: Array, slopes: Array) -> None:
    """Fill in each pair's gap (m), and its derivatives by the joints that lead.

    An overlap is a negative gap. One beyond its cutoff is given as infinite, with no derivatives.
    """
    screws, parents, coupling, points, shapes, balls, pairs, sides = geometry
    frames, simplex = _frames(screws, parents, pose), np.empty((4, 7))
    centres = np.empty((len(shapes), 3))
    for shape in range(len(shapes)):
        _put(centres, shape, 0, _moved(frames, shapes[shape, 0], _get(balls, shape, 0)))
    for pair in range(len(pairs)):
        gaps[pair], a, b = np.inf, pairs[pair, 0], pairs[pair, 1]
        apart = _add(_get(centres, a, 0), _get(centres, b, 0), -1.0)
        if not math.sqrt(_dot(apart, apart)) - balls[a, 3] - balls[b, 3] < cutoffs[pair]:
            continue
        grown = balls[a, 4] + balls[b, 4]
        gap, normal, point = _separation(
            frames, points, shapes, a, b, apart, cutoffs[pair] + grown, simplex
        )
        if gap - grown >= cutoffs[pair]:
            continue
        gaps[pair] = gap - grown
        for leader in range(len(pose)):
            slopes[pair, leader] = 0.0
        for joint in range(len(pose)):
            if sides[pair, joint]:
                slope = sides[pair, joint] * _dot(normal, _motion(screws, frames, joint, point))
                for leader in range(len(pose)):
                    slopes[pair, leader] += slope * coupling[joint, leader]


@jit
def measure_each(
    geometry: Geometry, poses: Array, cutoffs: Array, gaps: Array, slopes: Array
) -> None:
    for index in range(len(poses)):
        measure(geometry, poses[index], cutoffs, gaps[index], slopes[index])


@jit
def track(geometry: Geometry, pose: Array, joint: int, points: Array) -> tuple[Array, Array]:
    """Where the points that `joint` carries are, and their derivatives as point × axis × joint."""
    screws, frames = geometry.screws, _frames(geometry.screws, geometry.parents, pose)
    places, slopes = np.empty((len(points), 3)), np.zeros((len(points), 3, len(pose)))
    for index in range(len(points)):
        point, mover = _moved(frames, joint, _get(points, index, 0)), joint
        _put(places, index, 0, point)
        while mover >= 0:
            motion = _motion(screws, frames, mover, point)
            for axis in range(3):
                slopes[index, axis, mover] = motion[axis]
            mover = geometry.parents[mover]
    return places, slopes


@jit
def _motion(screws: Array, frames: Array, joint: int, point: Vector) -> Vector:
    """The velocity that a unit of the joint's speed gives a point."""
    axis = _turned(frames, joint, _get(screws, joint, 0))
    if screws[joint, 6]:
        return axis
    return _cross(axis, _add(point, _moved(frames, joint, _get(screws, joint, 3)), -1.0))


@jit
def _frames(screws: Array, parents: Array, pose: Array) -> Array:
    """Each column of a frame is a vector. The last frame, at −1, is the world's."""
    frames = np.zeros((len(pose) + 1, 12))
    frames[-1, 0] = frames[-1, 4] = frames[-1, 8] = 1.0
    for joint in range(len(pose)):
        axis, anchor, parent = _get(screws, joint, 0), _get(screws, joint, 3), parents[joint]
        slide = pose[joint] * screws[joint, 6]
        sin, cos = math.sin(pose[joint] - slide), math.cos(pose[joint] - slide)
        for column in range(0, 9, 3):
            unit = _get(frames, len(pose), column)
            _put(frames, joint, column, _turned(frames, parent, _about(axis, sin, cos, unit)))
        shift = _add(_add(anchor, _about(axis, sin, cos, anchor), -1.0), axis, slide)
        _put(frames, joint, 9, _moved(frames, parent, shift))
    return frames


@jit
def _separation(
    frames: Array,
    points: Array,
    shapes: Array,
    a: int,
    b: int,
    apart: Vector,
    cutoff: float,
    simplex: Array,
) -> tuple[float, Vector, Vector]:
    """The signed distance of two hulls, the way from `b` to `a`, and `a`'s nearest point.

    If they overlap, they are pulled clear along the best of a few directions. Their nearest points
    there give a better direction, and so on, down to the least depth.
    """
    pull = (0.0, 0.0, 0.0)
    gap, normal, point = _distance(frames, points, shapes, a, b, apart, pull, cutoff, simplex)
    if gap > 0:
        return gap, normal, point
    gap = -np.inf
    for index in range(27):
        if index != 13:
            way = (index % 3 - 1.0, index // 3 % 3 - 1.0, index // 9 - 1.0)
            way = _turned(frames, shapes[a, 0], _unit(way))
            along = _dot(way, _support(frames, points, shapes, a, b, way)[0])
            if along > gap:
                gap, normal = along, way
    for _ in range(6):
        pull = _add((0.0, 0.0, 0.0), normal, PULL - gap)
        _, normal, point = _distance(frames, points, shapes, a, b, normal, pull, np.inf, simplex)
        before, gap = gap, _dot(normal, _support(frames, points, shapes, a, b, normal)[0])
        if gap < before + PRECISION:
            break
    return gap, normal, point


@jit
def _distance(
    frames: Array,
    points: Array,
    shapes: Array,
    a: int,
    b: int,
    guess: Vector,
    pull: Vector,
    cutoff: float,
    simplex: Array,
) -> tuple[float, Vector, Vector]:
    """Gilbert, Johnson and Keerthi's search, with `a` moved by `pull`. An overlap gives 0.

    A row of `simplex` is a point of `a` less one of `b`, then that point of `a`, then a weight.
    """
    nearest = point = normal = _unit(_add(guess, (0.0, 0.0, 1e-12), 1.0))
    count, gap = 0, 0.0
    for step in range(MOST_STEPS):
        difference, own = _support(frames, points, shapes, a, b, normal)
        difference = _add(difference, pull, 1.0)
        gap = _dot(normal, difference)
        if gap >= cutoff or (step and _dot(normal, nearest) - gap < PRECISION):
            break
        _put(simplex, count, 0, difference)
        _put(simplex, count, 3, own)
        count = _reduce(simplex, count)
        nearest = point = (0.0, 0.0, 0.0)
        for row in range(count):
            nearest = _add(nearest, _get(simplex, row, 0), simplex[row, 6])
            point = _add(point, _get(simplex, row, 3), simplex[row, 6])
        if _dot(nearest, nearest) < 1e-16:
            return 0.0, normal, point
        normal = _unit(nearest)
    return gap, normal, point


@jit
def _reduce(simplex: Array, newest: int) -> int:
    """Keep and weigh the rows that span the point nearest the origin. Returns how many they are,
    or 0 if they enclose the origin."""
    tip = _get(simplex, newest, 0)
    if newest == 3:
        p, q, r = _get(simplex, 0, 0), _get(simplex, 1, 0), _get(simplex, 2, 0)
        x, y, z = _dot(tip, _cross(p, q)), _dot(tip, _cross(q, r)), _dot(tip, _cross(r, p))
        volume = -_dot(r, _cross(p, q))
        if min(x * volume, y * volume, z * volume) > 0:
            return 0
    least, first, second, s, t = _dot(tip, tip), -1, -1, 0.0, 0.0
    for i in range(newest):
        u = _add(_get(simplex, i, 0), tip, -1.0)
        for j in range(i, newest):  # an edge where they are equal, and otherwise a triangle
            v = _add(_get(simplex, j, 0), tip, -1.0)
            along_u, along_v = -_dot(tip, u) / _dot(u, u), 0.0
            if j > i:
                n = _cross(u, v)
                along_u = _dot(n, _cross(v, tip)) / _dot(n, n)
                along_v = _dot(n, _cross(tip, u)) / _dot(n, n)
            if along_u > 0 and along_v >= 0 and along_u + along_v < 1:
                near = _add(_add(tip, u, along_u), v, along_v)
                if _dot(near, near) < least:
                    least, first, second, s, t = _dot(near, near), i, j, along_u, along_v
    count = 0
    for row in range(newest + 1):
        if row in (first, second, newest):
            for column in range(6):
                simplex[count, column] = simplex[row, column]
            simplex[count, 6] = s if row == first else t if row == second else 1 - s - t
            count += 1
    return count


@jit
def _support(
    frames: Array, points: Array, shapes: Array, a: int, b: int, way: Vector
) -> tuple[Vector, Vector]:
    """`a`'s hindmost point along `way` less `b`'s foremost, and that point of `a`."""
    own = _hindmost(frames, points, shapes, a, way)
    other = _hindmost(frames, points, shapes, b, (-way[0], -way[1], -way[2]))
    return _add(own, other, -1.0), own


@jit
def _hindmost(frames: Array, points: Array, shapes: Array, shape: int, way: Vector) -> Vector:
    joint = shapes[shape, 0]
    x, y = _dot(way, _get(frames, joint, 0)), _dot(way, _get(frames, joint, 3))
    z = _dot(way, _get(frames, joint, 6))
    best = _least_along(points, shapes[shape, 1], shapes[shape, 2], x, y, z)
    return _moved(frames, joint, _get(points, best, 0))


def _least_along(points: Array, first: int, end: int, x: float, y: float, z: float) -> int:
    """The row, from `first` to before `end`, whose product with (x, y, z) is least."""
    own = points[first:end]
    return first + int((x * own[:, 0] + y * own[:, 1] + z * own[:, 2]).argmin())


@numba.extending.overload(_least_along, strict=False)
def _least_along_compiled(points: Any, first: Any, end: Any, x: Any, y: Any, z: Any) -> Any:
    """Compiled code is faster with a loop. An exported controller has the version above."""

    def loop(points: Any, first: Any, end: Any, x: Any, y: Any, z: Any) -> Any:
        best, least = first, np.inf
        for index in range(first, end):
            row = np.uintp(index)  # which is quicker, since it cannot count from the end
            along = x * points[row, 0] + y * points[row, 1] + z * points[row, 2]
            if along < least:
                best, least = index, along
        return best

    return loop


@jit
def _turned(frames: Array, joint: int, v: Vector) -> Vector:
    turned = _add((0.0, 0.0, 0.0), _get(frames, joint, 0), v[0])
    return _add(_add(turned, _get(frames, joint, 3), v[1]), _get(frames, joint, 6), v[2])


@jit
def _moved(frames: Array, joint: int, v: Vector) -> Vector:
    return _add(_turned(frames, joint, v), _get(frames, joint, 9), 1.0)


@jit
def _about(axis: Vector, sin: float, cos: float, v: Vector) -> Vector:
    """Rodrigues' rotation."""
    across = _cross(axis, v)
    return _add(_add(v, across, sin), _cross(axis, across), 1 - cos)


@jit
def _get(table: Array, row: int, column: int) -> Vector:
    return table[row, column], table[row, column + 1], table[row, column + 2]


@jit
def _put(table: Array, row: int, column: int, v: Vector) -> None:
    table[row, column], table[row, column + 1], table[row, column + 2] = v


@jit
def _add(u: Vector, v: Vector, times: float) -> Vector:
    return u[0] + times * v[0], u[1] + times * v[1], u[2] + times * v[2]


@jit
def _dot(u: Vector, v: Vector) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@jit
def _cross(u: Vector, v: Vector) -> Vector:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


@jit
def _unit(v: Vector) -> Vector:
    return _add((0.0, 0.0, 0.0), v, 1 / math.sqrt(_dot(v, v)))
