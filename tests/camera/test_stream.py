"""The camera node, against a fake of the kit's camera on loopback."""

import io
import itertools
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real import read_pictures, read_recording
from sim2real.core.jpeg import decoded, encoded
from sim2real.deploy.drivers import mjpeg
from sim2real.deploy.graph.steps.simulator import Simulator
from sim2real.rigs.car.camera.declaration import LINE, view
from sim2real.sim.pictures.lens import Lens
from support.esp32 import Esp32, pieces_of


def stripe_at(column):
    """A floor with some grain, and tape straight up the picture."""
    picture = np.random.default_rng(0).normal(180, 3, (240, 320))
    for row in range(45, 240):
        shrink = (row - 28) / 212  # towards the horizon of the shipped params' camera
        middle = round(160 + (column - 160) * shrink)
        picture[row, middle - round(13 * shrink) : middle + round(13 * shrink)] = 40
    return encoded(picture.astype(np.uint8))


LEFT, RIGHT = stripe_at(110), stripe_at(210)
TORN = [LEFT[: len(LEFT) // 2], LEFT[: len(LEFT) // 2] + LEFT[-2:], LEFT[40:]]


def test_a_torn_frame_is_no_picture():
    assert decoded(LEFT + bytes(3)).shape == (240, 320)
    assert [decoded(each) for each in TORN] == [None] * 3


@given(st.binary(max_size=300), st.integers(0, 200))
def test_whole_frames_are_found_again_after_any_damage(junk, cut):
    whole = b"".join(pieces_of(b"\xff\xd8 a\r\n\r\nframe \xff\xd9"))
    frames = list(mjpeg.frames_in(io.BytesIO(whole[:cut] + junk + whole * 3)))
    assert frames[-1] == b"\xff\xd8 a\r\n\r\nframe \xff\xd9"
    assert all(decoded(each) is None for each in frames)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["car_sim", "camera:=192.0.2.1:81"], "must have the form http://HOST:81/stream"),
        (["car_sim", "pictures:=true"], "add camera:="),
        (["pendulum_sim", "camera:=sim"], "unknown argument 'camera'"),
    ],
)
def test_a_wrong_argument_is_refused(cli, words, cause):
    assert cause in cli.refusal("run", *words)


@pytest.mark.realtime
@pytest.mark.parametrize(
    "flags", [["--no-ros"], pytest.param([], marks=pytest.mark.long)], ids=["one process", "ros"]
)
def test_it_rides_out_torn_frames_a_stall_and_a_lost_connection(cli, car, tmp_path, flags):
    def script():
        yield from [LEFT] * 25
        for torn in TORN:
            yield from (torn, LEFT)
        time.sleep(1)  # a stall, and then all that was held up comes at once
        camera.rate = 1000
        yield from [LEFT] * 40
        camera.rate = 20
        yield from [RIGHT] * 20
        yield None
        yield from itertools.repeat(RIGHT)

    bag = tmp_path / "bag"
    with Esp32(script().__next__) as camera:
        words = f"camera:={camera.url}", f"record:={bag}", "pictures:=true", "armed:=false"
        cli("run", "car_sim", *words, "duration:=6", *flags)
    assert camera.connections == 2 and "the camera is back" in cli.errors
    recording = read_recording(bag)
    raw, lines = recording[car.topics.raw], recording[LINE]
    assert (lines["camera_confidence"] > 0.9).all() and len(lines.stamps) < 25 + 3 + 30 + 80
    offsets, ages = (raw[name][raw["camera_age"] >= 0] for name in ("camera_offset", "camera_age"))
    assert offsets[0] == pytest.approx(-offsets[-1], abs=0.002) and offsets[0] > 0.02
    assert np.median(ages) < 0.4 and ages.min() >= car.params()["camera_delay"] and ages.max() > 0.5
    assert len(list(read_pictures(recording))) == pytest.approx(len(lines.stamps), abs=2)


@pytest.mark.realtime
def test_what_is_no_stream_is_named_and_the_run_goes_on(cli, tmp_path):
    with Esp32(lambda: LEFT) as camera:
        words = f"camera:={camera.url}s", f"record:={tmp_path / 'bag'}", "duration:=1", "--no-ros"
        assert cli("run", "car_sim", *words)["outcome"] == "duration"
    assert "answers 404 with text/html, which is no MJPEG stream" in cli.errors
    assert "/car/camera/image/compressed" not in read_recording(tmp_path / "bag").counts


@pytest.mark.long
@pytest.mark.realtime
def test_the_camera_policy_drives_the_graph_from_rendered_mjpeg(cli, car, tmp_path, monkeypatch):
    show, newest, lens = Simulator.show, [], []

    def film(simulator, stamp):
        """Each second reading, in the simulator's own thread, so that a slow computer keeps up."""
        lens[:] = lens or [Lens(car, simulator._world)]
        if stamp // 40_000_000 % 2:
            newest[:] = [encoded(lens[0].picture(view(simulator._world)))]
        show(simulator, stamp)

    def capture():
        while not newest and not has_ended:
            time.sleep(0.002)
        return newest.pop() if newest else None

    monkeypatch.setattr(Simulator, "show", film)
    car.params().fixing(camera_delay=0.04).save(tmp_path / "params.yaml")
    words, has_ended = ["course:=zigzag", f"params:={tmp_path / 'params.yaml'}", "--no-ros"], False
    with Esp32(capture, rate=1000) as camera:
        try:
            seeing = cli("run", "car_sim", "policy:=camera", f"camera:={camera.url}", *words)
        finally:
            has_ended = True
    lens[0].close()
    monkeypatch.undo()
    blind = cli("run", "car_sim", "pace:=0", *words)
    assert seeing["outcome"] == "completed"
    assert seeing["scores"]["speed"] > 1.1 * blind["scores"]["speed"]
