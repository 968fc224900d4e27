"""A port that fails names its cure, to the driver and to the real avrdude."""

import fcntl
import socket
import subprocess
import termios
from contextlib import ExitStack
from pathlib import Path

import pytest
import serial
from serial.urlhandler import protocol_socket

from sim2real import LinkError, UserError, build_firmware, open_transport
from sim2real.deploy.drivers import flashing, ports
from support.processes import as_an_ordinary_user
from support.ptys import FakeBootloader, FakeCar


@pytest.fixture(params=["driver", "avrdude"])
def refusal(request):
    def of(port):
        image = Path("/never-read.hex")
        with pytest.raises(UserError) as refused, as_an_ordinary_user():
            if request.param == "driver":
                open_transport(port, 9600)
            else:
                flashing.flash(image, port)
        assert "apt install" not in str(refused.value) and "Errno" not in str(refused.value)
        return str(refused.value)

    return of


def test_a_port_that_is_gone_may_be_brlttys(refusal):
    assert "apt remove brltty" in refusal("/dev/no-such-board")


def test_a_port_without_permission_needs_the_dialout_group(refusal):
    with FakeCar() as fake:
        Path(fake.port).chmod(0)
        assert "usermod -aG dialout" in refusal(fake.port)


def test_a_port_held_with_tiocexcl_is_another_programs_or_modem_managers(refusal):
    with FakeCar() as fake, serial.Serial(fake.port) as held:
        Path(fake.port).chmod(0o666)
        fcntl.ioctl(held, termios.TIOCEXCL)
        cure = refusal(fake.port)
    assert "another program has it open" in cure and "ModemManager" in cure


def test_a_port_that_a_run_holds_is_not_opened_twice():
    with FakeCar() as fake:
        first = open_transport(fake.port, 9600)
        with pytest.raises(LinkError, match="another program has it open"):
            open_transport(fake.port, 9600)
        first.close()


def test_a_port_that_is_taken_away_while_open_names_brltty():
    with FakeCar() as fake:
        transport = open_transport(fake.port, 9600)
    with pytest.raises(LinkError, match=r"went away.*brltty"):
        transport.read()
    transport.close()


def test_a_file_is_not_a_serial_port(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LinkError, match="not a serial port"):
        open_transport(str(tmp_path / "file"), 9600)


def test_no_port_at_all_names_the_cable_and_brltty(monkeypatch):
    monkeypatch.setattr(ports.list_ports, "comports", list)
    with pytest.raises(UserError, match=r"cable that carries data.*brltty"):
        ports.resolve("car", None, None)


def test_a_connection_that_times_out_or_is_refused_names_the_network(monkeypatch):
    monkeypatch.setattr(protocol_socket, "POLL_TIMEOUT", 0.3)
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener, ExitStack() as stack:
        address = listener.getsockname()
        stack.enter_context(socket.create_connection(address))  # fills its queue: the next waits
        with pytest.raises(LinkError, match=r"timed out.*join its own Wi-Fi network"):
            open_transport(f"socket://127.0.0.1:{address[1]}", 9600)
    with pytest.raises(LinkError, match=r"refused.*join its own Wi-Fi network"):
        open_transport(f"socket://127.0.0.1:{address[1]}", 9600)


@pytest.mark.parametrize("port", ["socket://car", "socket://car:x", "socket://:100", "tcp://car:1"])
def test_an_address_of_another_form_is_refused(port):
    with pytest.raises(UserError, match="socket://HOST:PORT"):
        open_transport(port, 9600)


@pytest.mark.realtime
def test_flash_writes_the_image_through_the_bootloader(cli, tmp_path):
    elf, binary = build_firmware("car"), tmp_path / "car.bin"
    subprocess.run(["avr-objcopy", "-O", "binary", "-R", ".eeprom", elf, binary], check=True)
    with FakeBootloader() as board:
        assert cli("firmware", "car", "--flash", board.port)["flashed"]
    assert board.flash.rstrip(b"\xff") == binary.read_bytes().rstrip(b"\xff")


@pytest.mark.long
@pytest.mark.realtime
def test_a_board_that_talks_but_cannot_hear_has_its_switch_on_cam(cli, monkeypatch):
    monkeypatch.setattr(flashing, "BOOTLOADER_BAUDS", [115200])  # each takes avrdude 6 s
    with FakeCar(deaf_for=999) as fake:
        assert "Upload/Cam switch" in cli.refusal("firmware", "car", "--flash", fake.port)
