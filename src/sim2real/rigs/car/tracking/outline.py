"""The centre and axis of a long, symmetric car, from its outline as seen from above."""

import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking.geometry import NO_POINT, long_axis

LOPSIDED = 0.08  # of the length, by which an outline may stray from symmetry
SLICES = 16  # across each half of the car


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
    index = slices[kept] + SLICES - 2
    middles = np.bincount(index, placed.imag[kept], 2 * SLICES - 3) / np.maximum(
        np.bincount(index, None, 2 * SLICES - 3), 1
    )
    distances = np.arange(2 - SLICES, SLICES - 1) * length / (2 * SLICES)
    slopes = ((middles - middles[::-1]) / np.where(distances, 2 * distances, 1))[
        distances > length / 5
    ]
    # Beyond the wheels there is only the plate, whose height does not depend on the view.
    plate = np.abs(distances) > 0.33 * length
    aside, slope = float(np.median((middles + middles[::-1])[plate]) / 2), float(np.median(slopes))
    return aside, slope, float(np.abs(middles - aside - slope * distances).max())
