"""`sim2real import`, and logs given straight to other commands."""

import numpy as np
import openpyxl
import pytest

from sim2real.control.loading import load_policy
from sim2real.data.bags.recording import read_recording
from sim2real.rigs.car.identify.logs import is_measurements
from support.lockstep import InSimulator, record

ROWS = [f"{k / 100},{k / 50},{-k / 25}" for k in range(30)]


def raw_rows(bag):
    recording = read_recording(bag)
    return np.column_stack(list(recording[recording.rig.topics.raw].signals.values()))


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["time,arm,pendulum", *ROWS], []),
        (
            [
                "My rig",
                "",
                "Time (s);Arm;Pendulum",
                *(r.replace(",", ";").replace(".", ",") for r in ROWS),
            ],
            [],
        ),
        (["__time,/j/base/position,/j/rod/position", *ROWS[::-1], ROWS[0], "9,,"], []),
        (
            ["when,a,b", *ROWS],
            ["--column", "time=when", "--column", "arm=a", "--column", "pendulum=b"],
        ),
        (
            [
                "time_ms,arm (deg),pendulum",
                *(f"{10 * k},{np.degrees(k / 50)},{-k / 25}" for k in range(30)),
            ],
            [],
        ),
    ],
)
def test_a_csv_log_is_imported(cli, tmp_path, lines, words):
    (tmp_path / "log.csv").write_text("\r\n".join(lines), "utf-8-sig")
    assert (
        cli("import", "pendulum", tmp_path / "log.csv", "--out", tmp_path / "bag", *words)[
            "messages"
        ]
        == 62
    )
    expected = [[k / 50, -k / 25, 2, -4, k / 100, 1] for k in range(30)]
    assert raw_rows(tmp_path / "bag") == pytest.approx(np.array(expected))


def test_a_log_that_is_unclear_or_holds_code_is_refused(cli, tmp_path):
    def refusal(name):
        return cli.refusal("import", "pendulum", tmp_path / name, "--out", tmp_path / "bag")

    (tmp_path / "a.csv").write_text("\n".join(["time,a,b", *ROWS]))
    assert "--column arm=HEADING" in refusal("a.csv")
    (tmp_path / "c.csv").write_text("time,arm,pendulum" + "".join(f"\n0.{k},0," for k in range(10)))
    assert "pendulum is empty" in refusal("c.csv")
    np.savez(
        tmp_path / "b.npz", time=np.arange(20), arm=np.array([print] * 20), pendulum=np.ones(20)
    )
    assert "arrays of numbers" in refusal("b.npz")
    assert not (tmp_path / "bag").exists()


def test_a_jump_of_whole_turns_is_a_new_zero_but_unmarked_degrees_are_refused(cli, tmp_path):
    time = np.arange(100) / 50
    swing, words = np.sin(12 * time), ("import", "pendulum", tmp_path / "a.npz", "--out")
    np.savez(tmp_path / "a.npz", time=time, arm=0 * time, pendulum=np.degrees(swing))
    assert "--unit pendulum=deg" in cli.refusal(*words, tmp_path / "bag")
    np.savez(tmp_path / "a.npz", time=time, arm=0 * time, pendulum=swing - 6 * np.pi * (time > 1))
    cli(*words, tmp_path / "bag")
    assert raw_rows(tmp_path / "bag")[:, 1] == pytest.approx(swing)


def test_a_cars_log_is_imported_and_compared(cli, car, tmp_path):
    params = car.params()
    source, policy = InSimulator(car, params, course="wall"), load_policy(car, "pd", params)
    run = read_recording(record(car, source, params, tmp_path / "run", policy=policy, seconds=5))
    raw, sent = run[car.topics.raw], run[car.topics.command]
    names = "board_time", "ir_left", "ir_centre", "ir_right", "range_mm"
    rows = np.column_stack([*(raw[name] for name in names), sent["left"], sent["right"]])
    header = "time,ir_left,ir_center,ir_right,range_mm,left_pwm,right_pwm"
    np.savetxt(tmp_path / "log.csv", rows, delimiter=",", header=header, comments="")
    cli("import", "car", tmp_path / "log.csv", "--out", tmp_path / "bag")
    from_bag = cli("compare", tmp_path / "bag")["rms"]
    from_run = cli("compare", tmp_path / "run")["rms"]
    del from_run["heading"]  # the log has no gyro
    assert from_bag == pytest.approx(from_run, abs=0.002)
    assert cli("compare", tmp_path / "log.csv")["rms"] == pytest.approx(from_bag)


@pytest.fixture
def imported(cli, samples, tmp_path):
    """Imports one of the logs that were once misread, and gives its raw rows."""

    def run(name, *words):
        rig, out = "car" if name.startswith("car_") else "pendulum", tmp_path / f"{name}.bag"
        run.result = cli("import", rig, samples / "reported" / name, "--out", out, *words)
        return raw_rows(out)

    return run


DEGREE_SPEEDS = "--unit", "arm_speed=deg/s", "--unit", "pendulum_speed=deg/s"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("serial_monitor.csv", ()),
        ("status_lines.csv", ()),
        ("timestamp_ms.csv", ()),
        ("joints_named_other_order.csv", ()),
        ("topic_echo.csv", ()),
        ("joint_states_bag", ()),
        ("speeds_in_dps.csv", ()),
        ("degrees_speeds_unlabelled.csv", DEGREE_SPEEDS),
        ("zero_is_upright.csv", ("--zero", "pendulum=upright")),
        ("board_restarts.csv", ("--part", "1")),
    ],
)
def test_each_form_of_one_swing_gives_its_rows(imported, name, words):
    rows, control = imported(name, *words), imported("control.csv")
    assert rows[:, [0, 1, 4]] == pytest.approx(control[:, [0, 1, 4]], abs=2e-4)
    assert np.abs(rows[:, :2]).max(axis=0) == pytest.approx([0.2, 0.863], abs=1e-3)
    logged = "speeds" in name or "echo" in name or "bag" in name
    assert np.abs(rows[:, 3]).max() == pytest.approx(9.98 if logged else 9.85, abs=0.01)


@pytest.mark.parametrize("name", ["car_millivolts", "car_inches", "car_clock_wraps"])
def test_each_form_of_one_drive_gives_its_rows(imported, name):
    assert imported(f"{name}.csv") == pytest.approx(imported("car_control.csv"), nan_ok=True)


def test_a_range_without_an_echo_or_a_ping_keeps_its_row(imported):
    control = imported("car_control.csv")[:, 3]
    assert list(imported("car_no_echo_is_inf.csv")[:, 3]) == [
        *control[:10],
        *[0] * 15,
        *control[25:],
    ]
    ranges, pings = imported("car_range_between_pings.csv")[:, 3:5].T
    assert list(ranges) == [0, *np.repeat(control[1::2], 2)[:-1]] and list(pings) == [0, 1] * 20


def test_a_last_line_cut_short_is_told_of(imported):
    assert len(imported("last_line_cut.csv")) == imported.result["rows"] == 199
    assert "line 201" in imported.result["warnings"][0]


def test_it_says_what_it_took_for_what(imported):
    imported("speeds_in_dps.csv", "--unit", "time=ms")
    columns = imported.result["columns"]
    assert columns["time"]["unit_from"] == "flag"
    assert columns["pendulum"] == {
        "column": "pendulum_deg",
        "unit": "deg",
        "unit_from": "file",
        "zero": "hanging (assumed)",
    }


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("acceleration_in_steps", ["--unit", "acceleration=rev/1600/s^2"]),
        ("degrees_unlabelled", ["--unit", "pendulum=deg"]),
        ("degrees_speeds_unlabelled", DEGREE_SPEEDS),
        ("zero_is_upright", ["--zero", "pendulum=upright"]),
        ("balanced_zero_is_upright", ["--zero", "pendulum=upright"]),
        ("board_restarts", ["--part", "2"]),
    ],
)
def test_a_doubtful_log_is_refused_with_the_flag_that_settles_it(
    cli, samples, tmp_path, name, cure
):
    words = "import", "pendulum", samples / "reported" / f"{name}.csv", "--out", tmp_path / "bag"
    assert " ".join(cure[-2:]) in cli.refusal(*words).replace("'", "")
    cli(*words, *cure)


def test_compare_takes_a_log_with_the_same_flags_and_says_what_it_took(cli, samples):
    folder = samples / "reported"
    control = cli("compare", folder / "control.csv")["rms"]
    assert "time: column 'time_ms', in ms" in cli.errors
    assert "--zero pendulum=upright" in cli.refusal("compare", folder / "zero_is_upright.csv")
    upright = cli("compare", folder / "zero_is_upright.csv", "--zero", "pendulum=upright")["rms"]
    assert upright == pytest.approx(control, abs=1e-3)


def test_a_table_of_measurements_is_told_from_a_log(data, samples):
    assert is_measurements(data / "car" / "measurements.csv")
    assert not is_measurements(samples / "reported" / "car_inches.csv")


def rewritten(samples, folder, heading, size, name, column):
    """A sound log, with one column under `heading` in a unit of that size."""
    headings, *rows = (samples / "reported" / name).read_text().splitlines()
    headings, rows = headings.split(","), np.array([row.split(",") for row in rows], float)
    headings[column] = heading
    rows[:, column] /= size
    np.savetxt(folder / "log.csv", rows, delimiter=",", header=",".join(headings), encoding="utf-8")
    return folder / "log.csv"


DEGREE = np.pi / 180


@pytest.mark.parametrize(
    ("column", "heading", "size"),
    [
        (0, "time (min)", 60_000),
        (0, "time (msec)", 1),
        (0, "time (μs)", 1e-3),
        (1, "arm (degree)", 1),
        (1, "arm (rev)", 360),
        (1, "arm (turns)", 360),
        (1, "arm (mrad)", 1e-3 / DEGREE),
        (3, "arm_speed (rpm)", 6),
        (3, "arm_speed (deg/sec)", 1),
    ],
)
def test_a_heading_in_any_unit_gives_the_same_bag(
    cli, samples, imported, tmp_path, column, heading, size
):
    log = rewritten(samples, tmp_path, heading, size, "speeds_in_dps.csv", column)
    cli("import", "pendulum", log, "--out", tmp_path / "bag")
    assert raw_rows(tmp_path / "bag") == pytest.approx(imported("speeds_in_dps.csv"))


def test_an_acceleration_in_degrees_is_converted(cli, samples, pendulum, tmp_path):
    log = rewritten(samples, tmp_path, "acceleration (deg/s²)", 1, "acceleration_in_steps.csv", 3)
    cli("import", "pendulum", log, "--out", tmp_path / "bag")
    sent = read_recording(tmp_path / "bag")[pendulum.topics.command]["acceleration"]
    assert sent[:3] == pytest.approx([0, -82 * DEGREE, -163 * DEGREE])


def test_a_percentage_is_refused_until_it_is_declared(cli, car, samples, tmp_path):
    log = rewritten(samples, tmp_path, "left (%)", 2.55, "car_control.csv", 4)
    words = "import", "car", log, "--out", tmp_path / "bag"
    assert "--unit left=%" in cli.refusal(*words)
    cli(*words, "--unit", "left=%")
    sent = read_recording(tmp_path / "bag")[car.topics.command]["left"]
    assert sent[:3] == pytest.approx([64, 89, 86])


def test_a_workbook_and_grouped_digits_give_the_control(cli, samples, imported, tmp_path):
    headings, *rows = (samples / "reported" / "control.csv").read_text().splitlines()
    book, grouped = openpyxl.Workbook(), [headings]
    book.active.append(headings.split(","))
    for ms, arm, rod in (row.split(",") for row in rows):
        book.active.append([int(ms), float(arm), float(rod)])
        grouped.append(f'"{int(ms) + 16:,}",{arm},{rod}')
    book.save(tmp_path / "log.xlsx")
    (tmp_path / "log.csv").write_text("\n".join(grouped))
    control = imported("control.csv")
    for name in "log.xlsx", "log.csv":
        cli("import", "pendulum", tmp_path / name, "--out", tmp_path / f"{name}.bag")
        assert raw_rows(tmp_path / f"{name}.bag") == pytest.approx(control)
