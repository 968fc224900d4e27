"""Where the car stands, which is not where its silhouette is.

Its height shifts that away from the camera, and a hard shadow shifts it away from the lamp. Its
steering depends on neither, so the part of the offset that follows their directions is removed.
"""

from typing import NamedTuple

import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking.clip import Clip
from sim2real.rigs.car.tracking.drift import height_by_slip
from sim2real.rigs.car.tracking.poses import HEIGHT, HEIGHT_SIGMA, Poses
from sim2real.rigs.car.tracking.tape_map import TapeMap

# In car lengths. Sigmas are standard deviations.
SHADOW_SIGMA = 0.05
WANDER = 0.05  # of the true offset, from one length of travel to the next
STRIDE = 0.2  # between the frames that are compared
PERIOD = 0.075  # s, likewise, where the drift is followed


class Footprint(NamedTuple):
    places: Array
    lengths: Array
    bias: float  # lengths: how far the offsets may still be out


def find_footprint(clip: Clip, poses: Poses, tape_map: TapeMap) -> Footprint:
    indices, height = poses.frames["index"], _height(clip, poses, tape_map)
    slants = clip.slants(indices, poses.places)
    places, lengths = _on_the_floor(clip, poses, height)

    travel = np.cumsum(np.abs(np.diff(places, prepend=places[0])) / lengths)
    chosen = np.unique(travel // STRIDE, return_index=True)[1]
    seen = tape_map.line_poses(places, lengths, chosen)
    on_line = (np.abs(seen["offset"]) < 0.4) & (np.abs(seen["heading"]) < 0.5)
    chosen, seen = chosen[on_line], seen[on_line]
    # The shift for one standard deviation each of height, and of shadow both ways.
    shadow = np.full(len(places), 0 if poses.outlined else SHADOW_SIGMA)
    shifts = np.column_stack([HEIGHT_SIGMA * slants, shadow, 1j * shadow])
    sideways = (
        shifts[chosen] * np.exp(1j * (seen["heading"] - poses.angles[chosen]))[:, None]
    ).imag
    if not len(chosen):
        return Footprint(places, lengths, float(np.linalg.norm(shifts, axis=1).mean()))
    # A steady offset may be real, so only changes count.
    changes, worth = sideways - sideways.mean(axis=0), STRIDE / WANDER**2
    covariance = np.linalg.inv(np.eye(3) + worth * changes.T @ changes)
    amounts = covariance @ (worth * changes.T @ seen["offset"])
    bias = np.sqrt(np.mean(np.sum(sideways @ covariance * sideways, axis=1)))
    if not poses.outlined:
        # No car follows a line from far beside it, so that much is put down to its shape.
        aside = abs(np.median(seen["offset"] - sideways @ amounts))
        bias = max(bias, aside) if aside > 2 * WANDER else bias
    return Footprint(places - lengths * (shifts @ amounts), lengths, float(bias))


def _on_the_floor(clip: Clip, poses: Poses, height: float) -> tuple[Array, Array]:
    """Its positions and lengths, corrected for being nearer the camera than the floor is."""
    indices = poses.frames["index"]
    lengths = poses.lengths / (1 + height * poses.lengths / clip.heights(indices))
    return poses.places - height * lengths * clip.slants(indices, poses.places), lengths


def _height(clip: Clip, poses: Poses, tape_map: TapeMap) -> float:
    """Only an outline gives a fine heading that is not itself taken from the travel."""
    if not poses.outlined:
        return HEIGHT
    indices, (places, lengths) = poses.frames["index"], _on_the_floor(clip, poses, HEIGHT)
    seconds, ways = clip.seconds[indices], np.exp(1j * poses.angles)
    ahead = np.cumsum((np.diff(places, prepend=places[0]) / ways / lengths).real)
    progress = ahead if clip.shows_floor(indices) else seconds  # about a length a second
    chosen = np.unique(seconds // PERIOD, return_index=True)[1]
    seen = tape_map.line_poses(places, lengths, chosen)
    slants = (clip.slants(indices, poses.places) / ways)[chosen] * np.exp(1j * seen["heading"])
    return height_by_slip(seconds[chosen], progress[chosen], seen, slants.imag)
