"""Plots as plain data, which a page or a picture file can draw."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.files import write_atomically
from sim2real.core.signals import Array

MOST_POINTS = 4000  # of one line; more add only to the size of a page
# A change is only rounding if it is under this share of the value, or under this in any unit.
LEAST_SHARE, LEAST_CHANGE = 1e-4, 1e-6
DPI = 100
WIDTH, ROW_HEIGHT, LEAST_HEIGHT, MAP_SIZE = 1000, 220, 330, (660, 500)  # pixels
MAP_ROWS = 2.5  # that a map takes among other figures
Size = tuple[float, float]


def check_picture_suffix(path: Path) -> None:
    if path.suffix not in (".png", ".svg", ".pdf"):
        raise UserError(f"{path} must end in .png, .svg or .pdf")


@dataclass(frozen=True)
class Line:
    label: str
    x: Array
    y: Array
    style: str = "-"  # matplotlib's format string
    width: float = 1.3
    on_the_right: bool = False  # whether it has a y axis of its own there

    @property
    def is_constant(self) -> bool:
        y = np.asarray(self.y, float)[np.isfinite(self.y)]
        return not len(y) or bool(np.ptp(y) < max(LEAST_SHARE * np.abs(y).max(), LEAST_CHANGE))


@dataclass(frozen=True)
class Figure:
    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    to_scale: bool = False  # a map: one unit is as long both ways
    right_label: str = ""

    @property
    def is_constant(self) -> bool:
        return not self.to_scale and all(line.is_constant for line in self.lines)

    def draw(self, axes: Any) -> None:
        """Names are users' text, so none is read as mathematics."""
        right, named = axes.twinx() if self.right_label else axes, []
        for line in self.lines:
            every = slice(None, None, 1 + len(line.x) // MOST_POINTS)
            side = right if line.on_the_right else axes
            [drawn] = side.plot(line.x[every], line.y[every], line.style, lw=line.width)
            named += [(drawn, line.label)] * bool(line.label)
        axes.set_title(self.title, parse_math=False)
        axes.set_xlabel(self.x_label, parse_math=False)
        for side, label in (right, self.right_label), (axes, self.y_label):
            side.set_ylabel(label, parse_math=False)
            side.ticklabel_format(useOffset=False, style="plain")
        axes.grid(alpha=0.25)
        if named:
            legend = right.legend(
                *zip(*named, strict=True), fontsize="small", ncols=-(-len(named) // 6)
            )
            for text in legend.get_texts():
                text.set_parse_math(False)
        if self.to_scale:
            axes.set_aspect("equal", adjustable="datalim")


def stacked(figures: Sequence[Figure], new: Callable[..., Any], size: Size | None = None) -> Any:
    """The figures one above the other, on a matplotlib figure that `new` makes."""
    if not figures:
        raise UserError("there is nothing to draw, as no reading or command ever changes")
    heights = [MAP_ROWS if figure.to_scale else 1 for figure in figures]
    usual = WIDTH, max(ROW_HEIGHT * sum(heights), LEAST_HEIGHT)
    width, height = size or (MAP_SIZE if heights == [MAP_ROWS] else usual)
    canvas = new(figsize=(width / DPI, height / DPI), layout="constrained")
    rows = canvas.subplots(len(figures), height_ratios=heights, squeeze=False)[:, 0]
    for figure, axes in zip(figures, rows, strict=True):
        figure.draw(axes)
        axes.locator_params(axis="x", nbins=width // 110)  # or long numbers would overlap
    over_time = [axes for axes in rows if axes.get_xlabel() == "s"]
    ends = np.array([axes.get_xlim() for axes in over_time])
    for axes in over_time:  # or one whose readings have gaps would not line up
        axes.set_xlim(ends.min(), ends.max())
    return canvas


def picture(figures: Sequence[Figure], kind: str = "png", size: Size | None = None) -> bytes:
    """The content of a picture file. `size` is in pixels."""
    from matplotlib.figure import Figure as Canvas

    content = io.BytesIO()
    stacked(figures, Canvas, size).savefig(content, format=kind, dpi=DPI)
    return content.getvalue()


def save_figures(path: Path, figures: Sequence[Figure]) -> None:
    check_picture_suffix(path)
    write_atomically(path, picture(figures, path.suffix[1:]))
