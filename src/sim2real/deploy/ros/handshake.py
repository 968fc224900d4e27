"""Waits until all of a graph's nodes are connected, so that no first message is lost."""

import time
from collections import Counter

from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.deploy.ros.bus import RosBus

DISCOVERY_LIMIT = 120.0  # s


class Handshake:
    """A node announces `started` with its subscriptions, and `ready` once its subscribers match."""

    def __init__(self, bus: RosBus, role: str, roles: list[str]) -> None:
        self._bus, self._role, self._roles = bus, role, set(roles)
        self._listeners: Counter[str] = Counter()
        self._said: dict[str, set[str]] = {"started": set(), "ready": set()}
        self._began = time.perf_counter()
        bus.on_event(self._on_event)
        listens = sorted({each.topic_name for each in bus.node.subscriptions})
        bus.announce(Event(role, "started", {"listens": listens}, bus.run))

    def is_done(self) -> bool:
        """Poll this until it is true."""
        started, ready = self._said["started"], self._said["ready"]
        if started == self._roles and self._role not in ready and self._has_subscribers():
            ready.add(self._role)
            self._bus.announce(Event(self._role, "ready", {}, self._bus.run))
        if time.perf_counter() - self._began > DISCOVERY_LIMIT:
            raise UserError("the nodes cannot reach each other: check ROS's discovery settings")
        return ready == self._roles

    def _has_subscribers(self) -> bool:
        return all(
            output.get_subscription_count() >= self._listeners[output.topic_name]
            for output in self._bus.outputs
        )

    def _on_event(self, event: Event) -> None:
        self._listeners.update(event.details.get("listens", []))
        self._said.get(event.word, set()).add(event.node)
