"""Rigs drawn at random, each with the params that a fit to it would give."""

import numpy as np
from pydantic import Field

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.files import Strict
from sim2real.core.params import Params


class RandomRigs(Strict):
    """The `rigs` of a sweep's config."""

    count: int = Field(ge=1)
    seed: int = Field(0, ge=0)
    # The two ends of each parameter, with the harder one second.
    measured: dict[str, tuple[float, float]] = Field(min_length=1)
    # For a parameter that grows with a measured one: that one, and the power.
    follows: dict[str, tuple[str, float]] = {}

    def drawn(self, params: Params) -> dict[str, Params]:
        """By a label. The first rig is at the hard end of every range."""
        self._check_names(params)
        rng, rigs = np.random.default_rng(self.seed), {}
        easy, hard = np.array(list(self.measured.values())).T
        for number in range(self.count):
            point = easy + (hard - easy) * rng.random(len(easy)) if number else hard
            values = {name: float(f"{v:.3g}") for name, v in zip(self.measured, point, strict=True)}
            label = f"rig {number + 1}: " + " ".join(f"{k}={v:g}" for k, v in values.items())
            for name, (leader, power) in self.follows.items():
                values[name] = params[name] * (values[leader] / params[leader]) ** power
            rigs[label] = params.replacing(
                {name: params.measured(name, v, (v, v), "drawn") for name, v in values.items()}
            )
        return rigs

    def _check_names(self, params: Params) -> None:
        leaders = [leader for leader, _ in self.follows.values()]
        fault = unknown_name([*self.measured, *self.follows], params.parameters, "parameter")
        if fault := fault or unknown_name(leaders, self.measured, "measured parameter"):
            raise UserError(f"rigs: {fault}")
        for leader in leaders:
            if min(params[leader], *self.measured[leader]) <= 0:
                raise UserError(f"rigs: {leader} must stay above 0, as another follows it")
