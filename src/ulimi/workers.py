"""Worker processes, each of which may die without harm to the others.

The usual pools will not do. `multiprocessing` runs the caller's script again in each worker, and
`loky` and `concurrent.futures` fail every pending task when one worker dies.
"""

import atexit
import logging.handlers
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import IO, Any, cast

import cloudpickle

from ulimi import watchdog
from ulimi.errors import WorkerError

_IDLE_SECONDS = 60  # then a worker leaves, so that a notebook gets its memory back
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; import ulimi.workers; ulimi.workers.serve()"
_LENGTH = len(watchdog.LAST_WORDS)  # bytes that state a message's length, or else are those words
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A function, pickled once for all its items, and the folder that its paths start from."""

    code: bytes = field(repr=False)
    folder: str
    name: str

    @classmethod
    def of(cls, work: Callable[[Any], Any]) -> "Job":
        return cls(cloudpickle.dumps(work), os.getcwd(), uuid.uuid4().hex)  # noqa: PTH109


class Lost(WorkerError):
    """An item ended the worker that was on it, and then a second one."""


class Crew:
    """The workers on one job. Each thread that calls `run` has one to itself."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._busy: set[_Worker] = set()
        self._stopped = False

    def run(self, item: bytes) -> bytes:
        """The reply to a pickled item, for `unpack`.

        There is a second try because the item may be blameless: the worker may have been killed
        from outside, or the machine suspended while the decoder was being timed.
        """
        failure = WorkerError("the work was stopped")
        for _ in range(2):
            if self._stopped:
                break
            worker = _hire()
            self._busy.add(worker)
            if self._stopped:
                worker.kill()
            try:
                reply = worker.run(self._job, item)
            except WorkerError as error:
                failure = error
                continue
            finally:
                self._busy.discard(worker)
            _idle.append(worker)
            return reply
        return _pack(False, failure)

    def stop(self) -> None:
        self._stopped = True
        for worker in list(self._busy):
            worker.kill()


def unpack(reply: bytes, said: set[str]) -> Any:
    """Return what the work returned or raise what it raised. Its warnings are given once."""
    returned, value, warnings = pickle.loads(reply)
    for warning in warnings:
        if warning not in said:
            said.add(warning)
            _log.warning("%s", warning)
    if not returned:
        raise value
    return value


def start_early() -> None:
    """Let a worker load its libraries while this process loads its own."""
    _idle.append(_hire())


class _Worker:
    def __init__(self) -> None:
        self._job: str | None = None
        # -P keeps the current folder's files from being imported. In a session of its own, the
        # worker leaves Ctrl-C to its parent.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job, item: bytes) -> bytes:
        if self._job != job.name:
            self._job = None
            try:
                unpack(self._ask(b"job", pickle.dumps((job, dict(os.environ), sys.path))), set())
            except Exception as error:  # no fault of the item's, so not `Lost`
                self.close()
                raise WorkerError(f"a worker process cannot start: {error}") from None
            self._job = job.name
        return self._ask(b"item", item)

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> int:
        self.kill()
        with suppress(OSError):
            self._requests.close()
        self._replies.close()
        return self._process.wait()

    def _ask(self, kind: bytes, content: bytes) -> bytes:
        try:
            _send(self._requests, kind, content)
            return _receive(self._replies)
        except TimeoutError:
            self.close()
            raise Lost("the decoder hung on it; if the disk is slow, raise --timeout") from None
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            code = self.close()
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise Lost(f"it crashed the worker process ({cause})") from None


_idle: list[_Worker] = []


def _hire() -> _Worker:
    with suppress(IndexError):
        while not (worker := _idle.pop()).alive:
            worker.close()
        return worker
    try:
        return _Worker()
    except OSError as error:
        raise WorkerError(f"a worker process cannot start: {error.strerror}") from error


@atexit.register
def _dismiss() -> None:
    while _idle:
        _idle.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # two processes must not share a pipe


def _send(pipe: IO[bytes], *messages: bytes) -> None:
    for message in messages:
        pipe.write(len(message).to_bytes(_LENGTH))
        pipe.write(message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    head = pipe.read(_LENGTH)
    if head == watchdog.LAST_WORDS:
        raise TimeoutError
    message = pipe.read(length := int.from_bytes(head))
    if len(head) < _LENGTH or len(message) < length:
        raise EOFError
    return message


def _pack(returned: bool, value: object, logged: Sequence[logging.LogRecord] = ()) -> bytes:
    warnings = [record.getMessage() for record in logged]
    return cast(bytes, cloudpickle.dumps((returned, value, warnings)))


def serve() -> None:
    """A worker's whole life."""
    # The pipes move aside, so that whatever a library prints or reads cannot disturb them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    inbox: queue.SimpleQueue[tuple[bytes, bytes]] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError):
            while True:
                inbox.put((_receive(requests), _receive(requests)))
        os._exit(0)  # the parent is gone, so even the task in hand is of no use

    threading.Thread(target=listen, daemon=True).start()
    import_module("ulimi.api")
    logged = logging.handlers.BufferingHandler(1000)
    logging.getLogger("ulimi").addHandler(logged)
    work: Any = None
    with suppress(queue.Empty, BrokenPipeError):
        while True:
            kind, content = inbox.get(timeout=_IDLE_SECONDS)
            watchdog.start(replies.fileno())
            try:
                if kind == b"job":
                    work, reply = _take_on(*pickle.loads(content)), _pack(True, None)
                else:
                    reply = _pack(True, work(pickle.loads(content)), logged.buffer)
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                reply = _pack(False, error, logged.buffer)
            logged.flush()
            _send(replies, reply)
    os._exit(0)


def _take_on(job: Job, environment: dict[str, str], path: list[str]) -> Any:
    """A worker outlives a job, and its parent may have changed these in between."""
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = [entry for entry in path if entry] + [job.folder] * ("" in path)
    os.chdir(os.sep)
    with suppress(OSError):  # a cluster's machines need not have the client's folder
        os.chdir(job.folder)
    return pickle.loads(job.code)
