"""A rig, declared. The framework makes its simulator, control loop, graphs and commands."""

from dataclasses import dataclass

from sim2real.rig.specs.recording import RecordingSpec
from sim2real.rig.specs.training import TrainingSpec


@dataclass(frozen=True, kw_only=True, eq=False)
class Rig(TrainingSpec, RecordingSpec):
    """A robot with a task. It gathers the parts in `rig/specs`, and adds nothing of its own.

    Only `name`, `folder`, `rate`, `sensors`, `commands` and `rewards` are needed. Functions work
    on a batch: an array has one entry a world. docs/rig-api.md describes every field.
    """
