"""Plots as plain data, which a page or a picture file can draw."""

import io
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

    def save(self, path: Path) -> None:
        check_picture_suffix(path)
        write_atomically(path, self.picture(path.suffix[1:]))

    def picture(self, kind: str = "png", pixels: tuple[int, int] | None = None) -> bytes:
        from matplotlib.figure import Figure as Canvas

        width, height = pixels or ((660, 500) if self.to_scale else (1000, 330))
        canvas = Canvas(figsize=(width / 100, height / 100), layout="constrained")
        self.draw(canvas.subplots())
        content = io.BytesIO()
        canvas.savefig(content, format=kind, dpi=100)
        return content.getvalue()
