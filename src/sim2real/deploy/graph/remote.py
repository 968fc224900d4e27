"""How a terminal reaches a graph on this machine: for its live line, `arm`, `stop` and `drive`.

The safety stop listens on a socket, or on Windows a named pipe, that only its own user can write
to. Each request and each answer is a JSON object.
"""

import hashlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Client, Listener
from pathlib import Path
from typing import Any, Self

from platformdirs import user_cache_path

from sim2real.core.errors import UserError, notify
from sim2real.deploy.graph.summary import Summary

TIMEOUT = 5.0  # s for an answer
KEYS_TIMEOUT = 1.0  # s for an answer to a key press
MAX_MESSAGE = 2**16  # bytes
MAX_PATH = 100  # bytes, of a socket
DISCONNECTED = "disconnected"  # the request that stands for a caller closing its connection


class NoAnswer(UserError):
    """The graph has ended, hangs or is suspended."""


class NoGraph(NoAnswer):
    """No graph is listening."""


@dataclass(frozen=True)
class Request:
    word: str
    sent_at: float  # s, on the monotonic clock that all processes share
    caller: object = None  # the same for each request on one connection
    values: Mapping[str, float] = field(default_factory=dict)


def already_running(rig: str) -> UserError:
    return UserError(f"another {rig} graph is running; end it, or give this one a namespace:=")


def launcher_id() -> int:
    """The process that the user started this graph with."""
    return int(os.environ.get("SIM2REAL_LAUNCHER") or os.getpid())


class Remote:
    """A client of a running graph. It connects when first used, and again after a failure.

    Args:
        under_ros: One graph of a rig may run as nodes while another runs in one process.
        launcher: If given, a graph that some other process started counts as none.
    """

    def __init__(
        self,
        rig: str,
        namespace: str,
        under_ros: bool,
        timeout: float = KEYS_TIMEOUT,
        launcher: int | None = None,
    ) -> None:
        self._rig, self._timeout, self._launcher = rig, timeout, launcher
        self._address = address_of(rig, namespace, under_ros)
        self._connection: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def is_listening(self) -> bool:
        with suppress(OSError):
            self._connection = self._connection or Client(self._address)
        return self._connection is not None

    def ask(self, word: str, values: Mapping[str, float] | None = None) -> Any:
        if not self.is_listening():
            raise NoGraph(f"no {self._rig} graph is running")
        request = {"word": word, "at": time.perf_counter(), "values": values or {}}
        reply = None
        with suppress(EOFError, OSError):
            _send(self._connection, request | {"launcher": self._launcher})
            if self._connection.poll(self._timeout):
                reply = _receive(self._connection)
        if reply is None:
            self.close()  # or the late answer would be taken as the next one
            raise NoAnswer(f"a {self._rig} graph is running, but does not answer; is it suspended?")
        if "error" in reply:
            raise UserError(reply["error"])
        return reply["answer"]

    def summary(self) -> Summary:
        return Summary(**self.ask("summary"))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def find(rig: str, namespace: str, timeout: float = TIMEOUT) -> list[Remote]:
    """The graphs of this rig that are running."""
    both = (Remote(rig, namespace, under_ros, timeout) for under_ros in (False, True))
    return [remote for remote in both if remote.is_listening()]


def ask(rig: str, namespace: str, word: str) -> str | None:
    """The answer of a graph, or None if none is running. A stop is for every one."""
    answers: list[str] = []
    silence = None
    for remote in find(rig, namespace):
        with remote:
            try:
                if word == "stop" or not (answers or silence):
                    answers.append(remote.ask(word))
            except NoAnswer as error:
                silence = error
    if silence:
        raise silence
    return answers[0] if answers else None


@contextmanager
def serving(
    rig: str,
    namespace: str,
    under_ros: bool,
    post: Callable[[Callable[[], None]], object],
    answer: Callable[[Request], Any],
) -> Iterator[None]:
    """Serve requests. `answer` runs on the thread that `post` schedules work on."""
    with Remote(rig, namespace, under_ros) as other:
        if other.is_listening():
            raise already_running(rig)
    address, ended = address_of(rig, namespace, under_ros), threading.Event()

    def handle(request: Request, reply: Future[dict[str, Any]]) -> None:
        try:
            reply.set_result({"answer": answer(request)})
        except UserError as error:
            reply.set_result({"error": str(error)})

    def serve_client(connection: Any) -> None:
        caller = object()
        with connection, suppress(EOFError, OSError, ValueError, TypeError, KeyError):
            while (asked := _receive(connection))["launcher"] in (None, launcher_id()):
                values = {k: float(v) for k, v in dict(asked["values"]).items()}
                request = Request(str(asked["word"]), float(asked["at"]), caller, values)
                post(partial(handle, request, reply := Future[dict[str, Any]]()))
                while not wait([reply], timeout=0.1).done:
                    if ended.is_set():
                        return
                _send(connection, reply.result())
        post(partial(handle, Request(DISCONNECTED, time.perf_counter(), caller), Future()))

    def accept(listener: Listener) -> None:
        with suppress(OSError):  # the listener is closed
            while not ended.is_set():
                client = listener.accept()
                threading.Thread(target=serve_client, args=(client,), daemon=True).start()

    with ExitStack() as closing:
        try:
            _prepare_socket_folder(address)
            listener = closing.enter_context(Listener(address, backlog=64))
            threading.Thread(target=accept, args=(listener,), daemon=True).start()
        except OSError as error:
            notify(f"keys, `arm`, `stop` and `drive` cannot reach this run ({address}: {error})")
        closing.callback(ended.set)
        yield


def address_of(rig: str, namespace: str, under_ros: bool) -> str:
    """As under ROS, graphs in different domains do not see each other."""
    graph = f"{Path.home()} {os.environ.get('ROS_DOMAIN_ID') or 0} {namespace}/{rig} {under_ros}"
    name = hashlib.sha256(graph.encode()).hexdigest()[:12]
    if sys.platform == "win32":
        return rf"\\.\pipe\sim2real-{name}"
    path = user_cache_path("sim2real") / "running" / name
    return str(path if len(bytes(path)) <= MAX_PATH else f"/tmp/sim2real-{os.getuid()}/{name}")


def _prepare_socket_folder(address: str) -> None:
    if sys.platform != "win32":
        folder = Path(address).parent
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise PermissionError("its folder belongs to another user")
        Path(address).unlink(missing_ok=True)  # left by a run that was killed


def _send(connection: Any, message: Mapping[str, Any]) -> None:
    connection.send_bytes(json.dumps(message).encode())


def _receive(connection: Any) -> Any:
    return json.loads(connection.recv_bytes(MAX_MESSAGE))
