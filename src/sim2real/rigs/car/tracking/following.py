"""Measures a whole clip, and warns of the assumptions that it made."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real import Array, Signals, UserError
from sim2real.rigs.car.tracking import blanks, tape
from sim2real.rigs.car.tracking.blobs import blob_at
from sim2real.rigs.car.tracking.choosing import Seed, find_runs
from sim2real.rigs.car.tracking.clip import Clip, Picture, read_clip
from sim2real.rigs.car.tracking.geometry import similarity
from sim2real.rigs.car.tracking.runs import TrackSegment
from sim2real.rigs.car.tracking.scale import CarScale, check_sizes, find_scale
from sim2real.rigs.car.tracking.tape_map import LINE_POSE

SIDE = 640  # pixels: the longest side that frames are shrunk to
FRONTS = {"right": 1, "up": -1j, "left": -1, "down": 1j}
NOTABLE_BIAS = 0.004  # m


@dataclass(frozen=True)
class ClipOptions:
    """What the user says of the clip."""

    car_length: float | None = None  # m
    tape_width: float | None = None  # m
    point: tuple[float, float] | None = None  # percent of the picture, from its left and top
    at: float = 0.0  # s, when the car is at that point

    def __post_init__(self) -> None:
        check_sizes(self.car_length, self.tape_width)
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
    blanks: Array  # why each frame was not measured, or ""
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
        raise UserError(f"{video} shows no car: {blanks.HOW_TO_FILM}")
    if not any(np.isfinite(run.tape_width) for run in runs):
        raise UserError(f"{video} shows no tape near the car: it must be darker than the floor")
    if not (runs[0].front_from and (options.point or runs[0].follows_tape)):
        raise UserError(
            f"nothing in {video} can be measured, as no car travels along the tape: if one does, "
            "point to it with --point; if it stands still, give --point, --at and --front"
        )
    reasons = np.full(len(clip.seconds), "no_car", object)
    for run in runs:
        reasons[run.indices] = blanks.reasons(run)
    if all(reasons):
        raise UserError(
            f"nothing in {video} can be measured: {'; '.join(blanks.explained(reasons))}"
        )
    found = _track(clip, runs, reasons, options)
    if front and not any(run.front_from == "user" for run in runs):
        found.warnings.append(
            "--front was not used, as the car was lost soon after it was first seen"
        )
    return found


def _pointed(clip: Clip, options: ClipOptions) -> Seed | None:
    if not options.point:
        return None
    if not 0 <= options.at <= clip.seconds[-1]:
        raise UserError(f"--at must be within the clip, from 0 to {clip.seconds[-1]:.2f} s")
    index = int(np.abs(clip.seconds - options.at).argmin())
    picture, (across, down) = clip.picture(index), options.point
    point = complex(across * clip.size.real, down * clip.size.imag) / 100 - clip.corner
    if not (blob := blob_at(picture, point, tape.find_strips(picture))):
        raise UserError(
            f"nothing stands out from the floor at {across:g}% across and {down:g}% down, at "
            f"{options.at:g} s: with --at, choose a time when the car has bare floor all around it"
        )
    return index, blob


def _track(clip: Clip, runs: list[TrackSegment], reasons: Array, options: ClipOptions) -> Track:
    main = max(runs, key=lambda run: np.sum(reasons[run.indices] == ""))
    width = main.poses.width if main.poses.outlined else None
    scale = find_scale(main.tape_width, width, options.car_length, options.tape_width)
    seen, to_picture = np.zeros(len(reasons), LINE_POSE), np.zeros((len(reasons), 3, 3))
    for run in runs:
        # Runs may take in more or less of the car, but they share the tape.
        length, seen[run.indices] = scale.tape_width / run.tape_width, run.line_poses
        for name in "offset", "corner":
            seen[name][run.indices] *= length
        units = run.footprint.lengths / length * np.exp(1j * run.poses.angles)
        to_floor = np.array(list(map(similarity, units, run.footprint.places))) * [1, -1, 1]
        to_pixels = np.linalg.solve(clip.to_floor[run.indices], to_floor)
        to_picture[run.indices] = similarity(1, clip.corner) @ to_pixels
    kept = np.where(reasons == "", 1, np.nan)
    slant = float(np.arcsin(np.median(np.abs(clip.tilts)))) if clip.shows_tilt else None
    return Track(
        clip.seconds,
        # A picture's y is down, which puts it to the car's right.
        -seen["offset"] * kept,
        -seen["heading"] * kept,
        seen["corner"].conj() * kept,
        reasons,
        to_picture,
        scale,
        slant,
        [*_warnings(runs, main, scale, slant), *blanks.explained(reasons)],
    )


def _warnings(
    runs: list[TrackSegment], main: TrackSegment, scale: CarScale, slant: float | None
) -> Iterable[str]:
    if scale.assumption:
        yield scale.assumption
    if slant is None:
        yield (
            "cannot correct for the camera's slant, which shifts offsets by about 1 mm a degree: "
            "point it straight down, move it over a patterned floor, or show tape running two ways"
        )
    if (bias := main.footprint.bias * scale.car_length) > NOTABLE_BIAS:
        yield (
            f"the car's height and shadow may shift its offsets by about {1000 * bias:.0f} mm: "
            "film from straight above, in soft light"
        )
    if any(run.front_from == "picture" for run in runs):
        yield "took the end that leads across the picture as the front; if it is not, give --front"
