"""Running parallel work on a Dask cluster, in the same worker processes as on one machine."""

import logging
import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import ulimi
from ulimi import parallel
from ulimi.errors import UsageError, WorkerError
from ulimi.workers import Crew, Job

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 5  # machines come and go as a batch queue grants them
_TASK_SECONDS = 2
_LARGEST_TASK = 50
_BULKY_BYTES = 100_000
_TASKS_A_CORE = 8
_log = logging.getLogger(__name__)


@contextmanager
def on_cluster(scheduler: Any) -> Iterator[None]:
    """Inside this, parallel work goes to a Dask scheduler's address or cluster. None is local."""
    if scheduler is None:
        yield
        return
    client = _connect(scheduler)
    warnings.filterwarnings("ignore", "Sending large graph")  # a model, or a shard of frames
    before = parallel.cluster.set(partial(_Pool, client))
    try:
        if not client.nthreads():
            _log.info("Waiting for workers to join the cluster.")
        yield
    finally:
        parallel.cluster.reset(before)
        client.close()


def _connect(scheduler: Any) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise UsageError("a scheduler needs Dask: pip install 'ulimi[cluster]'") from error

    # In two steps, because a client that failed to start and is not closed hangs Python's exit.
    client = Client.__new__(Client)
    try:
        client.__init__(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        client.close()
        if isinstance(error, OSError):
            raise WorkerError(f"{scheduler}: no Dask scheduler answers there") from error
        raise UsageError(f"{scheduler}: not usable as a scheduler's address ({error})") from error
    return client


@dataclass
class _Task:
    """Items that go to one core together, because each task costs the scheduler milliseconds."""

    items: list[bytes] = field(default_factory=list)
    future: Any = None
    replies: list[bytes] | None = None


class _Pool:
    """One job's tasks. Dask runs a task again elsewhere if its machine is lost."""

    def __init__(self, client: Any, job: Job) -> None:
        self._client = client
        self._cores, self._counted = 1, -math.inf
        self._filling, self._size = _Task(), 1
        # A task and not scattered data, so that the scheduler can make it again after a loss.
        with _reaching():
            self._job = client.submit(
                _job, job.code, job.folder, job.name, ulimi.__version__, key=f"job-{job.name}"
            )

    def __enter__(self) -> "_Pool":
        return self

    def __exit__(self, *_: object) -> None:
        if self._client.status == "running":
            self._job.cancel()  # and with it every task that depends on it

    @property
    def ahead(self) -> int:
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            with _reaching():
                self._cores = max(1, sum(self._client.nthreads().values()))
            self._counted = time.monotonic()
        return _TASKS_A_CORE * self._cores * self._size

    def submit(self, item: bytes) -> "_Part":
        task = self._filling
        task.items.append(item)
        part = _Part(self, task, len(task.items) - 1)
        if len(task.items) >= self._size or len(item) > _BULKY_BYTES:
            self._send()
        return part

    def replies(self, task: _Task) -> list[bytes]:
        if task is self._filling:
            self._send()
        if task.replies is None:
            with _reaching():
                seconds, task.replies = task.future.result()
            fit = int(_TASK_SECONDS * len(task.replies) / max(seconds, 1e-6))
            # It grows slowly, so that one short recording among long ones makes no long task.
            self._size = max(1, min(fit, self._size + 1, _LARGEST_TASK))
        return task.replies

    def _send(self) -> None:
        task, self._filling = self._filling, _Task()
        with _reaching():
            # Results are written in order, so the earliest task is the most urgent.
            task.future = self._client.submit(
                _run, self._job, tuple(task.items), pure=False, priority=-time.monotonic()
            )


@dataclass(frozen=True)
class _Part:
    pool: _Pool
    task: _Task
    place: int

    def done(self) -> bool:
        return self.task.future is not None and self.task.future.done()

    def result(self) -> bytes:
        return self.pool.replies(self.task)[self.place]


@contextmanager
def _reaching() -> Iterator[None]:
    """The work's own errors travel inside its reply, so any error here is the cluster's."""
    try:
        yield
    except WorkerError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise WorkerError(f"the cluster failed ({type(error).__name__}: {cause})") from error


def _job(code: bytes, folder: str, name: str, version: str) -> tuple[Job, str]:
    return Job(code, folder, name), version


def _run(wanted: tuple[Job, str], items: tuple[bytes, ...]) -> tuple[float, list[bytes]]:
    job, version = wanted
    if version != ulimi.__version__:
        raise WorkerError(f"a worker has Ulimi {ulimi.__version__}, and this is {version}")
    start = time.monotonic()
    replies = list(map(Crew(job).run, items))
    return time.monotonic() - start, replies
