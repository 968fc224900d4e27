"""One self-contained HTML page: the findings or the verdict first, then the evidence."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup, escape

from sim2real.core.figures import Figure, picture
from sim2real.core.files import write_atomically
from sim2real.core.sheets import Sheet, shown
from sim2real.identify.finding import Finding

Part = Finding | str | Sheet | Figure
CODE = re.compile(r"(?<![\w`])`([^`]+)`(?![\w`])")  # as messages mark a command or a name


def write_page(path: Path, title: str, verdict: str, good: bool, parts: Sequence[Part]) -> None:
    """A sentence among `parts` becomes a note, unless the verdict says it already."""
    notes = [part.removeprefix("- ") for part in parts if isinstance(part, str)]
    page = rendered(
        "page.html",
        title=f"sim2real {title}",
        verdict=verdict,
        good=good,
        findings=[part for part in parts if isinstance(part, Finding)],
        notes=[note for note in notes if note not in verdict],
        parts=[part for part in parts if isinstance(part, Sheet | Figure)],
        picture=lambda figure: base64.b64encode(picture([figure])).decode(),
    )
    write_atomically(path, page)


def rendered(template: str, **values: object) -> str:
    from jinja2 import Template

    source = Path(__file__).with_name(template).read_text("utf-8")
    return Template(source, autoescape=True).render(values, shown=shown, prose=_prose)


def _prose(text: str) -> Markup:
    """It is escaped first, so the only markup is that of code."""
    return Markup(CODE.sub(r"<code>\1</code>", str(escape(text))))
