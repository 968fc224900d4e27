from contextlib import ExitStack

import pytest

from support.servo_owner import PRODUCTS, Owner, make_arm


@pytest.fixture(scope="session")
def servo_arms(tmp_path_factory):
    return {family: make_arm(tmp_path_factory.mktemp(family), family) for family in PRODUCTS}


@pytest.fixture
def owner(cli, servo_arms, tmp_path, monkeypatch):
    """Whatever a test has this owner do, no servo's EEPROM may be written."""
    monkeypatch.setenv("HF_LEROBOT_CALIBRATION", str(tmp_path / "lerobot"))
    with ExitStack() as cleanup:
        yield (owner := Owner(cli, dict(servo_arms), tmp_path / "lerobot", cleanup))
    assert owner.bus.eeprom_writes() == []
