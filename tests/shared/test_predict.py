"""`predict` carries logs on, and `compare` takes several, judged by the logs' own simulator."""

import numpy as np
import pytest

from sim2real import Plant, Scenario, find_rig
from sim2real.scaffold.new import make_rig
from support.planted import columns_of, with_columns

DELAYS = "--set", "shoulder.delay=0.02", "--set", "elbow.delay=0.02"


@pytest.fixture(scope="module")
def clean(samples):
    return samples / "reported" / "robots" / "clean.csv"


@pytest.fixture(scope="module")
def arm(clean, tmp_path_factory):
    make_rig(folder := tmp_path_factory.mktemp("predict") / "arm", clean.with_name("arm.xml"))
    return folder


def cut(source, path, measured, blanked, rows=slice(None)):
    def change(log):
        log = {name: each[rows].copy() for name, each in log.items()}
        for name in blanked:
            log[name][measured:] = np.nan
        return log

    return with_columns(source, path, change)


@pytest.mark.parametrize("measured", [1, 5, 200])
def test_an_arms_log_is_filled_in_as_stock_mujoco_went_on(cli, arm, clean, tmp_path, measured):
    positions = "shoulder.position", "elbow.position"
    log = cut(clean, tmp_path / "log.csv", measured, positions)
    cli("predict", arm, log, *DELAYS, "--out", tmp_path / "out")
    truth, filled = columns_of(clean), columns_of(tmp_path / "out" / "log.csv")
    assert list(filled) == list(truth)
    for name, values in filled.items():
        known = slice(measured if name in positions else None)
        assert values[known] == pytest.approx(truth[name][known], abs=1e-6)
        assert np.sqrt(np.mean(np.square(values - truth[name]))) < 0.002
    assert "already exists" in cli.refusal("predict", arm, log, "--out", tmp_path / "out")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_a_filled_table_keeps_its_encoding_and_its_text(cli, tmp_path, encoding):
    rows = [f"{0.02 * k:.2f},{'0,0' if k < 20 else ','},5,café" for k in range(30)]
    header = "time,arm (°),pendulum (°),acceleration,note"
    (log := tmp_path / "log.csv").write_bytes("\n".join([header, *rows, ""]).encode(encoding))
    cli("predict", "pendulum", log, "--out", tmp_path / "out")
    written = (tmp_path / "out" / "log.csv").read_bytes()
    assert written.startswith("\n".join([header, *rows[:20]]).encode(encoding))
    _, arm, *_, note = written.decode(encoding).splitlines()[-1].split(",")
    assert float(arm) > 1 and note == "café"


def test_what_cannot_be_predicted_is_refused_and_nothing_is_written(cli, arm, clean, tmp_path):
    log = cut(clean, tmp_path / "log.csv", 50, ("shoulder.position", "elbow.position"))
    assert "no rows" in cli.refusal("predict", arm, log, clean, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert "input" in cli.refusal("predict", arm, log, "--out", tmp_path, "--force")
    assert "--out" in cli.refusal("predict", arm, log)


def test_the_real_pendulums_arm_follows_its_commands(cli, data, tmp_path):
    run = np.load(data / "pendulum" / "no-swingup.npz")
    fields = "motor_pos_rad", "pendulum_pos_rad", "accel_cmd_rad_s2"
    table = np.column_stack([(run["time_us"] - run["time_us"][0]) / 1e6, *(run[f] for f in fields)])
    np.savetxt(
        tmp_path / "all.csv",
        table[:300],
        "%.6f",
        ",",
        header="time,arm,pendulum,acceleration",
        comments="",
    )
    log = cut(tmp_path / "all.csv", tmp_path / "log.csv", 294, ("arm", "pendulum"))
    cli("predict", "pendulum", log, "--out", tmp_path / "out")
    filled = columns_of(tmp_path / "out" / "log.csv")
    for column, name in enumerate(("arm", "pendulum"), 1):
        error, motion = (
            np.abs(table[294:300, column] - each).max()
            for each in (filled[name][294:], table[293, column])
        )
        assert error < 0.6 * motion


def test_a_car_that_turns_left_finds_the_tape_on_its_right(cli, car, tmp_path):
    floor, tape = car.params()["ir_floor_left"], car.params()["ir_tape_centre"]
    rows = [
        f"{0.04 * k:.2f},"
        + (f"{floor:.0f},{tape:.0f},{floor:.0f}" if k < 60 else ",,")
        + (",0,0" if k < 60 else ",-60,60")
        for k in range(90)
    ]
    (tmp_path / "log.csv").write_text(
        "\n".join(["time,ir_left,ir_centre,ir_right,left,right", *rows])
    )
    cli("predict", "car", tmp_path / "log.csv", "--out", tmp_path / "out")
    filled, middle = columns_of(tmp_path / "out" / "log.csv"), (floor + tape) / 2
    assert filled["ir_centre"][60] > middle > filled["ir_centre"][-1]
    assert filled["ir_right"][60:].max() > middle > filled["ir_left"][60:].max()


@pytest.mark.study
def test_the_real_racer_is_fitted_by_its_owners_rig_and_predicts_another_run(
    cli, samples, data, tmp_path
):
    """The logs lack what only the task uses, and two of their sensors are slow."""
    rig, params = samples / "released" / "second" / "racer", tmp_path / "racer.yaml"
    fit = cli("fit", rig, *sorted((data / "racer" / "fit").glob("*.csv")), "--out", params)
    held_out = fit["held_out"]
    assert fit["good"] and held_out["after"] < 0.6 * held_out["before"]
    assert set(held_out["signals"]) == {"x", "y", "yaw", "speed", "yaw_rate"}
    assert all(each["after"] < 0.75 * each["before"] for each in held_out["signals"].values())

    check, firsts = data / "racer" / "check" / "brisk.csv", range(2000, 9000, 600)
    truth, blanked = columns_of(check), list(held_out["signals"])
    logs = [cut(check, tmp_path / f"{k}.csv", 50, blanked, slice(k - 49, k + 101)) for k in firsts]
    misses = {}
    for name, flags in {"guess": [], "fitted": ["--params", params]}.items():
        cli("predict", rig, *logs, *flags, "--out", tmp_path / name)
        ends = [columns_of(tmp_path / name / log.name) for log in logs]
        apart = [
            np.hypot(*(end[a][-1] - truth[a][k + 100] for a in "xy"))
            for end, k in zip(ends, firsts, strict=True)
        ]
        misses[name] = np.sqrt(np.mean(np.square(apart)))
    print(held_out, misses)
    assert misses["fitted"] < 0.75 * misses["guess"]

    compared = cli("compare", data / "racer" / "fit" / "weaving.csv", "--rig", rig)
    assert compared["good"] is False and set(compared["rms"]) == set(blanked)
    assert "sim2real fit" in compared["verdict"] + str(compared["findings"])


def test_compare_takes_several_runs_and_says_to_fit_an_arm_that_never_was(
    cli, arm, clean, tmp_path
):
    params = find_rig(arm).params(None, DELAYS[1::2])
    params.save(tmp_path / "p.yaml")
    short = with_columns(
        clean, tmp_path / "a.csv", lambda log: {n: v[:150] for n, v in log.items()}
    )
    other = with_columns(
        short,
        tmp_path / "b.csv",
        lambda log: log | {"elbow.position": 0.85 * log["elbow.position"]},
    )
    flags = "--rig", arm, "--params", tmp_path / "p.yaml", "--report", tmp_path / "r.html"
    found = cli("compare", short, other, *flags)
    followed, off = found["runs"]
    assert (found["good"], followed["good"], off["good"]) == (False, True, False)
    assert "1 of 2" in found["verdict"] and "b.csv" in (tmp_path / "r.html").read_text("utf-8")
    said = str(
        [off["verdict"], *((f["statement"], f["advice"], f["next"]) for f in off["findings"])]
    )
    assert "sim2real fit" in said and "wiring" not in said and "shoulder.position" not in said


def test_a_verdict_agrees_with_its_figures(cli, samples):
    found = cli("compare", samples / "released" / "car-wall-bag")
    assert found["rms"]["range"] > 0.025 and found["good"] is False
    assert "sim2real " in found["verdict"] + str(found["findings"])
    assert not any("ithin" in note for note in found["notes"])


def planted_racer_logs(rig, truth, folder, columns):
    """Three runs of 12 s, by the rig's own simulator with no noise."""
    plant = Plant(rig, truth, rig.settings(truth), 3, Scenario(randomise=False, seconds=99))
    plant.reset()
    rng, rows = np.random.default_rng(0), []
    for tick in range(240):
        if tick % 8 == 0:
            command = {"throttle": rng.uniform(0.1, 0.5, 3), "steering": rng.uniform(-1, 1, 3)}
        rows.append(
            {"time": plant.raw["board_time"], **{n: plant.raw[n] for n in columns}, **command}
        )
        plant.step(command)
    table = np.array([list(row.values()) for row in rows])
    for run in range(3):
        np.savetxt(
            folder / f"{run}.csv",
            table[..., run],
            "%.6f",
            ",",
            header=",".join(rows[0]),
            comments="",
        )
    return sorted(folder.glob("?.csv"))


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param("x y yaw speed yaw_rate asked_speed", marks=pytest.mark.study),
        pytest.param("x y yaw", marks=pytest.mark.long),
        pytest.param("speed yaw_rate", marks=pytest.mark.study),
    ],
)
def test_ranges_hold_a_planted_racer_whichever_sensors_were_logged(cli, samples, tmp_path, columns):
    rig = find_rig(samples / "released" / "second" / "racer")
    drawn = rig.params().draw(np.random.default_rng(1), 1)
    truth = rig.params().fixing(**{name: each[0] for name, each in drawn.items()})
    logs = planted_racer_logs(rig, truth, tmp_path, columns.split())
    fit = cli("fit", rig.folder, *logs, "--out", tmp_path / "p.yaml")
    assert fit["good"] and fit["held_out"]["after"] < fit["held_out"]["before"] / 3
    assert list(fit["held_out"]["signals"]) == [n for n in columns.split() if "asked" not in n]
    ranges = {name: each["range"] for name, each in fit["parameters"].items()}
    missed = {
        n: (truth[n], low, high) for n, (low, high) in ranges.items() if not low <= truth[n] <= high
    }
    print(missed)
    # No sensor shows the side-slip that a window starts with, which is taken for soft tyres.
    assert len(missed) <= (3 if columns == "x y yaw" else 1)
    assert all(high - low > 0.02 * abs(high) for low, high in ranges.values())
