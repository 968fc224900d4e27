"""What every new rig's folder has: a name, and a params.yaml."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sim2real.core.errors import UserError
from sim2real.core.files import staged
from sim2real.core.params import FORMAT
from sim2real.rig.registry import rig_names
from sim2real.robots.entries import Entry


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yields an empty scratch folder, which becomes `folder` if the block succeeds."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UserError(f"{folder} already exists; choose another name or remove it")
    with staged(folder := folder.resolve()) as scratch:
        scratch.mkdir()
        yield scratch
        if folder.exists():
            folder.rmdir()


def rig_name(folder: Path) -> str:
    """The folder's name, as far as a topic can hold it."""
    name = "_".join(re.findall("[a-z0-9]+", folder.resolve().name.lower())) or "robot"
    return f"my_{name}" if name[0].isdigit() or name in rig_names() else name


def params_text(name: str, entries: Mapping[str, Entry]) -> str:
    """A line for each parameter, which is easier to scan than a YAML writer's layout."""

    def text(content: object) -> str:
        written = json.dumps(content, ensure_ascii=False)
        is_word = isinstance(content, str) and re.fullmatch(r"[A-Za-z]\w*[./][\w./]+", content)
        return str(content) if is_word else written

    lines = [
        "# First guesses. Training draws from each `range`. `fit` searches what",
        "# is `plausible`. Give a parameter that you know a range of no width, and `fit` keeps it.",
        f"format: {FORMAT}",
        f"rig: {text(name)}",
        "parameters:",
    ]
    for parameter, entry in entries.items():
        fields = ", ".join(f"{key}: {text(value)}" for key, value in entry.items())
        lines.append(f"  {text(parameter)}: {{{fields}}}")
    return "\n".join(lines) + "\n"
