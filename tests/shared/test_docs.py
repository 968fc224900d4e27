"""The docs' links lead somewhere, and the commands that they show exist."""

import re
from pathlib import Path

import pytest
import typer

from sim2real.cli.common import app, register

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("config/*/*.md")])
FENCED = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    """The anchor of each heading, as GitHub makes it."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page.resolve(), anchor


def broken_links(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


def unknown_words(page, flags_by_command):
    """The commands and flags that the page shows, and `sim2real` does not have."""
    text = re.sub(r"\n +(?=\[--)", " ", page.read_text("utf-8"))  # usage that goes on a line below
    whole_lines = re.findall(r"^(?: {4})?sim2real ([a-z]+)(.*)", text.replace("\\\n", ""), re.M)
    # A sentence may start with the word too, so a line counts only in a block of code.
    sentences = re.findall(r"^sim2real ([a-z]+)(.*)", prose(page), re.MULTILINE)
    shown = [line for line in whole_lines if line not in sentences]
    shown += re.findall(r"`sim2real ([a-z]+)([^`]*)`", text)
    unknown = []
    for name, rest in shown:
        flags = re.findall(r"(?<![\w-])--[a-z][\w-]*", rest.partition(" # ")[0])
        if name in flags_by_command:
            unknown += [f"{name} {flag}" for flag in flags if flag not in flags_by_command[name]]
        else:
            unknown.append(name)
    return unknown


@pytest.fixture(scope="module")
def flags_by_command():
    register("")
    return {
        name: {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        | {"--help"}
        for name, command in typer.main.get_command(app).commands.items()
    }


@every_page
def test_links_and_anchors_resolve(page):
    assert broken_links(page) == []


@every_page
def test_commands_and_flags_exist(page, flags_by_command):
    assert unknown_words(page, flags_by_command) == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links(ROOT / "README.md")}
    assert [page.name for page in ROOT.glob("docs/*.md") if page.resolve() not in linked] == []


def test_the_pages_that_the_source_names_exist():
    sources = [
        *ROOT.glob("src/**/*.py"),
        *ROOT.glob("config/*/*.yaml"),
        *ROOT.glob("firmware/*/*.*"),
    ]
    named = {
        name for file in sources for name in re.findall(r"docs/[\w-]+\.md", file.read_text("utf-8"))
    }
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_mistakes_in_a_page_are_noticed(tmp_path, flags_by_command):
    (page := tmp_path / "page.md").write_text(
        "# A `title`\n[good](#a-title) [bad](#other) [bad](gone.md)\n"
        "sim2real is a word. Run `sim2real trian car`.\n\n"
        "    sim2real eval car --episodes 3 --fast    # or --slow\n\n"
        "```sh\nsim2real fit car --output a.yaml\n```\n"
    )
    assert broken_links(page) == ["page.md#other", "gone.md#"]
    assert unknown_words(page, flags_by_command) == ["eval --fast", "fit --output", "trian"]
