"""What a recording holds, as figures, and some figures in one picture file."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure as Canvas

from sim2real.bags.recording import Recording, Series
from sim2real.core.figures import Figure, Line, check_picture_suffix
from sim2real.core.files import write_atomically
from sim2real.rig.topics import ARMED, BOARD_TIME, NANOSECONDS

ROW = (10.0, 2.2)  # inches, of each figure among several
MAP_ROWS = 2.5  # that a map takes


def figures_of(recording: Recording) -> list[Figure]:
    """The true motion, if the bag is of a simulator, and then the readings and the commands."""
    rig, topics = recording.rig, recording.rig.topics
    began = min(each.stamps[0] for each in recording.series.values())
    figures = []
    if topics.truth in recording:
        truth, task = recording[topics.truth], recording.details("simulating").get(rig.tasks.word)
        figures += rig.figures([{"time": truth.seconds, **truth.signals}], task)
    if topics.raw in recording:
        # A model's sensors of one unit share a figure. Others do if they are named alike, too.
        groups = {
            name: (each.unit, "" if isinstance(each.source, str) else name.split("_")[0])
            for name, each in rig.sensors.items()
            if each.unit != "flag" and name != BOARD_TIME
        }
        if np.ptp(recording[topics.raw][ARMED]) > 0:
            groups[ARMED] = "", ""
        figures += _grouped("read", recording[topics.raw], groups, began)
        others, drawn = topics.added_later, set(rig.sensors)
    else:
        others, drawn = tuple(topics.sensors.values()), set()
    for topic in filter(recording.__contains__, others):
        alone = {name: ("", name) for name in topic.signals if name not in drawn}
        figures += _grouped("read", recording[topic], alone, began)
    if topics.command in recording:
        sent = recording[topics.command]
        used = [name for name, each in rig.commands.items() if each.unit != "flag"]
        used = [name for name in used if sent[name].any()] or used
        figures += _grouped("sent", sent, {n: (rig.commands[n].unit, "") for n in used}, began)
    return figures


def _grouped(
    verb: str, series: Series, groups: Mapping[str, tuple[str, str]], began: int
) -> list[Figure]:
    seconds = (series.stamps - began) / NANOSECONDS
    lines = defaultdict(list)
    for name, group in groups.items():
        if name in series.signals and np.isfinite(series[name]).any():
            lines[group].append(Line(name, seconds, series[name], width=1))
    return [
        Figure(f"{each[0].label}, as {verb}", "s", unit, [replace(each[0], label="")])
        if len(each) == 1
        else Figure(f"As {verb}", "s", unit, each)
        for (unit, _), each in lines.items()
    ]


def save_figures(path: Path, figures: Sequence[Figure]) -> None:
    """One above the other."""
    if len(figures) == 1:
        figures[0].save(path)
        return
    check_picture_suffix(path)
    heights = [MAP_ROWS if figure.to_scale else 1 for figure in figures]
    canvas = Canvas(figsize=(ROW[0], ROW[1] * sum(heights)), layout="constrained")
    rows = canvas.subplots(len(figures), height_ratios=heights)
    for figure, axes in zip(figures, rows, strict=True):
        figure.draw(axes)
    over_time = [axes for axes in rows if axes.get_xlabel() == "s"]
    ends = np.array([axes.get_xlim() for axes in over_time])
    for axes in over_time:  # or one whose readings have gaps would not line up
        axes.set_xlim(ends.min(), ends.max())
    content = io.BytesIO()
    canvas.savefig(content, format=path.suffix[1:], dpi=100)
    write_atomically(path, content.getvalue())
