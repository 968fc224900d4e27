"""The arming machine, by property: whatever the order of events, a motor moves only when it may."""

import math
from dataclasses import replace

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from sim2real import Command, Stop, find_rig
from sim2real.control.arming import Arming, State, Timeouts
from sim2real.control.safety import Reason, Safety

STALE, DISARM = 0.3, 1.0
GO = {"motor": 0.5}


def rig_with(command):
    stops = {
        "hot": Stop(lambda belief: belief.readings["heat"] > 1, "too hot"),
        "warm": Stop(lambda belief: belief.readings["heat"] > 0, "warm", disarms=False),
    }
    return replace(find_rig("pendulum"), commands={"motor": command}, stops=stops, guard=None)


def machine(command, has_rule=True):
    rig = rig_with(command)
    rule = Safety(rig, rig.reference, rig.settings(rig.reference)) if has_rule else None
    return Arming(rig, Timeouts(STALE, DISARM), rule)


def reading(heat=0, angle=0.0):
    return {"time": 0.0, "heat": heat, "arm": angle}


EVENTS = st.one_of(
    st.tuples(st.sampled_from(["arm", "arm", "ready", "ready", "unready", "stop"])),
    st.tuples(st.just("wait"), st.sampled_from([0.01, 0.2, 0.31, 0.8, 5])),
    st.tuples(st.just("freeze"), st.sampled_from([0.2, 0.5, 1.1])),  # no timer runs meanwhile
    st.tuples(st.just("hear"), st.sampled_from([0, 0, 0, 1, 2])),
    # An answer to the newest reading, an older one, or one that was never heard.
    st.tuples(
        st.just("answer"),
        st.sampled_from([0, 0, 0, 1, 3, -1]),
        st.sampled_from([0.5, 0.5, 0.5, 7, math.nan, math.inf]),
    ),
)
DRIVING = [("arm",), ("ready",), ("hear", 0), ("answer", 0, 0.5)]
TICK = [("hear", 0), ("answer", 0, 0.5)]
SCRIPTS = st.lists(
    st.one_of(EVENTS.map(lambda e: [e]), st.just(TICK), st.just(DRIVING)), max_size=30
)


@pytest.mark.parametrize("has_rule", [True, False])
@settings(max_examples=500)
@given(SCRIPTS)
def test_a_motor_moves_only_while_armed_and_fed_with_fresh_readings(has_rule, script):
    """The test keeps its own account of what the user has allowed, from the events alone."""
    arming = machine(Command(None, "1", limit=1), has_rule)
    now, motor, heard = 0.0, 0.0, []  # each reading's time, heat and whether it came while ready
    is_allowed = is_ready = False
    fed_at = None  # when the reading was heard that the motor's command answers
    for word, *values in (each for part in script for each in part):
        if word in ("wait", "freeze"):
            now += values[0]
        if word == "arm":
            is_ready &= is_allowed
            arming.arm()
            is_allowed = True
        elif word == "ready":
            arming.ready(now)
            is_ready = is_allowed
        elif word in ("unready", "stop"):
            arming.unready() if word == "unready" else arming.stop(Reason("stopped", ""))
            is_allowed &= word == "unready"
            is_ready, motor, fed_at = False, 0.0, None
            heard = [(when, heat, False) for when, heat, _ in heard]
        elif word == "wait":
            arming.watch(now)
        elif word == "hear":
            arming.hear(len(heard), reading(values[0]), now)
            heard.append((now, values[0], is_ready))
        elif word == "answer":
            stamp = len(heard) - 1 - values[0]
            command = arming.answer(stamp, {"motor": values[1]}, now)
            motor = (command or {"motor": 0.0})["motor"]
            if motor:
                event("it moved")
                when, heat, came_while_ready = heard[stamp]
                assert is_allowed and came_while_ready and now - when <= STALE
                assert fed_at is None or fed_at <= when <= fed_at + DISARM
                assert math.isfinite(motor) and (not has_rule or (abs(motor) <= 1 and not heat))
                fed_at = when
        if arming.reason:  # its owner sends the halt
            motor = 0.0
        if arming.state is State.DISARMED:
            is_allowed, fed_at = False, None
        if motor and word in ("wait", "hear"):
            assert now - fed_at <= STALE


def driving(command=None):
    arming = machine(command or Command(None, "1", limit=1))
    arming.arm()
    arming.ready(0)
    arming.hear(0, reading(angle=0.4), 0)
    return arming


@pytest.mark.parametrize(("gap", "goes_on"), [(0.02, True), (0.9, True), (1.1, False)])
def test_it_drives_on_after_a_short_gap_and_not_after_a_long_one(gap, goes_on):
    arming = driving()
    assert arming.answer(0, GO, 0) == GO
    arming.hear(1, reading(), gap)
    assert arming.answer(1, GO, gap) == (GO if goes_on else None)


@pytest.mark.parametrize(("hears", "word"), [(True, "stale_command"), (False, "stale_sensors")])
def test_silence_is_blamed_on_whatever_went_quiet(hears, word):
    arming = driving()
    for tick in range(1, 10):
        arming.hear(tick, reading(), tick * 0.04) if hears else arming.watch(tick * 0.04)
    assert (arming.reason.word, arming.state) == (word, State.ARMED)


def test_a_source_may_take_as_long_as_it_likes_to_get_ready():
    arming = machine(Command(None, "1", limit=1))
    arming.arm()
    arming.watch(60)
    arming.ready(61)
    arming.hear(0, reading(), 61.02)
    assert arming.answer(0, GO, 61.03) == GO


def test_a_stop_latches_a_servo_once_and_arming_slews_from_where_it_then_is():
    arming = driving(Command(None, "rad", limit=3, safe="arm", slew=5.0))  # 0.1 rad a tick
    assert arming.answer(0, {"motor": 2}, 0) == {"motor": pytest.approx(0.5)}
    arming.stop(Reason("stopped", ""))
    for stamp, sagged in enumerate([0.3, 0.2, 0.1], 1):
        arming.hear(stamp, reading(angle=sagged), 0)
        assert arming.halt == {"motor": 0.4}
    arming.arm()
    arming.ready(0)
    arming.hear(4, reading(angle=0.1), 0)
    assert arming.answer(4, {"motor": 2}, 0) == {"motor": pytest.approx(0.2)}
