"""The one way that Ulimi spreads work: over threads, processes or a cluster."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import cloudpickle

from ulimi.errors import UsageError
from ulimi.workers import Crew, Job, Lost, unpack

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_AHEAD = 32  # items for each core that may be begun while an earlier one is awaited
_HELD_BYTES = 1 << 30  # and their size in all, which a cluster's scheduler must hold too


class Pending(Protocol):
    def done(self) -> bool: ...
    def result(self) -> Any: ...


class Pool(Protocol):
    """Somewhere to send items."""

    @property
    def ahead(self) -> int:
        """How many items may be under way."""

    def submit(self, item: Any) -> Pending: ...


cluster: ContextVar[Callable[[Job], AbstractContextManager[Pool]] | None] = ContextVar(
    "cluster", default=None
)
"""Inside `ulimi.on_cluster`, what stands in for this machine's worker processes."""


def count_cores(jobs: int | None = None) -> int:
    """The cores to use: `jobs`, or all that this process may run on."""
    if jobs is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        # A container sees all of its host's cores, however few it may use.
        with suppress(OSError, ValueError):
            quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
            cores = min(cores or 1, math.ceil(quota / period))
        return cores or 1
    if jobs < 1:
        raise UsageError(f"jobs must be at least 1, not {jobs}")
    return jobs


def ordered_map(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    jobs: int,
    processes: bool = False,
    rescue: Callable[[Item, str], Outcome] | None = None,
) -> Iterator[Outcome]:
    """`work` of each item, in order and as soon as it is ready.

    On a cluster `work` goes to each machine once and each item to one machine, so bulky data
    belongs in the items, and `work` must change nothing that the caller looks at.
    """
    if isinstance(items, Sized):
        jobs = min(jobs, len(items))
    if cluster.get() or (processes and jobs > 1):
        return in_processes(work, items, jobs, rescue)
    return in_threads(work, items, jobs)


def in_threads(
    work: Callable[[Item], Outcome], items: Iterable[Item], jobs: int
) -> Generator[Outcome, None, None]:
    """`ordered_map` that never leaves this process."""
    if jobs <= 1:
        yield from map(work, items)
        return
    with _one_blas_thread(), _Threads(work, jobs) as pool:
        for _, pending in _in_order(pool, items):
            yield pending.result()


_blas_lock = threading.RLock()  # collecting an abandoned generator may take it again
_blas_limits: list[Any] = []


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """BLAS's own threads would fight ours for the cores. The last pool to end restores them."""
    from threadpoolctl import threadpool_limits

    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


def in_processes(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    jobs: int,
    rescue: Callable[[Item, str], Outcome] | None = None,
) -> Generator[Outcome, None, None]:
    """`ordered_map` that always does. `rescue` answers for an item that crashed or hung."""
    open_pool = cluster.get() or partial(_local_workers, jobs=jobs)
    said: set[str] = set()
    with open_pool(Job.of(work)) as pool:
        for item, pending in _in_order(pool, items, pickled=True):
            try:
                outcome = unpack(pending.result(), said)
            except Lost as error:
                if rescue is None:
                    raise Lost(f"a task failed twice: {error}") from None
                outcome = rescue(item, str(error))
            yield outcome


def _in_order(
    pool: Pool, items: Iterable[Item], pickled: bool = False
) -> Iterator[tuple[Item, Pending]]:
    """Items are drawn only a little ahead of their outcomes, so memory does not grow with them."""
    waiting: deque[tuple[Item, Pending, int]] = deque()
    held = 0
    for item in items:
        packed = cloudpickle.dumps(item) if pickled else b""
        waiting.append((item, pool.submit(packed or item), len(packed)))
        held += len(packed)
        while waiting and (
            len(waiting) >= pool.ahead or held > _HELD_BYTES or waiting[0][1].done()
        ):
            first, pending, size = waiting.popleft()
            held -= size
            yield first, pending
    while waiting:
        yield waiting.popleft()[:2]


@contextmanager
def _local_workers(job: Job, jobs: int) -> Iterator[Pool]:
    crew = Crew(job)
    with _Threads(crew.run, jobs, crew.stop) as pool:
        yield pool


class _Threads:
    """Threads that drop the items they have not begun as soon as nobody wants them."""

    def __init__(
        self, work: Callable[[Any], Any], cores: int, interrupt: Callable[[], None] = lambda: None
    ) -> None:
        self.ahead, self._work, self._interrupt = _AHEAD * cores, work, interrupt
        self._executor = ThreadPoolExecutor(cores, "ulimi")

    def submit(self, item: Any) -> Pending:
        return self._executor.submit(self._work, item)

    def stop(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
        self._interrupt()

    def __enter__(self) -> "_Threads":
        _running.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _running.discard(self)
        self.stop()


_running: set[_Threads] = set()


def _stop_all() -> None:
    for pool in list(_running):
        pool.stop()


# At exit Python waits for the threads, as it must: one that is still inside ONNX Runtime would
# abort the process. This hook, unlike `atexit`, runs before that wait, and keeps it short.
threading._register_atexit(_stop_all)  # type: ignore[attr-defined]
