"""What `doctor` concludes from a small move, made through the compiled firmware."""

import numpy as np
import pytest

from sim2real import UserError, read_recording
from sim2real.deploy.drivers.hardware import make_experiment
from support.lockstep import record
from support.pendulums import Cable, arm, connected, emulated


@pytest.fixture
def check(pendulum, tmp_path, monkeypatch):
    """Runs the check with the shipped params. `pauses` delay readings, and some are `lost`."""

    def run(variant=None, wiring=(), pauses=(), powered=True, lost=(), **truth):
        bench = emulated(pendulum, variant, **truth)
        if not powered:
            bench.plant.advance = lambda command, seconds: None
        cable, pauses = Cable(bench, monkeypatch), iter(pauses)
        driver = arm(connected(pendulum, wiring=wiring))
        read = driver.read
        driver.read = lambda: cable.sleep(next(pauses, 0)) or read()
        bag = read_recording(
            record(pendulum, driver, pendulum.params(), tmp_path / "bag", "wiring")
        )
        assert bench.result()["outcome"] == "running"
        raw = bag[pendulum.topics.raw]
        kept = np.delete(np.arange(len(raw.stamps)), list(lost))
        bag.series[pendulum.topics.raw.name] = raw.select(kept)
        return make_experiment(pendulum, "wiring", pendulum.params()).analyse(bag)

    return run


@pytest.mark.parametrize(
    ("steps", "variant"), [(6400, None), (1600, "steps1600"), (1600, None), (6400, "steps3200")]
)
def test_a_wrong_microstep_setting_is_found(check, steps, variant):
    found = check(variant, steps_per_turn=steps)
    assert not found["faults"]
    if str(steps) in (variant or "6400"):
        assert not found["problems"] and found["response"] == pytest.approx(1, abs=0.1)
    else:
        assert f"--variant steps{steps}" in found["problems"][0]


def test_no_variant_is_advised_that_does_not_exist(check):
    [problem] = check(steps_per_turn=12800)["problems"]
    assert "jumpers to 6400" in problem and "--variant" not in problem


@pytest.mark.parametrize("faults", [["reverse_encoder"], ["negate_state"]], ids=str)
@pytest.mark.parametrize("delay", [0, 0.04])
def test_a_reversed_sign_is_found(check, faults, delay):
    found = check(wiring=faults, delay=delay)  # a correction that is not needed is that fault
    assert list(found["faults"]) == faults and not found["problems"]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(6))
def test_a_slow_and_busy_host_gets_the_same_cure(check, seed):
    rng = np.random.default_rng(seed)
    pauses = rng.uniform(0.02, 0.08, 200) * (rng.random(200) < 0.3)
    found = check(pauses=pauses, steps_per_turn=1600, delay=0.008 * seed)
    assert not found["faults"] and "--variant steps1600" in found["problems"][0]


@pytest.mark.parametrize(
    "build", [{"com": 0.03}, {"com": 0.12}, {"com": 0.25, "inertia": 3e-4}, {"friction_scale": 3}]
)
def test_another_pendulum_is_no_microstep_fault(check, build):
    found = check(**build)
    assert not found["faults"] and not found["problems"]


def test_a_longer_arm_is_no_microstep_fault(check):
    [problem] = check(arm_length=0.095)["problems"]
    assert "arm_length" in problem and "jumpers" not in problem


def test_a_motor_with_no_power_is_found(check):
    assert "did not swing" in check(powered=False)["problems"][0]


@pytest.mark.parametrize("lost", [range(8, 18), range(40, 88)], ids=["a gap", "cut short"])
def test_part_of_a_check_gives_no_conclusion(check, lost):
    with pytest.raises(UserError, match="repeat"):
        check(lost=lost)
