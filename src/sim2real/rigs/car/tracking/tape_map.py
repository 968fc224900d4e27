"""The tape around the car in each frame, with what the car hides filled in from other frames."""

import numpy as np
from scipy.spatial import KDTree

from sim2real import Array
from sim2real.rigs.car.tracking import line, tape
from sim2real.rigs.car.tracking.geometry import as_pairs
from sim2real.rigs.car.tracking.poses import Poses

OTHER_VIEWS = -0.35, -0.7, 1.15, 1.5  # lengths further on, where the sensors' spot shows
SAME = 0.06  # lengths within which two frames show the same piece of tape
LINE_POSE = np.dtype([("offset", float), ("heading", float), ("corner", complex)])


class TapeMap:
    def __init__(self, poses: Poses) -> None:
        self._scenes, tapes = poses.clip.scenes[poses.indices], poses.frames["tape"]
        owners = np.repeat(np.arange(len(tapes)), [len(each) for each in tapes])
        sections = np.concatenate(tapes)
        scaled = sections.copy()
        scaled["width"] /= poses.lengths[owners]
        # The tape is the kind of strip that runs into the car.
        leading = np.abs(((sections["middle"] - poses.places[owners]) / sections["along"]).imag)
        leading = leading < 0.4 * poses.lengths[owners]
        alike = tape.like_tape(scaled, scaled[leading], 1.5)
        cuts = np.searchsorted(owners[alike], range(1, len(tapes)))
        self._tapes = np.split(sections[alike], cuts)
        self.width = float(np.median(scaled["width"][alike])) if alike.any() else np.nan  # lengths
        self._travel = np.maximum.accumulate(poses.progress)

    def line_poses(self, footprint: Poses, chosen: Array) -> Array:
        """In the `chosen` frames, for a car that stands there."""
        places, units = footprint.places, footprint.lengths * footprint.ways
        return np.array([self._line_pose(i, places[i], units[i]) for i in chosen], LINE_POSE)

    def _line_pose(self, frame: int, place: complex, unit: complex) -> line.LinePose:
        def in_the_cars_frame(index: int) -> Array:
            sections = self._tapes[index].copy()
            sections["middle"] = (sections["middle"] - place) / unit
            sections["along"] *= abs(unit) / unit
            return sections

        sections = in_the_cars_frame(frame)
        if (fresh := len(sections)) < line.FEWEST:
            return line.UNSEEN
        others = np.searchsorted(self._travel, np.add(self._travel[frame], OTHER_VIEWS))
        for other in dict.fromkeys(np.minimum(others, len(self._travel) - 1)):
            if self._scenes[other] == self._scenes[frame] and other != frame:
                sections = np.concatenate([sections, _missing(in_the_cars_frame(other), sections)])
        return line.find_line_pose(sections, np.arange(len(sections)) < fresh)


def _missing(borrowed: Array, known: Array) -> Array:
    """The sections that `known` lacks, shifted to align with it, as the floor's map drifts."""
    borrowed = borrowed[np.abs(borrowed["middle"]) < line.REACH]
    gaps, nearest = KDTree(as_pairs(known["middle"])).query(as_pairs(borrowed["middle"]))
    same = gaps < SAME
    normals = 1j * borrowed["along"][same]
    misses = ((known["middle"][nearest[same]] - borrowed["middle"][same]) / normals).real
    terms = as_pairs(normals)
    shift = np.linalg.solve(terms.T @ terms + np.eye(2), terms.T @ misses)
    borrowed["middle"] += complex(*shift)
    return borrowed[~same]
