"""Moves complex points between pictures, patches and the floor."""

import cv2
import numpy as np

from sim2real import Array

NO_POINT = complex(np.nan, np.nan)


def as_pairs(points: Array) -> Array:
    return np.stack([points.real, points.imag], axis=-1).astype(np.float32)


def as_points(pairs: Array | None) -> Array:
    """OpenCV gives None for no points."""
    return np.empty(0, complex) if pairs is None else pairs.reshape(-1, 2) @ np.array([1, 1j])


def pixels_of(mask: Array) -> Array:
    return as_points(cv2.findNonZero(mask))


def mapped(homography: Array, points: Array | complex) -> Array:
    x, y, depth = (
        row[0] * np.real(points) + row[1] * np.imag(points) + row[2] for row in homography
    )
    return (x + 1j * y) * (1 / depth)


def similarity(factor: complex, shift: complex) -> Array:
    """The matrix of z → factor·z + shift."""
    return np.array(
        [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag], [0, 0, 1]]
    )


def sampled(picture: Array, points: Array) -> Array:
    """The picture's values at an array of points, whose first axis must not be empty."""
    pairs = as_pairs(points.reshape(len(points), -1))
    values = cv2.remap(picture, pairs, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values.reshape(points.shape)


def direction(points: Array) -> Array:
    return np.exp(1j * np.angle(points))


def long_axis(points: Array) -> complex:
    return complex(np.exp(0.5j * np.angle(np.mean((points - points.mean()) ** 2))))


def flow(
    before: Array, after: Array, features: Array, window: int, levels: int
) -> tuple[Array, Array]:
    """Where the features have moved to, and which of them were found."""
    if not len(features):
        return features, np.zeros(0, bool)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        as_pairs(features),
        None,
        winSize=(window, window),
        maxLevel=levels,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02),
    )
    return as_points(moved), found.ravel() > 0


def ransac_similarity(before: Array, after: Array, slack: float) -> tuple[Array, Array]:
    """The similarity that most points follow to within `slack`, and which of them do."""
    if len(before) >= 3:
        motion, agreeing = cv2.estimateAffinePartial2D(
            as_pairs(before / slack), as_pairs(after / slack), ransacReprojThreshold=1
        )
        if motion is not None:
            factor, shift = as_points(motion.T)[::2]
            return similarity(factor, shift * slack), agreeing.ravel() > 0
    return np.eye(3), np.zeros(len(before), bool)
