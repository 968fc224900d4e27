"""What helps the fit of a robot on a stand from a poor first guess."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from sim2real.identify.solver import Solver
from sim2real.robots.jointed.identify.hints import BETTER, DELAYS, OF_SERVO, RESPONSES, JointHints
from sim2real.robots.jointed.identify.unknowns import identical_motors

GAINS = (1, 1 / 5, 1 / 25, 1 / 125, 5)  # times the model's, the likeliest first


@dataclass(frozen=True)
class StandHints(JointHints):
    def first_guess(self, solver: Solver, names: Sequence[str]) -> None:
        """Like motors try each point of a grid together, with the model's own gain first.

        An arm's grid goes by how far its servos sag, which says nothing of a leg in the air.
        """
        guess = solver.values
        servos = [
            joint
            for joint in self.joints
            if joint.drive == "position" and all(f"{joint.name}.{k}" in guess for k in OF_SERVO)
        ]
        if not servos:
            return super().first_guess(solver, names)
        trials: list[dict[str, float]] = []
        for factor, response, delay in product(GAINS, RESPONSES, DELAYS):
            trials.append({})
            for name in (joint.name for joint in servos):
                gain = factor * guess[f"{name}.gain"]
                passive = min(gain * response, guess[f"{name}.damping"])
                own = gain, passive, gain * response - passive, delay
                trials[-1] |= {f"{name}.{k}": each for k, each in zip(OF_SERVO, own, strict=True)}
        trials.insert(0, {})
        points = np.array([solver.prior.moved(solver.point, each) for each in trials])
        errors = np.abs(solver.try_points(points)).mean(axis=(1, 3))
        chosen: dict[str, float] = {}
        for alike in identical_motors(servos, self.prior):
            together = errors[:, [self.joints.index(joint) for joint in alike]].sum(axis=1)
            first_good = trials[np.argmax(BETTER * together <= together.min())]
            own_names = [f"{joint.name}.{kind}" for joint in alike for kind in OF_SERVO]
            chosen |= {name: first_good[name] for name in own_names if first_good}
        # Joints that were not logged take their group's values too.
        groups = {each.group: chosen[n] for n, each in solver.prior.unknowns.items() if n in chosen}
        members = solver.prior.unknowns.items()
        chosen |= {
            n: groups[each.group] for n, each in members if each.group and each.group in groups
        }
        solver.move_to(solver.prior.moved(solver.point, chosen))
