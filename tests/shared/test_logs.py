"""One planted run, saved in the ways that people save logs, always gives the same columns."""

import json
import math
import re
import shlex
import zipfile
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pyarrow.parquet
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from rosbags.rosbag2 import Writer

from sim2real.core.errors import UserError
from sim2real.core.units import factor
from sim2real.data.bags.messages import blank, serialise, typestore
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.reading import read_logs
from sim2real.rigs.car.identify.logs import LOGS as CAR
from sim2real.rigs.car.identify.logs import read_measurements
from sim2real.rigs.pendulum.logs import LOGS as PENDULUM

MS = 20 * np.arange(100)
TIME = MS / 1000
ARM, ROD = np.round(0.2 * np.sin(8 * TIME), 4), np.round(0.8 * np.cos(12.5 * TIME), 4)
ROD_SPEED = -10 * np.sin(12.5 * TIME)
RUN = list(zip(MS.tolist(), ARM.tolist(), ROD.tolist(), strict=True))
HEADER, DEGREE, TURN = "time_ms,arm,pendulum", math.pi / 180, 2 * math.pi


def read_log(path, log_format, options):
    (log,) = read_logs(path, log_format, options)
    return log


def lines(pattern="{0},{1:.4f},{2:.4f}", *above):
    return [*above, *(pattern.format(*row) for row in RUN)]


def clocked(heading, clock):
    return [f"{heading},arm,pendulum", *(f"{clock(ms)},{a},{b}" for ms, a, b in RUN)]


def table(**columns):
    return [
        ",".join(columns),
        *(",".join(map(str, r)) for r in zip(*columns.values(), strict=True)),
    ]


def monitored(rows, mark="10:15:{:06.3f} -> "):
    return [mark.format(k / 50) + row for k, row in enumerate(rows)]


def inserted(rows, at, *more):
    return [*rows[:at], *more, *rows[at:]]


def echoed(**style):
    """As `ros2 topic echo` prints, with the joints' order changing from message to message."""
    for ms, arm, rod in RUN:
        order = slice(None, None, -1 if ms % 40 else 1)
        stamp = {"sec": 1_700_000_000 + ms // 1000, "nanosec": ms % 1000 * 10**6}
        message = {
            "header": {"stamp": stamp, "frame_id": ""},
            "name": ["arm_joint", "pendulum_joint"][order],
            "position": [arm, rod][order],
            "velocity": [],
            "effort": [],
        }
        yield yaml.dump(message, sort_keys=False, width=math.inf, **style) + "---"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.txt"

    def run(rows, log_format=PENDULUM, encoding="utf-8", end="\r\n", **options):
        path.write_bytes(("\r\n".join(rows) + end).encode(encoding, "surrogateescape"))
        return read_log(path, log_format, LogOptions(**options))

    return run


def assert_is_the_run(log, lost=()):
    for name, planted in ("time", TIME), ("arm", ARM), ("pendulum", ROD):
        assert log.columns[name] == pytest.approx(np.delete(planted, list(lost)), abs=2e-6), name


CLEAN = lines("{0},{1:.4f},{2:.4f}", HEADER)
BOOT = "ets Jun  8 2016 00:22:57", "rst:0x1 (POWERON_RESET),boot:0x13", "mode:DIO, clock div:1"
EVENING = datetime(2025, 12, 31, 23, 59, 59)
FORMS = {
    "tabs": lines("{}\t{}\t{}", "Time [ms]\tArm\tPendulum"),
    "spaces": lines("{:6} {:9.4f} {:9.4f}", "# time (ms)  arm (rad)  pendulum (rad)"),
    "markdown": lines("| {} | {} | {} |", "| t/ms | arm | pendulum |", "|---|---|---|"),
    "quoted": lines('"{}", "{}", "{}"', '"timeMs", "armAngle", "pendulumAngle"'),
    "heading of two lines": lines("{},{},{}", '"time\n(ms)","arm\n(rad)",pendulum'),
    "decimal commas": [r.replace(",", ";").replace(".", ",") for r in CLEAN],
    "thousands commas": lines('"{:,}",{},{}', HEADER),
    "thousands points": [
        r.translate(str.maketrans(",.", ".,")) for r in lines("{:,};{};{}", "time_ms;arm;pendulum")
    ],
    "row of units": lines("{},{},{}", "time,arm,pendulum", "[ms],rad,rad"),
    "row of groups": lines("{},{},,{},", ",arm,,pendulum,", "time_ms,angle,note,angle,note"),
    "units in cells": lines("{} ms,{} rad,{}rad", "time,arm,pendulum"),
    "titles": ["Arm, pendulum and time", "Date:,2025-01-05,10:15", "gains,1.5,2", "", *CLEAN],
    "monitor": monitored([*BOOT, '\ufffd\x00"', "1999,0.1,0.2", *CLEAN]),
    "platformio": monitored(CLEAN, "10:15:{:06.3f} > "),
    "terminal": monitored([f"\x1b[32m{r}\x1b[0m" for r in CLEAN], "[2025-01-05 10:15:{:06.3f}] "),
    "coolterm": monitored(CLEAN, "2025-01-05 10:15:{:06.3f}\t"),
    "phone terminal": monitored(CLEAN, "10:15:{:06.3f} "),
    "putty": ["=~=~=~=~=~=~=~=~=~=~=~= PuTTY log 2025.01.05 10:15:00 =~=~=~=~=~=~=~=~=", *CLEAN],
    "times of day between spaces": [
        "time arm pendulum",
        *(f"10:15:{ms / 1000:06.3f} {a} {b}" for ms, a, b in RUN),
    ],
    "printed bytes": [repr(f"{row}\r\n".encode()) for row in CLEAN],
    "printed tuples": [repr(row) for row in (tuple(HEADER.split(",")), *RUN)],
    "printed lists": [repr(list(row)) for row in (HEADER.split(","), *RUN)],
    "rows in one cell": [f'"{row}"' for row in CLEAN],
    "excel's hint": ["sep=;", *(row.replace(",", ";") for row in CLEAN)],
    "pandas": [f",{HEADER}", *(f"{k},{row}" for k, row in enumerate(CLEAN[1:]))],
    "plx-daq": ["CLEARDATA", f"LABEL,{HEADER}", *(f"DATA,{row}" for row in CLEAN[1:])],
    "accounting": [re.sub(r"-([\d.]+)", r"(\1)", row) for row in CLEAN],
    "ros logger": [
        f"[rig-1] [INFO] [{1_700_000_000 + ms / 1000:.9f}] [rig]: arm={a} pendulum={b}"
        for ms, a, b in RUN
    ],
    "esp-idf": lines("I ({}) main: arm: {}, pendulum: {}"),
    "python's logging": [
        f"2025-01-05 10:15:0{ms // 1000},{ms % 1000:03} - INFO - {row}"
        for ms, row in zip([0, *MS], ["pendulum,arm", *lines("{2},{1}")], strict=True)
    ],
    "plotter with tabs": lines("t_ms:{}\tarm:{}\tpendulum:{}\t"),
    "indented json": json.dumps(
        [{"t_ms": ms, "arm": a, "pendulum": b} for ms, a, b in RUN], indent=2
    ).splitlines(),
    "monitor's clock": monitored(lines("{1},{2}", "arm,pendulum")),
    "chatter": inserted(CLEAN, 40, "motor on", "battery low, 6.9", HEADER, "#800,1,1", "kp = 3"),
    "stale rows": inserted(CLEAN, 1, "90020,0.1,0.1", "90040,0.1,0.1", HEADER),
    "plotter": monitored(lines("millis:{},arm:{},pendulum:{}", *BOOT, "m:0.3,pendulum:0.2")),
    "labels": lines("Time: {} ms  Arm angle: {} rad | Pendulum = {}"),
    "labels with units": lines("t (ms)={} arm[rad]={} pendulum={}"),
    "teleplot": lines(">t_ms:{}\n>arm:{}\n>pendulum:{}", ">pendulum:0.3"),
    "json lines": [json.dumps({"pendulum": b, "t_ms": ms, "arm": a}) for ms, a, b in RUN],
    "echo": ["WARNING: topic [/joint_states] does not appear to be published yet", *echoed()],
    "echo in flow style": list(echoed(default_flow_style=True)),
    "echo as csv": [
        f"{ms // 1000},{ms % 1000 * 10**6},base,pole,arm,{b},{a},,nan,nan" for ms, a, b in RUN
    ],
    "echo as csv, from a spreadsheet": [
        f"{ms // 1000};{ms % 1000 * 10**6};;arm;pole;{a};{b};;".replace(".", ",")
        for ms, a, b in RUN
    ],
    "rostopic": [
        "%time,field.name0,field.name1,field.position0,field.position1",
        *(f"{1_700_000_000_000 + ms}000000,pendulum,arm,{b},{a}" for ms, a, b in RUN),
    ],
    "joints by a word": lines("{0},{2},{1}", "t_ms,/j/arm_to_rod/position,/j/arm_yaw/position"),
    "numbered joints": lines("{0},{2},{1}", "t_ms,/j/position[1],/j/position[0]"),
    "two topics": lines("{0},{1},\n{0}.5,,{2}", "__time (ms),/arm/data,/pendulum/data"),
    "stamps left at zero": clocked("/j/header/stamp,__time", lambda ms: f"0,{50 + ms / 1000}"),
    "two fields": clocked("stamp.sec,stamp.nanosec", lambda ms: f"{ms // 1000},{ms % 1000}000000"),
    "iso": clocked("timestamp", lambda ms: f"{EVENING + timedelta(milliseconds=ms)}+05:30"),
    "midnight": clocked("Time", lambda t: f"{EVENING + timedelta(0, t / 1e3):%d/%m/%Y %X.%f}"),
    "am and pm": clocked("Time", lambda t: f"{EVENING + timedelta(0, t / 1e3):%I:%M:%S.%f %p}"),
    "minutes": clocked("time (min)", lambda ms: ms / 60_000),
    "16 bits of ms": clocked("millis()", lambda ms: (65_000 + ms) % 2**16),
    "16 bits, signed": clocked("time_msec", lambda ms: (65_000 + ms) % 2**16 - 2**15),
    "32 bits of ms": clocked("time_ms", lambda ms: (ms - 1010) % 2**32),
    "16 bits of µs": clocked("time (μs)", lambda ms: 1000 * ms % 2**16),
    "32 bits of µs": clocked("micros", lambda ms: 1000 * (ms - 1010) % 2**32),
    "32 bits of µs, in s": clocked("t", lambda ms: 1000 * (ms - 1010) % 2**32 / 1e6),
    "newest first": [HEADER, *CLEAN[:0:-1]],
    "sorted by angle": [HEADER, *sorted(CLEAN[1:], key=lambda row: float(row.split(",")[2]))],
    "wrapped angles": table(time=TIME, arm=ARM % TURN, pendulum=ROD % TURN),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_text_gives_the_run(read, form):
    assert_is_the_run(read(FORMS[form]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_each_usual_encoding_gives_the_run(read, encoding):
    rows = table(**{"t (µs)": 1000 * MS, "arm °": ARM / DEGREE, "pendulum [°]": ROD / DEGREE})
    assert_is_the_run(read(rows, encoding=encoding))


def test_a_corrupt_byte_does_not_change_how_the_rest_is_decoded(read):
    """Detectors of code pages take such a capture for Latin-1, and garble its units."""
    rows = table(**{"t (µs)": 1000 * MS, "arm °": ARM / DEGREE, "pendulum [°]": ROD / DEGREE})
    assert_is_the_run(read(["boot \udcfe", *rows]))


@pytest.mark.parametrize(
    "damage",
    [
        "600,0.1",
        "600,0.1,0.2620,0.1,0.3",
        "600,0.\ufffd\ufffd1,0.2",
        "6000600,0,0",
        "6,0,0",
        "600,inf,0",
    ],
)
def test_a_damaged_line_is_left_out_and_told_of(read, damage):
    log = read([*CLEAN[:31], damage, *CLEAN[32:]])
    assert_is_the_run(log, lost=[30])
    assert "line 32" in log.warnings[0]


@pytest.mark.parametrize("lost", range(1, len(CLEAN[-1])))
def test_a_last_line_cut_anywhere_is_left_out(read, lost):
    log = read([*CLEAN[:-1], CLEAN[-1][:-lost]], end="")
    assert_is_the_run(log, lost=[99])
    assert "line 101" in log.warnings[0]
    assert_is_the_run(read(CLEAN, end=""))


SIZES = {
    "rad": {"deg": DEGREE, "degrees": DEGREE, "°": DEGREE, "DEG": DEGREE, "rads": 1, "Radians": 1}
    | {"mrad": 1e-3, "rev": TURN, "turns": TURN, "revolutions": TURN},
    "rad/s": dict.fromkeys(
        ["dps", "deg/sec", "deg_s", "°/s", "DegPerSec", "degs", "deg s⁻¹"], DEGREE
    )
    | dict.fromkeys(["rpm", "RPM", "rev/min", "r/min"], TURN / 60)
    | dict.fromkeys(["rad_per_s", "radps", "RadS", "rads", "radians per second", "rad·s^-1"], 1)
    | {"rps": TURN},
    "rad/s²": dict.fromkeys(["deg/s²", "deg/s^2", "deg/s/s", "deg_s2", "dps2", "deg_s_2"], DEGREE)
    | {"rpm/s": TURN / 60, "rad/sec**2": 1},
    "s": dict.fromkeys(["ms", "MS", "msec", "millis", "milliseconds", "mSec"], 1e-3)
    | dict.fromkeys(["us", "µs", "μs", "usec", "micros"], 1e-6)
    | {"min": 60, "secs": 1, "h": 3600},
    "m": {"in": 0.0254, "inches": 0.0254, "ft": 0.3048, "CM": 0.01, "Mm": 1e-3, "metres": 1},
    "m/s": {"ms": 1, "mps": 1, "cm/s": 0.01, "mm_s": 1e-3, "km/h": 1 / 3.6, "mph": 0.44704},
    "V": {"mV": 1e-3, "MV": 1e-3, "mv": 1e-3, "v": 1, "Volts": 1, "millivolts": 1e-3},
    "N·m": {"Nm": 1, "mNm": 1e-3, "N cm": 0.01},
}


@pytest.mark.parametrize("unit", SIZES)
def test_units_have_their_sizes(unit):
    assert {each: factor(each, unit) for each in SIZES[unit]} == pytest.approx(SIZES[unit])


def test_what_is_no_angle_is_not_taken_for_one():
    assert not any(
        factor(each, "rad") for each in ["%", "count", "2", "rad/s", "steps", "Grad", ""]
    )
    assert factor("Hz", "rad/s") is None


@pytest.mark.parametrize("pattern", ["{} ({})", "{}[{}]", "{}_{}", "{} / {}", "{} {}", "{} in {}"])
def test_a_unit_is_found_wherever_it_stands(read, pattern):
    for name, unit, values in ("pendulum", "rad", ROD), ("pendulum_speed", "rad/s", ROD_SPEED):
        for spelling, size in SIZES[unit].items():
            columns = {"time": TIME, "arm": ARM} | ({"pendulum": ROD} if "speed" in name else {})
            log = read(table(**columns, **{pattern.format(name, spelling): values / size}))
            assert log.columns[name] == pytest.approx(values), spelling


def settled(read, rows, log_format=PENDULUM):
    """The log, read with the first flag that its refusal offers."""
    with pytest.raises(UserError) as refusal:
        read(rows, log_format)
    option, value = re.search(r"--(unit|zero) ('.*?'|[^\s,]+)", str(refusal.value)).groups()
    return read(rows, log_format, **{option: dict([shlex.split(value)[0].split("=")])})


@pytest.mark.parametrize(
    "change",
    [
        {"time": MS},
        {"time": 1000 * MS},
        {"arm": ARM / DEGREE},
        {"pendulum": ROD * 1000},
        {"pendulum": ROD / DEGREE},
        {"pendulum": ROD / DEGREE % 360},
        {"pendulum": ROD - np.pi},
        {"pendulum": (ROD + np.pi) % TURN},
        {"pendulum_speed": ROD_SPEED / DEGREE},
        {"pendulum_speed": ROD_SPEED / TURN * 60},
        {"pendulum_speed": ROD_SPEED / TURN},
        {"pendulum_speed": -ROD_SPEED},
        {"pendulum": ROD / TURN, "pendulum_speed_rad_s": ROD_SPEED},
    ],
)
def test_the_flag_that_a_doubt_offers_gives_the_run(read, change):
    log = settled(read, table(**{"time": TIME, "arm": ARM, "pendulum": ROD} | change))
    assert_is_the_run(log)
    is_derived = log.taken["pendulum_speed"].column is None
    speed = -10 * np.sin(12.5 * (TIME - 0.004)) if is_derived else ROD_SPEED  # as late as the rig's
    assert log.columns["pendulum_speed"][2:-1] == pytest.approx(speed[2:-1], abs=0.2)


def test_a_zero_anywhere_is_found_and_can_be_declared(read):
    rows = table(time=TIME, arm=ARM, pendulum_deg=ROD / DEGREE + 100)
    assert settled(read, rows).columns["pendulum"] == pytest.approx(ROD, abs=0.01)
    assert_is_the_run(read(rows, zero={"pendulum": "100"}))


@pytest.mark.parametrize("name", ["balance", "partial", "no-swingup"])
@pytest.mark.parametrize("rows", [slice(None), slice(1000, 1150)])
def test_a_real_runs_zero_is_told_even_while_it_balances(read, data, name, rows):
    with np.load(data / "pendulum" / f"{name}.npz") as run:
        time, arm, rod = (run[k][rows] for k in ("time_us", "motor_pos_rad", "pendulum_pos_rad"))
    assert not read(table(time_us=time, arm=arm, pendulum=rod)).warnings
    log = settled(read, table(time_us=time, arm=arm, pendulum=rod - np.pi))
    assert np.cos(log.columns["pendulum"] - rod) == pytest.approx(1)


def test_a_real_export_with_unnamed_joints_is_taken_in_order_and_says_so(data):
    log = read_log(data / "free-swing" / "oscillations.csv", PENDULUM, LogOptions())
    assert len(log.columns["time"]) == 15258 and "taken in order" in log.warnings[0]
    assert log.columns["pendulum"][-1] == pytest.approx(-TURN, abs=0.03)


DRIVE = {"time": TIME, "irLeft": MS // 2, "IR middle": MS // 3, "right_ir": MS // 4}
PWM = np.linspace(-51, 102, 100)


@pytest.mark.parametrize(
    ("heading", "values", "name", "meant"),
    [
        ("left (%)", PWM / 2.55, "left", PWM),
        ("left_pct", PWM / 2.55, "left", PWM),
        ("left", PWM / 255, "left", PWM),
        ("distance", 100 + PWM, "range", 1 + PWM / 100),
        ("battery", 7800 + PWM, "battery", 7.8 + PWM / 1000),
    ],
)
def test_a_cars_doubts_are_settled_likewise(read, heading, values, name, meant):
    motors = {"pwmR": PWM} | ({} if name == "left" else {"left (0-255)": PWM})
    log = settled(read, table(**DRIVE, **motors, **{heading: values}), CAR)
    assert log.columns[name] == pytest.approx(meant)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (
            lines("{},{},{}", "time_ms,arm (zorks),pendulum"),
            "'zorks', which is no known unit of arm",
        ),
        (lines("{},{},{}", "time_ms,arm_steps,pendulum"), "--unit arm=rev/1600"),
        (lines("{0},{1},{1},{2}", "time_ms,arm,Arm,pendulum"), r"arm \(column 2\) and Arm"),
        (lines("{},{},{}", HEADER, "s,rad,rad"), "both ms and s"),
        (lines("{1},{2}", "arm,pendulum"), "--rate HZ"),
        (lines(), "--column arm=HEADING.*has: 1, 2, 3"),
        (clocked("time", lambda ms: ms // 1000), "too coarse"),
        ([*CLEAN, *CLEAN], "line 103: the clock starts again.*--part 2 for lines 103 to 202"),
        ([*CLEAN, "time_ms,pendulum,arm"], "line 102 starts a table with other headings"),
        ([HEADER, *(r.replace(".", ",") for r in CLEAN[1:])], "decimal commas"),
        ([HEADER], "no rows of numbers"),
        (lines("{},{},", HEADER, ",0.1,0.2"), "0 complete rows"),
        (["x" * 300_000], "too long"),
    ],
)
def test_what_cannot_be_known_is_refused_by_its_cause(read, rows, cause):
    with pytest.raises(UserError, match=cause):
        read(rows)


def test_a_log_with_no_header_or_clock_is_read_by_position_and_rate(read):
    assert_is_the_run(read(lines("{2},{1}"), column={"arm": "2", "pendulum": "1"}, rate=50))


def test_a_line_among_echoed_ones_is_told_of(read):
    log = read(inserted(FORMS["echo as csv"], 30, "A message was lost!!!"))
    assert_is_the_run(log)
    assert "line 31" in log.warnings[0]


@pytest.mark.parametrize("decimal", ".,")
def test_a_long_log_is_read_to_its_end_as_at_its_start(read, decimal):
    ms = 2 * np.arange(3000)
    arm = np.round(1.5 + 0.2 * np.sin(ms / 100), 3)
    rows = [f"{t};{a:.3f};0.5".replace(".", decimal) for t, a in zip(ms, arm, strict=True)]
    log = read(["t_ms;arm;pendulum", *inserted(rows, 2000, "motor on")], zero={"pendulum": "0"})
    assert log.columns["arm"] == pytest.approx(arm) and "line 2002" in log.warnings[0]


def test_a_heading_that_is_nearly_a_name_is_told_of(read):
    log = read(table(time=TIME, arm=ARM, pendulum=ROD, arm_speed_zorks=ARM))
    assert "'zorks' is no unit of arm_speed" in log.warnings[0]


def workbook(path, sheets):
    """The least that OpenDocument asks for."""

    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string" office:string-value="{value}"/>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    body = "".join(
        f'<table:table table:name="{name}">'
        + "".join(f"<table:table-row>{''.join(map(cell, r))}</table:table-row>" for r in rows)
        + "</table:table>"
        for name, rows in sheets.items()
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{body}</office:spreadsheet>")
    return path


def xlsx(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def test_a_workbooks_table_is_found_on_whichever_sheet(tmp_path):
    run = [["Run 3"], ["time", "arm", "pendulum"], ["ms", "rad", "rad"], *RUN]
    sheets = {"notes": [["arm", "long"], [1, 2]], "empty": [], "run": run}
    for path in workbook(tmp_path / "a.ods", sheets), xlsx(tmp_path / "a.xlsx", run):
        assert_is_the_run(read_log(path, PENDULUM, LogOptions()))
    path = workbook(tmp_path / "b.ods", {"short": run[:50], **sheets})
    with pytest.raises(UserError, match="each of short, run; choose with --sheet"):
        read_log(path, PENDULUM, LogOptions())
    assert_is_the_run(read_log(path, PENDULUM, LogOptions(sheet="run")))


def test_lines_pasted_into_a_workbook_give_the_run(tmp_path):
    path = xlsx(tmp_path / "a.xlsx", [[line] for line in monitored(CLEAN)])
    assert_is_the_run(read_log(path, PENDULUM, LogOptions()))


def test_measurements_share_workbooks_and_units(tmp_path):
    header = ["Left PWM", "Right PWM", "Speed (cm/s)", "Yaw rate [°/s]"]
    path = xlsx(tmp_path / "a.xlsx", [header, [45, 45, 14.2, ""], [45, 0, "n/a", -30]])
    expected = np.array([[45, 45, 0.142, np.nan], [45, 0, np.nan, -30 * DEGREE]])
    assert read_measurements(path) == pytest.approx(expected, nan_ok=True)


def test_files_of_arrays_give_the_run(tmp_path):
    arrays = {"time": np.datetime64(EVENING, "ms") + MS, "arm_deg": ARM / DEGREE, "phi": ROD}
    np.savez(tmp_path / "a.npz", **arrays)
    pyarrow.parquet.write_table(pyarrow.table(arrays), tmp_path / "a.parquet")
    for name in "a.npz", "a.parquet":
        assert_is_the_run(read_log(tmp_path / name, PENDULUM, LogOptions()))


def test_a_bags_joints_are_taken_by_name_in_each_message(tmp_path):
    kind = "sensor_msgs/msg/JointState"
    with Writer(tmp_path / "bag", version=8) as writer:
        topic = writer.add_connection("/rig/joint_states", kind, typestore=typestore())
        for ms, arm, rod in RUN:  # with no stamps, as some drivers leave them
            joints = [("pendulum_joint", rod), ("wheel", 9.0), ("arm_joint", arm)]
            message = blank(kind)
            message.name, message.position = map(
                list, zip(*joints[:: -1 if ms % 40 else 1], strict=True)
            )
            writer.write(topic, 10**9 + ms * 10**6, serialise(message))
    assert_is_the_run(read_log(tmp_path / "bag", PENDULUM, LogOptions()))


NOISE = st.text('0123456789,;.:-+e \t\n"[(/%°naif', max_size=12)


@pytest.mark.filterwarnings("error")
@given(st.sampled_from(list(FORMS)), st.lists(st.tuples(st.integers(0, 2500), NOISE), max_size=6))
def test_noise_anywhere_gives_sound_columns_or_a_message(read, form, noises):
    text = "\n".join(FORMS[form])
    for at, noise in noises:
        text = text[:at] + noise + text[at + 2 :]
    try:
        columns = read([text]).columns
    except UserError:
        return
    assert np.isfinite(list(columns.values())).all() and (np.diff(columns["time"]) > 0).all()
