"""`sim2real.connect`: a running rig, from another Python program."""

import threading
import time
from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

from sim2real.core.errors import UserError
from sim2real.core.signals import Sample
from sim2real.deploy.graph import remote
from sim2real.deploy.graph.arguments import checked_namespace
from sim2real.deploy.graph.summary import Summary
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import name_of
from sim2real.workflow.arguments import RigLike, public

POLL_PERIOD = 0.05  # s
NEWS_DELAY = 0.5  # s for which a graph's summary may lag behind a request


class RunningRig:
    """A rig that `sim2real run` is running on this computer. Any thread may call its methods.

    Closing it, or leaving a `with` block, does not stop the rig.
    """

    def __init__(self, graph: remote.Remote) -> None:
        self._graph, self._lock = graph, threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def arm(self, timeout: float = 30.0) -> None:
        """Arm the rig, and wait until it obeys. A refusal raises a `UserError` that says why.

        Args:
            timeout: Seconds to wait. After that the rig is disarmed again.
        """
        self._ask("arm")
        began = time.perf_counter()
        while (summary := self._summary()).state != "armed" or summary.age is None:
            waited = time.perf_counter() - began
            if summary.state == "disarmed" and waited > NEWS_DELAY:
                raise UserError(summary.why)
            if waited > timeout:
                self.stop()
                raise UserError(f"the rig was not ready in {timeout:g} s: {summary.why}")
            time.sleep(POLL_PERIOD)

    def stop(self) -> None:
        """Stop the motors, and disarm."""
        self._ask("stop")

    def set_goals(self, goals: Mapping[str, float]) -> Sample:
        """Ask for new goals, and return them as they were taken, within their limits.

        Args:
            goals: Any of the task's goals, by name. A velocity, such as `asked.forward`, lasts for
                0.5 s. Any other lasts until the rig is disarmed.
        """
        return dict(self._ask("goals", _numbers(goals)))

    def supply(self, readings: Mapping[str, float]) -> None:
        """Give the real robot readings that its driver lacks. A simulated one makes its own.

        Args:
            readings: Any of the task's supplied readings, by name. Repeat each within the task's
                `supplied_timeout`. NaN says that it is not known, and stops the robot at once.
        """
        self._ask("supply", _numbers(readings))

    def readings(self) -> Sample:
        """The newest calibrated readings, with the goals. It is empty until the first has come."""
        return self._summary().readings

    @property
    def why(self) -> str | None:
        """Why the rig is not moving, in words. None while it is armed and free to move."""
        summary = self._summary()
        return None if summary.state == "armed" else summary.why

    def close(self) -> None:
        with self._lock:
            self._graph.close()

    def _summary(self) -> Summary:
        return Summary(**self._ask("summary"))

    def _ask(self, word: str, values: Sample | None = None) -> Any:
        with self._lock:
            return self._graph.ask(word, values)


def _numbers(values: Mapping[str, float]) -> Sample:
    if not isinstance(values, Mapping):
        raise UserError('give the values by name, as in {"target.x": 0.2}')
    for name, value in values.items():
        if not isinstance(value, Real):
            raise UserError(f"{name} is {value!r}, which is not a number")
    return {name: float(value) for name, value in values.items()}


@public()
def connect(rig: RigLike, *, namespace: str = "", timeout: float = 0.0) -> RunningRig:
    """Connect to a rig that is running on this computer, with any driver, with or without ROS.

    Args:
        rig: A `Rig`, the name of one, or its folder.
        namespace: The `namespace:=` that it was started with.
        timeout: Seconds to wait for it to start.
    """
    name = rig.name if isinstance(rig, Rig) else name_of(str(rig))
    namespace, deadline = checked_namespace(namespace), time.perf_counter() + timeout
    while not (graphs := remote.find(name, namespace)) and time.perf_counter() < deadline:
        time.sleep(POLL_PERIOD)
    if not graphs:
        where = f" in {namespace}" if namespace else ""
        raise UserError(f"no {name} graph is running{where}; start one with `sim2real run`")
    if len(graphs) > 1:
        for graph in graphs:
            graph.close()
        raise UserError(f"two {name} graphs are running; end one, or give it a namespace:=")
    return RunningRig(graphs[0])
