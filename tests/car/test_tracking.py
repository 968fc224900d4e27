"""The tracker, on clips rendered from the simulator."""

import numpy as np
import pytest

from sim2real.control.loading import load_policy
from sim2real.data.bags.recording import read_recording
from sim2real.rigs.car.hardware import NOSE
from sim2real.rigs.car.topics import TRACKED
from sim2real.rigs.car.tracking import line, tape
from sim2real.ui.clips import read_frames, write_frames
from support import phone
from support.lockstep import InSimulator, record
from support.tracking import WEAVE, errors, tracked


@pytest.fixture(scope="module")
def filmed():
    """From 30 frames a second down to 15."""
    times = np.append(np.arange(0, 1, 1 / 30), np.arange(1, 4.4, 1 / 15))
    return times, list(phone.pictures(WEAVE, times, phone.Look()))


def test_a_clip_with_a_changing_frame_rate(cli, filmed, tmp_path):
    clip = phone.save(tmp_path / "a.mp4", *filmed)
    result, table = tracked(cli, clip, "--overlay", tmp_path / "overlay.mp4")
    assert table["time"] == pytest.approx(filmed[0], abs=0.002)
    assert (errors(table, WEAVE) < [1, 0.5]).all() and result["blank_frames"] == 0
    assert result["weave_period"] == pytest.approx(1.1, rel=0.1)
    assert len(list(read_frames(tmp_path / "overlay.mp4", 100))) == len(table)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"rotation": 90}),
        ("a.mov", {"rotation": 180, "codec": "libx265"}),
        ("a.mov", {"rotation": 270}),
        pytest.param("a.mp4", {"size": (3840, 2160)}, marks=pytest.mark.long),
    ],
    ids=str,
)
def test_what_phones_produce_gives_the_same_signs_and_sizes(cli, filmed, tmp_path, name, options):
    times, frames = (each[:42:2] for each in filmed)
    clip = phone.save(tmp_path / name, times, frames, **options)
    shown = next(read_frames(clip, 640))[1]
    assert np.abs(shown.astype(int) - frames[0]).mean() < 4
    assert (errors(tracked(cli, clip)[1], WEAVE) < [3, 1.5]).all()


@pytest.mark.parametrize("grain", [0, 0.06])
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in (1, 2))])
def test_a_flat_car_under_a_drifting_camera_is_not_taken_for_a_tall_one(cli, tmp_path, seed, grain):
    """It has no marks either, so only its outline shows that it travels."""
    times = np.arange(0, 4, 1 / 10)
    clip = phone.save(tmp_path / "a.mp4", times, phone.drawings(WEAVE, times, seed, grain))
    result, table = tracked(cli, clip)
    assert (errors(table, WEAVE) < [1, 0.5]).all() and result["blank_frames"] == 0


def test_the_kits_car_gives_the_scale_on_inch_wide_tape(cli, tmp_path):
    times = np.arange(0, 1, 1 / 10)
    frames = phone.pictures(WEAVE, times, phone.Look(tape_width=0.025))
    result, _ = tracked(cli, phone.save(tmp_path / "a.mp4", times, frames))
    assert result["car_length"] == 2 * NOSE
    assert result["tape_width"] == pytest.approx(0.025, rel=0.06)


def errors_under(cli, look, clip):
    """As `errors`, with the share of frames left blank."""
    times = np.arange(0, 3, 1 / 12)
    result, table = tracked(cli, phone.save(clip, times, phone.pictures(WEAVE, times, look)))
    return [*errors(table, WEAVE), result["blank_frames"] / len(times)]


@pytest.mark.study
def test_looks_that_the_tracker_was_not_tuned_on(cli, tmp_path):
    looks = phone.random_looks(seed=5, count=12)
    found = [errors_under(cli, look, tmp_path / f"{look.seed}.mp4") for look in looks]
    print(np.round(found, 2))
    assert (np.sqrt(np.mean(np.square(found), axis=0)) < [3, 1.5, 0.15]).all()
    assert (np.array(found)[:, :2] < [3, 1.5]).all(axis=1).sum() >= 11  # see docs/results.md


@pytest.mark.long
def test_a_dim_floor_whose_colour_smears(cli, tmp_path):
    look = phone.Look((0.7, 0.45, 0.42), 0.07, light=(0.6, 0.6, 0.55), shadow=0.4, seed=44)
    assert np.less(errors_under(cli, look, tmp_path / "a.mp4"), [3, 1.5, 0.1]).all()


@pytest.mark.long
def test_hidden_frames_are_blank_and_the_front_can_be_given(cli, filmed, tmp_path):
    times, frames = filmed[0][:40], [each.copy() for each in filmed[1][:40]]
    for frame in frames[20:24]:
        frame[:, 250:] = 150, 110, 90  # a hand
    result, table = tracked(cli, phone.save(tmp_path / "a.mp4", times, frames))
    assert result["blank_frames"] == 4 and np.isnan(table["offset"][20:24]).all()
    backwards = tracked(cli, phone.save(tmp_path / "b.mp4", times, frames), "--front", "up")[1]
    forwards = tracked(cli, phone.save(tmp_path / "c.mp4", times, frames), "--front", "down")[1]
    assert np.array_equal(forwards["offset"], table["offset"], equal_nan=True)
    assert errors(backwards, WEAVE)[0] > 10


@pytest.mark.parametrize("missing", ["car", "tape"])
def test_a_clip_with_no_car_or_no_tape_says_so(cli, tmp_path, missing):
    times = np.arange(5) / 10
    frames = phone.pictures(WEAVE, times, phone.Look(), **{missing: False})
    clip = phone.save(tmp_path / "a.mp4", times, frames)
    assert f"no {missing}" in cli.refusal("track", clip, "--out", tmp_path / "a.csv")
    clip.write_bytes(clip.read_bytes()[:2000])
    assert "not a video" in cli.refusal("track", clip, "--out", tmp_path / "a.csv")
    assert not (tmp_path / "a.csv").exists()


def test_the_corner_is_found_when_two_legs_show(cli, tmp_path):
    times = np.arange(0, 1.2, 1 / 12)
    trace = np.column_stack([times, 1.34 + 0.05 * times, 0.004 + 0 * times, 0 * times])
    frames = phone.pictures(trace, times, phone.Look(tilt=5, seed=1), "l_track")
    table = tracked(cli, phone.save(tmp_path / "a.mp4", times, frames))[1]
    assert np.nanmedian(table["corner_x"] - (1.5 - trace[:, 1])) == pytest.approx(0, abs=0.012)
    assert np.nanmedian(table["corner_y"]) == pytest.approx(-0.004, abs=0.005)


def test_a_bend_is_fitted_as_an_arc():
    rng, length = np.random.default_rng(0), 2 * NOSE
    outward = np.exp(1j * rng.uniform(-2.5, -0.5, 300))
    sections = np.zeros(300, tape.SECTION)
    sections["middle"] = (0.4j + rng.normal(0.4, 0.0005, 300) * outward) / length
    sections["along"] = 1j * outward
    visible = sections[abs(sections["middle"].real) > 0.55]
    seen = line.find_line_pose(visible, np.ones(len(visible), bool))
    assert seen.offset * length == pytest.approx(0.4 - np.hypot(0.4, 0.103), abs=0.001)
    assert seen.heading == pytest.approx(-np.arctan(0.103 / 0.4), abs=0.01)
    assert np.isnan(seen.corner)


@pytest.mark.study
def test_video_and_bag_alone_recover_a_faster_side_and_a_doubled_yaw_response(cli, car, tmp_path):
    params = car.params()
    truth = params.fixing(speed_difference=0.2, spin_ratio=2 * params["spin_ratio"], delay=0.2)
    source, trace = InSimulator(car, truth, course="straight"), []
    send = source.send
    source.send = lambda *both: (
        trace.append(
            [source.world.time[0], *(source.world.position(j)[0] for j in ("x", "y", "yaw"))]
        ),
        send(*both),
    )
    bag = record(
        car, source, params, tmp_path / "bag", policy=load_policy(car, "pd", params), seconds=12
    )
    times = np.arange(-0.75, trace[-1][0], 1 / 12)
    frames = phone.pictures(np.array(trace), times, phone.Look(seed=21))
    result, _ = tracked(cli, phone.save(tmp_path / "run.mp4", times, frames), "--bag", bag)
    assert result["lag"] == pytest.approx(0.75, abs=0.05) and result["sure"]
    assert TRACKED in read_recording(tmp_path / "run_bag") and TRACKED not in read_recording(bag)

    found = cli("fit", "car", tmp_path / "run_bag", "--out", tmp_path / "p.yaml")["parameters"]
    assert found["speed_difference"]["value"] == pytest.approx(0.2, abs=0.04)
    assert found["spin_ratio"]["value"] == pytest.approx(truth["spin_ratio"], rel=0.1)
    assert found["delay"]["value"] == pytest.approx(0.2, abs=0.04)
    before, after = (
        cli("compare", tmp_path / "run_bag", *words)["rms"]["heading"]
        for words in ([], ["--params", tmp_path / "p.yaml"])
    )
    assert after < before / 3


def test_frames_that_a_phone_stamps_almost_alike_are_all_written(tmp_path):
    times = [0, 0.0664, 0.0665, 0.0665, 0.133]
    write_frames(tmp_path / "clip.mp4", [(t, np.zeros((16, 16, 3), np.uint8)) for t in times])
    assert [t for t, _ in read_frames(tmp_path / "clip.mp4", 16)] == pytest.approx(times, abs=0.003)
