"""Trains a policy, and reports progress as its health."""

import time
from typing import Any

from sim2real.core.outputs import refuse_existing
from sim2real.deploy.graph.steps.step import Step
from sim2real.learn.run import plan_run
from sim2real.learn.training import train

LOG_PERIOD = 5.0  # s


class TrainingStep(Step):
    def configure(self) -> None:
        self._progress: dict[str, Any] = {}
        self._logged_at = -LOG_PERIOD

    def start(self) -> None:
        arguments, graph = self.setup.arguments, self.setup.graph
        assert arguments.out
        refuse_existing(arguments.out)
        steps = [] if arguments.steps is None else [f"steps={arguments.steps}"]
        command = " ".join(["sim2real run", graph.name, *graph.words])
        run = plan_run(graph.rig, arguments.params, arguments.algo, arguments.seed, steps, command)
        self.report |= train(run, arguments.out, self._on_progress, self.bus.is_interrupted)
        self.finished = True

    def health(self) -> tuple[str, dict[str, Any]]:
        return "", self._progress

    def _on_progress(self, done: float, remark: str) -> None:
        self._progress = {"done": round(done, 3), "remark": remark}
        self.report_health()
        if time.perf_counter() - self._logged_at > LOG_PERIOD:
            self._logged_at = time.perf_counter()
            self.bus.log("info", f"{done:.0%} {remark}")
