"""Measures a whole clip, and warns of the assumptions that it made."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real import Array, Signals, UserError
from sim2real.rigs.car.tracking.blobs import Blob, blob_at
from sim2real.rigs.car.tracking.choosing import find_runs
from sim2real.rigs.car.tracking.clip import Clip, Picture, read_clip
from sim2real.rigs.car.tracking.geometry import similarity
from sim2real.rigs.car.tracking.runs import TrackSegment
from sim2real.rigs.car.tracking.scale import CarScale, find_scale
from sim2real.rigs.car.tracking.tape_map import LINE_POSE

SIDE = 640  # pixels: the longest side that frames are shrunk to
FRONTS = {"right": 1, "up": -1j, "left": -1, "down": 1j}
NOTABLE_BIAS = 0.004  # m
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


@dataclass(frozen=True)
class ClipOptions:
    """What the user says of the clip."""

    car_length: float | None = None  # m
    tape_width: float | None = None  # m
    point: tuple[float, float] | None = None  # percent of the picture, from its left and top
    at: float = 0.0  # s, when the car is at that point

    def __post_init__(self) -> None:
        for flag, size, least, most in (
            ("--car-length", self.car_length, 0.03, 1.5),
            ("--tape-width", self.tape_width, 0.003, 0.15),
        ):
            if size is not None and not least <= size <= most:
                raise UserError(f"{flag} is in metres, from {least} to {most}, not {size:g}")
        if self.car_length and self.tape_width:
            raise UserError("give --car-length or --tape-width, not both: the clip shows the other")
        if self.point and not all(0 <= each <= 100 for each in self.point):
            raise UserError(
                "--point is in percent of the picture's width and height, from 0 to 100"
            )
        if self.at and not self.point:
            raise UserError("--at says when the car is at --point, so give that too")


@dataclass(frozen=True)
class Track:
    seconds: Array
    offset: Array
    heading: Array
    corner: Array
    blanks: Array  # why each frame was not measured, as a key of `ADVICE`, or ""
    to_picture: Array  # each frame's homography from the car's frame (m, y to its left)
    scale: CarScale
    slant: float | None  # rad from straight down, typically; None if the clip does not show it
    warnings: list[str]

    @property
    def signals(self) -> Signals:
        """As the table and the bag's topic have them."""
        corner = {"corner_x": self.corner.real, "corner_y": self.corner.imag}
        return {"offset": self.offset, "heading": self.heading, **corner}


def follow(
    video: Path,
    pictures: Iterable[Picture],
    front: str | None,
    advance: Callable[..., None],
    options: ClipOptions | None = None,
) -> Track:
    """The `pictures` are those of `video`, with no side longer than `SIDE`."""
    if front and front not in FRONTS:
        raise UserError(f"--front must be one of {', '.join(FRONTS)}, not {front!r}")
    options, clip = options or ClipOptions(), read_clip(pictures, advance)
    runs = find_runs(clip, _pointed(clip, options), FRONTS.get(front or ""), advance)
    if not runs:
        raise UserError(f"{video} shows no car: {HOW_TO_FILM}")
    if not any(np.isfinite(run.tape_width) for run in runs):
        raise UserError(f"{video} shows no tape near the car: it must be darker than the floor")
    if not (runs[0].front_from and (options.point or runs[0].follows_tape)):
        raise UserError(
            f"nothing in {video} can be measured, as no car travels along the tape: if one does, "
            "point to it with --point; if it stands still, give --point, --at and --front"
        )
    reasons = np.full(len(clip.seconds), "no_car", object)
    for run in runs:
        reasons[run.indices] = run.blanks
    counts = count_blanks(reasons)
    advice = [f"in {counts[why]} of {len(reasons)} frames, {ADVICE[why]}" for why in counts]
    if all(reasons):
        raise UserError(f"nothing in {video} can be measured: {'; '.join(advice)}")

    main = max(runs, key=lambda run: np.sum(reasons[run.indices] == ""))
    scale = find_scale(main.tape_width, main.poses.width, options.car_length, options.tape_width)
    warnings = [*_warnings(runs, main.bias, scale, clip.slant), *advice]
    if front and not any(run.front_from == "user" for run in runs):
        warnings.append("--front was not used, as the car was lost soon after it was first seen")
    seen, to_picture = _in_metres(clip, runs, scale)
    kept = np.where(reasons == "", 1, np.nan)
    # A picture's y is down, which puts it to the car's right.
    pose = -seen["offset"] * kept, -seen["heading"] * kept, seen["corner"].conj() * kept
    return Track(clip.seconds, *pose, reasons, to_picture, scale, clip.slant, warnings)


def count_blanks(reasons: Array) -> dict[str, int]:
    """How many frames were left blank for each reason, the commonest first."""
    return dict(Counter(reasons[reasons != ""]).most_common())


def _pointed(clip: Clip, options: ClipOptions) -> Blob | None:
    if not options.point:
        return None
    if not 0 <= options.at <= clip.seconds[-1]:
        raise UserError(f"--at must be within the clip, from 0 to {clip.seconds[-1]:.2f} s")
    index = int(np.abs(clip.seconds - options.at).argmin())
    across, down = options.point
    point = complex(across * clip.size.real, down * clip.size.imag) / 100 - clip.corner
    if not (blob := blob_at(clip.picture(index), index, point)):
        raise UserError(
            f"nothing stands out from the floor at {across:g}% across and {down:g}% down, at "
            f"{options.at:g} s: with --at, choose a time when the car has bare floor all around it"
        )
    return blob


def _in_metres(clip: Clip, runs: list[TrackSegment], scale: CarScale) -> tuple[Array, Array]:
    """Each frame's line pose, and its homography from the car's frame."""
    count = len(clip.seconds)
    seen, to_picture = np.zeros(count, LINE_POSE), np.zeros((count, 3, 3))
    for run in runs:
        # Runs may take in more or less of the car, but they share the tape.
        length, seen[run.indices] = scale.tape_width / run.tape_width, run.line_poses
        for name in "offset", "corner":
            seen[name][run.indices] *= length
        units = run.footprint.lengths / length * run.poses.ways
        to_floor = np.array(list(map(similarity, units, run.footprint.places))) * [1, -1, 1]
        to_pixels = np.linalg.solve(clip.to_floor[run.indices], to_floor)
        to_picture[run.indices] = similarity(1, clip.corner) @ to_pixels
    return seen, to_picture


def _warnings(
    runs: list[TrackSegment], bias: float, scale: CarScale, slant: float | None
) -> Iterable[str]:
    if scale.assumption:
        yield scale.assumption
    if slant is None:
        yield (
            "cannot correct for the camera's slant, which shifts offsets by about 1 mm a degree: "
            "point it straight down, move it over a patterned floor, or show tape running two ways"
        )
    if (shift := bias * scale.car_length) > NOTABLE_BIAS:
        yield (
            f"the car's height and shadow may shift its offsets by about {1000 * shift:.0f} mm: "
            "film from straight above, in soft light"
        )
    if any(run.front_from == "picture" for run in runs):
        yield "took the end that leads across the picture as the front; if it is not, give --front"
