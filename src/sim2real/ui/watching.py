"""The newest checkpoint driving, beside the learning curves. It only reads the run's folder."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.image import imread

from sim2real.control.loading import load_policy
from sim2real.core.errors import UserError
from sim2real.core.figures import picture
from sim2real.core.params import Params
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario
from sim2real.ui.clips import Frame
from sim2real.ui.playback import Playback
from sim2real.ui.plots import curve_figures, read_curves

SIZE, RATE = (480, 360), 12.5


def newest_checkpoint(folder: Path) -> Path | None:
    return max(folder.glob("checkpoints/*.onnx"), default=None)


def episode(rig: Rig, params: Params, checkpoint: Path, scenario: Scenario) -> Iterator[Frame]:
    playback = Playback.of_policy(rig, load_policy(rig, checkpoint, params), params, scenario)
    total, success, _ = curve_figures(read_curves(checkpoint.parents[1]))
    total = replace(total, title=f"Mean return; showing step {int(checkpoint.stem):,}")
    drawn = imread(io.BytesIO(picture([total, success], size=SIZE)))[..., :3]
    curves = np.round(255 * drawn).astype(np.uint8)
    return ((time, np.hstack([pixels, curves])) for time, pixels in playback.frames(SIZE, RATE))


def play_in_window(frames: Iterable[Frame], until: Callable[[], bool]) -> None:
    from matplotlib import pyplot

    window = pyplot.figure("sim2real watch", figsize=(2 * SIZE[0] / 100, SIZE[1] / 100))
    if not window.canvas.required_interactive_framework:
        raise UserError("there is no screen to open a window on; add --out FILE.mp4")
    image = window.figimage(np.zeros((SIZE[1], 2 * SIZE[0], 3), np.uint8))
    for _, pixels in frames:
        if until() or not pyplot.fignum_exists("sim2real watch"):
            return
        image.set_data(pixels)
        pyplot.pause(0.5 / RATE)
