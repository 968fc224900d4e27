"""A camera's frames as JPEG, and back."""

import io

import numpy as np
from PIL import Image

from sim2real.core.signals import Array

LARGEST_SIDE = 4096  # pixels
START, END = b"\xff\xd8", b"\xff\xd9"
FILLER = 128  # the grey with which a decoder fills what a frame lacks


def decoded(jpeg: bytes) -> Array | None:
    """Grey pixels; None if the frame is torn."""
    if not (jpeg.startswith(START) and jpeg.rstrip(b"\0").endswith(END)):
        return None
    try:
        image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        if max(image.size) > LARGEST_SIDE:
            return None
        image.draft("L", image.size)
        picture = np.asarray(image.convert("L"))
    except (OSError, Image.DecompressionBombError):
        return None
    return None if (picture[-8:, -32:] == FILLER).all() else picture


def encoded(picture: Array) -> bytes:
    Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return jpeg.getvalue()
