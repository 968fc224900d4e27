"""Where on its table an arm can push the cube, and how high above it the gripper must stay."""

from typing import NamedTuple

import numpy as np

from sim2real.core.errors import UserError, notify
from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.robots.jointed.joints import descendants
from sim2real.tasks.push.cube import SIZES, Cube, Range

TILTS = np.radians([30, 60, 180])  # of the gripper: the first that leaves an area is allowed
BEARINGS, RADII = np.radians(np.arange(-180, 180, 15)), np.linspace(0.1, 1, 37)  # RADII × reach
HALF_WIDTH = 2  # of the area, in steps of `BEARINGS`
CLEARANCE = 0.008  # m that the guard keeps
DRAWS = 200  # of the joints' zeros
# Of the cube's height: the lowest that the tip goes, and the highest that it goes to be `ROOMY`.
LOWEST, USUAL = 0.3, 0.7
# Fractions of the arm's reach.
REACHED = 0.01  # the error within which inverse kinematics has reached a point
ROOMY = 0.06  # the height from which the guard no longer slows the gripper
NARROWEST = 0.05  # of an area
WOBBLE = 0.025  # by which a moving gripper may dip
SLIM, ROOM = 0.03, 0.02  # the least radius of a gripper, and the gap that it keeps from the cube


class Area(NamedTuple):
    """A sector of the table, around the arm's first joint.

    Attributes:
        radii: Its nearest and furthest distance, in m.
        bearings: Its first and last direction, in rad from the x axis towards the y axis.
    """

    radii: Range
    bearings: Range


class Workspace(NamedTuple):
    """What follows from the area and the params.

    Attributes:
        radii, heights: The tip's height while it pushes, at some distances from the base, in m.
        lowest: The least that it may ever be, in m.
        lift: How much higher it is when it passes over the cube, in m.
        orbit: How far from the cube's centre it is clear of the cube, in m.
        ready: The pose in which it hovers over the middle of the area.
    """

    radii: Array
    heights: Array
    lowest: float
    lift: float
    orbit: float
    ready: Array


def points_at(cube: Cube, radii: Array, bearings: Array | float) -> Array:
    """The x and y at these distances and directions from the base, along a new last axis."""
    offsets = np.stack([radii * np.cos(bearings), radii * np.sin(bearings)], axis=-1)
    return cube.arm.base[:2] + offsets


def guess_area(cube: Cube, params: Params) -> Area:
    """The sector in front of the arm in which its gripper can come at the cube from any side."""
    arm, radii, orbit = cube.arm, RADII * cube.arm.reach, _orbit(cube)
    places = points_at(cube, *np.meshgrid(radii, BEARINGS)).reshape(-1, 2)
    targets = np.column_stack([places, np.full(len(places), cube.table + cube.sides[2] / 2)])
    poses = arm.solved_upright(params, targets)
    is_reached = np.linalg.norm(arm.tips(params, poses) - targets, axis=1) < REACHED * arm.reach
    ahead = np.subtract(arm.home_tip, arm.base).round(2)
    turns = np.abs(np.angle(np.exp(1j * (BEARINGS - np.arctan2(ahead[1], ahead[0])))))
    for tilt in TILTS:
        usable = (is_reached & (arm.tilts(params, poses) <= tilt)).reshape(len(BEARINGS), -1)
        shifts = range(-HALF_WIDTH, HALF_WIDTH + 1)
        usable = np.mean([np.roll(usable, each, axis=0) for each in shifts], axis=0) > 0.7
        nearest = np.where(usable, radii, arm.reach).min(axis=1) + orbit
        furthest = np.where(usable, radii, 0).max(axis=1) - orbit
        widths = furthest - nearest
        if widths.max() >= NARROWEST * arm.reach:
            best = np.where(widths >= 0.6 * widths.max(), turns, np.inf).argmin()
            bearings = BEARINGS[best] + HALF_WIDTH * np.diff(BEARINGS)[0] * np.array([-1, 1])
            ends = np.round([[nearest[best], furthest[best]], bearings], 2).tolist()
            return Area(*map(tuple, ends))
    raise UserError(
        f"the task push needs an arm whose gripper can go all round a cube of "
        f"{100 * cube.sides.max():.2g} cm on its table, at a height of {cube.table:g} m, and this "
        "one's cannot"
    )


def workspace_of(cube: Cube, area: Area, params: Params) -> Workspace:
    """The gripper stays so high that it clears the table with any of the params' zeros."""
    arm, orbit, bearing = cube.arm, _orbit(cube), sum(area.bearings) / 2
    radii = np.linspace(area.radii[0] - orbit, area.radii[1] + orbit, 5)
    targets = np.column_stack([points_at(cube, radii, bearing), np.full(5, cube.table)])
    targets[:, 2] += cube.sides[2] / 2
    poses = arm.solved_upright(params, targets)
    gaps = np.array([_gaps_to_table(cube, params, pose) for pose in poses])
    wobble = WOBBLE * arm.reach
    lowest = cube.table + max(LOWEST * cube.sides[2], CLEARANCE + wobble)
    heights = arm.tips(params, poses)[:, 2] - gaps.min(axis=1) + wobble
    roomy = cube.table + min(USUAL * cube.sides[2], ROOMY * arm.reach)
    heights = np.maximum(heights, max(lowest, roomy))

    usual_gap = heights[2] - targets[2, 2] + np.median(gaps[2])
    if usual_gap + wobble > SIZES[0] * cube.sides[2]:
        notify(
            f"to keep off the table with its joints' zeros as uncertain as they are, the gripper "
            f"stays {100 * usual_gap:.2g} cm above it, and may pass over a cube of "
            f"{100 * cube.sides[2]:.2g} cm. Use a taller cube, or measure the zeros: see "
            "docs/tasks.md"
        )
    lift = SIZES[1] * cube.sides[2] + wobble / 2
    hovering = np.array([[*targets[2, :2], heights[2] + lift]])
    return Workspace(radii, heights, lowest, lift, orbit, arm.solved_upright(params, hovering)[0])


def _gaps_to_table(cube: Cube, params: Params, pose: Array) -> Array:
    """The gripper's true height when the encoders read `pose`, for many draws of the zeros."""
    real, values = cube.arm.real, params.draw(np.random.default_rng(0), DRAWS)
    zeros = np.column_stack([values[f"{joint.name}.zero"] for joint in real.robot.driven])
    gaps, _ = real.collisions.gaps(pose - zeros + real.robot.home, cube.arm.reach / 2)
    return gaps[:, real.table_pairs(cube.arm.near_table)].min(axis=1, initial=cube.arm.reach / 2)


def _orbit(cube: Cube) -> float:
    """The cube's radius, the gripper's up to the cube's height, and some room."""
    arm, model = cube.arm, cube.arm.real.robot.model
    carried = descendants(model, model.body(arm.near_table[0]).id)
    radius = SLIM * arm.reach
    for shape in (each for each in arm.real.collisions.shapes if each.body in carried):
        points = shape.points - arm.home_tip
        heights = points @ arm.home_axis
        across = np.linalg.norm(points - np.outer(heights, arm.home_axis), axis=1)
        is_low = heights < cube.sides[2] / 2
        radius = np.max(across[is_low] + shape.radius, initial=radius)
    return float(cube.radius + radius + ROOM * arm.reach)
