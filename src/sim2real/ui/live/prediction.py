"""The simulator's prediction from the last few seconds' commands, as `compare` computes it."""

import time
from dataclasses import dataclass, field, replace
from typing import NoReturn

from sim2real.core.errors import UserError
from sim2real.identify.channel import Channel
from sim2real.identify.fitting import fitting_of
from sim2real.identify.run import FEWEST_READINGS, true_spans
from sim2real.rig.topics import ARMED, NANOSECONDS
from sim2real.ui.live.history import History

PERIOD = 0.5  # s between predictions, at the least
REST = 6  # times the CPU time of the last one, so that they have at most a seventh of a core
SHORTEST = 2.2  # s of armed running before the first prediction
STRIDE = 2 * NANOSECONDS  # the start moves on by this, so that the windows keep their places
WAITING = "Waiting for the rig to be armed and moving for a few seconds."
WORKING = "Working out the first prediction…"


@dataclass(frozen=True)
class Prediction:
    channels: dict[str, Channel] = field(default_factory=dict)  # timed as the history is
    note: str = ""  # why there are none
    until: float | None = None  # s on the history's clock, of the last reading that it covers


class Predictor:
    def __init__(self, history: History) -> None:
        self._history = history
        self.newest = Prediction(note=WAITING)
        self._predicted_to = -1  # ns

    def predict_loop(self) -> NoReturn:
        while True:
            began = time.thread_time()
            self.update()
            time.sleep(max(PERIOD, REST * (time.thread_time() - began)))

    def update(self) -> None:
        """While the rig is disarmed, the last prediction stands."""
        history, period = self._history, self._newest_armed_period()
        if period is None or period[1] == self._predicted_to:
            return
        if self._predicted_to < 0:
            self.newest = Prediction(note=WORKING)
        first, self._predicted_to = period
        recording = history.recording(first - 1, self._predicted_to)
        try:
            channels = fitting_of(history.rig).channels(recording, history.params)
        except Exception as error:  # the rig's own code runs here, and must not end the page
            cause = str(error) if isinstance(error, UserError) else repr(error)
            cause = cause.partition(". ")[0]  # what follows is advice for the command line
            self.newest = Prediction(note=f"No prediction can be made, because {cause}.")
            return
        began = history.seconds(recording[history.rig.topics.raw].stamps[0])
        timed = {
            name: replace(channel, seconds=channel.seconds + began)
            for name, channel in channels.items()
            if len(channel.seconds)
        }
        until = float(history.seconds(self._predicted_to))
        self.newest = Prediction(timed, until=until) if timed else Prediction(note=WAITING)

    def _newest_armed_period(self) -> tuple[int, int] | None:
        """The first and last stamps of the newest armed period that is long enough, or over."""
        if not (raw := self._history.published(self._history.rig.topics.raw)):
            return None
        for start, end in reversed(true_spans(raw[ARMED] == 1)):
            first, last = int(raw.stamps[start]), int(raw.stamps[end - 1])
            is_over, began_earlier = (
                end < len(raw.stamps),
                not start and first != self._history.first,
            )
            if began_earlier:
                first += -first % STRIDE
            is_whole = is_over and not began_earlier and end - start >= FEWEST_READINGS
            if is_whole or last - first >= SHORTEST * NANOSECONDS:
                return first, last
        return None
