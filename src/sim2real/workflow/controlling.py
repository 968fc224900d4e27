"""`sim2real.load_controller` and `sim2real.export_controller`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real

import numpy as np

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.loading import SHIPPED
from sim2real.control.policy import Policy
from sim2real.control.safety import Safety
from sim2real.core.errors import UserError, notify
from sim2real.core.files import write_atomically
from sim2real.core.identity import refusing_other_robots
from sim2real.core.outputs import reserve
from sim2real.core.params import Params
from sim2real.core.signals import Sample, Signals, batch_of_one, sample_at
from sim2real.deploy.standalone.export import Exported, standalone_controller
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import find_rig
from sim2real.rig.specs.task import TaskSpec
from sim2real.rig.topics import BOARD_TIME
from sim2real.workflow import arguments
from sim2real.workflow.arguments import Overrides, ParamsLike, PathLike, RigLike, public

SLOW = 0.25  # of a tick, beyond which a slower computer would not keep up


class PolicyController:
    """The whole control step for one robot: raw readings in, safe commands out.

    It has no clock and no link. Your loop must call `step` at `rate`, and must stop the motors
    itself if readings stop coming or anything raises.

    Attributes:
        rate: How often to call `step`, in Hz.
        sensors: The unit of each raw reading, and of each of the task's goals, by name.
        commands: The unit of each command, by name.
    """

    def __init__(self, rig: TaskSpec, policy: Policy, params: Params) -> None:
        self._rig, self._policy, self._params = rig, policy, params
        self._adapter = PolicyAdapter(rig, params, policy.settings)
        self._safety = Safety(rig, params, policy.settings)
        self.rate: float = policy.settings.rate
        sensors = {name: each.unit for name, each in rig.all_sensors.items() if name != BOARD_TIME}
        self.sensors = {"time": "s", **sensors}
        blank = batch_of_one(dict.fromkeys(rig.all_sensors, 0))
        self._calibrated = list(rig.readings(blank, params))
        self.commands = {name: command.unit for name, command in rig.commands.items()}

    def step(self, raw: Mapping[str, float]) -> Sample:
        """Take one control step.

        Args:
            raw: A number for each of `sensors`, as the robot gives it.

        Returns:
            Each of `commands`, within its limits. While a stop holds, they are the safe ones.
        """
        clock = {BOARD_TIME: raw["time"]} if "time" in raw else {}
        with _needing(list(self.sensors)):
            readings = self._rig.readings(_batch({**clock, **raw}), self._params)
        return self._command(readings)

    def act(self, readings: Mapping[str, float]) -> Sample:
        """The same as `step`, for readings that are calibrated already.

        Args:
            readings: What the `act` of a controller's .py file is given.
        """
        with _needing(self._calibrated):
            return self._command(_batch(readings))

    def reset(self) -> None:
        """Forget the run so far, and lift any stop. Call it before each new run."""
        self._policy.reset()
        self._adapter.reset()
        self._safety.reset()

    @property
    def stopped(self) -> str | None:
        """The name of the stop that holds, or None. One that disarms holds until `reset`."""
        return reason.word if (reason := self._safety.reason()) else None

    @property
    def why(self) -> str | None:
        """The reason for that stop, in words."""
        return reason.why if (reason := self._safety.reason()) else None

    def _command(self, readings: Signals) -> Sample:
        observation = self._adapter.observe(readings)
        requested = self._policy.request(self._adapter, observation)
        return sample_at(self._safety.filter(readings, requested))

    def __repr__(self) -> str:
        ins, outs = ", ".join(self.sensors), ", ".join(self.commands)
        return f"<controller of the {self._rig.name} at {self.rate:g} Hz: {ins} -> {outs}>"


def _batch(readings: Mapping[str, float]) -> Signals:
    for name, value in readings.items():
        if not isinstance(value, Real | np.bool_):
            raise UserError(f"the reading {name!r} is {value!r}, which is not a number")
    return batch_of_one(readings)


@contextmanager
def _needing(names: list[str]) -> Iterator[None]:
    """Names a missing reading. One that the rig never looks at may be left out."""
    try:
        yield
    except KeyError as error:
        if (name := "time" if error.args[0] == BOARD_TIME else error.args[0]) not in names:
            raise
        raise UserError(f"the reading {name!r} is missing; give {', '.join(names)}") from None


def following(rig: Rig, course: PathLike | None) -> Rig:
    """The rig on the user's course. If it needs one and is given none, this says which it takes."""
    if rig.courses.read and not course:
        notify(f"no course was given, so the controller follows `{rig.courses.default}`")
    return rig.on_course(str(course) if course else None)


@public()
@refusing_other_robots()  # it is for a real robot
def load_controller(
    rig: RigLike,
    policy: PathLike = SHIPPED,
    *,
    params: ParamsLike = None,
    course: PathLike | None = None,
) -> PolicyController:
    """Load a policy to run in a loop of your own, with the rig's calibration, limits and stops.

    Args:
        rig: A `Rig`, the name of one, or its folder.
        policy: A policy file, a controller's .py file, the name of one of the rig's own, or
            "shipped".
        params: `Params` or a file, for the calibration. By default, those that the policy was
            trained on.
        course: For the task `path`, the file or the name of the course to follow.

    Returns:
        A controller, whose `step(readings)` gives the commands to send.
    """
    rig = following(find_rig(rig), course)
    [loaded_policy], loaded = arguments.policies_and_params(rig, [policy], params)
    return PolicyController(rig, loaded_policy, loaded)


@public()
@refusing_other_robots()  # it is for a real robot
def export_controller(
    rig: RigLike,
    policy: PathLike = SHIPPED,
    *,
    out: PathLike,
    params: ParamsLike = None,
    overrides: Overrides = (),
    course: PathLike | None = None,
    force: bool = False,
) -> Exported:
    """Write a policy, with the rig's calibration, limits and stops, as a numpy-only file.

    Args:
        rig: A `Rig`, the name of one, or its folder.
        policy: A policy file, the name of one of the rig's own, or "shipped".
        out: The .py file to write.
        params: `Params` or a file, for the calibration and the limits. By default, those that the
            policy was trained on.
        overrides: Changes to those params, by name.
        course: For the task `path`, the file or the name of the course. It is written into `out`.
        force: Whether `out` may be replaced.
    """
    if (path := arguments.as_path(out, "out")).suffix != ".py":
        raise UserError(f"a policy is exported as Python, so name a .py file, not {path}")
    reserve(path, force=force)
    rig = following(find_rig(rig), course)
    [loaded_policy], loaded = arguments.policies_and_params(rig, [policy], params, overrides)
    exported = standalone_controller(rig, loaded_policy, loaded)
    write_atomically(path, exported.source)
    if exported.step_seconds * exported.rate > SLOW:
        notify(
            f"a step took up to {1000 * exported.step_seconds:.0f} ms here, and has "
            f"{1000 / exported.rate:.0f} ms. Time it on the robot's computer before you rely on it"
        )
    return exported
