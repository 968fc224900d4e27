import dataclasses
import re
from pathlib import Path

import sim2real

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "rig-api.md").read_text("utf-8")


def described(text):
    """The names that begin a row of a table."""
    cells = re.findall(r"^\| (`.+?) \|", text, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`(\w+)`", cell)}


def without(text, *headings):
    return "\n".join(part for part in text.split("\n## ") if not part.startswith(headings))


def test_the_page_has_every_field_of_a_rig_and_no_other():
    section = PAGE.partition("## The fields of `Rig`")[2].partition("\n## ")[0]
    names = {field.name for field in dataclasses.fields(sim2real.Rig)}
    assert described(section) == {name for name in names if not name.startswith("_")}


def test_the_pages_have_every_public_name_and_no_other():
    for_rigs = without(PAGE, "How a rig is found", "The fields of `Rig`")
    for_drivers = (DOCS / "driver-api.md").read_text("utf-8")
    for_python = (DOCS / "python.md").read_text("utf-8")
    assert described("\n".join([for_rigs, for_drivers, for_python])) == set(sim2real.__all__)
