"""Tracks features on the floor by optical flow, which shows how the camera moves."""

import cv2
import numpy as np

from sim2real import Array
from sim2real.rigs.car.tracking.geometry import as_pairs, as_points, flow, mapped

FEWEST_FEATURES = 12
WINDOW = 15  # pixels around a feature
FAINTEST = 3e-5  # the least corner strength, in OpenCV's scale: more than noise gives
RING = np.exp(2j * np.pi * np.arange(8) / 8)


class FloorMotion:
    """A match has two rows: points of the floor in one picture, and the same in a later one."""

    def __init__(self) -> None:
        self.steps: list[Array] = []  # the match into each frame from the one before
        self.key_matches: dict[int, Array] = {}  # from the nth key frame to the next, if found
        self._keys = 0
        self._grey = self._key_grey = self._clear = np.empty(0)
        self._features = self._key_features = np.empty(0, complex)

    def see(self, grey: Array) -> None:
        # Take out shadows and glare, which move with the camera and not with the floor.
        grey = cv2.divide(grey, cv2.add(cv2.blur(grey, (15, 15)), 8), scale=128)
        moved, kept = flow(self._grey, grey, self._features, WINDOW, 3)
        self.steps.append(np.array([self._features, moved])[:, kept])
        self._grey, self._features, self._key_features = grey, moved[kept], self._key_features[kept]

    def key(self, clear: Array) -> None:
        """Make the last frame a key frame, with new features where the mask `clear` is set."""
        if self._keys and (match := self._key_frame_match()) is not None:
            self.key_matches[self._keys - 1] = match
        strength = cv2.cornerMinEigenVal(cv2.GaussianBlur(self._grey, (0, 0), 1), 7)
        self._clear = clear & cv2.compare(strength, FAINTEST, cv2.CMP_GT)
        self._keys, self._key_grey = self._keys + 1, self._grey
        self._key_features = self._features = self._pick(100)

    def _key_frame_match(self) -> Array | None:
        """Eight matched points that summarise the homography since the last key frame."""
        rough, _ = _homography(self._key_features, self._features, 1.0)
        if rough is None:
            return None
        # Tracked features drift, so match the two key frames directly.
        size, backwards = self._grey.shape[::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        undone = cv2.warpPerspective(self._grey, rough, size, flags=backwards)
        moved, kept = flow(self._key_grey, undone, features := self._pick(400), WINDOW, 0)
        rest, agreeing = _homography(features[kept], moved[kept], 0.5)
        if rest is None:
            return None
        spread = np.linalg.cholesky(np.cov(as_pairs(agreeing).T) + np.eye(2))
        around = agreeing.mean() + as_points(np.sqrt(2) * as_pairs(RING) @ spread.T)
        return np.array([around, mapped(rough @ rest, around)])

    def _pick(self, most: int) -> Array:
        grey, apart = self._key_grey, 0.5 * np.sqrt(self._key_grey.size / most)
        corners = cv2.goodFeaturesToTrack(grey, most, 1e-3, apart, mask=self._clear, blockSize=7)
        return as_points(corners)


def _homography(before: Array, after: Array, slack: float) -> tuple[Array | None, Array]:
    """The homography that enough features fit to within `slack` pixels, and those features."""
    if len(before) >= FEWEST_FEATURES:
        pairs = as_pairs(before), as_pairs(after)
        warp, agreeing = cv2.findHomography(*pairs, cv2.USAC_MAGSAC, slack)
        if warp is not None and agreeing.sum() >= FEWEST_FEATURES:
            return warp, before[agreeing.ravel() > 0]
    return None, before
