"""The live page's process. The `web` step starts it, and they exchange lines of JSON."""

import json
import os
import signal
import sys
import threading
import time
import warnings
from base64 import b64decode
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sim2real.core.errors import Notice, UserError
from sim2real.core.signals import Sample
from sim2real.data.bags.recording import Recording, read_recording
from sim2real.deploy.graph.arguments import split_words
from sim2real.deploy.graph.description import Graph
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.summary import STALE_AFTER, Summary
from sim2real.rig.scenario import Scenario
from sim2real.ui.live.drawing import Drawing
from sim2real.ui.live.goals import GoalControls
from sim2real.ui.live.history import History
from sim2real.ui.live.poses import PoseTracker
from sim2real.ui.live.prediction import Predictor
from sim2real.ui.live.server import Frames, Server
from sim2real.ui.live.traces import Json, Traces
from sim2real.ui.live.viewfinder import Viewfinder

EXIT_DELAY = 0.4  # s for the last frame to leave
BEHIND = 0.5  # s of backlog at which the 3D view is left until it has been worked off
SOURCES = {
    "mujoco_sim": "in simulation",
    "player": "in replay",
    "bridge": "on hardware",
    "watcher": "on board",
}
STATES = {
    "disarmed": "Disarmed",
    "preparing": "Arming…",
    "armed": "Armed",
    "held": "Armed, but held",
}
ENDINGS = {
    "duration": "the time that duration:= gave it was up",
    "interrupted": "it was ended from outside, as by Ctrl-C",
}


class Page:
    def __init__(self, setup: Setup, tell: Callable[..., None]) -> None:
        rig, bag = setup.rig, setup.arguments.bag
        played = read_recording(bag, rig) if bag else None
        self._history = History(rig.under(setup.settings), setup.params, played)
        self._predictor = Predictor(self._history)
        self._poses = poses = PoseTracker(self._history, setup.settings, _simulated(setup, played))
        self._about = {
            "title": f"{rig.name} {SOURCES[setup.graph.source]} {setup.namespace}".strip(),
            "stale_after": max(STALE_AFTER, 3 / setup.settings.rate),
        }
        starting = _status(Summary(why="the run is starting"))
        self._newest: tuple[float, float | None, Json] = time.perf_counter(), None, starting
        self._viewfinder = (
            Viewfinder(setup.camera.extractor(setup.params))
            if setup.camera and setup.camera_url
            else None
        )

        def ask(word: str, as_of: float) -> None:
            tell(word=word, as_of=as_of)

        def set_goals(goals: Sample, as_of: float) -> None:
            tell(word="goals", as_of=as_of, goals=goals)

        self._goals = GoalControls(setup, self._history, set_goals)
        self.server = Server(self._new_frames, ask, set_goals)
        self._drawing = Drawing(self.server.viser, poses)
        self._goals.add_to(self.server.viser.scene, poses)
        threading.Thread(target=self._predictor.predict_loop, daemon=True).start()

    def take(self, batch: Json) -> None:
        for sample in batch["samples"]:
            self._history.add(*sample)
        if self._viewfinder and batch["picture"]:
            self._viewfinder.take(b64decode(batch["picture"]), batch["as_of"])
        summary = Summary(**batch["summary"])
        status = _status(summary, batch["problem"], batch["outcome"], batch["error"])
        self._newest = batch["as_of"], summary.age, status
        if batch["samples"] and time.perf_counter() - batch["as_of"] < BEHIND:
            self._drawing.update()
            self._goals.update()

    def _new_frames(self) -> Frames:
        traces = Traces(self._history, self._predictor)

        def frame() -> Json:
            as_of, reading_age, status = self._newest
            age = time.perf_counter() - as_of  # that clock is the same in every process
            return self._about | {
                "as_of": as_of,
                "basis": self._poses.basis,
                "status": status,
                "status_age": age,
                "reading_age": None if reading_age is None else age + reading_age,
                "traces": traces.update(),
                "goals": self._goals.shown(),
                "camera": self._viewfinder and self._viewfinder.shown(),
            }

        return frame


def _simulated(setup: Setup, played: Recording | None) -> Scenario | None:
    """The scenario that the readings come from, unless a real rig gave them."""
    if not played:
        return None if setup.real else setup.scenario
    if setup.rig.topics.truth not in played:
        return None
    return replace(setup.scenario, course=played.course or setup.rig.courses.default)


def _status(summary: Summary, problem: str = "", outcome: str = "", error: str = "") -> Json:
    """`outcome` is empty until the run has ended."""
    state, why = STATES[summary.state], summary.why or ("driven by hand" if summary.by_hand else "")
    if outcome:
        state = f"Ended: {outcome}"
        why = error or (why if outcome == summary.word else ENDINGS.get(outcome, ""))
    if summary.alarm:
        state, why = "May still be moving", summary.alarm
    link = {
        "Readings": _figure(summary.rate, 1, "{:.1f} Hz"),
        "Delay": _figure(summary.delay, 1000, "{:.0f} ms"),
        "Drops": _figure(summary.drops, 100, "{:.1f}%"),
        "Battery": _figure(summary.battery, 1, "{:.2f} V"),
    }
    return {
        "state": state,
        "why": _capitalised(why),
        "episode": _capitalised(summary.episode),
        "is_driving": summary.state == "armed" and not outcome,
        "is_alarming": bool(summary.alarm),
        "has_ended": bool(outcome),
        "link": {name: text or "–" for name, text in link.items() if text or name != "Battery"},
        "problem": problem,
    }


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _figure(value: float | None, factor: float, form: str) -> str:
    return "" if value is None else form.format(value * factor)


def main() -> None:
    name, settings_json, *words = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends Ctrl-C to every process
    warnings.simplefilter("ignore", Notice)  # the graph has given them
    to_step = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a rig's own code prints

    def tell(**message: Any) -> None:
        print(json.dumps(message), file=to_step, flush=True)

    try:
        setup = Setup(Graph(name, split_words(words)), settings_json)
        page = Page(setup, tell)
    except (UserError, OSError) as error:
        tell(error=str(error))
        os._exit(1)
    tell(url=page.server.url)
    for line in sys.stdin:
        if line.endswith("\n"):  # the step may have been killed in mid-line
            page.take(json.loads(line))
    page.server.send_last_frame()
    time.sleep(EXIT_DELAY)
    os._exit(0)  # viser's own way out waits for each browser


if __name__ == "__main__":
    main()
