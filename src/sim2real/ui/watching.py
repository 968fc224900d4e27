"""The newest checkpoint driving, beside the learning curves. It only reads the run's folder."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.image import imread

from sim2real.control.loading import load_policy
from sim2real.core.errors import UserError
from sim2real.core.figures import Figure, Line
from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario
from sim2real.ui.clips import Frame
from sim2real.ui.take import Take

SIZE, RATE = (480, 360), 12.5


def newest_checkpoint(folder: Path) -> Path | None:
    return max(folder.glob("checkpoints/*.onnx"), default=None)


def episode(rig: Rig, params: Params, checkpoint: Path, scenario: Scenario) -> Iterator[Frame]:
    take = Take.of_policy(rig, load_policy(rig, checkpoint, params), params, scenario)
    curves = _curves(checkpoint.parents[1] / "curves.csv", int(checkpoint.stem))
    return ((time, np.hstack([pixels, curves])) for time, pixels in take.frames(SIZE, RATE))


def _curves(path: Path, shown: int) -> Array:
    whole_lines = path.read_text("utf-8").split("\n")[:-1] if path.exists() else []
    rows = list(csv.DictReader(whole_lines))
    steps, halves = np.array([row["steps"] for row in rows], float), []
    for column, title in (
        ("return", f"mean return; showing step {shown:,}"),
        ("success", "share without failure"),
    ):
        values = np.array([row[column] for row in rows], float)
        figure = Figure(title, "", "", [Line("", steps, values)])
        halves.append(imread(io.BytesIO(figure.picture(pixels=(SIZE[0], SIZE[1] // 2))))[..., :3])
    return np.round(255 * np.vstack(halves)).astype(np.uint8)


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
