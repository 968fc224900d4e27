"""Finds tape in a picture, as cross-sections of dark strips with floor on both sides."""

import cv2
import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking.geometry import direction, mapped, pixels_of, sampled

SECTION = np.dtype([("middle", complex), ("along", complex), ("width", float), ("depth", float)])
FAINTEST = 0.2  # of the floor's brightness, by which tape must be darker
WIDEST = 0.1  # of a picture's longer side
CIRCLE = np.exp(2j * np.pi * np.arange(20) / 20)
ACROSS = np.linspace(-1, 1, 25)  # of a profile's half length
FLANK = 4  # samples at each end of a profile, which must be floor


def find_strips(picture: Array) -> Array:
    """Sections of anything in a whole picture that might be tape."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return find_sections(grey, int(WIDEST * max(grey.shape)), np.full_like(grey, 255), 800)


def find_sections(grey: Array, widest: int, clear: Array, most: int) -> Array:
    """Of strips up to `widest` pixels wide, where the mask `clear` is set."""
    smooth, box = cv2.blur(grey, (3, 3)), np.ones((widest | 1,) * 2, np.uint8)
    floor = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, box)
    darkness = cv2.divide(floor - smooth, floor, scale=255)
    darkness &= clear
    # Beside tape, only what is at least half as dark counts. That drops shadows and joints.
    least = cv2.max(
        cv2.dilate(darkness, box[: widest // 2 | 1, : widest // 2 | 1]) // 2, 255 * FAINTEST
    )
    inside = cv2.distanceTransform(cv2.compare(darkness, least, cv2.CMP_GT), cv2.DIST_L2, 3)
    ridge = pixels_of(cv2.compare(inside, cv2.max(cv2.dilate(inside, None) - 0.5, 1), cv2.CMP_GE))
    if not len(ridge):
        return np.empty(0, SECTION)
    at = ridge.imag.astype(int), ridge.real.astype(int)
    # A sample that favours the dark and wide, or a grainy floor would crowd the tape out.
    chances = np.random.default_rng(0).exponential(size=len(ridge))
    chosen = np.argsort(chances / (inside[at] * (darkness[at] / 255) ** 3))[:most]
    middles, reach = ridge[chosen], 2 * inside[at][chosen] + 3
    ring = sampled(darkness, middles[:, None] + reach[:, None] * CIRCLE).astype(float) ** 2
    along = np.exp(0.5j * np.angle(ring @ CIRCLE**2))
    return _measured(grey.astype(np.float32), middles, along, reach)


def _measured(grey: Array, middles: Array, along: Array, reach: Array) -> Array:
    """Sections from three profiles across each strip, if they agree."""
    grid = 1j * ACROSS + np.array([[-0.6], [0], [0.6]])
    profiles = sampled(grey, middles[:, None, None] + (along * reach)[:, None, None] * grid)
    left, right = (
        side.mean(axis=(1, 2)) + 1 for side in (profiles[..., :FLANK], profiles[..., -FLANK:])
    )
    floor = left[:, None] + (right - left)[:, None] * (ACROSS + 1) / 2
    darkness = 1 - profiles / floor[:, None]
    depth = darkness[..., 2 * FLANK : -2 * FLANK].mean(axis=1).max(axis=1)
    # The edges are at half the depth, which blur does not move.
    cover = np.clip(2.5 * darkness / np.maximum(depth, 0.01)[:, None, None] - 0.75, 0, 1)
    widths = cover.sum(axis=2) + 1e-6
    aside = cover @ ACROSS / widths

    sections = np.empty(len(middles), SECTION)
    sections["middle"] = middles + 1j * along * reach * aside.mean(axis=1)
    sections["along"] = along * direction(1.2 + 1j * (aside[:, 2] - aside[:, 0]))
    sections["width"] = widths.mean(axis=1) * reach * (ACROSS[1] - ACROSS[0])
    sections["depth"] = depth
    even = widths.min(axis=1) > 0.7 * widths.max(axis=1)
    flanked = np.minimum(left, right) > 0.7 * np.maximum(left, right)
    alone = cover[..., np.r_[:FLANK, -FLANK:0]].mean(axis=(1, 2)) < 0.05
    return sections[even & flanked & alone & (depth > FAINTEST)]


def like_tape(sections: Array, sample: Array, spread: float) -> Array:
    """Which are like the boldest kind in `sample`, with widths within a factor `spread` of its own.

    Tile joints, wires and grain are thinner or fainter than tape.
    """
    if not len(sample):
        return np.zeros(len(sections), bool)
    boldness = sample["width"] * sample["depth"] ** 2
    width, depth = (
        np.quantile(sample[name], 0.5, weights=boldness, method="inverted_cdf")
        for name in ("width", "depth")
    )
    alike = np.abs(np.log(sections["width"] / width)) < np.log(spread)
    return alike & (sections["depth"] > 0.45 * depth)


def moved(homography: Array, sections: Array) -> Array:
    middles, along, found = sections["middle"], sections["along"], sections.copy()
    half = sections["width"] / 2 * along
    ahead, across = (
        mapped(homography, middles + each) - mapped(homography, middles - each)
        for each in (half, 1j * half)
    )
    found["middle"], found["along"] = mapped(homography, middles), direction(ahead)
    found["width"] = np.abs((across / found["along"]).imag)
    return found
