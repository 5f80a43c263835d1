"""Running parallel work on a Dask cluster, in the same worker processes as on one machine."""

import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import ulimi
from ulimi import parallel
from ulimi.errors import UsageError, WorkerError
from ulimi.workers import Crew, Job

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 5  # machines come and go as a batch queue grants them
_log = logging.getLogger(__name__)


@contextmanager
def on_cluster(scheduler: Any) -> Iterator[None]:
    """Inside this, parallel work goes to a Dask scheduler's address or cluster. None is local."""
    if scheduler is None:
        yield
        return
    client = _connect(scheduler)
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


class _Pool:
    """One job's tasks. Dask runs a task again elsewhere if its machine is lost."""

    def __init__(self, client: Any, job: Job) -> None:
        self._client = client
        self._cores, self._counted = 1, -float("inf")
        # A task and not scattered data, so that the scheduler can make it again after a loss.
        with _reaching(client), warnings.catch_warnings(action="ignore", category=UserWarning):
            self._job = client.submit(
                _job, job.code, job.folder, job.name, ulimi.__version__, key=f"job-{job.name}"
            )

    def __enter__(self) -> "_Pool":
        return self

    def __exit__(self, *_: object) -> None:
        if self._client.status == "running":
            self._job.cancel()  # and with it every task that depends on it

    @property
    def cores(self) -> int:
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            with _reaching(self._client):
                self._cores = max(1, sum(self._client.nthreads().values()))
            self._counted = time.monotonic()
        return self._cores

    def submit(self, item: bytes) -> "_Task":
        with _reaching(self._client):
            # Results are written in order, so the earliest task is the most urgent.
            future = self._client.submit(
                _run, self._job, item, pure=False, priority=-time.monotonic()
            )
        return _Task(self._client, future)


class _Task:
    def __init__(self, client: Any, future: Any) -> None:
        self._client, self._future = client, future

    def done(self) -> bool:
        return bool(self._future.done())

    def result(self) -> Any:
        with _reaching(self._client):
            return self._future.result()


@contextmanager
def _reaching(client: Any) -> Iterator[None]:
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


def _run(wanted: tuple[Job, str], item: bytes) -> bytes:
    job, version = wanted
    if version != ulimi.__version__:
        raise WorkerError(f"a worker has Ulimi {ulimi.__version__}, and this is {version}")
    return Crew(job).run(item)
