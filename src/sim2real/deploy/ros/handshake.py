"""Waits until every node of a graph hears every other, so that no first message is lost."""

import time
from collections import Counter

from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.deploy.ros.bus import RosBus

DISCOVERY_LIMIT = 120.0  # s


class Handshake:
    """A node says `started` with its subscriptions, and `ready` once all its listeners hear it."""

    def __init__(self, bus: RosBus, role: str, roles: list[str]) -> None:
        self._bus, self._role, self._roles = bus, role, set(roles)
        self._listeners: Counter[str] = Counter()
        self._said: dict[str, set[str]] = {"started": set(), "ready": set()}
        self._began = time.perf_counter()
        bus.on_event(self._on_event)
        listens = sorted({each.topic_name for each in bus.node.subscriptions})
        bus.announce(Event(role, "started", {"listens": listens}, bus.run))

    def is_done(self) -> bool:
        """Call it until it is."""
        started, ready = self._said["started"], self._said["ready"]
        if started == self._roles and self._role not in ready and self._is_heard():
            ready.add(self._role)
            self._bus.announce(Event(self._role, "ready", {}, self._bus.run))
        if time.perf_counter() - self._began > DISCOVERY_LIMIT:
            raise UserError("the nodes cannot reach each other: check ROS's discovery settings")
        return ready == self._roles

    def _is_heard(self) -> bool:
        return all(
            output.get_subscription_count() >= self._listeners[output.topic_name]
            for output in self._bus.outputs
        )

    def _on_event(self, event: Event) -> None:
        self._listeners.update(event.details.get("listens", []))
        self._said.get(event.word, set()).add(event.node)
