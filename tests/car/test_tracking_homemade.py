"""The tracker, on rendered clips with what people's own clips have in them."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

from sim2real.rigs.car.sim.course import load_course
from support import phone
from support.phone import Look
from support.tracking import WEAVE, errors, tracked

TIMES = np.arange(0, 2.5, 1 / 12)
WRONG = 0.012, np.radians(6)  # no frame's offset or heading may be further out


def film(folder, look, times=TIMES, trace=WEAVE, course="straight"):
    return phone.save(folder / "a.mp4", times, phone.pictures(trace, times, look, course))


def assert_right(table, share):
    """That at least this share of the frames is measured, and that none of them is wrong."""
    misses = np.abs(
        [table["offset"], table["heading"]] - np.array(phone.truth_at(WEAVE, table["time"]))
    )
    assert np.isfinite(table["offset"]).mean() >= share
    assert (np.nanmax(misses, axis=1) < WRONG).all()


def says(result, words):
    return any(words in warning for warning in result["warnings"])


@pytest.mark.parametrize(
    "look",
    [
        pytest.param(
            Look((0.85, 0.85, 0.8), 0.02, tape=0.65, joints=True, wire=True, seed=5),
            id="faint tape, tile joints and a wire",
        ),
        pytest.param(
            Look(hand=(1, 1.8), box=0.6 - 0.25j, seed=8),
            id="a hand and a box",
            marks=pytest.mark.long,
        ),
        pytest.param(
            Look(round_car=True, car=(0.8, 0.1, 0.1), tilt=25, seed=6),
            id="a round car",
            marks=pytest.mark.long,
        ),
        pytest.param(
            Look((0.62, 0.62, 0.6), car=(0.95, 0.95, 0.95), seed=7),
            id="a white car",
            marks=pytest.mark.study,
        ),
        pytest.param(
            Look(tilt=50, azimuth=90, height=1.1, seed=3),
            id="from the side",
            marks=pytest.mark.long,
        ),
    ],
)
def test_clutter_and_other_cars(cli, tmp_path, look):
    result, table = tracked(cli, film(tmp_path, look))
    assert_right(table, 0.95)
    assert result["tape_width"] == pytest.approx(look.tape_width, rel=0.1)


@pytest.mark.long
def test_a_steep_hazy_view_between_black_bars_is_corrected(cli, tmp_path):
    look = Look(tilt=50, azimuth=10, height=1.1, haze=0.2, seed=4)
    frames = list(phone.pictures(WEAVE, TIMES, look))
    for frame in frames:
        frame[:, :40] = frame[:, -40:] = 0
    result, table = tracked(cli, phone.save(tmp_path / "a.mp4", TIMES, frames))
    assert_right(table, 0.95)
    assert np.degrees(result["slant"]) == pytest.approx(np.median(phone.tilts(look, TIMES)), abs=6)
    assert says(result, "may shift its offsets") and not says(result, "cannot correct")


def test_a_slant_that_nothing_shows_is_owned_up_to(cli, tmp_path):
    result, _ = tracked(cli, film(tmp_path, Look(sway=0, tilt=30, azimuth=90, seed=11), TIMES[:12]))
    assert result["slant"] is None and says(result, "cannot correct for the camera's slant")


@pytest.mark.long
def test_a_car_cut_by_the_edge_is_followed_or_blank_with_the_reason(cli, tmp_path):
    result, table = tracked(cli, film(tmp_path, Look(aside=0.4, azimuth=90, seed=9)))
    assert_right(table, 0.7)
    assert sum(result["blank_reasons"].values()) == result["blank_frames"] > 0
    assert says(result, "of 30 frames")


@pytest.mark.long
def test_a_plain_floor_shows_the_front_by_the_drift_across_the_tape(cli, tmp_path):
    result, table = tracked(cli, film(tmp_path, Look(grain=0, tilt=3, seed=10)))
    assert (errors(table, WEAVE) < [3, 1.5]).all() and not says(result, "give --front")


def test_the_scale_is_from_either_flag_or_else_from_ordinary_tape(cli, tmp_path):
    clip = film(tmp_path, Look(tape_width=0.03, seed=13), TIMES[:12])
    assumed, small = tracked(cli, clip)
    assert assumed["tape_width"] == 0.019 and says(assumed, "assumed ordinary tape")
    for flag in ("--tape-width", 0.03), ("--car-length", 0.2308):
        result, table = tracked(cli, clip, *flag, "--force")
        assert errors(table, WEAVE)[0] < 3 and not says(result, "assumed")
        assert result["car_length"] == pytest.approx(0.2308, rel=0.05)
        assert small["offset"] == pytest.approx(table["offset"] * 19 / 30, abs=0.001)


@pytest.mark.long
def test_pointing_picks_out_a_car_that_stands_beside_its_double(cli, tmp_path):
    times, still = TIMES[:6], np.array([[0, 0.5, 0.01, 0.1], [9, 0.5, 0.01, 0.1]])
    frames = list(phone.pictures(still, times, Look(sway=0, tilt=0, azimuth=90, seed=14)))
    frames = [np.hstack([each[:, 160:480], each[::-1, 160:480]]) for each in frames]
    clip, out = phone.save(tmp_path / "a.mp4", times, frames), tmp_path / "refused.csv"
    assert "--point" in cli.refusal("track", clip, "--out", out)
    assert "nothing stands out" in cli.refusal("track", clip, "--out", out, "--point", 5, 5)
    for point, sign in ((22, 61), 1), ((72, 39), -1):
        words = "--point", *point, "--at", 0.2, "--front", "right", "--force"
        heading = tracked(cli, clip, *words)[1]["heading"]
        assert heading == pytest.approx(sign * 0.1, abs=0.03)


@pytest.mark.study
def test_a_round_car_that_waits_and_then_takes_a_bend(cli, tmp_path):
    route = load_course("oval").route @ [1, 1j]
    along = np.append(0, np.cumsum(np.abs(np.diff(route))))
    ways = np.unwrap(np.angle(np.diff(route)))
    times = np.arange(0, 6, 1 / 15)
    gone = along[np.argmax(np.abs(ways - ways[0]) > 0.01)] - 0.3 + 0.25 * np.maximum(times - 1.5, 0)
    places = np.interp(gone, along, route)
    yaw = np.unwrap(
        np.angle(np.interp(gone + 0.03, along, route) - np.interp(gone - 0.03, along, route))
    )
    trace = np.column_stack([times, places.real, places.imag, yaw])
    clip = film(tmp_path, Look(round_car=True, tilt=35, height=1.1, seed=15), times, trace, "oval")
    table, (offset, heading) = tracked(cli, clip)[1], phone.truth_at(trace, times, "oval")
    assert np.abs(table["offset"] - offset).max() < WRONG[0]
    # The bend is laid in pieces 15° apart, so the true heading jumps by that much.
    assert np.abs(uniform_filter1d(table["heading"] - heading, 7)).max() < WRONG[1]


@pytest.mark.parametrize("name", ["tape_control", "tape_as_phones_see_it"])
def test_the_reported_clips_are_measured_with_no_flags(cli, samples, tmp_path, name):
    result = cli("track", samples / "reported" / f"{name}.mp4", "--out", tmp_path / "a.csv")
    table = np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True)
    assert table["offset"] == pytest.approx(0.01, abs=0.0015)
    assert table["heading"] == pytest.approx(0, abs=0.01)
    assert says(result, "ordinary tape") and says(result, "give --front")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "can be measured"),
        (["--front", "right"], "can be measured"),
        (["--car-length", 230], "in metres"),
        (["--tape-width", "nan"], "in metres"),
        (["--car-length", 0.2, "--tape-width", 0.02], "not both"),
        (["--point", 320, 50], "percent"),
        (["--point", 50, 50, "--at", 60], "within the clip"),
        (["--at", 1], "--point"),
    ],
    ids=str,
)
def test_nothing_is_written_for_a_blank_clip_or_a_bad_flag(cli, samples, tmp_path, words, cause):
    clip = samples / "reported" / "all_blank.mp4"
    assert cause in cli.refusal("track", clip, "--out", tmp_path / "a.csv", *words)
    assert not list(tmp_path.glob("*.csv"))


@pytest.mark.parametrize(("size", "cause"), [((640, 360), "no car"), ((16, 16), "pixels across")])
def test_a_black_or_tiny_clip_is_refused(cli, tmp_path, size, cause):
    clip = phone.save(tmp_path / "a.mp4", TIMES[:4], np.zeros((4, 8, 8, 3), np.uint8), size=size)
    assert cause in cli.refusal("track", clip, "--out", tmp_path / "a.csv")
