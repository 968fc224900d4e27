"""Finds the rig, flashes it if the user wants, and checks that it is ready to be armed."""

from itertools import count

from sim2real.cli.guided.calibrating import ensure_calibration
from sim2real.cli.guided.prompts import (
    Paused,
    choose,
    confirm,
    confirm_action,
    confirm_retry,
    heading,
    say,
)
from sim2real.cli.guided.session import SIMULATED, Session, simulated_reading
from sim2real.cli.hardware import bluetooth_devices
from sim2real.core.errors import UserError
from sim2real.core.signals import Sample
from sim2real.deploy.drivers import ports
from sim2real.deploy.drivers.driver import LinkError
from sim2real.deploy.drivers.hardware import hardware_of
from sim2real.deploy.drivers.serial_advice import no_ports_advice
from sim2real.deploy.drivers.servos.finding import likely_ports
from sim2real.deploy.graph.description import NO_POLICY
from sim2real.deploy.graph.doctor import DoctorReport, check_link
from sim2real.deploy.graph.setup import Setup
from sim2real.robots.jointed.real.servos.bus import servo_bus_of

BLUETOOTH = "ble://"  # as a choice, it stands for a scan


def connect(session: Session) -> Sample:
    """Connect to the rig, and return its raw reading at rest."""
    heading("Connect")
    state, hardware = session.state, hardware_of(session.rig)
    if not session.is_real:
        say(f"The {session.rig.name} is simulated, so you need not place it.")
        return simulated_reading(Setup(session.graph(params=session.prior)))
    has_port = bool(hardware.driver) and hardware.needs_port
    offers_flash = not state.measured
    for attempts in count(1):
        if not state.port and (has_port or _needs_adapter(session, attempts)):
            state.port = _choose_port(session)
            session.save()
            if not session.is_real:
                return connect(session)
        reading, found = _check_connection(session)
        if offers_flash or not reading:
            offers_flash = False
            if offer_flash(session, is_needed=not reading):
                reading, found = _check_connection(session)
        if reading and not found.problems:
            return reading
        if not confirm_retry("Try again?", attempts):
            break
        if not reading and state.port != session.given.get("port"):
            state.port = None
    raise Paused(f"the {session.rig.name} is not ready")


def offer_flash(session: Session, is_needed: bool) -> bool:
    """Offer to flash the board, and return whether that was done."""
    rig, port = session.rig, session.state.port or ""
    hardware = hardware_of(rig)
    if not (hardware.variants and session.is_real):
        return False
    question = "Flash sim2real's firmware over USB? It replaces what is on the board."
    if not confirm_action(question, default=is_needed):
        return False
    variant = choose("Which firmware?", hardware.variants, next(iter(hardware.variants)))
    is_radio = "://" in port
    if not variant or not (device := _choose_usb() if is_radio else port):
        return False
    try:
        session.call("firmware", rig.address, "--variant", variant, "--flash", device)
    except UserError as error:
        say(f"It was not flashed: {error}", "red")
        return False
    if is_radio:
        say(next((how for link, how in hardware.links.items() if port.startswith(link)), port))
        if not confirm("Is it back on that link?", default=True):
            raise Paused(f"the {rig.name} is flashed, but not connected")
    return True


def _check_connection(session: Session) -> tuple[Sample | None, DoctorReport]:
    """Check the link without moving the rig. The reading is None if it does not answer."""
    found, reading = DoctorReport(), None
    setup = Setup(session.graph(params=session.prior, policy=NO_POLICY, pace=1))
    say(f"Looking for the {session.rig.name} on {session.state.port or 'its link'} …")
    try:
        if bus := servo_bus_of(session.rig):
            ensure_calibration(session, bus)
        reading = check_link(setup, found)
    except LinkError as error:
        found.problems.append(str(error))
    for note in found.notes:
        say(f"{note[:1].upper()}{note[1:]}.")
    for problem in found.problems:
        say(f"Problem: {problem}", "red")
    return reading, found


def _needs_adapter(session: Session, attempts: int) -> bool:
    """Whether the user must choose a servo bus's port, because it has not found its own."""
    rig = session.rig
    return hardware_of(rig).has_servo_bus and (attempts > 1 or not likely_ports(rig.name))


def _choose_port(session: Session) -> str:
    """No device is opened, and no network is tried, until the user has picked it."""
    links, usb = hardware_of(session.rig).links, ports.usb_devices()
    options = {**usb, **links, SIMULATED: "Rehearse in simulation, with no rig"}
    if session.state.measured:
        del options[SIMULATED]
    default = next(iter(usb)) if len(usb) == 1 else None
    if last := ports.load(session.rig.name).port:
        options.setdefault(last, "The one that worked last time")
        default = last if last in usb else default or last
    if not usb:
        say(f"No USB device was found. {no_ports_advice()}.")
    if links:
        say("Choose the link that it will run on, since that link's delay is measured.")
    port = choose(
        "Which port? Give a number, or type another.", options, default, accepts_other=True
    )
    if port == BLUETOOTH:
        port = _choose_bluetooth()
    if not port or (port == SIMULATED and session.state.measured):
        raise Paused("no port was chosen. Plug the rig in, or add port:=…")
    return port


def _choose_usb() -> str | None:
    if not confirm("Is it plugged into USB?", default=True):
        return None
    usb = ports.usb_devices()
    return choose(
        "Which USB port?", usb, next(iter(usb)) if len(usb) == 1 else None, accepts_other=True
    )


def _choose_bluetooth() -> str | None:
    say("Scanning …")
    if (devices := bluetooth_devices()) is None:
        return None
    found = dict(each.split(" ", 1) for each in devices)
    return choose("Which device? Give a number, or ble://NAME.", found, None, accepts_other=True)
