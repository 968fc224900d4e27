"""Finds the line in a picture: lays it flat on the floor, and walks along the dark ridge there."""

from functools import lru_cache

import cv2
import numpy as np
from scipy.signal import find_peaks  # now, as loading it in mid-run would hold up commands

from sim2real import Array, Extractor, Params, Sample
from sim2real.rigs.car.camera.line import (
    FEATURES,
    LONGEST_GAP,
    MOST_POINTS,
    SHARPEST,
    features_of,
    step_length,
)
from sim2real.rigs.car.camera.mounting import Mounting

CELLS = 5  # across the tape, in the flat picture
DARK, BLACK = 0.25, 0.45  # fraction below the floor's brightness: the least for tape, and ample
UNMEASURED = 3.5
DIMMEST = 20  # of 255: a floor darker than this is a covered lens, or night
RING = np.radians(np.arange(-180, 180, 2))
CREST = 0.85  # of a peak's height, above which is its top
GREEN, ORANGE = (40, 220, 90), (255, 140, 0)


class FloorGrid:
    """A grid on the floor, and where each cell is in pictures of one size. Rows run along x."""

    def __init__(self, mounting: Mounting, tape_width: float, shape: tuple[int, ...]) -> None:
        (height, width), self.cell = shape, tape_width / CELLS
        self.near, far = mounting.span(height / width)
        far = max(far, self.near + tape_width)  # even a camera that looks at the ceiling has a grid
        self.step = float(step_length(tape_width, far - self.near))
        v = mounting.to_picture(np.array(far), np.array(0.0))[1]
        aside = max(abs(mounting.to_floor(u, v).imag) for u in (-0.5, 0.5))
        self.corner = complex(self.near, -min(aside, far))
        x = np.arange(self.near, far, self.cell)[:, None]
        u, v = mounting.to_picture(x, np.arange(self.corner.imag, -self.corner.imag, self.cell))
        columns, rows = (u + 0.5) * width - 0.5, v * width + height / 2 - 0.5
        self.inside = (columns >= 0) & (columns <= width - 1) & (rows >= 0) & (rows <= height - 1)
        self.seen = self.inside.astype(np.float32)
        self.maps = [np.nan_to_num(each).astype(np.float32) for each in (columns, rows)]

    def sampled(self, values: Array, points: Array) -> Array:
        cells = ((points - self.corner) / self.cell).astype(np.complex64)[None]
        return cv2.remap(values, cells.imag.copy(), cells.real.copy(), cv2.INTER_LINEAR)[0]


class LineExtractor(Extractor):
    def __init__(self, params: Params) -> None:
        self._mounting = Mounting.of(params)
        self._grid = lru_cache(4)(lambda width, shape: FloorGrid(self._mounting, width, shape))
        # Until the camera is measured, tape may look far wider than the params say.
        guesses = (1,) if params.parameters["camera_height"].identified else (1, UNMEASURED)
        self._widths = [each * params["tape_width"] for each in guesses]
        features_of(np.zeros(0, complex))  # compiles now, rather than in mid-run

    def read(self, picture: Array) -> Sample:
        features = self._best(picture)[1].tolist()
        return {f"camera_{name}": value for name, value in zip(FEATURES, features, strict=True)}

    def draw(self, picture: Array) -> Array:
        (height, width), drawn = picture.shape, cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
        points, features = self._best(picture)
        corner = complex(*features[2:4])
        for point, colour, size in [*((p, GREEN, 90) for p in points), (corner, ORANGE, 45)]:
            u, v = self._mounting.to_picture(np.array(point.real), np.array(point.imag))
            if np.isfinite(u):
                centre = round((u + 0.5) * width), round(v * width + height / 2)
                cv2.circle(drawn, centre, max(width // size, 2), colour, -1, cv2.LINE_AA)
        return drawn

    def _best(self, picture: Array) -> tuple[Array, Array]:
        """The line's points and features."""
        tried = []
        for width in self._widths:
            points, darkness = self._walk(picture, self._grid(width, picture.shape))
            tried.append((points, features := features_of(points)))
            features[-1] *= np.clip((darkness - DARK / 2) / (BLACK - DARK / 2), 0, 1)
            if features[-1] == 1:
                break
        return max(tried, key=lambda each: each[1][-1])

    @staticmethod
    def _walk(picture: Array, grid: FloorGrid) -> tuple[Array, float]:
        """Points along the line as x + iy (m), and how dark it is there."""
        darkness = _darkness(picture, grid)
        cells = np.argwhere(darkness > DARK) @ np.array([1, 1j])
        if not len(cells):
            return np.zeros(0, complex), 0.0
        dark = grid.corner + grid.cell * cells
        here, heading = dark[np.abs(dark - grid.near).argmin()], 1 + 0j
        here = dark[np.abs(dark - here) < CELLS * grid.cell].mean()  # from its edge to its middle
        points = [here]
        while len(points) < MOST_POINTS:
            gaps = range(2, LONGEST_GAP + 1) if len(points) > 2 else ()
            tries = [(1, SHARPEST), *((steps, 0.5 / steps) for steps in gaps)]
            found = (_straightest(grid, darkness, here, heading, *each) for each in tries)
            if (onward := next((each for each in found if each is not None), None)) is None:
                break
            here, heading = onward, onward - here
            points.append(here)
        return np.array(points), float(np.median(grid.sampled(darkness, np.array(points))))


def _darkness(picture: Array, grid: FloorGrid) -> Array:
    """The fraction by which each cell is darker than the floor on both sides of it.

    So a shadow, which is wider than tape, has none; nor has a joint, which is thinner.
    """

    def disc(widths: float) -> Array:
        return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(widths * CELLS) | 1,) * 2)

    laid = cv2.remap(cv2.blur(picture, (3, 3)), *grid.maps, cv2.INTER_LINEAR)
    usual = np.percentile(laid[grid.inside], 75) if grid.inside.any() else 0
    if usual < DIMMEST:
        return np.zeros(laid.shape, np.float32)
    # Glare is cut off, or the floor between two patches of it would pass for tape.
    laid = np.where(grid.inside, np.minimum(laid, usual), 0).astype(np.uint8)
    brightest = np.where(grid.inside, cv2.dilate(laid, disc(3)), 255).astype(np.uint8)
    floor = np.maximum(cv2.erode(brightest, disc(3)), DIMMEST).astype(np.float32)
    dark = cv2.morphologyEx(grid.inside * (1 - laid / floor).clip(0), cv2.MORPH_OPEN, disc(0.5))
    # Blurred, so that the darkest place is the tape's middle, even at the picture's edge.
    blurred, weights = (cv2.GaussianBlur(each, None, CELLS / 4) for each in (dark, grid.seen))
    return grid.inside * blurred / np.maximum(weights, 0.1)


def _straightest(
    grid: FloorGrid, darkness: Array, here: complex, heading: complex, steps: int, sharpest: float
) -> complex | None:
    """The middle of the dark arc that is most nearly straight on, on a circle about `here`."""
    spoke = steps * grid.step * heading / abs(heading)
    ring = here + spoke * np.exp(1j * RING)
    along = grid.sampled(darkness, ring)
    is_unseen = grid.sampled(grid.seen, ring) < 1
    turns = []
    for peak in find_peaks(along, height=DARK, prominence=DARK / 5)[0]:
        is_low = np.concatenate([[True], along[1:-1] < CREST * along[peak], [True]])
        arc = slice(peak - is_low[peak::-1].argmax(), peak + is_low[peak:].argmax() + 1)
        if not is_unseen[arc].any():  # or its middle is not the tape's
            # Near a sharp corner the circle runs along the next leg too, and the arc takes in both.
            first, last = RING[arc][[0, -1]]
            half = min((last - first) / 2, CELLS * grid.cell / abs(spoke) / 2)
            turns.append(np.clip(0, first + half, last - half))
    turn = min(turns, key=abs, default=np.pi)
    return here + spoke * np.exp(1j * turn) if abs(turn) < sharpest else None
