"""What a rig must provide, and how rigs are found: a folder with a `rig.py` that defines RIG.

Launch files import this under ROS's own Python, so at run time it needs only numpy. A rig's
methods import their heavier parts when called, which also keeps each node quick to start.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim2real.errors import UserError

if TYPE_CHECKING:
    from sim2real.arrays import Array, Sensed
    from sim2real.control.controller import Controller, Settings
    from sim2real.control.policy import Policy
    from sim2real.control.safety import Safety
    from sim2real.graph.topics import Topics
    from sim2real.params import Params
    from sim2real.simulation.world import Scenario, World

PACKAGE = Path(__file__).parent
CONFIG = PACKAGE / "config"


class Rig(ABC):
    name: str
    topics: Topics
    recipes: Mapping[str, Mapping[str, Any]]  # training defaults by algorithm, the best first
    courses: Sequence[str] = ()  # named tasks that training never sees, the default first

    @abstractmethod
    def settings(self, params: Params, saved: Mapping[str, Any] | None = None) -> Settings:
        """The control settings of `params`, or those `saved` in a policy, checked."""

    @abstractmethod
    def controller(self, settings: Any, count: int) -> Controller: ...

    @abstractmethod
    def safety(self, settings: Any, params: Params, count: int, on_task: bool = True) -> Safety:
        """The safety rule. Experiments, which are not `on_task`, skip the task's own stops."""

    @abstractmethod
    def calibrate(self, sensor: str, raw: Array, params: Params) -> Array: ...

    @abstractmethod
    def world(self, params: Params, settings: Any, count: int, scenario: Scenario) -> World: ...

    @abstractmethod
    def summarise(self, episodes: Mapping[str, Array]) -> dict[str, Any]:
        """The figures that `eval` reports, from the scores of single episodes."""

    def baseline(self, name: str, params: Params) -> Policy | None:
        """The hand-written controller of this name, if there is one."""
        return None

    def sense(self, raw: Array, params: Params) -> Sensed:
        calibrated = {name: self.calibrate(name, raw, params) for name in self.topics.sensors}
        return {"raw": raw, **calibrated}

    def params(self, path: Path | None = None, overrides: Sequence[str] = ()) -> Params:
        from sim2real.params import shipped

        params = (self.read_params(path) if path else shipped(self.name)).overriding(overrides)
        self.settings(params)
        return params

    def read_params(self, path: Path) -> Params:
        from sim2real.files import read_yaml
        from sim2real.params import checked

        return checked(read_yaml(path), self.name, path)

    def policy(self, choice: str | Path | None, params: Params) -> Policy:
        """A baseline by name, a policy file, or with no choice the shipped policy."""
        from sim2real.control.policy_file import PolicyFile

        path = Path(choice or CONFIG / self.name / "policy.onnx")
        return self.baseline(str(choice), params) or PolicyFile(path, self, params)


def rig_names() -> list[str]:
    return sorted(path.parent.name for path in PACKAGE.glob("*/rig.py"))


def find_rig(name: str) -> Rig:
    if name not in rig_names():
        raise UserError(f"unknown rig {name!r}; valid: {', '.join(rig_names())}")
    return import_module(f"sim2real.{name}.rig").RIG
