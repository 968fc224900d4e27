"""One of the fits by which `compare` looks for a cause."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sim2real.core.params import Params
from sim2real.core.signals import Array, rms
from sim2real.identify.residuals import WindowResiduals
from sim2real.identify.run import Run, Span, Window
from sim2real.identify.stage import Stage


@dataclass(frozen=True)
class Probe:
    """A `Stage` on one run. The stage `predicts` each signal to its tolerance."""

    run: Run
    stage: Stage
    params: Params

    @property
    def signals(self) -> str:
        return ", ".join(self.stage.predicts)

    def residuals(self, windows: Sequence[Window], values: Mapping[str, float]) -> WindowResiduals:
        """What remains of the error under these values, once each window's start is fitted."""
        return WindowResiduals(self.stage.problem(windows, self.params), values)

    def errors(self, spans: Sequence[Span], values: Mapping[str, float]) -> Array:
        """Each window's RMS error, in tolerances."""
        return self.residuals([(self.run, span) for span in spans], values).rms

    def in_units(self, errors: Array | float) -> str:
        """The RMS of some errors in tolerances, as the user would measure it."""
        error = rms(errors)
        if len(self.stage.predicts) > 1:
            return f"{error:.2g}× the tolerance"
        ((name, tolerance),) = self.stage.predicts.items()
        sensors = {**self.run.rig.sensors, **self.stage.sensors}
        return f"{error * tolerance:.2g} {sensors[name].unit}"
