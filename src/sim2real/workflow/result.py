"""What every result can do: print, show itself in a notebook, plot and save."""

import io
from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim2real.core.errors import UserError
from sim2real.core.figures import DPI, Figure, save_figures, stacked
from sim2real.core.files import write_atomically
from sim2real.core.outputs import reserve
from sim2real.core.sheets import Sheet, json_text
from sim2real.ui.console import as_text
from sim2real.ui.page import rendered, write_page
from sim2real.workflow.arguments import PathLike, as_path, public

if TYPE_CHECKING:
    import matplotlib.figure


class Result(ABC):
    """The base of what `fit`, `train`, `evaluate` and the others return.

    Printed, or as the last line of a notebook's cell, it shows what the command prints.
    """

    @abstractmethod
    def as_json(self) -> dict[str, Any]:
        """What the command prints with `--json`."""

    @abstractmethod
    def summary(self) -> list[Sheet | str]:
        """The tables and sentences that the command prints."""

    @abstractmethod
    def figures(self) -> list[Figure]:
        """The data of each chart that `plot` draws."""

    def plot(self) -> "matplotlib.figure.Figure":
        """Draw the result. A notebook shows it; a script calls `matplotlib.pyplot.show()`."""
        from matplotlib import pyplot

        class ShownOnce(pyplot.Figure):
            """A notebook shows a cell's value, and then each figure that pyplot still has open."""

            def _repr_mimebundle_(self, **_: object) -> dict[str, bytes]:
                pyplot.close(self)
                self.savefig(content := io.BytesIO(), format="png", dpi=DPI)
                return {"image/png": content.getvalue()}

        return stacked(self.figures(), partial(pyplot.figure, FigureClass=ShownOnce))

    @public()
    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the result to a file.

        Args:
            path: Its suffix says what to write: `.html` for a report, `.json` for the figures,
                or `.png`, `.svg` or `.pdf` for the plot. A fit also takes `.yaml`, for its params.
            force: Whether to replace a file that exists.
        """
        reserve(path := as_path(path, "path"), force=force)
        self._write(path)

    def _write(self, path: Path) -> None:
        if path.suffix == ".html":
            self._write_report(path)
        elif path.suffix == ".json":
            write_atomically(path, json_text(self.as_json(), indent=1))
        elif path.suffix in (".png", ".svg", ".pdf"):
            save_figures(path, self.figures())
        else:
            raise UserError(f"{path} must end in .html, .json, .png, .svg or .pdf")

    def _write_report(self, path: Path) -> None:
        verdict, good = getattr(self, "verdict", ""), getattr(self, "good", False)
        write_page(path, path.stem, verdict, good, [*self.summary(), *self.figures()])

    def __repr__(self) -> str:
        return as_text(self.summary())

    def _repr_html_(self) -> str:
        return rendered("notebook.html", parts=self.summary())


def simulated_note(names: list[str]) -> str:
    """A sentence to add to a verdict, if any of its inputs were simulated."""
    if not names:
        return ""
    return f" Simulated, and so no evidence about the real rig: {', '.join(names)}."
