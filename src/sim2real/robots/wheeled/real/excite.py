"""The experiment `excite` of a wheeled robot: lively driving, inside a stated space."""

import math
import re
from typing import Any

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.data.bags.recording import Recording
from sim2real.deploy.drivers.experiment import Experiment, Script
from sim2real.rig.declaration import Rig
from sim2real.rig.topics import ARMED, BOARD_TIME
from sim2real.robots.wheeled.real.odometer import Odometer
from sim2real.robots.wheeled.real.pilot import Pilot

AT_REST = 1.5  # s, for the gyro's bias and the sensors' noise
SMALLEST = 6  # the least width of a space, in the robot's reach from its base


class Excite(Experiment):
    """Drives random arcs, ahead and in reverse, as fast as it can still stop inside its space."""

    placement = (
        "Put the robot in the middle of its space, on clear and level floor. It sees no obstacles, "
        "and will drive ahead and in reverse for over a minute. Stay ready to stop it."
    )
    question = "How wide is the clear floor that it may use, in metres?"

    def __init__(self, rig: Rig, params: Params, argument: str | None = None) -> None:
        super().__init__(rig, params, argument)
        wheel = params["wheel_radius"]
        self._size = math.hypot(params["wheelbase"] + wheel, params["track"] / 2 + wheel)
        self._width = _width_of(argument)
        if self._width < (least := SMALLEST * self._size):
            raise UserError(
                f"this robot needs a space at least {math.ceil(10 * least) / 10:g} m wide, not "
                f"{self._width:g} m"
            )

    def script(self) -> Script:
        resting = dict.fromkeys(self.rig.commands, 0.0)
        at_rest = [(yield {})]
        for _ in self.ticks(AT_REST):
            at_rest.append((yield resting))
        room = self._width / 2 - self._size
        odometer = Odometer(self.params, at_rest)
        pilot = Pilot(self.params, odometer, resting, room, self._size, self.settings.rate)
        yield from pilot.check()
        yield from pilot.tour()

    def analyse(self, recording: Recording) -> dict[str, Any]:
        raw = recording[self.rig.topics.raw].signals
        rows = np.flatnonzero(raw[ARMED] > 0)
        readings = [{name: float(values[row]) for name, values in raw.items()} for row in rows]
        resting = len(self.ticks(AT_REST)) + 1
        odometer, motions = Odometer(self.params, readings[:resting]), []
        for reading in (each for each in readings[resting:] if not odometer.is_lost(each)):
            motions.append((odometer.update(reading, 0).place, *odometer.motion))
        furthest, fastest, fastest_turn = np.abs(motions).max(axis=0).tolist()
        seconds = readings[-1][BOARD_TIME] - readings[0][BOARD_TIME]
        return {
            "seconds": seconds,
            "rate": (len(readings) - 1) / seconds,
            "furthest": furthest,
            "fastest": fastest,
            "fastest_turn": fastest_turn,
            "predicted": {"rate": self.settings.rate},
        }


def _width_of(space: str | None) -> float:
    """The narrower side of `2` or `2x3`, in m."""
    number = r"(\d+\.?\d*|\.\d+) ?m?"
    if not (
        match := re.fullmatch(rf"{number}(?: ?[x×] ?{number})?", (space or "").strip().lower())
    ):
        raise UserError(
            "excite needs the size of the clear floor around the robot, in metres, as in space:=2 "
            "or space:=2x3" + (f", not {space!r}" if space else "")
        )
    return min(float(side) for side in match.groups() if side)
