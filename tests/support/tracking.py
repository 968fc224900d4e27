"""A weaving run to film, and how far the tracker's table is from its truth."""

import numpy as np

from support import phone

TIME = np.arange(0, 6, 0.01)
YAW = 0.15 * np.sin(2 * np.pi * TIME / 1.1) + 0.05 * np.sin(2.3 * TIME)
PLACE = 0.4 - 0.02j + np.cumsum(0.18 * np.exp(1j * YAW)) * 0.01
WEAVE = np.column_stack([TIME, PLACE.real, PLACE.imag, YAW])


def tracked(cli, clip, *words):
    result = cli("track", clip, "--out", clip.with_suffix(".csv"), *words)
    return result, np.genfromtxt(clip.with_suffix(".csv"), delimiter=",", names=True)


def errors(table, trace, start=0.0, course="straight"):
    """RMS, in mm and degrees."""
    offset, heading = phone.truth_at(trace, table["time"] + start, course)
    differences = 1000 * (table["offset"] - offset), np.degrees(table["heading"] - heading)
    return np.sqrt(np.nanmean(np.square(differences), axis=1))
