"""Finds what might be the car in a whole picture: solid blobs that tape runs into."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking import silhouette, tape
from sim2real.rigs.car.tracking.geometry import as_pairs, as_points, pixels_of, sampled

LEAST_DARK = 0.1  # of a car of any colour, for its tyres
TYRE = 55  # percent of the floor's brightness, at most
LARGEST = 0.25  # of the picture


@dataclass(frozen=True)
class Blob:
    frame: int  # the index of the picture that shows it
    edge: Array  # its outline, in pixels
    centre: complex
    radius: float  # pixels, of a disc of its area
    kind: int  # which of the masks shows it
    colours: Array  # the share of it in each of a few colours
    tape_width: float  # pixels; 0 if no tape runs into it
    score: float  # how much it looks like a car on tape, from 0 to 1


def find_blobs(picture: Array, frame: int) -> tuple[list[Blob], Array, Array]:
    """The blobs, the sections of tape clear of them, and a mask of the floor without blobs."""
    masks, clear = silhouette.foreground_masks(picture), np.full(picture.shape[:2], 255, np.uint8)
    sections = _boldest(strips := tape.find_strips(picture))
    tape_width = float(np.median(sections["width"])) if len(sections) else 0
    blobs, firm = [], cv2.dilate(masks.firm, None, iterations=2)
    for kind, mask in enumerate(masks.kinds):
        for body in silhouette.bodies(mask, tape_width):
            brightness = masks.brightness[body > 0]
            has_tyres = np.mean(brightness < TYRE) > LEAST_DARK
            if has_tyres and len(brightness) < LARGEST * body.size and not _fades(body, firm):
                blobs.append(blob := _described(picture, frame, body, sections, kind))
                outline = [as_pairs(blob.edge).astype(np.int32)]
                cv2.fillPoly(clear, outline, (0,))
                cv2.polylines(clear, outline, True, (0,), int(12 + 0.6 * blob.radius))
    if len(strips):
        strips = strips[sampled(clear, strips["middle"]) > 0]
    return _ranked(blobs), _boldest(strips), clear


def blob_at(picture: Array, frame: int, point: complex) -> Blob | None:
    """What the user points to, of any colour. Nearer views leave out what misled the whole one."""
    x, y, blobs = int(point.real), int(point.imag), []
    if not (0 <= x < picture.shape[1] and 0 <= y < picture.shape[0]):
        return None
    sections = _boldest(tape.find_strips(picture))
    for reach in (max(picture.shape) // parts for parts in (1, 3, 5, 8)):
        window = np.s_[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
        masks = silhouette.foreground_masks(picture[window])
        for kind, mask in enumerate(masks.kinds):
            for part in silhouette.bodies(mask, 0):
                body = np.zeros(picture.shape[:2], np.uint8)
                body[window] = part
                if body[y, x] and not _cut(part):
                    blobs.append(_described(picture, frame, body, sections, kind))
    return max(_ranked(blobs), key=lambda blob: blob.score, default=None)


def _fades(body: Array, firm: Array) -> bool:
    """Whether much of its edge is soft, as that of glare, a lamp's glow or a shadow is."""
    return bool(np.mean(firm[body > cv2.erode(body, None)] > 0) < 0.7)


def _boldest(strips: Array) -> Array:
    return strips[tape.like_tape(strips, strips, 2)]


def _ranked(blobs: list[Blob]) -> list[Blob]:
    """Lowers the score of a part of a likely car, and slightly that of a looser mask's blob."""
    likely, ranked = [blob for blob in blobs if blob.score > 0.3], []
    for blob in blobs:
        is_part = any(
            whole.radius > max(1.22 * blob.radius, abs(whole.centre - blob.centre))
            for whole in likely
        )
        score = blob.score * (0.1 if is_part else 1) * (0.8 if blob.kind else 1)
        ranked.append(replace(blob, score=score))
    return ranked


def _cut(body: Array) -> bool:
    return bool(body[[0, -1]].any() or body[:, [0, -1]].any())


def _described(picture: Array, frame: int, body: Array, sections: Array, kind: int) -> Blob:
    points = pixels_of(body)
    within = points.imag.astype(int), points.real.astype(int)
    outline = max(cv2.findContours(body, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    centre, radius = complex(points.mean()), float(np.sqrt(len(points) / np.pi))
    compact = min(1.0, radius**2 / 2 / points.var() / 0.85)  # 1 up to twice as long as wide

    placed = (sections["middle"] - centre) / sections["along"] / radius
    leading = sections[(np.abs(placed) > 1) & (np.abs(placed) < 2.8) & (np.abs(placed.imag) < 0.8)]
    leading = leading[leading["width"] < 0.55 * radius]
    on_tape = len(leading) >= 3
    colours = np.bincount(picture[within] // 64 @ [16, 4, 1], minlength=64) / len(points)
    tape_width = float(np.median(leading["width"])) if on_tape else 0.0
    score = compact**4 * (0.2 if _cut(body) else 1) * (1 if on_tape else 0.02)
    return Blob(frame, as_points(outline), centre, radius, kind, colours, tape_width, score)
