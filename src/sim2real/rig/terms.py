"""The entries of a rig's declaration: its sensors, commands, goals, timing, stops and scores."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.rig.belief import Belief
from sim2real.rig.world import Quantity, World, evaluate

During = Literal["end", "mean", "share", "rms", "std", "max"]
Across = Literal["mean", "median", "max"]


@dataclass(frozen=True)
class Sensor:
    """One raw reading: the source as it was `lag` ago, rounded to `step`, plus bias and noise.

    Attributes:
        source: `JOINT.position`, `JOINT.velocity`, the name of a sensor in the model (with `.x`,
            `.y` or `.z` for one axis), or a function of the world.
        noise: A standard deviation, drawn afresh for each reading.
        over: If not 0, the reading is the change over this many seconds, divided by them.
        period: If not 0, it is sampled only this often (s), and holds its reading in between.
    """

    source: str | Callable[[World], Array]
    unit: str
    lag: Quantity = 0.0
    step: Quantity = 0.0
    bias: Quantity = 0.0
    noise: Quantity = 0.0
    over: float = 0.0
    period: Quantity = 0.0

    @property
    def is_of_a_joint(self) -> bool:
        """Whether it reads a joint's state, which every physics step leaves up to date."""
        return isinstance(self.source, str) and self.source.endswith((".position", ".velocity"))

    def rate(self, over: float, noise: Quantity = 0.0) -> "Sensor":
        """The speed that firmware works out from two of this sensor's readings."""
        return replace(self, unit=f"{self.unit}/s", bias=0.0, noise=noise, over=over)


@dataclass(frozen=True)
class Command:
    """One number that the rig is sent.

    Attributes:
        actuator: The model's actuator whose control it is; None if a `Part` acts on it.
        limit: The largest size that is ever sent, or the lowest and the highest value.
        safe: What stops the rig: a number, or the name of a reading to hold it at.
        slew: The most that it may change in a second. A run starts from the safe command.
        default: Its value if a hand-written controller or another node leaves it out.
        delay: Seconds more than the rig's `Timing` gives every command.
        blend: Whether a physics step in which it changes gets its mean. A mode must not.
    """

    actuator: str | None
    unit: str
    limit: float | tuple[float, float] = math.inf
    safe: float | str = 0.0
    slew: float = math.inf
    default: float | None = None
    delay: Quantity = 0.0
    blend: bool = True

    @property
    def range(self) -> tuple[float, float]:
        if isinstance(self.limit, Sequence):
            return self.limit[0], self.limit[1]
        return -self.limit, self.limit


@dataclass(frozen=True)
class Goal:
    """One number that a task asks of the robot, such as a joint's target or a speed.

    A controller finds it among its readings, and a bag records it, but no sensor measures it and
    no log need hold it. In simulation the task sets `world.goals[name]`. On the real robot it is
    whatever was last asked for since the robot was armed.

    Two kinds of name have a meaning. `NAME.x` and `NAME.y`, with or without `NAME.z`, are a point
    in the model's world frame, which can be dragged on the live page. `asked.forward`,
    `asked.left` and `asked.turn` are a velocity, which returns to rest unless it is repeated.

    Attributes:
        rest: Its value on the real robot until something is asked for, which must mean "stay as
            you are". It is a number, the name of a raw reading, or a function of the calibrated
            readings and the params. It is taken at arming.
        limit: The lowest and the highest value that can be asked of the real robot, or a function
            of the params that gives them.
    """

    unit: str
    rest: float | str | Callable[[Signals, Params], Array] = 0.0
    limit: tuple[float, float] | Callable[[Params], tuple[float, float]] = (-math.inf, math.inf)

    def range(self, params: Params) -> tuple[float, float]:
        low, high = self.limit(params) if callable(self.limit) else self.limit
        return float(low), float(high)


@dataclass(frozen=True)
class Timing:
    """When readings are taken, and when their commands take effect. Times are in seconds.

    A command takes effect `staleness` after its reading, plus the longer of `delay` and
    `delay_ticks`.

    Attributes:
        delay_jitter: The standard deviation of each command's delay.
        delay_step: If not 0, closed-loop delays are rounded to this.
        drops: The chance that a command is lost, which leaves the last one in force.
        busy: How long the link is busy after a write. Only the newest command waits.
        stall_rate, stall_time: How often a second the link stalls, and for how long at most.
        watchdog: The silence after which the rig's own firmware stops it.
        tick_jitter: The share by which each tick may be longer or shorter.
        tick_lateness: The standard deviation of a reading's time about its schedule.
        missed_ticks: The chance that a reading is skipped.
    """

    delay: Quantity = 0.0
    delay_jitter: Quantity = 0.0
    delay_ticks: Quantity = 0.0
    delay_step: float = 0.0
    staleness: Quantity = 0.0
    drops: Quantity = 0.0
    busy: Quantity = 0.0
    stall_rate: Quantity = 0.0
    stall_time: Quantity = 0.0
    watchdog: float = math.inf
    tick_jitter: Quantity = 0.0
    tick_lateness: Quantity = 0.0
    missed_ticks: Quantity = 0.0

    def usual_delay(self, values: Signals, tick: Array | float) -> Array:
        """Seconds from a reading to the effect of its command, without jitter."""
        delay = evaluate(self.delay, values)  # which a fit may try below 0
        if self.delay_ticks:
            delay = np.maximum(delay, evaluate(self.delay_ticks, values) * tick)
        return evaluate(self.staleness, values) + delay


@dataclass(frozen=True)
class Stop:
    """A reason to send the safe command, in training and on the real rig alike.

    Attributes:
        why: For the user: what happened, and what to do.
        disarms: Whether it holds until the rig is armed again, or only while `when` is true.
        in_experiments: Whether it also applies while an experiment runs in the policy's place.
    """

    when: Callable[[Belief], Array]
    why: str
    disarms: bool = True
    in_experiments: bool = True


@dataclass(frozen=True)
class Score:
    """A figure that `eval` reports.

    Attributes:
        value: Its value at one tick. Ticks at which it is NaN are left out.
        during: How an episode's ticks make one number. `share` is the mean over the episode's
            full length, so the time after a failure counts as 0.
        across: How the episodes make one number. A mean comes with a 95% interval.
        good: The lowest and the highest value that a good policy has.
        unit: Shown beside it, such as "s". A share or a flag has none.
        phrase: How a verdict leads up to it, such as "it reached its target in". By default, its
            name.
        from_readings: Whether the raw readings show all of the state that it depends on. If it
            is the main score, a real run is then scored from its bag, and the owner is not asked.
    """

    value: Callable[[World], Array]
    during: During = "end"
    across: Across = "mean"
    good: tuple[float, float] | None = None
    unit: str = ""
    phrase: str = ""
    from_readings: bool = False

    def __post_init__(self) -> None:
        for word, kinds in (self.during, During), (self.across, Across):
            if fault := unknown_name([word], get_args(kinds), "way to score"):
                raise UserError(fault)


@dataclass(frozen=True)
class Courses:
    """Named layouts of a task's scene. A policy is scored on them, and training never sees them.

    Attributes:
        names: The default first.
        word: What the rig's users call one. It is the launch argument and the key in files.
        read: For a task whose controller is told its course. It takes a name or a file, and gives
            `belief.course` for one world.
    """

    names: tuple[str, ...] = ()
    word: str = "course"
    read: Callable[[str], Signals] | None = None

    @property
    def default(self) -> str | None:
        return next(iter(self.names), None)
