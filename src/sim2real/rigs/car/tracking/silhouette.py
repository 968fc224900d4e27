"""Tells solid things from the floor, by brightness and colour, and measures their outlines."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking.geometry import NO_POINT, long_axis

COARSE = 8  # pixels to one, for the floor's own light and colour
DARK = 0.3  # of the way from the darkest thing nearby to the floor, which leaves out most shadows
DUSKY, BRIGHT = 0.55, 1.22  # of the floor's brightness: the most for dark, the least for pale
LEAST_TINT = 0.17  # of it, by which a colour must differ from the floor's
CRISP = 0.2  # of it, by which the picture changes across a solid's edge
SPECKLED = 0.08  # of it, by which a floor such as terrazzo typically changes in two pixels
THINNEST = 6  # pixels: half the width of the smallest car
SPECK = np.ones((3, 3), np.uint8)
LOPSIDED = 0.08  # of the length, by which an outline may stray from symmetry
SLICES = 16  # across each half of the car


class Masks(NamedTuple):
    brightness: Array  # percent of the floor's nearby
    firm: Array  # what is dark, or on an edge
    # What is dark or coloured; with what is pale; and with what is full of edges, as a car of the
    # floor's own colour is. The first is the truest, if it holds the whole car.
    kinds: tuple[Array, Array, Array]


def foreground_masks(picture: Array) -> Masks:
    size, grey = picture.shape[1::-1], cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    if np.median(cv2.absdiff(grey[::8, 2::8], grey[::8, :-2:8])) > SPECKLED * grey[::8, ::8].mean():
        picture = cv2.medianBlur(picture, 5)
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(picture, None, fx=1 / COARSE, fy=1 / COARSE, interpolation=cv2.INTER_AREA)
    reach = min(small.shape[:2]) // 2 * 2 + 1
    floor = cv2.medianBlur(small, reach)
    light = cv2.resize(cv2.cvtColor(floor, cv2.COLOR_RGB2GRAY), size)
    brightness = cv2.divide(grey, light, scale=100)
    # Haze lifts a picture's blacks.
    darkest = cv2.erode(cv2.blur(brightness, (5, 5)), np.ones((min(size) // 3,) * 2, np.uint8))
    limit = cv2.min(cv2.convertScaleAbs(darkest, None, 1 - DARK, 100 * DARK), 100 * DUSKY)
    black = cv2.compare(brightness, limit, cv2.CMP_LT)
    plain = cv2.multiply(cv2.resize(floor, size), cv2.merge([brightness] * 3), scale=0.01)
    tint = cv2.transform(cv2.absdiff(picture, plain), np.full((1, 3), 0.5))
    tint = cv2.divide(tint, cv2.min(cv2.max(brightness, 55), 100), scale=100)  # as if fully lit
    least = max(LEAST_TINT * float(light[::8, ::8].mean()), 4 * float(np.median(tint[::8, ::8])))
    # Video smears colour, which leaves specks and thin fringes.
    coloured = cv2.morphologyEx(cv2.compare(tint, least, cv2.CMP_GT), cv2.MORPH_OPEN, SPECK)
    pale = cv2.compare(brightness, 100 * BRIGHT, cv2.CMP_GT)
    steps = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, SPECK)
    steps = cv2.divide(reduce(cv2.max, cv2.split(steps)), light, scale=100)
    crisp = max(100 * CRISP, 3.5 * float(np.median(steps[::8, ::8])))
    edges, faint = (cv2.compare(steps, share * crisp, cv2.CMP_GT) for share in (1, 0.6))
    crowded = cv2.erode(cv2.dilate(edges, SPECK), SPECK, iterations=2)
    busy = crowded | edges & ~cv2.dilate(black, SPECK)
    tint_steps = cv2.morphologyEx(tint, cv2.MORPH_GRADIENT, SPECK, iterations=2)
    firm = faint | black | coloured & cv2.compare(tint_steps, 0.6 * least, cv2.CMP_GT)
    # A strong glow has colour edges too, so they count only where no other edges fill the car in.
    lit = cv2.compare(brightness, 85, cv2.CMP_GT)
    glow, wide_glow = (lit & _open_floor(each, coloured | pale) for each in (firm, faint | black))
    bold = black | coloured & ~glow
    kinds = bold, bold | pale & ~glow, black | coloured & ~wide_glow | busy
    return Masks(brightness, firm, kinds)


def _open_floor(barriers: Array, unusual: Array) -> Array:
    """What no barrier parts from ordinary floor. Glare and a lamp's glow fade into that."""
    count, regions = cv2.connectedComponents(~cv2.dilate(barriers, SPECK), connectivity=4)
    sample = regions[::3, ::3].ravel()
    sizes = np.bincount(sample, None, count)
    unusual_share = np.bincount(sample, unusual[::3, ::3].ravel() > 0, count) / (sizes + 1e-9)
    is_floor = (unusual_share < 0.6) & (sizes > len(sample) / 50)
    is_floor[0] = False
    return cv2.dilate(np.take(255 * is_floor.astype(np.uint8), regions), SPECK, iterations=2)


def bodies(mask: Array, tape_width: float) -> Iterator[Array]:
    """Masks of the thickest things, which are all thicker than tape."""
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, SPECK)
    _fill_holes(mask, mask.size / 100)
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
    for _ in range(8):
        _, thickness, _, (x, y) = cv2.minMaxLoc(depth)
        if thickness < max(THINNEST, 0.8 * tape_width):
            return
        thickness, reach = min(thickness, min(mask.shape) / 3), int(6 * thickness)
        left, top = max(x - reach, 0), max(y - reach, 0)
        window, found = np.s_[top : y + reach, left : x + reach], np.zeros_like(mask)
        found[window] = body(mask[window], complex(x - left, y - top), thickness, tape_width)
        cv2.circle(depth, (x, y), int(1.5 * thickness), (0,), cv2.FILLED)
        depth[found > 0] = 0
        _, _, width, height = cv2.boundingRect(found)
        if 0 < max(width, height) < 1.4 * reach:
            yield found


def body(mask: Array, near: complex, thickness: float, tape_width: float) -> Array:
    """The mask of the solid at `near`, whose half width is about `thickness`, with no tape."""
    # Parts that have the floor's colour leave notches to close. Opening then removes the tape.
    whole = 255 - dilated(255 - dilated(mask, 0.17 * thickness), 0.17 * thickness)
    _fill_holes(whole, 2 * thickness**2)
    radius = max(0.36 * thickness, tape_width)
    _, labels = cv2.connectedComponents(255 - dilated(255 - whole, radius))
    x, y, reach = round(near.real), round(near.imag), int(thickness)
    nearby = labels[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
    votes = np.bincount(nearby.ravel())
    if len(votes) < 2:
        return np.zeros_like(mask)
    return dilated(cv2.compare(labels, int(1 + votes[1:].argmax()), cv2.CMP_EQ), radius)


def dilated(mask: Array, radius: float) -> Array:
    return cv2.compare(cv2.distanceTransform(255 - mask, cv2.DIST_L2, 5), float(radius), cv2.CMP_LE)


def centre_and_axis(points: Array, sharp: Array) -> tuple[complex, complex]:
    """Of the shape with these pixels, the axis as long as it. NaN unless long and symmetric.

    `sharp` has the corners too, which were rounded off with the tape, and so some of that tape.
    """
    centre, axis = points.mean(), long_axis(points)
    placed = (points - centre) / axis
    ends, sides = np.quantile([placed.real, placed.imag], [0.002, 0.998], axis=1).T
    length, width = np.ptp(ends) + 1, np.ptp(sides) + 1
    placed = (sharp - centre) / axis
    aside, slope, lopsided = _midline(placed - ends.mean(), length)
    lopsided += abs(slope) * length / 2  # a symmetric shape's own axis would be its midline
    shaped = 0.4 < width / length < 0.82 and len(points) > 0.62 * length * width
    if not shaped or lopsided > LOPSIDED * length:
        return NO_POINT, NO_POINT
    # Tape that touches an end seldom does so on both sides of the middle.
    halves = [placed.real[side * (placed.imag - aside) > 0.06 * length] for side in (1, -1)]
    backs, fronts = np.transpose([np.quantile(half, [0.004, 0.996]) for half in halves])
    middle, length = (backs.max() + fronts.min()) / 2, fronts.min() - backs.max() + 1
    return centre + axis * complex(middle, aside), axis * length * np.exp(1j * np.arctan(slope))


def _midline(placed: Array, length: float) -> tuple[float, float, float]:
    """The line halfway between the sides: its offset, slope and worst miss, in pixels.

    Unlike the shape's own axis, it is not turned by tape at the ends or by a slanting view.
    """
    slices = np.round(placed.real / length * 2 * SLICES).astype(int)
    kept = np.abs(slices) < SLICES - 1
    index, count = slices[kept] + SLICES - 2, 2 * SLICES - 3
    sizes = np.maximum(np.bincount(index, None, count), 1)
    middles = np.bincount(index, placed.imag[kept], count) / sizes
    distances = np.arange(2 - SLICES, SLICES - 1) * length / (2 * SLICES)
    far = distances > length / 5
    slopes = (middles - middles[::-1])[far] / (2 * distances[far])
    # Beyond the wheels there is only the plate, whose height does not depend on the view.
    plate = np.abs(distances) > 0.33 * length
    aside, slope = float(np.median((middles + middles[::-1])[plate]) / 2), float(np.median(slopes))
    return aside, slope, float(np.abs(middles - aside - slope * distances).max())


def _fill_holes(mask: Array, largest: float) -> None:
    outlines, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    holes = [each for i, each in enumerate(outlines) if family[0, i, 3] >= 0]
    small = [hole for hole in holes if cv2.contourArea(hole) < largest]
    cv2.drawContours(mask, small, -1, (255,), cv2.FILLED)
