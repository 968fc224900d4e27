"""Lets `drive` and `cmd_vel` move a wheeled robot that has no policy, by feed-forward alone."""

import math
from functools import partial
from typing import Any

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Sample, sample_at
from sim2real.rig.mobile import Mobile
from sim2real.robots.wheeled import steady
from sim2real.robots.wheeled.kinds import Kind


def mobile(kind: Kind) -> Mobile:
    return Mobile(partial(_command_for, kind), partial(_motion_of, kind))


def _command_for(kind: Kind, motion: Sample, readings: Sample, params: Params, _: Any) -> Sample:
    """A motion that needs more than full power is slowed down, along the same path."""
    can, speed, yaw_rate = steady.limits(kind, params), motion["speed"], motion["yaw_rate"]
    effort = abs(speed) / can.speed + (kind != "ackermann") * abs(yaw_rate) / can.yaw_rate
    speeds, yaw_rates = np.array([[speed], [yaw_rate]]) / max(effort, 1)
    return sample_at(steady.commands_for(kind, speeds, yaw_rates, params))


def _motion_of(kind: Kind, command: Sample, readings: Sample, params: Params) -> Sample:
    """Roughly: in proportion to the command beyond its dead zone."""
    can, dead_zone = steady.limits(kind, params), params["dead_zone"]

    def share(name: str) -> float:
        beyond = max(abs(command[name]) - dead_zone, 0)
        return math.copysign(beyond, command[name]) / (1 - dead_zone)

    if kind == "ackermann":
        speed = share("throttle") * can.speed
        return {"speed": speed, "yaw_rate": speed * command["steering"] * can.curvature}
    left, right = share("left"), share("right")
    return {"speed": can.speed * (left + right) / 2, "yaw_rate": can.yaw_rate * (right - left) / 2}
