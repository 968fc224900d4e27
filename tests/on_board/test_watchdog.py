"""A program that hangs, behind the compiled old bootloader that Arduino ships for the Nano."""

import struct
from pathlib import Path

import pytest

from sim2real import Board, LinkError, build_firmware
from sim2real.rigs.car.deploy.protocol import Parser, drive_frame
from support.pendulums import Cable, connected, emulated
from support.stands import DISABLE, LED

FOLDER = Path("/usr/share/arduino/hardware/arduino/avr/bootloaders")
OLD = FOLDER / "atmega/ATmegaBOOT_168_atmega328.hex", 0x7800  # it never turns the watchdog off
NONE = ()  # the sketch starts at once, as it does with Optiboot after the watchdog's reset


def booted(board, bootloader):
    if bootloader:
        board.add_bootloader(*bootloader)
    board.run(2 if bootloader else 0.1)
    return board


def car_drives(board):
    board.read()
    board.write(drive_frame(7, 60, 60))
    board.run(0.12)
    return board.duty(5) == 60 and Parser().feed(board.read())[-1].sequence == 7


def pendulum_drives(board):
    steps = board.wires.steps
    board.write(b"\x04\x03" + struct.pack("<f", 50) + b"\x01")
    board.run(0.03)
    return board.wires.steps > steps and board.read().endswith(b"\x01")


@pytest.mark.parametrize(
    ("bootloader", "interrupts"),
    [(OLD, True), (NONE, False)],
    ids=["old bootloader", "interrupts off"],
)
class TestAHang:
    def test_stops_the_car_which_then_works_again(self, bootloader, interrupts):
        board = booted(Board(build_firmware("car")), bootloader)
        for _ in range(2):
            assert car_drives(board)
            board.hang(interrupts)
            board.run(0.27)
            assert board.duty(5) == board.duty(6) == 0
            board.run(0.1)
        assert car_drives(board)

    def test_lets_go_of_the_pendulum_which_then_works_again(self, bootloader, interrupts):
        board = booted(Board(build_firmware("pendulum")), bootloader)
        for _ in range(2):
            assert pendulum_drives(board)
            board.hang(interrupts)
            board.run(0.07)
            steps = board.wires.steps
            board.run(0.1)
            assert board.wires.steps == steps and board.level(DISABLE)
        assert pendulum_drives(board)


def test_a_reset_by_the_watchdog_traps_the_old_bootloader_and_the_host_says_so(
    pendulum, monkeypatch
):
    bench = emulated(pendulum)
    board = booted(bench.board, OLD)
    board.hang(interrupts=False)
    board.run(0.2)
    Cable(bench, monkeypatch)
    monkeypatch.setattr("sim2real.deploy.drivers.requests.HANDSHAKE_TIME", 2)
    with pytest.raises(LinkError, match=r"LED stays lit.*old bootloader.*power"):
        connected(pendulum)
    assert sum(board.run(0.001) or bool(board.level(LED)) for _ in range(100)) > 90
