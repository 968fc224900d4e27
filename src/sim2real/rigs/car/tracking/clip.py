"""Reads a clip once: keeps its pictures, and works out where each of them looks at the floor."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, pairwise

import cv2
import numpy as np

from sim2real import Array, UserError
from sim2real.rigs.car.tracking import tape
from sim2real.rigs.car.tracking.blobs import Blob, find_blobs
from sim2real.rigs.car.tracking.floor_motion import FloorMotion
from sim2real.rigs.car.tracking.geometry import as_pairs, mapped, ransac_similarity, similarity
from sim2real.rigs.car.tracking.slant import find_tilts, rectifier

Picture = tuple[float, Array]  # s from the first, and RGB pixels
FOCAL_LENGTH = 0.75  # of the picture's longer side, as for a phone's main camera
KEY_PERIOD = 0.5  # s between key frames
SMALLEST = 32  # pixels
# With full colour, as a car may differ from the floor in nothing else.
FULL_COLOUR = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
JPEG_OPTIONS = cv2.IMWRITE_JPEG_QUALITY, 92, *FULL_COLOUR
BLACK = 30  # of 255
FEWEST_FEATURES = 6  # that must agree on the camera's step
FEATURE_SLACK = 0.7  # pixels


@dataclass(frozen=True)
class Clip:
    seconds: Array
    size: complex  # pixels of the clip's width and height
    corner: complex  # the clip's pixel at which the pictures start, inside any black bars
    jpegs: list[Array]  # as JPEG, since a minute of plain pictures would take a gigabyte
    to_floor: Array  # each picture's homography
    cameras: Array  # from the floor below each camera, in its own heights, to the common floor
    scenes: Array  # counts the steps that the floor did not show; only equal ones share a floor
    blobs: dict[int, list[Blob]]  # in each key frame, by its index
    slant: float | None  # rad from straight down, typically; None if the clip does not show it

    def picture(self, index: int) -> Array:
        return cv2.imdecode(self.jpegs[index], cv2.IMREAD_COLOR)

    def slants(self, indices: Array | int, places: Array | complex) -> Array:
        """How far a point over each place seems shifted, for each unit of its height."""
        camera = self.cameras[indices]
        nadirs = camera[..., 0, 2] + 1j * camera[..., 1, 2]
        return (places - nadirs) / self.heights(indices)

    def in_picture(self, indices: Array | int, places: Array) -> Array:
        return mapped(np.moveaxis(np.linalg.inv(self.to_floor[indices]), (-2, -1), (0, 1)), places)

    def shows(self, indices: Array, places: Array) -> Array:
        pixels = as_pairs(self.in_picture(indices, places))
        return np.all((pixels > 0) & (pixels < self.picture(0).shape[1::-1]), axis=1)

    def shows_floor(self, indices: Array) -> bool:
        """Whether the camera's steps are known in most of these frames, which are in a row."""
        return bool(np.ptp(self.scenes[indices]) < len(indices) / 5)

    def heights(self, indices: Array | int) -> Array:
        return np.hypot(self.cameras[indices, 0, 0], self.cameras[indices, 1, 0])


def read_clip(pictures: Iterable[Picture], advance: Callable[..., None]) -> Clip:
    times, jpegs, blobs, tapes = list[float](), [], dict[int, list[Blob]](), []
    floor, size, inside = FloorMotion(), 0j, np.s_[0:, 0:]
    for frame, following in pairwise(chain(pictures, [None])):
        assert frame
        seconds, picture = frame
        advance(remark=f"reading, at {seconds:.0f} s")
        if not times:
            size, inside = complex(*picture.shape[1::-1]), _inside_bars(picture)
        if min(picture[inside].shape[:2]) < SMALLEST:
            raise UserError(f"the clip's pictures are under {SMALLEST} pixels across")
        picture = np.ascontiguousarray(picture[inside])
        floor.see(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
        if not blobs or not following or seconds - times[max(blobs)] >= KEY_PERIOD:
            blobs[len(times)], sections, clear = find_blobs(picture, len(times))
            floor.key(clear)
            tapes.append(sections)
        times.append(seconds)
        jpegs.append(cv2.imencode(".jpg", picture, JPEG_OPTIONS)[1].copy())

    if len(times) < 3:
        raise UserError("the clip has fewer than three frames")
    focal = FOCAL_LENGTH * max(picture.shape)
    lens = similarity(1 / focal, (1 + 1j - complex(*picture.shape[1::-1])) / 2 / focal)
    matches = {key: mapped(lens, each) for key, each in floor.key_matches.items()}
    tilts, shows_tilt = find_tilts([tape.moved(lens, each) for each in tapes], matches)
    between = np.interp(np.arange(len(times)), [*blobs], tilts)
    views = np.array([rectifier(tilt) @ lens for tilt in between])
    cameras, scenes = _camera_path(views, floor.steps, FEATURE_SLACK / focal)
    slant = float(np.arcsin(np.median(np.abs(tilts)))) if shows_tilt else None
    corner, to_floor = complex(inside[1].start, inside[0].start), cameras @ views
    return Clip(np.array(times), size, corner, jpegs, to_floor, cameras, scenes, blobs, slant)


def _inside_bars(picture: Array) -> tuple[slice, slice]:
    """The rows and columns between the black bars that an editor may have added."""
    lit = picture.max(axis=2) > BLACK
    rows, columns = (np.flatnonzero(lit.any(axis=axis)) for axis in (1, 0))
    if len(rows) * len(columns) < lit.size / 5:  # not bars, but a clip that starts in the dark
        return np.s_[0:, 0:]
    return np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _camera_path(views: Array, steps: list[Array], slack: float) -> tuple[Array, Array]:
    """Where the floor shows nothing, the camera is taken to stand still."""
    cameras, lost = [np.eye(3)], [False]
    for (earlier, later), (before, after) in zip(pairwise(views), steps[1:], strict=True):
        stretch = 1 / later[2, 2]  # of the floor that a pixel covers, under a slant
        step, agreeing = ransac_similarity(
            mapped(later, after), mapped(earlier, before), slack * stretch
        )
        lost.append(agreeing.sum() < max(FEWEST_FEATURES, len(before) / 4))
        cameras.append(cameras[-1] if lost[-1] else cameras[-1] @ step)
    return np.array(cameras), np.cumsum(lost)
