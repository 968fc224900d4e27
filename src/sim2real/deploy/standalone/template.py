"""The parts of an exported controller that are the same for every rig."""

from string import Template

CONTROLLER = Template('''\
"""A controller for the $rig, written by `sim2real export`. It needs only numpy.

    controller = Controller()
    while True:  # $rate times a second, which is controller.rate
        commands = controller.step(readings)  # both are dicts of floats, by the names below

Readings, as the sensors give them, before any calibration. Others are ignored.
$readings

Commands
$commands

Stops. While one is in force, `step` returns the safe commands, `controller.stopped` is its name
and `controller.why` explains it.
$stops

Call `controller.reset()` before each run. This file acts only when it is called, so the motors
need a watchdog of their own that stops them if your loop hangs.

The policy: $made_from
The calibration and limits are those of the params that it was exported with. To change them,
export it again: much here was worked out from them.
"""

from __future__ import annotations

import logging
import math
from typing import NamedTuple

import numpy as np

$tables


class Controller:
    """The policy with its calibration, limits and stops, for one robot.

    Attributes:
        rate: How many times a second `step` must be called.
        readings: The unit of each reading that `step` needs, by its name.
        commands: The unit of each command, by its name.
        stopped: The name of the stop that is in force, or None.
        why: A sentence on that stop, or None.
        disarmed: Whether that stop lasts until `reset`.
        observation, action: The network's last input and output, as arrays.
    """

    rate = RATE
    readings = READINGS
    commands = COMMANDS

    def __init__(self):
        self.reset()

    def reset(self):
        """Start a new run: forget the past, and lift any stop."""
        self.stopped = self.why = self.observation = self.action = None
        self.disarmed = False
        self._state = initial_state()
        self._steps = 0
        self._newest_time = None
        self._steps_since_newest = 0

    def step(self, readings):
        """From the sensors' readings to the commands to send. Both are dicts of floats.

        Give NaN for a sensor that has nothing to report. That stops the robot, unless its policy
        was made to do without that sensor.
        """
        return self._step(readings, READINGS, calibrate)

    def act(self, readings):
        """As `step`, for readings that are already calibrated, named as in CALIBRATED.

        sim2real calls this when the file is given as a policy.
        """
        return self._step(readings, CALIBRATED, dict)

    def _step(self, given, names, to_readings):
        if self.disarmed:
            return self._safe_commands()
        time = as_float(given.get("time", given.get("board_time", self._steps / RATE)))
        self._steps += 1
        numbers = {name: as_float(given.get(name)) for name in names}
        numbers["time"] = time if time is not None and math.isfinite(time) else None
        missing = [name for name, number in numbers.items() if number is None]
        if missing:
            return self._stop("missing", "there is no number for " + ", ".join(missing), True)
        numbers["board_time"] = time
        age = self._age(time)
        if age > STALE_AFTER:
            return self._stop("stale_sensors", "the readings are stale", age > DISARM_AFTER)

        state = self._state
        try:
            with np.errstate(all="ignore"):  # what is not finite ends in the `invalid` stop
                readings = to_readings({name: np.array([each]) for name, each in numbers.items()})
                observation = observe(readings, state)
                action = network(observation, state)
                requested = to_commands(action, readings, state)
                commands = make_safe(readings, requested, state)
        except (ArithmeticError, LookupError, ValueError) as error:
            return self._stop("invalid", f"no command could be worked out: {error!r}", True)
        self.observation, self.action = observation[0], action[0]
        stop = STOPS[int(state["safety.holding"][0])]
        self._note(*stop or (None, None, False))
        return finite(commands)

    def _age(self, time):
        """The seconds for which there was no new reading, by the readings' own clock."""
        if self._newest_time is not None and time <= self._newest_time:
            self._steps_since_newest += 1
            return self._steps_since_newest / RATE
        gap = 0.0 if self._newest_time is None else time - self._newest_time
        self._newest_time, self._steps_since_newest = time, 0
        return gap

    def _stop(self, name, why, disarms):
        self._note(name, why, disarms)
        return self._safe_commands()

    def _note(self, name, why, disarms):
        self.stopped, self.why, self.disarmed = name, why, disarms
        if disarms:
            logging.getLogger(__name__).warning("stopped until reset(): %s", why)

    def _safe_commands(self):
        state = self._state
        commands = {name: state["safety.safe." + name].copy() for name in COMMANDS}
        for name, step in SETTLING.items():
            last = state["safety.last." + name]
            commands[name] = np.clip(commands[name], last - step, last + step)
        for name in COMMANDS:  # the next move starts from here
            state["safety.last." + name] = commands[name]
        return finite(commands)


def finite(commands):
    """A servo that has never been read is left out, as there is no place to hold it at."""
    return {name: float(commands[name][0]) for name in COMMANDS if np.isfinite(commands[name][0])}


def as_float(value):
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


# The control step, traced from the rig's own functions. They were written for many robots at
# once, so every array has a first axis of length 1. `state` is all that lasts from step to step.


def calibrate(raw):
    """From the sensors' readings to those that the rest of the step works with."""
$calibrate


def observe(readings, state):
    """What the network sees: the last $frames frame(s), oldest first, then what is remembered."""
$observe


def network(observation, state):
    """The trained network. Its actions are within -1 and 1, or NaN if a sum overflowed."""
$network


def to_commands(action, readings, state):
    """The commands that the action asks for."""
$to_commands


def make_safe(readings, requested, state):
    """Applies the limits, the guard and the stops. "safety.holding" is an index into STOPS."""
$make_safe


def initial_state():
$initial_state

$helpers
# The policy's settings. Only sim2real reads them, when it runs this file.
$settings


# The constants and the network's weights.


def table(shape, kind, numbers):
    return np.array(numbers.split(), float).astype(kind).reshape(shape)


$constants
''')
