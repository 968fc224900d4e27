"""The driver and the compiled firmware, through a model of the kit's Wi-Fi relay."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sim2real import read_recording
from sim2real.control.loading import load_policy
from sim2real.deploy.drivers.hardware import make_experiment
from sim2real.rigs.car.deploy.relay import Pacer
from support.cars import CarThroughFirmware
from support.lockstep import record
from support.radios import Relay


def link_through(relay, car, monkeypatch, path):
    params = car.params()
    source = CarThroughFirmware(car, params.fixing(delay=0), monkeypatch, relay=relay)
    bag = record(car, source, params, path, "link")
    return make_experiment(car, "link", params).analyse(read_recording(bag, car))


def test_the_relay_adds_no_delay_and_loses_nothing(car, monkeypatch, tmp_path):
    link = link_through(relay := Relay(), car, monkeypatch, tmp_path / "bag")
    assert link["delay"] < 0.09 and relay.lost == 0
    assert (link["drop_rate"], link["busy_time"]) == (0, 0.08)


def test_a_frame_for_every_tick_would_overload_it(car, monkeypatch, tmp_path):
    monkeypatch.setattr(Pacer, "admits", lambda *_, **__: True)
    link = link_through(relay := Relay(), car, monkeypatch, tmp_path / "bag")
    assert link["delay"] > 0.3 and relay.lost > 100


def test_the_shipped_policy_drives_the_l_track_within_920_bytes_a_second(
    car, monkeypatch, tmp_path
):
    params, relay = car.params(), Relay()
    source = CarThroughFirmware(
        car, params.fixing(delay=0.06), monkeypatch, relay=relay, course="l_track"
    )
    began, before = source.now, relay.carried
    record(car, source, params, tmp_path / "bag", policy=load_policy(car, None, params), seconds=60)
    assert source.world.outcome[0] == "completed"
    assert (relay.carried - before) / (source.now - began) <= 920 and relay.lost == 0


@given(st.lists(st.booleans(), min_size=1, max_size=200))
def test_a_stop_goes_at_once_and_the_frames_still_average_one_in_two_ticks(moves):
    pacer, sent = Pacer(), []
    for tick, moving in enumerate(moves):
        if pacer.admits(0.04 * tick, moving):
            sent.append(moving)
        assert moving or not sent[-1]
    assert len(sent) <= np.ceil(len(moves) / 2) + 1
