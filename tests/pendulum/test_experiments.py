import pytest


@pytest.mark.slow
def test_measure_recovers_a_planted_period_and_delay(cli, pendulum, tmp_path):
    pendulum.params().fixing(com=0.06, delay=0.022, arm_gain=1.15).save(tmp_path / "p.yaml")
    words = "port:=sim", "pace:=0", f"params:={tmp_path}/p.yaml", "--out"
    swing = cli("measure", "pendulum", "swing", *words, tmp_path / "swing")
    assert swing["period"] == pytest.approx(0.5292, rel=0.003)
    assert swing["coulomb_friction"] == pytest.approx(2.93e-5, rel=0.3)
    delay = cli("measure", "pendulum", "delay", *words, tmp_path / "delay")
    assert delay["delay"] == pytest.approx(0.024, abs=0.001)  # with 2 ms of staleness
    assert delay["arm_gain"] == pytest.approx(1.15, rel=0.02)
