"""Finds the camera's slant: that under which the floor is rigid and the tape has one width.

A tilt is sin(slant) times the direction, in the picture, of the point straight below the camera.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from sim2real import Array
from sim2real.rigs.car.tracking.geometry import direction

STEEPEST = np.sin(np.radians(70))
HORIZON = 0.05  # cosine of the flattest ray that is followed to the floor
# Standard deviations. Errors within a picture are shared, so its sections count as only a few.
WIDTH_SIGMA, SECTIONS_WORTH = 0.05, 10
FEATURE_SIGMA, MOTION_SIGMA = 0.0004, 0.006  # of the focal length, and of the features' motion
TILT_SIGMA, SWAY = 1.0, 0.08  # from straight down, and from one key frame to the next
MOST_TILT_SIGMA = np.sin(np.radians(7))


def rectifier(tilt: complex) -> Array:
    """The homography from rays, in focal lengths from the picture's middle, to the floor."""
    sine, cosine = np.array([tilt.real, tilt.imag]), np.sqrt(1 - abs(tilt) ** 2)
    across = np.eye(2) - np.outer(sine, sine) / (1 + cosine)
    return np.block([[across, -sine[:, None]], [sine, cosine]])


def find_tilts(tapes: list[Array], key_matches: dict[int, Array]) -> tuple[Array, bool]:
    """Each key frame's tilt, and whether the clip shows it both ways. Points are given as rays."""
    count, sections = len(tapes), np.concatenate(tapes)
    owner = np.repeat(np.arange(count), [len(each) for each in tapes])
    members = np.bincount(owner, minlength=count)
    pair = np.array([*key_matches], int)
    before, after = np.array([*key_matches.values()], complex).reshape(-1, 2, 8).swapaxes(0, 1)
    feature_sigma = FEATURE_SIGMA + MOTION_SIGMA * np.abs(after - before).mean(axis=1)[:, None]

    def uneven_widths(tilts: Array) -> Array:
        half = sections["width"] / 2 * sections["along"]
        ends = _on_floor(tilts[owner], sections["middle"] + half * 1j ** np.arange(4)[:, None])
        widths = np.log(np.abs(((ends[1] - ends[3]) / direction(ends[0] - ends[2])).imag) + 1e-9)
        means = np.bincount(owner, widths, count) / np.maximum(members, 1)
        return (widths - means[owner]) / WIDTH_SIGMA

    def strain(tilts: Array) -> Array:
        """What no similarity explains of the features' motion between two key frames."""
        first = _shape(_on_floor(tilts[pair, None], before))
        last = _shape(_on_floor(tilts[pair + 1, None], after))
        turned = first * direction(np.sum(last * first.conj(), axis=1, keepdims=True))
        return ((last - turned) * before.std(axis=1, keepdims=True) / feature_sigma).ravel()

    def residuals(tilts: Array) -> Array:
        planar = np.concatenate([strain(tilts), np.diff(tilts) / SWAY, tilts / TILT_SIGMA])
        return np.concatenate([uneven_widths(tilts), planar.real, planar.imag])

    keys = np.concatenate([np.repeat(pair, 8), np.arange(count - 1), np.arange(count)])
    worth = np.append(np.minimum(SECTIONS_WORTH / members[owner], 1), np.ones(2 * len(keys)))
    tilts, covariances = _solve(residuals, np.concatenate([owner, keys, keys]), worth, count)
    variances, axes = np.linalg.eigh(covariances)
    if np.median(variances[:, -1]) < MOST_TILT_SIGMA**2:
        return tilts, True
    # In an unobserved direction, a few stray sections would decide the tilt, so assume none.
    unseen = axes[:, 0, -1] + 1j * axes[:, 1, -1]
    return tilts - unseen * (tilts / unseen).real, False


def _on_floor(tilts: Array, rays: Array) -> Array:
    """As `rectifier`, for many tilts at once."""
    cosine, lean = np.sqrt(1 - np.abs(tilts) ** 2), (rays * tilts.conj()).real
    return (rays - tilts * (1 + lean / (1 + cosine))) / np.maximum(cosine + lean, HORIZON)


def _shape(points: Array) -> Array:
    return (points - points.mean(axis=1, keepdims=True)) / points.std(axis=1, keepdims=True)


def _solve(
    residuals: Callable[[Array], Array], keys: Array, worth: Array, count: int
) -> tuple[Array, Array]:
    """Gauss-Newton with Cauchy weights. A residual depends on two neighbouring key frames."""
    tilts, nudge = np.zeros(count, complex), 1e-5
    rows = np.tile(np.arange(len(keys)), 4)
    nudges = [(parity, part) for parity in (0, 1) for part in (0, 1)]
    columns = np.concatenate([2 * (keys + (keys + parity) % 2) + part for parity, part in nudges])
    moves = [nudge * 1j**part * (np.arange(count) % 2 == parity) for parity, part in nudges]
    for tolerance in np.geomspace(30, 2, 15):  # lenient at first, while every residual is large
        now = residuals(tilts)
        slopes = np.concatenate([(residuals(tilts + move) - now) / nudge for move in moves])
        jacobian = sparse.csr_array((slopes, (rows, columns)), (len(keys), 2 * count + 2))[:, :-2]
        weighted = jacobian.T.multiply(worth / (1 + (now / tolerance) ** 2))
        normal = splu((weighted @ jacobian).tocsc())
        step = normal.solve(weighted @ now).view(complex)
        tilts = tilts - step / np.maximum(1, np.abs(step) / 0.2)
        tilts /= np.maximum(1, np.abs(tilts) / STEEPEST)
    covariances = [
        normal.solve(np.eye(2 * count, 2, -2 * key))[2 * key : 2 * key + 2] for key in range(count)
    ]
    return tilts, np.array(covariances)
