"""Does what docs/tutorial.md says, block by block."""

import re
import shutil
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"
BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)


def write(path, language, text):
    path.parent.mkdir(exist_ok=True)
    if language != "diff":
        path.write_text(text, "utf-8")
        return
    content = path.read_text("utf-8")
    for hunk in text.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        before, after = (
            "".join(line[1:] or "\n" for line in lines if line[0] != gone) for gone in "+-"
        )
        assert content.count(before) == 1, before
        content = content.replace(before, after)
    path.write_text(content, "utf-8")


def blocks():
    return BLOCK.findall(PAGE.read_text("utf-8"))


def test_its_files_end_as_those_of_the_example(example, tmp_path):
    for language, name, text in blocks():
        if name:
            write(tmp_path / name, language, text)

    def texts(folder):
        patterns = "*.toml", "balancer/*.py", "balancer/*.xml", "balancer/*.yaml"
        paths = [path for pattern in patterns for path in folder.glob(pattern)]
        return {path.relative_to(folder): path.read_text("utf-8") for path in paths}

    assert texts(tmp_path) == texts(example)


@pytest.mark.long
def test_its_commands_work(terminal, example):
    """Only the training is cut short, and the example's policy then stands in for its result."""
    printed = {}
    for language, name, text in blocks():
        if name:
            write(terminal.folder / name, language, text)
        for line in text.splitlines() if language == "sh" else ():
            is_training = line.startswith("sim2real train")
            printed[line] = terminal.run(line + " --steps 10000" * is_training)
            if is_training:
                shutil.copy(example / "balancer/policy.onnx", terminal.folder / "run/policy.onnx")

    def output_of(command):
        return [text for line, text in printed.items() if line.startswith(f"sim2real {command}")]

    assert re.search(r"stayed_up +1 ", output_of("eval")[0])
    assert "follows this run" in output_of("compare")[0]
    assert float(re.search(r"stayed_up +([\d.]+)", output_of("eval")[-1])[1]) >= 0.95
