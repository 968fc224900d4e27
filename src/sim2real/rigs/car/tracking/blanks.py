"""Why a frame is left blank, and how to film so that it is not."""

import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking.runs import TrackSegment

MOST_POSITION_SIGMA, MOST_BIAS = 0.04, 0.12  # lengths
MOST_ANGLE_SIGMA = np.radians(5)
HOW_TO_FILM = (
    "film from above, with the whole car in view and at least a tenth of the picture long, or "
    "point to it with --point"
)
ADVICE = {
    "no_car": f"no car was found driving on the tape: {HOW_TO_FILM}",
    "car_unclear": "the car was hidden, cut by the edge or touching something: keep it whole in "
    "the picture, with bare floor around it",
    "car_shape": "the car's shape did not show where it stands: film from straight above, on a "
    "floor of another colour",
    "no_heading": "the car's heading was unknown: film it driving, with some pattern on the floor "
    "or a bend of the tape in view",
    "no_tape": "no tape was near the car's sensors: it must be darker than the floor, and out "
    "of glare",
}


def reasons(run: TrackSegment) -> Array:
    """A key of `ADVICE` for each of its frames, or "" if that is measured."""
    faults = {
        "car_unclear": (run.poses.position_sigmas > MOST_POSITION_SIGMA) | ~run.in_view,
        "car_shape": np.full(len(run.indices), run.footprint.bias > MOST_BIAS),
        "no_heading": (run.poses.angle_sigmas > MOST_ANGLE_SIGMA) | (not run.front_from),
        "no_tape": np.isnan(run.line_poses["offset"]),
    }
    return np.select(list(faults.values()), list(faults), "")


def count(blanks: Array) -> dict[str, int]:
    """The commonest first."""
    counts = {reason: int(np.sum(blanks == reason)) for reason in ADVICE}
    return {reason: n for reason, n in sorted(counts.items(), key=lambda each: -each[1]) if n}


def explained(blanks: Array) -> list[str]:
    return [
        f"in {n} of {len(blanks)} frames, {ADVICE[reason]}" for reason, n in count(blanks).items()
    ]
