"""The true state of a batch of simulated rigs. A controller sees only a `Belief`."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property, partial
from typing import Any, Generic, TypeVar

import mujoco
import numpy as np
from mujoco.batch import Batch

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.rig import contacts
from sim2real.rig.bodies import Frame, Kinematics
from sim2real.rig.curriculum import Curriculum
from sim2real.rig.memory import Memory
from sim2real.rig.mjcf import AXES, field_view
from sim2real.rig.scenario import Scenario
from sim2real.rig.settings import Settings

S = TypeVar("S", bound=Settings)
P = TypeVar("P", bound="Part")
RUNNING = "running"
FEW = 256  # worlds, below which waking a second thread costs more than it saves

# A number, the name of a parameter, or a function of the parameters' values.
Quantity = float | str | Callable[[Signals], Array]


class World(Generic[S]):
    """What a rig's `reset`, rewards, failures, scores and parts are given.

    Every array has one entry a world.

    Attributes:
        values: Each world's own parameters, as drawn for its episode.
        goals: What each world's robot is asked for, by name. The task writes them in place.
        course: What each world's controller is told of its course. A task's part makes the
            arrays when it is made, and writes them in place.
        time: Seconds since each world's reset.
        command: What the actuators were last given, after the link.
        command_age: Seconds since the reading from which this command was computed, or NaN.
        timed_out: Whether the watchdog holds the actuators.
        action, previous_action: The policy's outputs. NaN where the simulator does not see them.
        outcome: `running`, or the word that the episode ended with.
        progress: The fraction of training that is done.
        memory: For the rig's own use.
        batch: MuJoCo's own object, for whatever is not here.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        params: Params,
        settings: S,
        count: int,
        scenario: Scenario,
        curriculum: Curriculum,
        goals: Iterable[str] = (),
    ) -> None:
        self.model, self.params, self.settings = model, params, settings
        self.count, self.scenario, self._curriculum = count, scenario, curriculum
        self.batch = Batch(model, count, scenario.threads or int(count < FEW))
        self.rng = np.random.default_rng(scenario.seed)
        self.values = params.nominal(count)
        self.goals = {name: np.zeros(count) for name in goals}
        self.course: Signals = {}
        self.time = np.zeros(count)
        self.command: Signals = {}
        self.command_age = np.full(count, np.nan)
        self.timed_out = np.ones(count, bool)
        self.action: Signals = {}
        self.previous_action: Signals = {}
        self.outcome = np.full(count, RUNNING, object)
        self.running, self.failed = np.ones(count, bool), np.zeros(count, bool)
        self.progress = 1.0
        self.memory = Memory(count)
        self.parts: dict[type, Any] = {}
        # Looking a name up costs more than a physics step.
        self._view = cache(partial(_find_view, self.batch))

    def position(self, joint: str) -> Array:
        """In rad or m. Writing to it sets the state, as with `velocity`, `control` and `field`."""
        return self._view("joint", joint, "qpos")

    def velocity(self, joint: str) -> Array:
        """Of a `joint` of the model, in rad/s or m/s."""
        return self._view("joint", joint, "qvel")

    def control(self, actuator: str) -> Array:
        """MuJoCo's input to an `actuator` of the model."""
        return self._view("actuator", actuator, "ctrl")

    def field(self, path: str) -> Array:
        """A field of the model, such as `joint/elbow/damping` or `body/chassis/ipos/z`."""
        return self._view("model", path, "")

    def sensor(self, name: str) -> Array:
        """One of the model's sensors, or with `NAME.x`, `.y` or `.z` one of its axes."""
        whole, _, axis = name.rpartition(".")
        if axis in AXES:
            return self._view("sensor", whole, "data")[:, AXES[axis]]
        return self._view("sensor", name, "data")

    def body(self, name: str) -> Frame:
        """Where a body of the model is now, how it is turned, and how it moves."""
        return self._kinematics.frame("body", name)

    def site(self, name: str) -> Frame:
        """As `body`, for a site such as a fingertip."""
        return self._kinematics.frame("site", name)

    def touching(self, contact: str) -> Array:
        """Whether the pair that `contacts` declares by this name touched in the last step."""
        return self._contact(contact)[:, 0] > 0

    def contact_force(self, contact: str) -> Array:
        """The force of the pair's second on its first, in N, as world × 3 in the world's axes."""
        return -self._contact(contact)[:, 1:]

    def _contact(self, name: str) -> Array:
        try:
            return self._view("sensor", contacts.sensor_name(name), "data")
        except UserError:
            raise UserError(
                f"the task has no contact {name!r}: declare it, as in "
                f"contacts={{{name!r}: ('BODY', 'OTHER_BODY')}}"
            ) from None

    @cached_property
    def _kinematics(self) -> Kinematics:
        return Kinematics(self.batch)

    def part(self, kind: type[P]) -> P:
        """This batch's own object of a `kind` that the rig lists in its `parts`."""
        if kind not in self.parts:
            raise UserError(f"{kind.__name__} is not among the rig's parts, or comes later in them")
        return self.parts[kind]

    def value(self, quantity: Quantity) -> Array:
        """In each world. A `quantity` is a number, a parameter's name, or a function of values."""
        return evaluate(quantity, self.values)

    @property
    def difficulty(self) -> float:
        """The curriculum's level, up to 1."""
        return self._curriculum.level(self.progress, self.settings)

    @property
    def randomised(self) -> bool:
        return self.scenario.randomise and self.progress >= self._curriculum.nominal_until

    def draw(self, count: int) -> Signals:
        """`count` sets of parameters, as the scenario and the curriculum now have them."""
        if not self.randomised:
            return self.params.nominal(count)
        training = self.scenario.training
        return self._curriculum.draw(self.params, self.rng, count, self.difficulty, training)

    def end(self, where: Array, outcome: str, failed: bool) -> None:
        """End some episodes. One that is already over keeps its first outcome.

        Args:
            where: True for each world whose episode ends.
            outcome: The word for why, as `eval` reports it.
            failed: Whether that counts as a failure.
        """
        ending = where & self.running
        if ending.any():
            self.outcome[ending], self.failed[ending], self.running[ending] = outcome, failed, False


class Part:
    """A model of something that MuJoCo lacks: an actuator, a sensor, or the task's surroundings.

    The plant makes one for each batch, and calls whichever of these methods it overrides.
    Other functions of the rig reach it with `world.part(TheClass)`.
    """

    def __init__(self, world: World) -> None:
        self.world = world

    def reset(self, rows: Array) -> None:
        """New episodes start in `rows`, whose parameters have just been drawn."""

    def place(self, rows: Array) -> None:
        """The joints of `rows` have just been put in a new state."""

    def actuate(self, command: Signals, seconds: Array) -> None:
        """A physics step of `seconds` follows, which is 0 in the worlds that do not step."""

    @property
    def acts(self) -> bool:
        """Whether `actuate` has work to do. If no part's has, MuJoCo runs a whole tick at once."""
        return type(self).actuate is not Part.actuate

    def update(self, seconds: Array) -> None:
        """A tick of `seconds` is over, and the sensors are about to be read."""


def evaluate(quantity: Quantity, values: Signals) -> Array:
    """A quantity's value in each world."""
    if callable(quantity):
        return quantity(values)
    if not isinstance(quantity, str):
        return np.full(len(next(iter(values.values()))), float(quantity))
    if quantity not in values:
        raise UserError(f"the rig uses a parameter {quantity!r}, which its params.yaml lacks")
    return values[quantity]


def _find_view(batch: Batch, kind: str, name: str, field: str) -> Array:
    if kind == "model":
        view = field_view(batch, name)
    else:
        try:
            view = getattr(getattr(batch, kind)(name), field)
        except KeyError as error:
            raise UserError(f"the model has no {kind} {name!r}. {error.args[0]}") from None
    return view[:, 0] if view.shape[1:] == (1,) else view
