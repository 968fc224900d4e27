"""Draws what the tracker found into the clip, to be checked by eye."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from sim2real.rigs.car.tracking.clip import Picture
from sim2real.rigs.car.tracking.following import Track
from sim2real.rigs.car.tracking.geometry import as_pairs, mapped
from sim2real.rigs.car.tracking.line import SENSOR

GREEN, RED, BLUE = (0, 220, 0), (255, 40, 40), (40, 120, 255)
OUTLINE = np.array([0, 0.5, 0.5 + 0.33j, -0.5 + 0.33j, -0.5 - 0.33j, 0.5 - 0.33j, 0.5])  # lengths


def overlaid(pictures: Iterable[Picture], found: Track) -> Iterator[Picture]:
    """Everything is drawn on the floor, so under a slant the car's top lies outside its outline."""
    length = found.scale.car_length
    for index, (seconds, picture) in enumerate(pictures):
        offset, heading = found.offset[index], found.heading[index]
        label = found.blanks[index].replace("_", " ")
        if not label:
            along = np.exp(-1j * heading)
            line = length * (SENSOR + along * np.array([-0.4, 0.4])) - 1j * offset * along
            features = [(length * OUTLINE, GREEN), (line, RED)]
            if np.isfinite(corner := found.corner[index]):
                features.append((corner + 0.05 * length * 1j ** np.arange(5), BLUE))
            for points, colour in features:
                sixteenths = np.int32(16 * as_pairs(mapped(found.to_picture[index], points)))
                cv2.polylines(picture, [sixteenths], False, colour, 1, cv2.LINE_AA, shift=4)
            label = f"{1000 * offset:+.0f} mm {np.degrees(heading):+.0f} deg"
        cv2.putText(picture, label, (10, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.8, RED, 2)
        yield seconds, picture
