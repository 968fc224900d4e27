"""Finds the times when a robot was carried, pushed or lifted, from its log alone."""

import numpy as np
import scipy

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.identify.run import RATE, Run, true_spans
from sim2real.robots.wheeled.kinds import WHEELS, noise_of

AVERAGED = 0.3  # s over which speeds are averaged
STOPPING = 0.7  # s after the last command, by which a robot has stopped gaining speed
MOVING = 0.05  # m/s, and more if the sensors are noisy
ARM = 0.3  # m, at which a turn counts as a speed
IDLE = 0.01  # a command that drives nothing
UNLIKE = 5  # times: how much faster than its wheels a carried robot moves, or the reverse
SHORTEST, MARGIN = 0.4, 0.6  # s that it must last, and that are left out on either side
MOST_UNLIKE = 0.5  # of the motion. If more disagrees, a sensor is wrong, and the fit will say so.


def carried(run: Run, params: Params) -> Array:
    """True where the robot gains speed with no command, or its wheels and body disagree."""
    tick, half_track = np.median(np.diff(run.seconds)), params["track"] / 2

    def speed(signal: Array) -> Array:
        size = max(round(AVERAGED / tick), 1)
        return np.abs(scipy.ndimage.uniform_filter1d(np.nan_to_num(signal), size, mode="nearest"))

    def is_lasting(flags: Array) -> Array:
        return scipy.ndimage.binary_opening(flags, np.ones(max(round(SHORTEST / tick), 1)))

    gyro = run.state("yaw_rate") - params["gyro.bias"]
    travel = np.hypot(speed(run["x" + RATE]), speed(run["y" + RATE]))
    turning = np.maximum(speed(run["yaw" + RATE]), speed(gyro))
    wheels = params["wheel_radius"] * np.max([speed(run.state(name)) for name in WHEELS], axis=0)
    wheels = np.maximum(wheels, speed(run.state("speed")))
    moving = MOVING + 3 * run.has("x") * params[noise_of("x")] / AVERAGED

    assert run.commands is not None
    motors = [np.nan_to_num(each) for name, each in run.commands.items() if name != "steering"]
    motion = np.maximum(travel + ARM * turning, wheels)
    is_carried = np.zeros(len(run.seconds), bool)
    for start, end in true_spans(np.abs(motors).max(axis=0) < IDLE):
        # The robot may be coasting. Averaging also shows the next command's motion early.
        rows = np.arange(start + round(STOPPING / tick), end - round(AVERAGED / tick))
        is_carried[rows] = motion[rows] > np.minimum.accumulate(motion[rows]) + moving
    is_carried = is_lasting(is_carried)

    is_unlike = travel > UNLIKE * wheels + moving
    if all(map(run.has, WHEELS)):  # a mean speed would not show a turn on the spot
        is_unlike |= turning > UNLIKE * wheels / half_track + moving / ARM
    if run.has("x"):
        is_lifted = wheels > UNLIKE * (travel + half_track * turning) + moving
        is_unlike |= is_lifted & run.logged(["x"])
    is_unlike = is_lasting(is_unlike & run.logged(["speed", *WHEELS]))
    if is_unlike.sum() < MOST_UNLIKE * (motion > moving).sum():
        is_carried |= is_unlike
    return scipy.ndimage.binary_dilation(is_carried, np.ones(2 * round(MARGIN / tick) + 1))
