"""Video files, one frame at a time."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.files import check_size, staged
from sim2real.core.signals import Array

Frame = tuple[float, Array]  # s from the first, and RGB pixels
MOST_MEGABYTES = 100_000
TICKS = 1000  # a second, in written files


def read_frames(path: Path, longest_side: int) -> Iterator[Frame]:
    """Upright as a player shows them, at their own times, and no larger than asked."""
    check_size(path, MOST_MEGABYTES)
    try:
        # Opened here, and as a video alone, so that no playlist can lead FFmpeg elsewhere.
        formats = {"format_whitelist": "mov,mp4,matroska,webm,avi,mpegts,gif"}
        with path.open("rb") as file, av.open(file, "r", options=formats) as container:
            if not container.streams.video:
                raise UserError(f"{path} has no video in it")
            stream, first = container.streams.video[0], None
            stream.thread_type = "AUTO"
            for frame in container.decode(stream):
                if first is None:  # a recorded stream may change size later on
                    first, size = frame.time, (frame.width, frame.height)
                    shrink = min(1, longest_side / max(size))
                    width, height = (2 * max(1, round(side * shrink / 2)) for side in size)
                pixels = frame.to_ndarray(
                    width=width, height=height, format="rgb24", interpolation="AREA"
                )
                yield (
                    frame.time - first,
                    np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90))),
                )
    except av.FFmpegError as error:
        raise UserError(f"{path} is damaged or is not a video: {error.strerror}") from None


def check_suffix(path: Path) -> None:
    if path.suffix not in (".mp4", ".gif"):
        raise UserError(f"{path} must end in .mp4 or .gif")


def write_frames(path: Path, frames: Iterable[Frame]) -> int:
    """Returns how many were written."""
    check_suffix(path)
    frames = iter(frames)
    first, count, tick = next(frames), 0, -1
    with staged(path) as scratch, av.open(str(scratch), "w") as container:
        gif = path.suffix == ".gif"
        stream = (
            container.add_stream("gif")
            if gif
            else container.add_stream("libx264", options={"preset": "veryfast"})
        )
        stream.pix_fmt, stream.codec_context.time_base = (
            "pal8" if gif else "yuv420p",
            Fraction(1, TICKS),
        )
        stream.height, stream.width = first[1].shape[:2]
        for seconds, pixels in chain([first], frames):
            frame = _with_palette(pixels) if gif else av.VideoFrame.from_ndarray(pixels, "rgb24")
            tick = max(round(seconds * TICKS), tick + 1)  # a phone's frames may be closer than one
            frame.pts, frame.time_base, count = tick, Fraction(1, TICKS), count + 1
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return count


def _with_palette(pixels: Array) -> av.VideoFrame:
    from PIL import Image

    image = Image.fromarray(pixels).quantize(64, dither=Image.Dither.NONE)
    palette = np.full((256, 4), 255, np.uint8)  # alpha first
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.array(image), palette), "pal8")  # type: ignore[arg-type]
