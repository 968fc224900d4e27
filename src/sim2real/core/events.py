"""What nodes tell each other, and the bag, on a rig's status topic."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sim2real.core.files import parse_json


@dataclass(frozen=True)
class Event:
    node: str
    word: str
    details: dict[str, Any] = field(default_factory=dict)
    run: str = ""  # tells one graph's events from another's

    def write(self, message: Any, key_value: Callable[..., Any]) -> Any:
        """Fill a DiagnosticStatus, given its KeyValue class."""
        message.name, message.message, message.hardware_id = self.node, self.word, self.run
        message.values = [key_value(key=k, value=json.dumps(v)) for k, v in self.details.items()]
        return message

    @classmethod
    def read(cls, message: Any) -> "Event":
        details = {entry.key: parse_json(entry.value, "an event") for entry in message.values}
        return cls(message.name, message.message, details, message.hardware_id)


@dataclass(frozen=True)
class Health:
    """How one node is doing, as /diagnostics carries it."""

    node: str
    rig: str
    problem: str = ""  # empty if all is well
    figures: dict[str, Any] = field(default_factory=dict)

    def write(self, status: Any, key_value: Callable[..., Any]) -> Any:
        """Fill a DiagnosticStatus, given its KeyValue class."""
        status.name, status.hardware_id, status.message = self.node, self.rig, self.problem or "ok"
        status.level = status.WARN if self.problem else status.OK
        status.values = [key_value(key=k, value=str(v)) for k, v in self.figures.items()]
        return status

    @classmethod
    def read(cls, status: Any) -> "Health":
        problem = "" if status.level == status.OK else status.message
        return cls(
            status.name, status.hardware_id, problem, {v.key: v.value for v in status.values}
        )
