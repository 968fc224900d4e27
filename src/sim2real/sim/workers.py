"""Worker processes, which let simulations with Python terms use more than one core.

A worker is a new Python process that gets its work through a pipe. So it needs neither `fork` nor
a script's `__main__` guard, and cloudpickle carries a rig that was defined in a notebook.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from types import ModuleType
from typing import IO, Any, Generic, Self, TypeVar

import cloudpickle

from sim2real.core.errors import UserError, notify

T = TypeVar("T")
R = TypeVar("R")
Job = Callable[[Callable[[float], None]], R]


class WorkerDied(UserError):
    """A worker process ended before it answered."""


class _CannotLoad(Exception):
    """The worker could not unpickle a request."""


def count_cores(threads: int = 0) -> int:
    """How many cores to use: `threads`, or for 0 all that this process may run on."""
    if sys.platform == "linux":
        return threads or len(os.sched_getaffinity(0))
    return threads or os.cpu_count() or 1


class Worker(Generic[T]):
    """Holds one object, and runs functions of it in the order in which they are sent.

    Args:
        make: Makes the object.
        separate: Whether to do so in another process. Otherwise, or if `make` cannot be copied
            to one, each function runs in this process when its result is asked for.
    """

    def __init__(self, make: Callable[[], T], separate: bool = True) -> None:
        self._make = make
        self._process: subprocess.Popen[bytes] | None = None
        self._made: list[T] = []
        self._unanswered: deque[Callable[[T], Any]] = deque()
        self._is_ready = False
        if separate:
            self._start()

    @property
    def is_separate(self) -> bool:
        return self._process is not None

    def send(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Ask for `function(the object, *arguments)`, and do not wait."""
        self._unanswered.append(lambda held: function(held, *arguments))
        if self._process:
            self._write(pickle.dumps((function, arguments)))

    def receive(self) -> Any:
        """Wait for the oldest request's result. Its exception and warnings are raised here."""
        self.wait_until_ready()
        function = self._unanswered.popleft()
        if self._process:
            return self._read()
        self._made = self._made or [self._make()]
        return function(self._made[0])

    def call(self, function: Callable[..., R], *arguments: Any) -> R:
        """`send`, and wait for that result. Those of earlier requests are dropped."""
        self.send(function, *arguments)
        while len(self._unanswered) > 1:
            self.receive()
        return self.receive()

    def wait_until_ready(self) -> None:
        if self._process and not self._is_ready:
            try:
                self._read()
            except _CannotLoad as error:
                self._stay_here(error)
            self._is_ready = True

    def close(self) -> None:
        """End the process at once, whatever it is doing."""
        if process := self._process:
            process.kill()
            process.wait()
            for pipe in self._requests, self._replies:
                with suppress(OSError):
                    pipe.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> None:
        try:
            request = cloudpickle.dumps((self._make, ()))
        except Exception as error:  # a user's object may raise anything
            return self._stay_here(error)
        # In a process group of its own, it leaves Ctrl-C to the parent.
        group: dict[str, Any] = {"process_group": 0}
        if sys.platform == "win32":
            group = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
            **group,
        )
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout
        self._write(pickle.dumps(_packages_in_memory()))
        return self._write(request)

    def _stay_here(self, error: Exception) -> None:
        notify(f"using fewer cores, as the rig or policy cannot be copied to a process: {error}")
        self.close()
        self._process = None

    def _write(self, message: bytes) -> None:
        with suppress(OSError):  # `_read` says why it died
            _write_message(self._requests, message)

    def _read(self) -> Any:
        assert self._process
        if (message := _read_message(self._replies)) is None:
            status = self._process.wait()
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            raise WorkerDied(
                f"a worker process {how}. The computer may be out of memory; fewer `threads` or "
                "`worlds` need less"
            )
        result, error, warned = pickle.loads(message)
        for text, category in warned:
            warnings.warn(text, category, stacklevel=2)
        if error:
            raise error
        return result


def share_out(jobs: Sequence[Job[R]], cores: int, advance: Callable[[float], None]) -> list[R]:
    """The results of independent jobs, which this process and up to `cores - 1` workers share.

    Args:
        jobs: Each takes a function, and tells it the fraction of the job that is done.
        advance: Is told the fraction of all the work that is done.
    """
    waiting, results = deque(range(len(jobs))), dict[int, R]()
    helping: list[Future[None]] = []

    def indices() -> Iterator[int]:
        with suppress(IndexError):
            while True:
                yield waiting.popleft()

    def help_with(worker: Worker[T]) -> None:
        worker.wait_until_ready()  # before it takes a job, so that none waits for a process
        for index in indices() if worker.is_separate else ():
            worker.send(_run_job, index)
            results[index] = worker.receive()

    def attend(done: float = 0.0) -> None:
        for helper in helping:
            if helper.done():
                helper.result()  # raises its error
        advance((len(results) + done) / len(jobs))

    # The workers are ended first, which ends the threads that wait for them.
    with ThreadPoolExecutor(cores) as threads, ExitStack() as workers:
        for _ in range(min(cores, len(jobs)) - 1):
            helping.append(threads.submit(help_with, workers.enter_context(Worker(lambda: jobs))))
        for index in indices():
            results[index] = jobs[index](attend)
        while len(results) < len(jobs):
            time.sleep(0.01)
            attend()
    return [results[index] for index in range(len(jobs))]


def _run_job(jobs: Sequence[Job[R]], index: int) -> R:
    return jobs[index](lambda _: None)


def serve() -> None:
    """A worker's main function."""
    # What a user's terms print must not get into the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = sys.stderr
    requests = queue.SimpleQueue[bytes]()

    def listen() -> None:
        while (message := _read_message(sys.stdin.buffer)) is not None:
            requests.put(message)
        os._exit(0)  # the parent has ended, even if by `kill -9`

    threading.Thread(target=listen, daemon=True).start()
    for name, folders in pickle.loads(requests.get()).items():
        sys.modules.setdefault(name, ModuleType(name)).__path__ = folders
    held: list[Any] = []
    while True:
        request, result, error = requests.get(), None, None
        with warnings.catch_warnings(record=True) as warned:
            try:
                function, arguments = _loaded(request)
                if held:
                    result = function(held[0], *arguments)
                else:
                    held.append(function())
            except Exception as raised:
                error = _portable(raised)
        reply = result, error, [(str(each.message), each.category) for each in warned]
        try:
            _write_message(replies, cloudpickle.dumps(reply))
        except OSError:
            os._exit(0)


def _packages_in_memory() -> dict[str, list[str]]:
    """The folders of each package that no import would find, such as a rig's folder."""
    modules = {n: vars(m) for n, m in sys.modules.copy().items() if type(m) is ModuleType}
    return {
        name: module["__path__"]
        for name, module in modules.items()
        if "." not in name and type(module.get("__path__")) is list and not module.get("__file__")
    }


def _loaded(request: bytes) -> Any:
    try:
        return pickle.loads(request)
    except Exception as error:  # a user's object may raise anything
        raise _CannotLoad(error) from None


def _portable(error: Exception) -> Exception:
    """The error with its traceback as text, or only that text if it does not survive pickling."""
    text = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(f"in a worker process:\n{text}")
    if not isinstance(error, UserError):
        error.add_note(f"In a worker process:\n{text}")
    return error


def _write_message(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def _read_message(pipe: IO[bytes]) -> bytes | None:
    """None once the other end has closed."""
    length = int.from_bytes(pipe.read(8))
    message = pipe.read(length)
    return message if 0 < length == len(message) else None
