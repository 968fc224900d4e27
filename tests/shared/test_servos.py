"""LeRobot's calibration file gives the angles that LeRobot does."""

import json
import math

import pytest

from sim2real import UserError
from sim2real.core.servos import read_calibration

ELBOW = {"id": 3, "drive_mode": 0, "homing_offset": -1021, "range_min": 900, "range_max": 3100}


def read(folder, **changes):
    (folder / "arm.json").write_text(json.dumps({"elbow_flex": ELBOW | changes}))
    return read_calibration(folder / "arm.json")["elbow_flex"]


def test_counts_are_angles_from_the_middle_of_the_range(tmp_path):
    servo = read(tmp_path)
    assert math.degrees(servo.angle(3100)) == pytest.approx(1100 * 360 / 4095)
    assert all(servo.counts(servo.angle(counts)) == counts for counts in range(900, 3101))
    assert (servo.counts(-4), servo.counts(4)) == (900, 3100)


def test_a_joint_that_was_never_moved_is_refused_by_name(tmp_path):
    with pytest.raises(UserError, match=r"elbow_flex.*calibrate this joint again"):
        read(tmp_path, range_min=2047, range_max=2047)
