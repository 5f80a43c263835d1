"""The one way that Ulimi spreads work over cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from ulimi.errors import UsageError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def count_cores(jobs: int | None = None) -> int:
    """The cores to use: `jobs`, or all that this process may run on."""
    if jobs is None:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if jobs < 1:
        raise UsageError(f"jobs must be at least 1, not {jobs}")
    return jobs


def ordered_map(
    work: Callable[[Item], Outcome], items: Sequence[Item], jobs: int, processes: bool = False
) -> Iterator[Outcome]:
    """`work` of each item, in order and as soon as it is ready."""
    if min(jobs, len(items)) <= 1:
        return map(work, items)

    from joblib import Parallel, delayed

    pool = Parallel(jobs, prefer="processes" if processes else "threads", return_as="generator")
    outcomes: Iterator[Outcome] = pool(delayed(work)(item) for item in items)
    return outcomes
