"""One of the fits by which `compare` looks for a cause."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.identify.problem import Problem
from sim2real.identify.run import Run, Span, Window
from sim2real.identify.stage import Stage
from sim2real.identify.starts import Leftovers


@dataclass(frozen=True)
class Probe:
    run: Run
    stage: Stage  # its `predicts` are tolerances
    params: Params

    @property
    def signals(self) -> str:
        return ", ".join(self.stage.predicts)

    def problem(self, windows: Sequence[Window]) -> Problem:
        return self.stage.problem(windows, self.params)

    def errors(self, spans: Sequence[Span], values: Mapping[str, float]) -> Array:
        """Each window's RMS error, in tolerances."""
        return Leftovers(self.problem([(self.run, span) for span in spans]), values).rms

    def in_units(self, error: float) -> str:
        """An error in tolerances, as the user would measure it."""
        if len(self.stage.predicts) > 1:
            return f"{error:.2g}× the tolerance"
        ((name, tolerance),) = self.stage.predicts.items()
        sensors = {**self.run.rig.sensors, **self.stage.sensors}
        return f"{error * tolerance:.2g} {sensors[name].unit}"
