import os
import signal
import time
from contextlib import nullcontext

import pytest
import serial

from sim2real import Connection
from sim2real.deploy.drivers import ble
from sim2real.deploy.drivers.driver import LinkError
from sim2real.rigs.car.deploy import driver as car_driver
from sim2real.rigs.car.deploy.protocol import Parser, drive_frame
from support import radios
from support.processes import background, emulator, wait_until
from support.ptys import FakeCar

pytestmark = pytest.mark.realtime


def driver_on(car, port):
    return car_driver.CarDriver(Connection(car, car.settings(car.params()), port))


@pytest.mark.long
@pytest.mark.parametrize("link", ["usb", "ble", "wifi"])
def test_the_shipped_policy_drives_the_l_track_through_the_firmware(link, tmp_path, monkeypatch):
    port = str(tmp_path / "tty")
    with emulator("car", port, "--course", "l_track", "--set", "delay=0.06") as board:
        radio = {
            "usb": lambda: nullcontext(port),
            "ble": lambda: radios.bluetooth(port, tmp_path, monkeypatch),
            "wifi": lambda: radios.wifi_relay(port),
        }[link]
        with radio() as address:
            address = f"ble://{radios.NAME}" if link == "ble" else address
            words = f"port:={address}", "armed:=true", *([] if link == "usb" else ["--no-ros"])
            with background("run", "car_real", *words) as graph:
                wait_until(lambda: "outcome:" in board.log(), 120, graph.log)
        assert board.interrupt()["outcome"] == "completed", graph.log()


@pytest.mark.long
def test_the_firmware_stops_the_car_when_the_host_is_killed(tmp_path):
    port = tmp_path / "tty"
    with emulator("car", port, "--course", "straight") as board:
        with background("run", "car_real", f"port:={port}", "armed:=true") as graph:
            graph.wait_for("the motors may move")
            listener = serial.Serial(str(port), timeout=1.5)  # keeps the board from resetting
            time.sleep(1)
            os.kill(graph.node("bridge"), signal.SIGKILL)
            frames = Parser().feed(listener.read(9999))
            graph.result()
        held = [frame.flags & 1 for frame in frames]
        assert held[0] == 0 and held[-1] == 1 and held.index(1) <= 13
        assert "bridge node died" in graph.log()
        assert board.interrupt()["outcome"] == "running"


def test_a_board_that_boots_slowly_connects(car):
    with FakeCar(deaf_for=2.5) as fake:
        (driver := driver_on(car, fake.port)).connect()
        assert driver.read()["ir_centre"] == 850
        driver.close()


def test_a_firmware_of_ours_that_is_out_of_date_must_be_flashed_and_never_moves(cli, monkeypatch):
    monkeypatch.setattr(car_driver, "BOOT_SILENCE", 0)
    monkeypatch.setattr(car_driver, "DEAF_LIMIT", 1)
    with FakeCar(letters=b"D") as fake:
        words = f"port:={fake.port}", "armed:=true", "policy:=pd", "--no-ros"
        refusal = cli.refusal("run", "car_real", *words)
    assert "out of date" in refusal and "firmware car --flash" in refusal
    assert set(fake.drives) == {(0, 0)}


@pytest.mark.long
def test_doctor_names_the_switch_the_battery_and_the_port_and_saves_a_good_one(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(car_driver, "BOOT_SILENCE", 0)  # these fakes do not reset

    def problems(fake):
        return " ".join(cli("doctor", "car", f"port:={fake.port}", status=1)["problems"])

    with FakeCar(deaf_for=99) as fake:
        assert "Upload/Cam" in problems(fake)
    assert "no such device" in cli("doctor", "car", f"port:={tmp_path}/x", status=1)["problems"][0]
    with FakeCar() as fake:
        fake.sensors = {"battery": 150}
        assert "6.1 V" in problems(fake)
        fake.sensors = {}
        assert cli("doctor", "car", f"port:={fake.port}")["problems"] == []
        assert "the car answers" in cli("doctor", "car")["notes"]


def test_slow_acknowledgements_build_no_backlog_and_skip_no_stop(tmp_path, monkeypatch):
    with FakeCar() as fake, radios.bluetooth(fake.port, tmp_path, monkeypatch, 0.1) as bluez:
        transport = ble.BleTransport(radios.ADDRESS.lower())
        for tick in range(1, 41):
            pwm = 0 if tick % 10 == 5 else tick
            transport.write(drive_frame(tick, pwm, pwm), is_stop=not pwm)
            time.sleep(0.05)
        transport.close()
        assert len(bluez.writes) < 28
        assert fake.drives.count((0, 0)) == 4 and fake.drives[-1] == (40, 40)


@pytest.mark.long
def test_bluetooth_is_scanned_and_its_faults_are_named(cli, car, tmp_path, monkeypatch):
    monkeypatch.setattr(ble, "SCAN_TIME", 0.7)
    with (
        FakeCar() as fake,
        radios.bluetooth(fake.port, tmp_path, monkeypatch, module="hm10") as bluez,
    ):
        assert f"ble://{radios.ADDRESS} ({radios.NAME})" in cli("ports")["ports"]
        with pytest.raises(LinkError, match=f"In reach: {radios.NAME}"):
            driver_on(car, "ble://other").connect()
        driver = driver_on(car, f"ble://{radios.NAME}")
        for fault, cause in (
            (lambda: bluez.call(bluez.disconnect()), "disconnected"),
            (lambda: setattr(fake, "silent", True), "no telemetry"),
        ):
            driver.connect()
            fault()
            with pytest.raises(LinkError, match=cause):
                for _ in range(50):
                    driver.read()
            driver.close()


@pytest.mark.parametrize(
    ("module", "kind"),
    [
        ("bt16", "write"),
        ("jdy", "write-without-response"),
        ("data on ffe2", "write-without-response"),
    ],
)
def test_the_handshake_finds_the_characteristic_that_reaches_the_car(
    car, tmp_path, monkeypatch, module, kind
):
    with (
        FakeCar() as fake,
        radios.bluetooth(fake.port, tmp_path, monkeypatch, module=module) as bluez,
    ):
        (driver := driver_on(car, f"ble://{radios.NAME}")).connect()
        driver.send({"left": 60, "right": -45}, driver.read())
        wait_until(lambda: fake.pwm == (60, -45))
        driver.close()
        wait_until(lambda: fake.pwm == (0, 0))
    assert {kind for _, kind, _ in bluez.writes} == {kind}
    if module == "jdy":
        assert {short for short, _, _ in bluez.writes} == {"ffe1"}  # its settings are left alone


def test_a_relay_that_has_another_host_is_named_and_serves_once_that_leaves(car, monkeypatch):
    with FakeCar() as fake, radios.wifi_relay(fake.port) as address:
        first, second = driver_on(car, address), driver_on(car, address)
        first.connect()
        with (
            monkeypatch.context() as patch,
            pytest.raises(LinkError, match="one computer at a time"),
        ):
            patch.setattr(car_driver, "HANDSHAKE", 0.3)
            second.connect()
        second.close()
        first.close()
        second.connect()
        assert second.read()["battery"] == 190
        second.close()
