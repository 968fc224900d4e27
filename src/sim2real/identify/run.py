"""A recording as plain signals over time, and what can be read straight off it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.signals import Array, Signals, select
from sim2real.data.bags.recording import Recording
from sim2real.rig.columns import LogFormat
from sim2real.rig.conventions import conventions_of
from sim2real.rig.specs.recording import RecordingSpec
from sim2real.rig.topics import ARMED, BOARD_TIME

Span = tuple[int, int]  # a window's first reading, and the one after its last
BREAK = 0.25  # s between readings that no window may span
FEWEST_READINGS = 20  # of a run
FEWEST_IN_WINDOW = 4
RATE = ".rate"  # after a reading's name: a signal that was derived as its rate of change


@dataclass(frozen=True)
class Run:
    """One unbroken run of a rig.

    Attributes:
        seconds: By the rig's own clock, from 0.
        signals: The raw readings, and whatever else was measured at their times.
        commands: Each was sent after the reading of its row. None if they were not logged.
        rate: The rate that was intended (Hz), if the recording says.
        known: Parameters that this run shows outright, such as its battery's voltage.
        assumed: Stand-ins for readings that were not logged, from which a replay can start.
        skipped: True at the readings that the user asked to have left out.
        hidden: True at the readings that no window may hold: those, and any that are held out.
        forcing: Makes a replay impose some signals, such as a joint's logged path, in place of the
            commands. It takes the run, a window and the times of the physics steps, and returns
            those signals at those times. The rig's parts receive them as their command.
        followed: If not 0, a replay follows the log for this many seconds before each window, in
            place of its warm-up. The rig's `pose_from` gets the readings after every step.
        watched: The rig drove itself, so a missing reading is one that the computer did not see,
            with its command, and not a tick that the controller missed.
    """

    rig: RecordingSpec
    name: str
    seconds: Array
    signals: Signals
    commands: Signals | None
    rate: float | None = None
    known: Mapping[str, float] = field(default_factory=dict)
    assumed: Signals = field(default_factory=dict)
    skipped: Array | bool = False
    hidden: Array | bool = False
    forcing: Callable[["Run", Span, Array], Signals] | None = None
    followed: float = 0.0
    watched: bool = False

    @classmethod
    def of(cls, recording: Recording) -> "Run":
        """The recording's longest armed stretch. Arming may set new zeros, so only one is used."""
        rig, raw = recording.rig, recording[recording.rig.topics.raw]
        own = [each for n, each in raw.signals.items() if n in rig.sensors or n not in rig.supplied]
        measured = [values for values in own if np.isfinite(values).any()]
        if (log_format := rig.feature(LogFormat)) and log_format.own_rates:
            measured = [raw[BOARD_TIME]]
        stretches = true_spans((raw[ARMED] == 1) & np.isfinite(measured).all(axis=0))
        start, end = max(stretches, key=lambda stretch: stretch[1] - stretch[0], default=(0, 0))
        if end - start < FEWEST_READINGS:
            raise UserError(
                f"{recording.path} has fewer than {FEWEST_READINGS} readings of an armed {rig.name}"
            )
        seconds, first = np.unique(raw[BOARD_TIME][start:end], return_index=True)
        rows, topic = start + first, rig.topics.command
        commands = recording[topic].held_at(raw.stamps[rows]) if topic in recording else None
        stated = recording.details("policy").get("settings") or recording.details("imported")
        rate = stated.get("rate") or recording.details("experiment").get("rate")
        name, signals = recording.path.name, select(raw.signals, rows)
        watched = bool(recording.student_id)
        return cls(rig, name, seconds - seconds[0], signals, commands, rate, watched=watched)

    def __getitem__(self, name: str) -> Array:
        return self.signals[name]

    def has(self, name: str) -> bool:
        """Whether this signal was measured at all."""
        return name in self.signals and bool(np.isfinite(self.signals[name]).any())

    def state(self, name: str) -> Array:
        """A signal, or its stand-in if it has one."""
        return self.assumed.get(name, self.signals[name])

    @property
    def shown_seconds(self) -> Array:
        """Each reading's time, by a clock that stops during hidden readings."""
        return np.cumsum(np.diff(self.seconds, prepend=0) * np.logical_not(self.hidden))

    def logged(self, names: Iterable[str]) -> Array:
        """True at the readings that hold all of these signals, ignoring any that the run lacks."""
        known = [np.isfinite(self.state(name)) for name in names if self.has(name)]
        return np.all(known, axis=0) if known else np.zeros(len(self.seconds), bool)

    @property
    def ticks(self) -> Array:
        """Seconds between readings, without the breaks."""
        ticks = np.diff(self.seconds)
        usual = np.median(ticks)
        return ticks[ticks < (1.5 * usual if self.watched else max(BREAK, 2 * usual))]

    def spans(
        self, length: float | Array, usable: Array | bool = True, phase: float = 0
    ) -> list[Span]:
        """Back-to-back windows of `usable` readings, each `length` seconds long.

        The length may be given for each reading, where errors grow faster at some times. `phase`
        moves every cut earlier by that share of a window.
        """
        gaps = np.diff(self.seconds, prepend=0)
        length = np.maximum(length, (FEWEST_IN_WINDOW + 1) * np.median(gaps))
        whole_windows = np.floor(np.cumsum(gaps / length) + phase + 1e-9)
        breaks = np.cumsum(gaps > self.ticks.max())
        spans: list[Span] = []
        for start, end in true_spans(np.full(gaps.shape, usable & np.logical_not(self.hidden))):
            changes = np.flatnonzero(np.diff((whole_windows + breaks)[start:end])) + start + 1
            spans += pairwise([start, *changes.tolist(), end])
        return [(start, end) for start, end in spans if end - start >= FEWEST_IN_WINDOW]

    def tick_timing(self) -> tuple[float, float]:
        """The share of ticks that were missed, and the standard deviation (s) of their lateness."""
        period = 1 / self.rate if self.rate else self.ticks.mean()
        missed = round(max(self.ticks.mean() / period - 1, 0), 2)
        # Each tick is the difference of two latenesses, and a missed one adds a period to it.
        variance = max(self.ticks.var() - missed * (1 - missed) * period**2, 0)
        return float(missed), float(np.sqrt(variance / 2))


Window = tuple[Run, Span]


def refuse_cut_short(recording: Recording) -> None:
    """Part of an experiment can give a confident, wrong fit. Other runs may have any length."""
    if recording.student_id:
        raise UserError(
            f"{recording.path} was driven on board, so a fit would take the link to have no delay. "
            "Leave it out; `compare` and `validate` take it"
        )
    if not (name := recording.details("experiment").get("name")):
        return
    why = "it ends before the experiment did"
    for event in recording.events:
        if event.word == "disarmed":
            why = f"the rig was disarmed ({event.details.get('why') or event.details['reason']})"
            break
        if (event.node, event.word) == ("experiment", "finished"):
            if event.details["outcome"] == "completed":
                return
            break
    rig = recording.rig
    raise UserError(
        f"{recording.path} was cut short: {why}. "
        f"Leave it out, or repeat `sim2real measure {rig.address or rig.name} {name}`"
    )


def with_skips(runs: Sequence[Run], skips: Sequence[str]) -> list[Run]:
    """Hide stretches given as `FROM:TO` in seconds, or as `NAME@FROM:TO` for one run only."""
    rows = [_without_commands(run) | run.skipped for run in runs]
    for skip in skips:
        name, _, times = skip.rpartition("@")
        try:
            start, end = map(float, times.split(":"))
        except ValueError:
            raise UserError(
                f"--skip needs FROM:TO or LOG@FROM:TO, in seconds, not {skip!r}"
            ) from None
        if fault := unknown_name([name] if name else [], [run.name for run in runs], "log"):
            raise UserError(f"--skip: {fault}")
        for run, skipped in zip(runs, rows, strict=True):
            skipped |= (name in ("", run.name)) & (start <= run.seconds) & (run.seconds <= end)
    return [replace(run, skipped=each, hidden=each) for run, each in zip(runs, rows, strict=True)]


def _without_commands(run: Run) -> Array:
    """Commands that are logged early or late leave one end of the log with none of its own."""
    logged_at = run.seconds + conventions_of(run.rig).commands_late
    return (logged_at < run.seconds[0]) | (logged_at > run.seconds[-1])


def true_spans(flags: Array) -> list[Span]:
    """Each unbroken stretch in which `flags` is true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
