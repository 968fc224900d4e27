"""Finds the camera's slant: that under which the floor is rigid and the tape has one width.

A tilt is sin(slant) times the direction, in the picture, of the point straight below the camera.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from sim2real import Array
from sim2real.rigs.car.tracking.floor_motion import Matches
from sim2real.rigs.car.tracking.geometry import direction

STEEPEST = np.sin(np.radians(70))
HORIZON = 0.05  # cosine of the flattest ray that is followed to the floor
# Standard deviations. Errors within a picture are shared, so its sections count as only a few.
WIDTH_DOUBT, SECTIONS_WORTH = 0.05, 10
MARK_DOUBT, MOTION_DOUBT = 0.0004, 0.006  # of the focal length, and of the marks' motion
TILT_DOUBT, SWAY = 1.0, 0.08  # from straight down, and from one key frame to the next
MOST_TILT_DOUBT = np.sin(np.radians(7))


def rectifier(tilt: complex) -> Array:
    """The homography from rays, in focal lengths from the picture's middle, to the floor."""
    sine, cosine = np.array([tilt.real, tilt.imag]), np.sqrt(1 - abs(tilt) ** 2)
    across = np.eye(2) - np.outer(sine, sine) / (1 + cosine)
    return np.block([[across, -sine[:, None]], [sine, cosine]])


def find_tilts(tapes: list[Array], spells: list[Matches | None]) -> tuple[Array, bool]:
    """Each key frame's tilt, and whether the clip shows it both ways. Points are given as rays."""
    count, sections = len(tapes), np.concatenate(tapes)
    owner = np.repeat(np.arange(count), [len(each) for each in tapes])
    members = np.maximum(np.bincount(owner, minlength=count), SECTIONS_WORTH)
    spell = np.flatnonzero([each is not None for each in spells])
    before, after = (
        np.reshape([spells[i] for i in spell], (-1, 2, 8)).astype(complex).swapaxes(0, 1)
    )
    mark_doubt = MARK_DOUBT + MOTION_DOUBT * np.abs(after - before).mean(axis=1, keepdims=True)

    def uneven_widths(tilts: Array) -> Array:
        half = sections["width"] / 2 * sections["along"]
        ends = _on_floor(tilts[owner], sections["middle"] + half * 1j ** np.arange(4)[:, None])
        widths = np.log(np.abs(((ends[1] - ends[3]) / direction(ends[0] - ends[2])).imag) + 1e-9)
        means = np.bincount(owner, widths, count) / np.maximum(np.bincount(owner, None, count), 1)
        return (widths - means[owner]) / WIDTH_DOUBT

    def strain(tilts: Array) -> Array:
        """What a similarity leaves between the marks at a spell's two ends."""
        first, last = (
            _shape(_on_floor(tilts[at, None], marks))
            for at, marks in ((spell, before), (spell + 1, after))
        )
        turned = first * direction(np.sum(last * first.conj(), axis=1, keepdims=True))
        return ((last - turned) * before.std(axis=1, keepdims=True) / mark_doubt).ravel()

    def misfits(tilts: Array) -> Array:
        planar = np.concatenate([strain(tilts), np.diff(tilts) / SWAY, tilts / TILT_DOUBT])
        return np.concatenate([uneven_widths(tilts), planar.real, planar.imag])

    keys = np.concatenate([np.repeat(spell, 8), np.arange(count - 1), np.arange(count)])
    worth = np.concatenate([SECTIONS_WORTH / members[owner], np.ones(2 * len(keys))])
    tilts, covariances = _solve(misfits, np.concatenate([owner, keys, keys]), worth, count)
    variances, axes = np.linalg.eigh(covariances)
    if np.median(variances[:, -1]) < MOST_TILT_DOUBT**2:
        return tilts, True
    # The way that nothing shows, a few stray sections would decide it. Level is the better guess.
    unseen = axes[:, 0, -1] + 1j * axes[:, 1, -1]
    return tilts - unseen * (tilts / unseen).real, False


def _on_floor(tilts: Array, rays: Array) -> Array:
    """As `rectifier`, for many tilts at once."""
    cosine, lean = np.sqrt(1 - np.abs(tilts) ** 2), (rays * tilts.conj()).real
    return (rays - tilts * (1 + lean / (1 + cosine))) / np.maximum(cosine + lean, HORIZON)


def _shape(points: Array) -> Array:
    return (points - points.mean(axis=1, keepdims=True)) / points.std(axis=1, keepdims=True)


def _solve(
    misfits: Callable[[Array], Array], keys: Array, worth: Array, count: int
) -> tuple[Array, Array]:
    """Gauss-Newton with Cauchy weights. A misfit depends on its key frame's tilt and the next."""
    tilts, nudge = np.zeros(count, complex), 1e-5
    rows = np.tile(np.arange(len(keys)), 4)
    nudges = [(parity, part) for parity in (0, 1) for part in (0, 1)]
    columns = np.concatenate([2 * (keys + (keys + parity) % 2) + part for parity, part in nudges])
    for tolerance in np.geomspace(30, 2, 15):  # lenient at first, while every misfit is large
        now = misfits(tilts)
        slopes = np.concatenate(
            [
                (misfits(tilts + nudge * 1j**part * (np.arange(count) % 2 == parity)) - now) / nudge
                for parity, part in nudges
            ]
        )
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
