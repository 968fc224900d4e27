"""`compare` names a planted fault first, from only what a real bag would hold."""

from dataclasses import replace

import numpy as np
import pytest

from sim2real.core.events import Event
from sim2real.identify.comparison import compare
from sim2real.identify.fitting import fitting_of
from support.faults import knocked, losing_steps, recordings

FRICTIONS = {"friction_scale", "viscous_friction", "coulomb_friction"}
FAULTS = {
    "a slow side": ("car", {"speed_difference": 0.5}, {"speed_difference"}),
    "a longer delay": ("car", {"delay": 0.42}, {"delay"}),
    "drops": ("car", {"drop_rate": 0.55, "busy_time": 0}, {"drop_rate"}),
    "a low battery": ("car", {"battery": 6.2}, {"battery"}),
    "paler tape": ("car", {"ir_gain": 0.62, "ir_offset": 0.05}, {"ir_gain"}),
    "a darker floor": ("car", {"ir_offset": 0.47}, {"ir_offset"}),
    "a wrong zero": ("pendulum", {"angle_bias": 0.12}, {"angle_bias"}),
    "more friction": ("pendulum", {"friction_scale": 8}, FRICTIONS),
    "lost steps": ("pendulum", {"mishap": losing_steps()}, {"lost_steps"}),
    "a later arm": ("pendulum", {"delay": 0.06}, {"delay"}),
}
# CI has one rig of each kind, and a study has more.
COUNTS = [1, pytest.param(6, marks=pytest.mark.study)]


def findings_on(rig, count, **planted):
    runs = recordings(rig, None, 12, count, count, rig.courses.default and "s_curves", **planted)
    return [compare(run, rig.params()).findings for run in runs]


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("fault", FAULTS)
def test_the_first_finding_names_the_fault(request, fault, count):
    name, planted, causes = FAULTS[fault]
    found = findings_on(request.getfixturevalue(name), count, **planted)
    firsts = [findings[0].cause if findings else None for findings in found]
    assert set(firsts) <= causes, found
    for first, *_ in found:
        assert first.evidence and first.command.startswith("sim2real ")


@pytest.mark.parametrize("count", [1, pytest.param(16, marks=pytest.mark.study)])
@pytest.mark.parametrize("name", ["car", "pendulum"])
def test_nothing_is_found_on_a_sound_rig(request, name, count):
    assert findings_on(request.getfixturevalue(name), count) == [[]] * count


@pytest.mark.parametrize("every", [300, 15])
def test_readings_that_a_watching_computer_missed_are_not_blamed_on_the_board(pendulum, every):
    strict = dict.fromkeys(("step_jitter", "tick_lateness", "drop_rate"), 0)
    params = pendulum.params().fixing(**strict)
    (whole,) = recordings(pendulum, None, 12, 1, 1, None, **strict)
    seen = np.arange(len(whole[pendulum.topics.raw].stamps)) % every != every - 1
    series = {n: s.select(seen) for n, s in whole.series.items()}
    driven = replace(whole, series=series)
    assert {f.cause for f in compare(driven, params).findings} & {"drop_rate", "tick_lateness"}

    on_board = Event("bridge", "policy", whole.details("policy") | {"on_board": "0A1B2C3D"})
    watched = replace(driven, events=[on_board])
    assert compare(watched, params).findings == []
    scenario = fitting_of(pendulum).as_recorded(watched, params, None)[1]
    rate = whole.details("policy")["settings"]["rate"]
    assert scenario.like.ticks == pytest.approx(1 / rate, abs=0.002)


def test_a_knock_is_not_taken_for_lost_steps(pendulum):
    (findings,) = findings_on(pendulum, 1, mishap=knocked("pendulum", 4.0))
    assert {each.cause for each in findings} == {"unexplained"}


def test_a_policy_is_trained_for_the_slopes_that_its_random_tilt_gave(pendulum):
    (run,) = recordings(pendulum, None, 12, 1, 1, None, tilt_x=0.07)
    found = compare(
        run, pendulum.params(overrides=["tilt_x=0.05:0.08"]), trained_on=pendulum.params()
    )
    one_degree = pytest.approx((-0.01745, 0.01745), abs=1e-4)
    assert found.conditions["tilt_x"].range == one_degree
    assert [each.cause for each in found.findings] == ["tilt_x"]
