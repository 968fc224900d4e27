"""What helps the fit of a robot on a stand from a poor first guess."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from sim2real.identify.solver import Solver
from sim2real.robots.jointed.identify.hints import (
    BETTER,
    DELAYS,
    OF_SERVO,
    RESPONSES,
    JointHints,
    mean_errors,
)
from sim2real.robots.jointed.identify.unknowns import identical_motors
from sim2real.robots.jointed.joints import Joint

GAINS = (1, 1 / 5, 1 / 25, 1 / 125, 5)  # times the model's, the likeliest first


@dataclass(frozen=True)
class StandHints(JointHints):
    """An arm's grid goes by how far its servos sag, which says little of a leg in the air."""

    def _better_guesses(self, solver: Solver, servos: Sequence[Joint]) -> dict[str, float]:
        """Like motors take one point of the grid together: the first that is nearly the best."""
        guess, grid = solver.values, product(GAINS, RESPONSES, DELAYS)
        trials = [{}, *(_servos_like(servos, guess, *point) for point in grid)]
        errors = mean_errors(solver, trials)
        better: dict[str, float] = {}
        for alike in identical_motors(servos, self.prior):
            together = errors[:, [self.joints.index(joint) for joint in alike]].sum(axis=1)
            if chosen := trials[np.argmax(BETTER * together <= together.min())]:
                better |= {n: chosen[n] for j in alike for n in (f"{j.name}.{k}" for k in OF_SERVO)}
        # So do those of their group that were not logged.
        groups = {name: each.group for name, each in solver.prior.unknowns.items() if each.group}
        shared = {group: better[name] for name, group in groups.items() if name in better}
        return better | {name: shared[group] for name, group in groups.items() if group in shared}


def _servos_like(
    servos: Sequence[Joint],
    guess: Mapping[str, float],
    factor: float,
    response: float,
    delay: float,
) -> dict[str, float]:
    values: dict[str, float] = {}
    for name in (joint.name for joint in servos):
        gain = factor * guess[f"{name}.gain"]
        passive = min(gain * response, guess[f"{name}.damping"])
        own = gain, passive, gain * response - passive, delay
        values |= {f"{name}.{kind}": value for kind, value in zip(OF_SERVO, own, strict=True)}
    return values
