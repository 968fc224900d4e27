"""Feeds the live page, whose server has a process of its own so that it cannot delay a command."""

import json
import subprocess
import sys
import threading
import time
from base64 import b64encode
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from queue import Full, Queue
from typing import Any

from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.core.signals import Sample
from sim2real.deploy.graph.monitor import Monitor
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.controls import send_request
from sim2real.deploy.graph.steps.step import Step
from sim2real.rig.topics import Topic

PERIOD = 0.04  # s between batches
MAX_QUEUED = 25  # batches; any more are dropped until the server has caught up
MAX_VIEW_AGE = 2.0  # s: whoever pressed Arm on an older view does not know what would move
EXIT_TIMEOUT = 2.0  # s for the server to tell its pages that the run has ended


class WebPage(Step):
    """The bus's thread never waits for the server: two others write to it and read from it."""

    def configure(self) -> None:
        self._monitor = Monitor(self.setup, self.bus)
        self._samples: list[tuple[str, int, Sample]] = []
        self._newest = 0  # ns, the stamp of the last reading
        self._outcome, self._error = "interrupted", ""  # unless a step announces otherwise
        self._is_closing = False
        self._batches: Queue[dict[str, Any]] = Queue(MAX_QUEUED)
        self._server = _start_server(self.setup)
        self.bus.log("info", f"the live page is at {self._await_address()}")

        topics = self.topics
        for topic in topics.raw, topics.requested, topics.command, topics.truth:
            self.bus.subscribe(topic, partial(self._on_sample, topic))
        self._publish_goals = self.bus.publisher(topics.target) if self.setup.goals else None
        self._picture: bytes | None = None  # that has not been sent yet
        if self.setup.camera_url:
            self.bus.subscribe(topics.pictures, self._on_picture)
        self.bus.every(PERIOD, self._send_batch)
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._read_requests, daemon=True).start()

    def on_event(self, event: Event) -> None:
        if event.word == "finished":
            self._outcome = event.details["outcome"]
        elif event.word == "failed":
            self._outcome, self._error = "error", event.details["why"]

    def close(self) -> None:
        self._is_closing = True
        self._send_batch()
        with suppress(subprocess.TimeoutExpired):
            self._server.wait(EXIT_TIMEOUT)
        self._server.kill()
        self._server.wait()

    def _await_address(self) -> str:
        """So that the page can be opened before anything moves."""
        assert self._server.stdout
        answer = json.loads(self._server.stdout.readline() or "{}")
        if "url" not in answer:
            self._server.communicate()
            cause = answer.get("error", f"exit status {self._server.returncode}")
            raise UserError(f"the live page could not start: {cause}")
        return answer["url"]

    def _on_sample(self, topic: Topic, stamp: int, sample: Sample) -> None:
        if topic is self.topics.raw:
            self._newest = stamp
        elif topic is self.topics.requested and self.setup.graph.has_external_policy:
            stamp = self._newest  # the user's node need not stamp its requests
        self._samples.append((topic.name, stamp, sample))

    def _on_picture(self, _: int, sample: dict[str, Any]) -> None:
        self._picture = sample["jpeg"]

    def _send_batch(self) -> None:
        """From the bus's thread, so that the page goes stale if that hangs."""
        samples, self._samples = self._samples, []
        picture, self._picture = self._picture, None
        batch = {
            "picture": picture and b64encode(picture).decode(),
            "as_of": time.perf_counter(),
            "summary": asdict(self._monitor.summary()),
            "problem": self._monitor.source.problem,
            "samples": samples,
            "outcome": self._outcome if self._is_closing else "",
            "error": self._error,
        }
        with suppress(Full):
            self._batches.put_nowait(batch)

    def _write(self) -> None:
        assert self._server.stdin
        with suppress(OSError), self._server.stdin as pipe:  # `_read_requests` sees it die
            while True:
                batch = self._batches.get()
                print(json.dumps(batch), file=pipe, flush=True)
                if batch["outcome"]:
                    return

    def _read_requests(self) -> None:
        assert self._server.stdout
        with self._server.stdout as pipe:
            for request in map(json.loads, pipe):
                if request["word"] == "stop":
                    send_request(self, "stop")
                elif not 0 <= time.perf_counter() - request["as_of"] < MAX_VIEW_AGE:
                    if request["word"] == "arm":
                        self.bus.log("warning", "not armed: Arm was pressed on a stale page")
                elif request["word"] == "arm":
                    send_request(self, "arm")
                elif self._publish_goals:
                    self.bus.post(partial(self._publish_goals, 0, request["goals"]))
        if not self._is_closing:
            send_request(self, "stop")
            self.bus.log("error", "the live page has died, and its Stop with it; stopping the rig")


def _start_server(setup: Setup) -> subprocess.Popen[str]:
    """It ends when its input does, however this process ends."""
    graph = setup.graph
    settings_json = json.dumps(dict(setup.settings))
    return subprocess.Popen(
        [sys.executable, "-m", "sim2real.ui.live.process", graph.name, settings_json, *graph.words],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        start_new_session=True,  # out of reach of Ctrl-C and Ctrl-Z, so that it can tell of them
    )
