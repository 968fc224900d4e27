"""The settings that training works out from the params, each with its reason."""

from collections.abc import Callable, Mapping
from typing import Any

from sim2real.core.params import Params


class Choices:
    """What a rig's `choose` is given. The first word on a name stands, and the user's comes first.

    Attributes:
        params: What the rig was measured to be.
        values: Everything that is settled so far, by name.
        reasons: Why, for those that were chosen rather than stated.
    """

    def __init__(
        self, params: Params, stated: Mapping[str, Any], delay_at: Callable[[float], float]
    ) -> None:
        self.params, self.values, self._delay_at = params, dict(stated), delay_at
        self.reasons: dict[str, str] = {}

    @property
    def delay(self) -> float:
        """The most seconds from a command until the readings show it. Take `rate` first."""
        return self._delay_at(self.values["rate"])

    def take(self, name: str, value: Any, reason: str) -> Any:
        """Choose a setting or an entry of the recipe, and return the value that is in force."""
        if name not in self.values:
            self.values[name], self.reasons[name] = value, reason
        return self.values[name]

    def look_ahead(self, seconds: float, reason: str) -> None:
        """Choose the discount that cares about so many seconds, within what PPO learns well."""
        gamma = min(max(1 - 1 / (seconds * self.values["rate"]), 0.9), 0.998)
        self.take("gamma", round(gamma, 4), f"rewards count for about {seconds:.2g} s, {reason}")
