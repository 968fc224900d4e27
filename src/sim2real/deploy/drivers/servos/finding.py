"""Finds the adapter, the baud rate and the servos, and names what is wrong if it cannot."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from serial.tools import list_ports

from sim2real.deploy.drivers import ports
from sim2real.deploy.drivers.driver import LinkError
from sim2real.deploy.drivers.serial_advice import no_ports_advice
from sim2real.deploy.drivers.servos.chain import ALL_IDS, Answer, Chain
from sim2real.deploy.drivers.servos.families import Family

# USB vendor and product: the CH343 of Waveshare's and Seeed's boards, the U2D2, and the OpenRB-150.
ADAPTERS = {(0x1A86, 0x55D3), (0x0403, 0x6014), (0x2F5D, 0x2202)}
# The makers of those chips and their like. Arduinos have them too, so the owner must name the port.
SERIAL_CHIPS = {0x1A86, 0x0403, 0x2F5D, 0x10C4, 0x067B}
SET_IDS = "Connect one servo at a time and give it its id, as `lerobot-setup-motors` does"


def likely_ports(rig: str) -> list[str]:
    """The port that worked last time, and each USB device that is a servo adapter."""
    usb = {port.device: (port.vid, port.pid) for port in list_ports.comports() if port.vid}
    found = [device for device, chip in usb.items() if chip in ADAPTERS]
    if last := ports.load(rig).port:  # another device may have its name by now
        is_likely = usb[last][0] in SERIAL_CHIPS if last in usb else Path(last).exists()
        found = [last] * is_likely + found
    return list(dict.fromkeys(found))


def ports_to_try(rig: str, given: str) -> list[str]:
    if found := [given] if given else likely_ports(rig):
        return found
    others = ", ".join(ports.serial_candidates())
    advice = f"If it is one of {others}, say which" if others else no_ports_advice()
    raise LinkError(f"no servo adapter was found: plug it in, or give port:=…. {advice}")


def open_chain(family: Family, port: str, ids: Collection[int]) -> Chain:
    """Open the port at the rate at which any servo answers. Nothing is written to a register.

    Args:
        ids: Those that are expected. At the two likeliest rates, every other id is tried too.
    """
    if "://" in port:
        raise LinkError(f"servos need a serial device, such as /dev/ttyACM0 or COM3; not {port}")
    garbled = False
    searches = [(baud, ids) for baud in (family.bauds[0], *family.bauds)]
    for baud, asked in searches + [(baud, ALL_IDS) for baud in family.bauds[:2]]:
        with suppress(ValueError):  # the adapter does not have this rate
            chain, is_found = Chain(family, port, baud), False
            try:
                if is_found := bool(chain.scan(asked)):
                    return chain
                garbled |= chain.bytes_heard > 0
            finally:
                if not is_found:
                    chain.close()
    if garbled:
        raise LinkError(
            f"{port} gives only garbled replies. Several servos may have the same id, as new ones "
            f"do. {SET_IDS}. Or else this is not a bus of {family.name} servos"
        )
    raise LinkError(
        f"no {family.name} servo answers on {port}, at any baud rate. Most likely they have no "
        "power, which USB does not give them: check the power supply. Then check the cable to the "
        "first servo, the adapter's jumpers, and that this is the right port"
    )


def answering_ids(chain: Chain) -> set[int]:
    """Every id is asked twice, in case a reply is lost."""
    return chain.scan(ALL_IDS) | chain.scan(ALL_IDS)


def call_roll(chain: Chain, ids: Mapping[str, int]) -> None:
    """Raise a `LinkError` with the likely cause, unless each joint's servo answers clearly."""
    answers = {name: chain.call(servo) for name, servo in ids.items()}
    garbled, silent = (
        [name for name in ids if answers[name] is answer]
        for answer in (Answer.GARBLED, Answer.SILENT)
    )
    if garbled:
        missing = f", and nothing answers for {listed(silent, ids)}" if silent else ""
        raise LinkError(
            f"the replies for {listed(garbled, ids)} are always garbled or doubled{missing}. Most "
            f"likely two servos have the same id. {SET_IDS}"
        )
    if not silent:
        return
    present = chain.scan(ALL_IDS)
    if shy := [name for name in silent if ids[name] in present]:
        raise LinkError(
            f"{listed(shy, ids)} answers a ping, but not a read: its status return level may be 0, "
            "which switching the power off and on resets, or it is not an STS or X servo"
        )
    if strangers := sorted(present - set(ids.values())):
        raise LinkError(
            f"nothing answers for {listed(silent, ids)}, but id {', '.join(map(str, strangers))} "
            f"does: a servo has the wrong id, or this is another robot. {SET_IDS}"
        )
    raise LinkError(
        f"{why_silent(silent, ids)}. A servo that was replaced may instead have a wrong or "
        "repeated id, or another baud rate"
    )


def why_silent(silent: Collection[str], ids: Mapping[str, int]) -> str:
    """The likely cause, given that ids rise along the chain."""
    order = sorted(ids, key=lambda name: ids[name])
    answering = [name for name in order if name not in silent]
    if not answering:
        return "no servo answers: check their power supply, and the cable to the first"
    fault = f"no answer from {listed(silent, ids)}"
    if answering != order[: len(answering)]:
        return f"{fault}, though servos beyond it answer: check its plugs"
    link = f"between {answering[-1]} and {order[len(answering)]}"
    return f"{fault}: the chain seems broken {link}, so check that cable"


def listed(names: Collection[str], ids: Mapping[str, int]) -> str:
    return ", ".join(f"{name} (id {ids[name]})" for name in names)
