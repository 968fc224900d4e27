"""`setup` offers to measure the camera, once the car itself is measured."""

import sys

import pytest

from sim2real.cli.guided import measuring
from sim2real.cli.guided.session import open_session
from support.owner import Answers

URL = "http://127.0.0.1:9/stream"


@pytest.mark.parametrize(
    ("given", "interactive", "answers", "streams"),
    [
        ({}, True, ["y", URL, "y"], [URL]),
        ({}, True, [""], []),
        ({}, False, ["y", URL, "y"], []),  # a pipe's answers were meant for other questions
        ({"camera": URL}, False, ["y"], [URL]),
    ],
)
def test_the_camera_is_measured_only_when_its_stream_is_named(
    car, monkeypatch, tmp_path, given, interactive, answers, streams
):
    opened = []

    def measure(setup, ros):
        opened.append(setup.arguments.camera)
        return {"noise": 0.001, "predicted": {}}

    monkeypatch.setattr(measuring, "measure", measure)
    monkeypatch.setattr(measuring, "is_interactive", lambda: interactive)
    monkeypatch.setattr(measuring, "placements_of", lambda *_: [])
    monkeypatch.setattr(sys, "stdin", Answers(*answers))
    with open_session(car, {"port": "bench", **given}, [], tmp_path / "mine", False) as session:
        measuring.measure_all(session, {"gyro": 0.0})
    assert opened == streams and session.state.measured == ["camera"] * len(streams)
