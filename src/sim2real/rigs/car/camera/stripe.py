"""Finds straight tape in the lower part of a picture, knowing nothing of the camera."""

import cv2
import numpy as np

from sim2real import Array

ROWS = 0.58, 0.97  # fraction of the height, which are below the horizon even for a level camera
WIDEST = 0.3  # fraction of the picture's width
DARK = 0.25  # fraction below the floor's brightness
MOST_CROOKED = 0.004  # RMS, as a fraction of the picture's width


def find_stripe(picture: Array) -> Array | None:
    """v, and the tape's middle and width in u, at the top and at the bottom of `ROWS`."""
    height, width = picture.shape
    top, bottom = (round(share * height) for share in ROWS)
    band = cv2.blur(picture[top:bottom], (3, 3))
    floor = cv2.morphologyEx(band, cv2.MORPH_CLOSE, np.ones((1, round(WIDEST * width)), np.uint8))
    darkness = 1 - band / np.maximum(floor, 1).astype(float)
    count, labels, figures, _ = cv2.connectedComponentsWithStats((darkness > DARK).astype(np.uint8))
    if count < 2:
        return None
    own = (labels == 1 + figures[1:, cv2.CC_STAT_AREA].argmax()).astype(np.uint8)
    darkness *= cv2.dilate(own, np.ones((1, 5), np.uint8))
    rows = np.flatnonzero(own.any(axis=1) & (darkness[:, 0] == 0) & (darkness[:, -1] == 0))
    if len(rows) < 0.8 * len(band):
        return None
    # Summed darkness gives a width that blur does not change.
    depth = np.median(darkness[own > 0])
    shares = np.minimum(darkness[rows] / depth, 1)
    middles = (shares @ np.arange(width) / shares.sum(axis=1) + 0.5) / width - 0.5
    found = np.column_stack([middles, shares.sum(axis=1) / width])
    v = (top + rows + 0.5 - height / 2) / width
    slopes, intercepts = np.polyfit(v, found, 1)
    if np.std(found - np.outer(v, slopes) - intercepts, axis=0).max() > MOST_CROOKED:
        return None
    ends = (np.array([top, bottom]) - height / 2) / width
    return np.column_stack([ends, np.outer(ends, slopes) + intercepts])
