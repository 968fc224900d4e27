"""Where the car stands, which is not where its silhouette is.

Its height shifts that away from the camera, and a hard shadow shifts it away from the lamp. The car
knows of neither, so whatever part of its offset follows their directions is put down to them.
"""

from typing import NamedTuple

import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking.film import Film
from sim2real.rigs.car.tracking.poses import HEIGHT, HEIGHT_DOUBT, Poses
from sim2real.rigs.car.tracking.survey import Survey

# In car lengths. Doubts are standard deviations.
SHADOW_DOUBT = 0.05
WANDER = 0.05  # of the true offset, from one length of travel to the next
STRIDE = 0.2  # between the frames that are compared


class Footprint(NamedTuple):
    places: Array
    lengths: Array
    bias: float  # lengths: how far the offsets may still be out


def find_footprint(film: Film, poses: Poses, survey: Survey) -> Footprint:
    indices = poses.frames["index"]
    # Nearer the camera than the floor is, the car looks longer too.
    lengths = poses.lengths / (1 + HEIGHT * poses.lengths / film.heights(indices))
    slants = film.slants(indices, poses.places)
    places = poses.places - HEIGHT * lengths * slants

    travel = np.cumsum(np.abs(np.diff(places, prepend=places[0])) / lengths)
    chosen = np.unique(travel // STRIDE, return_index=True)[1]
    seen = survey.sightings(places, lengths, chosen)
    on_line = (np.abs(seen["offset"]) < 0.4) & (np.abs(seen["heading"]) < 0.5)
    chosen, seen = chosen[on_line], seen[on_line]
    # The shift for one standard deviation each of height, and of shadow both ways.
    shadow = np.full(len(places), 0 if poses.outlined else SHADOW_DOUBT)
    shifts = np.column_stack([HEIGHT_DOUBT * slants, shadow, 1j * shadow])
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
