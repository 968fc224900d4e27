"""Fake Feetech and Dynamixel buses on a pseudo-terminal: stock MuJoCo, and nothing of sim2real's.

    with FakeBus(xml_or_file, STS3215) as bus:
        calibration = bus.calibrate_as_lerobot(folder / "arm.json")
        ...  # a driver opens bus.port
        assert bus.eeprom_writes() == [] and bus.largest_jump() < 0.02

They follow the makers' manuals and SDKs, and LeRobot's motors/. Where those are silent or
disagree, the fakes do what is harder on a driver, and a comment says so.
"""

from support.servos.bus import SPOILS, FakeBus
from support.servos.dynamixel import XL330, XL430, XM430
from support.servos.feetech import STS3215, STS3215_AT_5V

__all__ = ["SPOILS", "STS3215", "STS3215_AT_5V", "XL330", "XL430", "XM430", "FakeBus"]
