"""The features of a line, from points along it. Pictures and their model share this.

Both walk along the tape in even steps from its nearest point, as straight on as they can.
"""

import cmath
import math

import numba
import numpy as np

from sim2real import Array

# offset: m from the IR sensors to the line, to the left; direction: rad to the left of ahead;
# corner_x, corner_y: m from the car's centre; corner_angle: rad, for a turn to the left;
# reach: the x to which it runs straight. What is not seen is NaN.
FEATURES = ("offset", "direction", "corner_x", "corner_y", "corner_angle", "reach", "confidence")
SENSORS_AHEAD = 0.1  # m
MOST_POINTS = 24
SHARPEST = math.radians(150)  # between two steps; more is the way that it came
BENT = 0.3  # rad between a step and the leg so far, at which that leg ends
LONGEST_GAP = 3  # steps that it looks straight on, where the tape ends
SURE_POINTS = 4


def step_length(tape_width: Array | float, depth: Array | float) -> Array:
    """Long enough to tell a sharp corner's legs apart, if the view is `depth` (m) enough."""
    return np.clip(depth / 4, 0.8 * tape_width, 2.3 * tape_width)


@numba.njit(cache=True)
def features_of(points: Array) -> Array:
    """`points` are x + iy, nearest first. The confidence is that of their number alone."""
    found = np.full(len(FEATURES), np.nan)
    found[6] = 0
    if len(points) < 2:
        return found
    end = 1
    while end + 1 < len(points):
        if abs(cmath.phase((points[end + 1] - points[end]) / (points[end] - points[0]))) > BENT:
            break
        end += 1
    # The leg's first point is at the picture's edge, and its last may already lie in the corner.
    start = points[int(end > 3)]
    along = points[end - (1 < end < len(points) - 1)] - start
    along /= abs(along)
    found[0], found[1] = ((start - SENSORS_AHEAD) / along).imag, cmath.phase(along)
    found[5], found[6] = points[end].real, min(len(points) / SURE_POINTS, 1)
    if end + 1 < len(points):
        first, last = end + (end + 2 < len(points)), min(end + 3, len(points) - 1)
        onward = (points[last] - points[first]) / along
        beside = (points[first] - points[end]) / along
        meets = beside.real - beside.imag * onward.real / onward.imag if onward.imag else 0.0
        step = abs(points[1] - points[0])
        corner = points[end] + along * min(max(meets, -step), 2 * step)
        found[2], found[3], found[4] = corner.real, corner.imag, cmath.phase(onward)
        found[5] = corner.real
    return found
