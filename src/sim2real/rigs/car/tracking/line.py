"""Fits the tape at the car's sensors: a straight, a bend, or two legs with their corner.

Points are in the car's frame, in car lengths, with x ahead.
"""

from typing import NamedTuple

import numpy as np

from sim2real import Array
from sim2real.rigs.car.hardware import NOSE
from sim2real.rigs.car.tracking.geometry import NO_POINT, direction, long_axis

SENSOR = 0.103 / (2 * NOSE)  # as on the kit's car
FURTHEST = 0.65  # from the sensors
LONGEST_GUESS = 0.25  # past the last tape that was seen
BAND = 0.03  # either side of a line, within which a section lies on it
SHORTEST = 0.17  # of tape that gives a direction
FEWEST = 5  # sections that do
STRAIGHT = 0.25  # rad a length, by which a leg may bend
SHARP = np.radians(20)  # between two legs, for their meeting to be a corner
REACH = 1.1  # from the car's centre, within which a corner is looked for


class LinePose(NamedTuple):
    offset: float  # of the sensor point from the tape, towards +y
    heading: float  # rad from the tape, towards +y
    corner: complex


class Leg(NamedTuple):
    middle: complex
    along: complex
    members: Array  # which sections lie on it


UNSEEN = LinePose(np.nan, np.nan, NO_POINT)


def find_line_pose(sections: Array, fresh: Array) -> LinePose:
    """The sections that are not `fresh` are from other frames, and are less exact."""
    if len(sections) < FEWEST:
        return UNSEEN
    middles, alongs = sections["middle"], sections["along"]
    placed = (SENSOR - middles) / alongs
    gaps, (corner, legs) = np.abs(placed.real), _corner(sections)
    for leg in legs:  # which run on under the car to their corner
        gaps[leg.members] = _gap(np.append(middles[leg.members], corner), leg.along)
    # At a crossing, the line being followed is the one that runs the car's way.
    distances = np.abs(placed.imag) + 0.5 * gaps + 0.15 * np.abs(alongs.imag)
    for nearest in np.argsort(distances)[: 3 * FEWEST : FEWEST]:  # the very nearest may be a speck
        found = _straight(sections, fresh, nearest, corner, legs) or _bend(sections, nearest)
        if found:
            point, along = found[0], found[1] * (np.sign(found[1].real) or 1)
            offset = ((SENSOR - point) / along).imag
            pose = LinePose(offset, -float(np.angle(along)), corner)
            return pose if abs(offset) < FURTHEST else UNSEEN
    return UNSEEN


def _on_line(sections: Array, point: Array | complex, along: Array | complex, band: float) -> Array:
    aside = ((sections["middle"] - point) / along).imag
    return (np.abs(aside) < band) & (np.abs((sections["along"] / along).imag) < np.sin(SHARP))


def _leg(sections: Array, members: Array) -> Leg | None:
    """The line that starts from these members, if the tape on it is long and straight."""
    for _ in range(2):
        if members.sum() < FEWEST:
            return None
        middle, along = sections["middle"][members].mean(), long_axis(sections["middle"][members])
        members = _on_line(sections, middle, along, BAND)
    reach = ((sections["middle"][members] - middle) / along).real
    if members.sum() < FEWEST or np.ptp(reach) < SHORTEST:
        return None
    leans = np.angle((sections["along"][members] / along) ** 2) / 2
    return Leg(middle, along, members) if abs(reach @ leans) < STRAIGHT * reach @ reach else None


def _corner(sections: Array) -> tuple[complex, list[Leg]]:
    """Where two legs meet, if they are nearly all the tape around there."""
    left, legs = np.abs(sections["middle"]) < REACH, list[Leg]()
    while len(legs) < 2 and left.sum() >= FEWEST:
        tries = sections[left][:: max(1, left.sum() // 12), None]
        on_each = left & _on_line(sections, tries["middle"], tries["along"], 2 * BAND)
        if not (leg := _leg(sections, on_each[on_each.sum(axis=1).argmax()])):
            break
        legs.append(leg)
        left &= ~leg.members
    if len(legs) < 2 or abs((legs[1].along / legs[0].along).imag) < np.sin(SHARP):
        return NO_POINT, []
    (a, u, _), (b, v, _) = legs
    corner = a + u * ((b - a) / v).imag / (u / v).imag
    rounded = np.sum(left & (np.abs(sections["middle"] - corner) < 0.5)) >= FEWEST
    # A leg must come up to the corner, or to the car that hides the rest of it.
    ends = [
        min(sections["middle"][leg.members], key=lambda point: abs(point - corner)) for leg in legs
    ]
    joined = all(abs(end - corner) < 0.35 or abs(end) < 0.75 for end in ends)
    return (corner, legs) if joined and not rounded and abs(corner) < REACH else (NO_POINT, [])


def _straight(
    sections: Array, fresh: Array, nearest: int, corner: complex, legs: list[Leg]
) -> tuple[complex, complex] | None:
    """A point and direction, if the nearest tape is a corner's leg or straight under the car."""
    for leg in legs:
        reached = np.append(sections["middle"][leg.members], corner)
        if leg.members[nearest] and _gap(reached, leg.along) < LONGEST_GUESS:
            return leg.middle, leg.along
    middle, along = sections[["middle", "along"]][nearest]
    through = _leg(sections[fresh], _on_line(sections[fresh], middle, along, 4 * BAND))
    if not through or abs(((middle - through.middle) / through.along).imag) > BAND:
        return None
    points = sections["middle"][fresh][through.members]
    both_ends = min(np.sum(points.real > 0), np.sum(points.real < 0)) >= FEWEST
    tidy = ((points - through.middle) / through.along).imag.std() < BAND / 5
    return (through.middle, through.along) if both_ends and tidy else None


def _bend(sections: Array, nearest: int) -> tuple[complex, complex] | None:
    """The point and direction beside the sensors, of an arc through the nearest tape."""
    middle, along = sections[["middle", "along"]][nearest]
    placed = (sections["middle"] - middle) / along
    leans = np.angle((sections["along"] / along) ** 2) / 2
    # On one arc, a chord runs halfway between the directions at its ends.
    on_arc = np.abs((placed * np.exp(-0.5j * leans)).imag) < BAND + 0.08 * np.abs(placed)
    sensor = (SENSOR - middle) / along
    # With tape on only one side of the sensors, the bend must be taken from further off.
    reach = 0.3 if _gap(sections["middle"][on_arc & (np.abs(placed) < 0.5)], along) == 0 else 0.8
    x, y = placed.real - sensor.real, placed.imag
    members = on_arc & (np.abs(leans) < 0.6 + 0.6 * reach) & (np.abs(x) < 2 * reach)
    x, y, points = x[members], y[members], sections["middle"][members]
    if len(x) < FEWEST or np.ptp(x) < SHORTEST or _gap(points, along) > LONGEST_GUESS:
        return None
    terms, near = np.column_stack([np.ones(len(x)), x, x**2 + y**2]), np.exp(-((x / reach) ** 2))
    weights = near
    for _ in range(3):
        weighted = terms.T * weights / weights.sum()
        # A short piece cannot show a bend, so it is held towards straight.
        fit = np.linalg.solve(weighted @ terms + np.diag([0, 0, 1e-6]), weighted @ y)
        weights = near / (1 + ((y - terms @ fit) / (BAND / 3)) ** 2)
    # On y = a + b·x + c·(x² + y²), at x = 0.
    aside = fit[0] + fit[2] * fit[0] ** 2
    tangent = direction(1 - 2 * fit[2] * aside + 1j * fit[1])
    return middle + along * complex(sensor.real, aside), along * tangent


def _gap(points: Array, along: complex) -> float:
    """How far the sensors are past either end of these points."""
    past = ((points - SENSOR) / along).real
    return float(max(past.min(), -past.max(), 0))
