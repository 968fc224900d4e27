"""A run's signals, and a training's learning curves, as figures."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from sim2real.control.policy import Policy
from sim2real.core.figures import Figure, Line
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.data.bags.recording import Recording
from sim2real.identify.signals import longest_gap
from sim2real.rig.declaration import Rig
from sim2real.rig.mjcf import read_spec
from sim2real.rig.scenario import Scenario
from sim2real.rig.specs.task import state_figures
from sim2real.rig.topics import ARMED, BOARD_TIME, FORWARD, NANOSECONDS, TURN, Topic
from sim2real.sim.evaluation import record_episodes, trace_episodes
from sim2real.sim.loop import Simulation
from sim2real.sim.verdict import excess

SAMPLES = 5  # episodes
ASKED_OF = {FORWARD: "speed", TURN: "yaw"}  # the group of readings that a goal is drawn with
JOINT_STYLES = {"position": "C0-", "true position": "k:", "target": "C2--", "command": "C1-"}


class Signal(NamedTuple):
    """Signals of one `kind`, `unit` and `group` share a figure."""

    name: str
    kind: str  # "true", "as read" or "as sent"
    unit: str
    group: str
    seconds: Array
    values: Array


def figures_of(recording: Recording) -> list[Figure]:
    """The true motion, if the bag is of a simulator, and then the readings and the commands."""
    rig, topics = recording.rig, recording.rig.topics
    began = min(each.stamps[0] for each in recording.series.values())

    def trace(topic: Topic) -> Signals:
        if topic not in recording:
            return {}
        return {**recording[topic].signals, "time": (recording[topic].stamps - began) / NANOSECONDS}

    truth, raw = trace(topics.truth), trace(topics.raw)
    others = [
        Signal(name, "as read", "", name, other["time"], values)
        for other in map(trace, topics.added_later if raw else topics.sensors.values())
        for name, values in other.items()
        if name != "time" and not (raw and name in rig.sensors)
    ]
    own = []
    if truth and _has_own_figures(rig):
        own, truth = rig.figures([truth], recording.course), {}
    elif raw and rig.courses.read:  # a robot that follows a course knows where it is
        own = rig.figures([raw], recording.course)
    own = [figure for figure in own if not figure.is_constant]
    return own + _of_episode(rig, truth, raw, trace(topics.command), others)


def sample_figures(
    rig: Rig, policy: Policy, params: Params, scenario: Scenario, courses: Sequence[str]
) -> list[Figure]:
    """The rig's own figures of each course, or else the worst of a few episodes."""

    def simulated(course: str | None) -> Simulation:
        return Simulation(rig, params, policy.settings, SAMPLES, replace(scenario, course=course))

    if _has_own_figures(rig):
        traces = {
            course: trace_episodes(simulated(course), policy) for course in courses or (None,)
        }
        return [figure for course in traces for figure in rig.figures(traces[course], course)]
    episodes = record_episodes(simulation := simulated(scenario.course), policy)
    scores = simulation.plant.scores()[rig.main_score].astype(float)
    worst = np.argmax([excess(rig.scores[rig.main_score], each) for each in scores])
    return _of_episode(rig, *episodes[worst])


def _has_own_figures(rig: Rig) -> bool:
    return rig.figures is not state_figures


def _of_episode(
    rig: Rig, truth: Signals, raw: Signals, sent: Signals, others: Sequence[Signal] = ()
) -> list[Figure]:
    """One for each sensed joint, and then the rest, if they change. Each trace has its `time`."""
    signals = [*_true(rig, truth), *_read(rig, raw), *others, *_sent(rig, sent)]
    left = {(each.kind, each.name): each for each in signals if np.isfinite(each.values).any()}
    figures = []
    for joint, reading in rig.sensed_joints.items():
        keys = {
            "target": ("as read", f"{joint}.target"),
            "command": ("as sent", f"{joint}.command"),
            "position": ("as read", reading),
            "true position": ("true", joint),
        }
        if keys["position"] in left:
            left.pop(("true", f"{joint}_speed"), None)  # the slope of its position
            figures.append(_of_joint(joint, {r: left.pop(k) for r, k in keys.items() if k in left}))
    groups = defaultdict(list)
    for each in left.values():
        groups[each.kind, each.unit, each.group].append(each)
    figures += map(_of_group, groups.values())
    return [figure for figure in figures if not figure.is_constant]


def _true(rig: Rig, truth: Signals) -> Iterator[Signal]:
    units: dict[str, str] = {}
    for joint in read_spec(rig.model_file).joints if truth else ():
        unit = "rad" if joint.type == mujoco.mjtJoint.mjJNT_HINGE else "m"
        units |= dict.fromkeys([joint.name, *(f"{joint.name}.{axis}" for axis in "xyz")], unit)
        units[f"{joint.name}_speed"] = f"{unit}/s"
    for name, values in truth.items():
        if name != "time":
            group = name.partition(".")[0]
            yield Signal(name, "true", units.get(name, ""), group, truth["time"], values)


def _read(rig: Rig, raw: Signals) -> Iterator[Signal]:
    for name, sensor in rig.all_sensors.items():
        if name in raw and sensor.unit != "flag" and name != BOARD_TIME:
            # A model's sensors of one unit share a figure. Others do if they are named alike, too.
            group = "" if isinstance(sensor.source, str) else name.split("_")[0]
            group = ASKED_OF.get(name, group)
            yield Signal(name, "as read", sensor.unit, group, *_samples(raw["time"], raw[name]))
    if ARMED in raw:
        yield Signal(ARMED, "as read", "", ARMED, raw["time"], raw[ARMED])


def _samples(seconds: Array, values: Array) -> tuple[Array, Array]:
    """Without the blanks between a slow sensor's samples, which would hide its line."""
    known = np.isfinite(values)
    since = seconds - np.maximum.accumulate(np.where(known, seconds, seconds[0]))
    kept = known | (since > longest_gap(seconds[known]))
    return seconds[kept], values[kept]


def _sent(rig: Rig, sent: Signals) -> Iterator[Signal]:
    for name, command in rig.commands.items():
        if name in sent and command.unit != "flag":
            yield Signal(name, "as sent", command.unit, "", sent["time"], sent[name])


def _of_joint(joint: str, signals: Mapping[str, Signal]) -> Figure:
    """A command that is no position, such as a torque, has the axis on the right."""
    unit = signals["position"].unit
    lines = [
        Line(role, each.seconds, each.values, JOINT_STYLES[role], on_the_right=each.unit != unit)
        for role, each in signals.items()
    ]
    right = ", ".join(f"{role} ({s.unit})" for role, s in signals.items() if s.unit != unit)
    if len(lines) == 1:
        return _of_group([signals["position"]])
    return Figure(joint, "s", unit, lines, right_label=right)


def _of_group(signals: Sequence[Signal]) -> Figure:
    lines, first = [Line(s.name, s.seconds, s.values, width=1) for s in signals], signals[0]
    if len(lines) == 1:
        return Figure(f"{first.name}, {first.kind}", "s", first.unit, [replace(lines[0], label="")])
    names = [each.name for each in signals]
    listed = ", ".join(names) if len(names) <= 4 else f"{names[0]} and {len(names) - 1} others"
    return Figure(f"{listed}, {first.kind}", "s", first.unit, lines)


def read_curves(folder: Path) -> Signals:
    """The columns of a run's curves.csv, whose last line training may still be writing."""
    path = folder / "curves.csv"
    rows = list(csv.DictReader(path.read_text("utf-8").split("\n")[:-1] if path.exists() else []))
    names = rows[0] if rows else ["steps", "return", "success"]
    return {name: np.array([row[name] or "nan" for row in rows], float) for name in names}


def curve_figures(curves: Signals) -> list[Figure]:
    steps = curves["steps"]
    total, success = (Line("", steps, curves[name]) for name in ("return", "success"))
    rewards = [name for name in curves if name.startswith("reward_")]
    terms = [Line(name.removeprefix("reward_"), steps, curves[name]) for name in rewards]
    return [
        Figure("Mean return of an episode", "steps", "", [total]),
        Figure("Fraction of episodes without a failure", "steps", "", [success]),
        Figure("What each term of the reward earned", "steps", "", terms),
    ]
