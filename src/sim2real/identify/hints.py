"""Heuristics for a kind of robot, which help a fit that starts from a poor first guess."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import ClassVar

import numpy as np

from sim2real.identify.prior import Unknown
from sim2real.identify.run import Run
from sim2real.identify.solver import Solver
from sim2real.rig.conventions import Conventions

Options = list[dict[str, float]]  # changes to try, each by itself
MOST_SEARCHED = 24  # unknowns that can be searched all at once
FAR_VALUES = 7  # that are tried of an unknown, across all that is plausible
STRAINED = 3.0  # times its likely range: a suspiciously long way from an unknown's guess


class Hints:
    """The defaults, for a rig of which only the parameters' ranges are known."""

    may_shorten_windows: ClassVar[bool] = False  # since its `Fitting` chose their length

    def first_guess(self, solver: Solver, names: Sequence[str]) -> None:
        """Move the solver near enough to the answer for gradient steps to find it."""
        if len(names) <= MOST_SEARCHED:
            solver.search(names)

    def far_values(self, solver: Solver, names: Sequence[str]) -> Options:
        """Values to try, in case the solver is in a local minimum."""
        across = solver.prior.values(np.linspace(solver.bounds[0], solver.bounds[1], FAR_VALUES))
        return [
            {name: float(across[name][index]) for name in together}
            for together in grouped(solver.problem.unknowns, names)
            for index in range(FAR_VALUES)
        ]

    def limits(self, runs: Sequence[Run], values: Mapping[str, float]) -> dict[str, np.ndarray]:
        """For each limit, such as a motor's force, values at which the simulator would meet it."""
        return {}

    def reaches(self, runs: Sequence[Run], limit: str, values: Mapping[str, float]) -> bool:
        """Whether the runs meet one of those limits, if the unknowns have these values."""
        return True

    def thresholds(self, names: Sequence[str]) -> list[str]:
        """The unknowns that may act in steps, which derivatives do not show."""
        return list(names) if len(names) <= MOST_SEARCHED else []

    def is_plain(self, names: Sequence[str]) -> bool:
        """Whether MJCF alone can express a model that has these parameters."""
        return True

    def well_known(self, solver: Solver) -> list[str]:
        """The unknowns that suggest a mistake in the logs if they end far from their guesses."""
        return list(compress(solver.prior.names, abs(solver.point) > STRAINED))

    def suspects(self, runs: Sequence[Run]) -> list[Conventions]:
        """Mistakes that the logs themselves suggest."""
        return []

    def penalty(self, runs: Sequence[Run]) -> float:
        """A χ² penalty for motion that this robot is unlikely to make, whatever its parameters."""
        return 0.0


def grouped(unknowns: Mapping[str, Unknown], names: Sequence[str]) -> list[list[str]]:
    """`names`, with those of one group together."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(unknowns[name].group or name, []).append(name)
    return list(groups.values())
