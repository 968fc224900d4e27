"""For a robot on a servo bus: calibrates it by hand if it has no calibration."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from threading import Event

from sim2real.cli.guided.prompts import Paused, ask, confirm, confirm_retry, heading, say
from sim2real.cli.guided.session import Session
from sim2real.core.files import set_aside
from sim2real.deploy.drivers.servos.calibration import Calibration, ServoCalibration
from sim2real.deploy.drivers.servos.chain import Chain
from sim2real.deploy.drivers.servos.finding import answering_ids, open_chain
from sim2real.deploy.graph.description import NO_POLICY
from sim2real.deploy.graph.setup import Setup
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.real.servos.bus import ServoBus
from sim2real.robots.jointed.real.servos.by_hand import Sweep, free_travel
from sim2real.robots.jointed.real.servos.search import OWN_FILE, NotCalibrated

SAMPLE_PERIOD = 0.02  # s
MAY_TURN_FULLY = math.radians(300)  # a range in the model, for which the joint may have no stops


def ensure_calibration(session: Session, bus: ServoBus) -> None:
    """Raises a `LinkError` if the servos do not answer, or disagree with a file that was given."""
    setup = Setup(session.graph(params=session.prior, policy=NO_POLICY, pace=1))
    driver = bus(setup.connection)
    with closing(driver):
        try:
            driver.connect()
        except NotCalibrated as fault:
            if "calibration" in session.given:
                raise
            say(f"{str(fault)[:1].upper()}{str(fault)[1:]}.")
            if not confirm("Calibrate it by hand now?", default=True):
                raise Paused(f"the {session.rig.name} has no calibration") from None
            with closing(open_chain(driver.family, fault.port, [1])) as chain:
                _calibrate(session, chain)
            driver.connect()
    calibration = driver.calibration
    by_hand = [each for each in driver.servos if calibration.servos[each.name].stops]
    if names := [each.name for each in by_hand if each.is_cut_short]:
        with closing(open_chain(driver.family, driver.port, calibration.ids.values())) as chain:
            _offer_to_free(chain, calibration, names)


def make_limp(chain: Chain, ids: list[int], is_agreed: bool = False) -> bool:
    """Switch the torque off, after a warning. False if the owner declines."""
    if any(each["torque"] for each in chain.read_all(ids, ["torque"]).values()):
        say("With no torque THE ROBOT WILL FALL. Hold it, or lay it down first.", "bold yellow")
        if not (is_agreed or confirm("Switch the torque off?", default=False)):
            return False
        chain.write_confirmed("torque", dict.fromkeys(ids, 0))
    return True


def _calibrate(session: Session, chain: Chain) -> None:
    heading("Calibrate")
    ids = sorted(answering_ids(chain))
    if not make_limp(chain, ids):
        raise Paused("its joints must be limp to be calibrated")
    sweep, entries = Sweep(chain, ids), dict[str, ServoCalibration]()
    for joint in GuardedRobot.of(session.rig).robot.driven:
        free = set(ids) - {each.id for each in entries.values()}
        entries[joint.name] = _measure(sweep, joint, free)
    path = session.rig.folder / OWN_FILE
    if path.exists():
        say(f"The earlier calibration is kept as {set_aside(path, 'old')}.")
    Calibration(path, entries).save()
    say(f"Saved in {path}.", "green")


def _measure(sweep: Sweep, joint: Joint, candidates: set[int]) -> ServoCalibration:
    low, high = joint.span(1)
    if not joint.is_slide and high - low > MAY_TURN_FULLY:
        say(f"If {joint.name} has no stops, turn it past a whole turn, and back to its zero.")
    sweep.begin()
    for attempts in count(1):
        question = f"Move {joint.name} gently to one stop and then to the other. Then press Enter."
        if _ask_while_sampling(question, sweep) is None:
            break
        if (servo := sweep.servo_of(joint, candidates)) is not None:
            say(
                f"{joint.name} has id {servo}, and turned {math.degrees(sweep.travel(servo)):.0f}°."
            )
            return sweep.entry(servo)
        furthest = math.degrees(max(map(sweep.travel, candidates)))
        modelled = (
            "" if joint.is_slide else f", where the model has {math.degrees(high - low):.0f}°"
        )
        say(f"No servo turned more than {furthest:.0f}°{modelled}.", "red")
        if not confirm_retry("Try again?", attempts):
            break
    raise Paused(f"{joint.name} is not calibrated")


def _ask_while_sampling(question: str, sweep: Sweep) -> str | None:
    answered = Event()

    def sample() -> None:
        while not answered.wait(SAMPLE_PERIOD):
            sweep.sample()
        sweep.sample()

    with ThreadPoolExecutor(1) as thread:
        sampling = thread.submit(sample)
        try:
            answer = ask(question)
        finally:
            answered.set()
        sampling.result()
    return answer


def _offer_to_free(chain: Chain, calibration: Calibration, names: list[str]) -> None:
    say(
        f"The travel of {', '.join(names)} crosses the encoder's wrap or the servo's own angle "
        "limits, and a servo takes no goal beyond those. The cure is kept in the servo's EEPROM: a "
        "new homing offset and limits for a Feetech, or the multi-turn mode for a Dynamixel."
    )
    ids = [calibration.ids[name] for name in names]
    if not (confirm("Write that to their EEPROM?", default=False) and make_limp(chain, ids)):
        raise Paused(f"{', '.join(names)} cannot be driven over its whole travel")
    entries = dict(calibration.servos)
    for name in names:
        entries[name] = free_travel(chain, entries[name])
        Calibration(calibration.path, entries).save()
