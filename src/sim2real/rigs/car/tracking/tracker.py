"""Tracks one blob from frame to frame, in patches that are rectified to a view from above."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking import silhouette, tape
from sim2real.rigs.car.tracking.blobs import Blob
from sim2real.rigs.car.tracking.clip import Clip
from sim2real.rigs.car.tracking.geometry import (
    NO_POINT,
    as_points,
    direction,
    flow,
    mapped,
    pixels_of,
    ransac_similarity,
    similarity,
)

# A blob's size is the length of the kit's car, if that covered the same area.
SIZE_OF_AREA = 1.41
SIZE, SIDE = 88, 208  # pixels of that in a patch, and of the patch
THICKNESS = 0.29 * SIZE
CORNER = 4  # pixels, by which removing the tape rounds a corner
MIDDLE = complex(SIDE, SIDE) / 2
# Cars often run along a picture's rows, where a mask would round a whole side to the same pixel.
ASKEW = np.exp(0.4j)
# Of the size: how far a detection may differ from its prediction.
STEADY_SIZE, STEADY_PLACE = 0.09, 0.13
FURTHEST_UNSEEN = 2.0  # sizes that optical flow alone may move it
FIRST_TRIES = 8  # frames within which it must be seen clearly for the first time
FEWEST_FEATURES = 6
FRAME = np.dtype(
    [
        ("index", int),
        ("size", float),
        ("place", complex),  # the best guess so far
        ("step", complex),  # from the frame before, as its features show; NaN if they do not
        ("turn", float),  # rad, likewise
        ("centre", complex),  # of its silhouette, in a clear detection; otherwise NaN
        ("middle", complex),  # and `axis`: from its outline, if that is symmetric as well
        ("axis", complex),
        ("hull", object),  # of its silhouette
        ("tape", object),  # the sections around it
    ]
)


@dataclass(frozen=True)
class Patch:
    to_floor: Array
    picture: Array
    grey: Array
    shown: Array  # the mask of what lies within the clip's picture


def track_blob(clip: Clip, blob: Blob, free: Array, advance: Callable[..., None]) -> Array:
    """Track both ways from its frame, until the blob is lost or a frame is not `free`."""
    backwards = np.fromiter(_one_way(clip, blob, free, -1, advance), FRAME)
    forwards = np.fromiter(_one_way(clip, blob, free, 1, advance), FRAME)
    for name in "step", "turn":
        backwards[name] = -np.roll(backwards[name], -1)
    return np.concatenate([backwards[::-1], forwards[1:]])


def _one_way(
    clip: Clip, blob: Blob, free: Array, way: int, advance: Callable[..., None]
) -> Iterator[tuple]:
    index, edge = blob.frame, mapped(clip.to_floor[blob.frame], blob.edge)
    place = complex(mapped(clip.to_floor[index], blob.centre))
    size = SIZE_OF_AREA * np.sqrt(abs(np.sum(edge.conj() * np.roll(edge, 1)).imag) / 2)
    tape_width = blob.tape_width / blob.radius * SIZE / SIZE_OF_AREA / np.sqrt(np.pi)
    last, velocity, unseen, tries = None, 0j, 0.0, FIRST_TRIES
    while 0 <= index < len(free) and free[index]:
        advance(remark=f"following, at {clip.seconds[index]:.0f} s")
        patch = _patch(clip, index, place + velocity, size)
        slant = clip.slants(index, place)
        step, turn = _motion(*last, patch, place, slant) if last else (NO_POINT, np.nan)
        tracked = bool(np.isfinite(step))
        expected = place + (step if tracked else velocity)
        near = complex(mapped(np.linalg.inv(patch.to_floor), expected))
        leeway = STEADY_PLACE + 0.1 * unseen + (0 if tracked else 0.15) if last else 0.4
        body, sharp = _segment(patch, near, blob.kind, tape_width, leeway, not last)
        centre = middle = axis = NO_POINT
        hull = None
        if sharp is not None:
            points, unseen = pixels_of(body), 0.0
            middle, axis = silhouette.centre_and_axis(points, pixels_of(sharp))
            centre, middle = mapped(patch.to_floor, np.array([points.mean(), middle]))
            axis *= ASKEW * size / SIZE
            hull = mapped(patch.to_floor, as_points(cv2.convexHull(cv2.findNonZero(body))))
            # It looks larger or smaller as it turns under a slant, so the size follows slowly.
            seen_size = size * SIZE_OF_AREA * np.sqrt(len(points)) / SIZE
            size += (0.2 if last else 1) * (seen_size - size)
            expected += (0.3 if tracked else 1) * (centre - expected)
            tries = len(free)
        elif not tries or (last and not (tracked and unseen < FURTHEST_UNSEEN)):
            return
        elif last:
            unseen, tries = unseen + abs(step) / size + abs(turn) / 2, tries - 1
        velocity, place = expected - place if last else 0j, expected
        around = cv2.erode(patch.shown & ~body, None, iterations=4)
        sections = tape.find_sections(patch.grey, SIZE // 3, around, 150)
        sections = tape.moved(patch.to_floor, sections)
        yield index, size, place, step, turn, centre, middle, axis, hull, sections
        last, index = (patch, body), index + way


def _patch(clip: Clip, index: int, place: complex, size: float) -> Patch:
    pixel = ASKEW * size / SIZE
    to_floor, picture = similarity(pixel, place - MIDDLE * pixel), clip.picture(index)
    warp = np.linalg.solve(to_floor, clip.to_floor[index])
    whole = np.full(picture.shape[:2], 255, np.uint8)
    shown = cv2.warpPerspective(whole, warp, (SIDE, SIDE), flags=cv2.INTER_NEAREST)
    patch = cv2.warpPerspective(picture, warp, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
    if not shown.all() and shown[::8, ::8].any():
        patch[shown == 0] = np.median(patch[::8, ::8][shown[::8, ::8] > 0], axis=0)
    return Patch(to_floor, patch, cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY), shown)


def _segment(
    patch: Patch, near: complex, kind: int, tape_width: float, leeway: float, first: bool
) -> tuple[Array, Array | None]:
    """The blob's mask and, if that is a clear detection, the same with sharp corners."""
    masks = silhouette.foreground_masks(patch.picture)
    x, y, reach = round(near.real), round(near.imag), round(0.9 * SIZE)
    bounds = cv2.circle(np.zeros_like(patch.shown), (x, y), reach, (255,), cv2.FILLED)
    beyond = cv2.dilate(~(bounds & patch.shown), None, iterations=2)
    for each in dict.fromkeys([kind, 0, 1, 2]):
        body = silhouette.body(masks.kinds[each] & bounds, near, THICKNESS, tape_width)
        if (moments := cv2.moments(body, True))["m00"] and not cv2.countNonZero(body & beyond):
            centre = complex(moments["m10"], moments["m01"]) / moments["m00"]
            growth = SIZE_OF_AREA * np.sqrt(moments["m00"]) / SIZE - 1
            is_steady = abs(growth) < STEADY_SIZE * (2 if first else 1)
            if is_steady and abs(centre - near) < leeway * SIZE:
                return body, body | masks.kinds[each] & silhouette.dilated(body, CORNER)
    core = cv2.circle(np.zeros_like(bounds), (x, y), round(0.45 * SIZE), (255,), cv2.FILLED)
    return cv2.morphologyEx(masks.kinds[kind], cv2.MORPH_CLOSE, None, iterations=3) & core, None


def _motion(
    last: Patch, body: Array, patch: Patch, place: complex, slant: Array
) -> tuple[complex, float]:
    """The step of the point over `place`, and the turn (rad), from optical flow on the body."""
    within = cv2.erode(body & last.shown & patch.shown, None, iterations=3)
    x, y, width, height = cv2.boundingRect(within)
    if min(width, height) < SIZE / 5:
        return NO_POINT, np.nan
    box = np.s_[y : y + height, x : x + width]
    corners = cv2.goodFeaturesToTrack(last.grey[box], 60, 0.002, 4, mask=within[box], blockSize=5)
    features = as_points(corners) + complex(x, y)
    moved, kept = flow(last.grey, patch.grey, features, 11, 2)
    back, returned = flow(patch.grey, last.grey, moved, 11, 2)
    kept &= returned & (np.abs(back - features) < 1)
    _, agreeing = ransac_similarity(features[kept], moved[kept], 1.5)
    if agreeing.sum() < max(FEWEST_FEATURES, len(features) / 4):
        return NO_POINT, np.nan
    # With the view's direction as the real axis, a feature's height shifts only its real part.
    view = direction(slant)
    before = (mapped(last.to_floor, features[kept][agreeing]) - place) / view
    after = (mapped(patch.to_floor, moved[kept][agreeing]) - place) / view
    arms, shifts = (before + after) / 2, after - before
    arms, shifts = arms - arms.mean(), shifts - shifts.mean()
    trust = 1 / (1 + (3 * abs(slant)) ** 2)
    twist = trust * arms.real @ shifts.imag - arms.imag @ shifts.real
    turn = 2 * np.arctan(twist / (trust * arms.real @ arms.real + arms.imag @ arms.imag) / 2)
    return complex(view * (after.mean() - before.mean() * np.exp(1j * turn))), float(turn)
