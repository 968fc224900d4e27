"""One self-contained HTML page: the findings or the verdict first, then the evidence."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Template
from markupsafe import Markup, escape

from sim2real.core.figures import Figure
from sim2real.core.files import write_atomically
from sim2real.core.sheets import Sheet, shown
from sim2real.identify.finding import Finding

Part = Sheet | Figure
CODE = re.compile(r"(?<![\w`])`([^`]+)`(?![\w`])")  # as messages mark a command or a name


def write_page(
    path: Path,
    title: str,
    verdict: str,
    good: bool,
    notes: Sequence[str],
    parts: Sequence[Part],
    findings: Sequence[Finding] = (),
) -> None:
    page = _template("page.html").render(
        title=title,
        verdict=verdict,
        good=good,
        findings=findings,
        notes=notes,
        parts=parts,
        picture=lambda figure: base64.b64encode(figure.picture()).decode(),
    )
    write_atomically(path, page)


def notebook_html(parts: Sequence[Sheet | str]) -> str:
    """Tables and sentences for a notebook's cell, in the notebook's own style."""
    return _template("notebook.html").render(parts=parts)


def _template(name: str) -> Template:
    template = Template(Path(__file__).with_name(name).read_text("utf-8"), autoescape=True)
    template.globals = {**template.globals, "shown": shown, "prose": _prose}
    return template


def _prose(text: str) -> Markup:
    """It is escaped first, so the only markup is that of code."""
    return Markup(CODE.sub(r"<code>\1</code>", str(escape(text))))
