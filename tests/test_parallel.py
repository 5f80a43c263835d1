import itertools
import logging
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ulimi import watchdog
from ulimi.errors import ModelError, WorkerError
from ulimi.parallel import in_processes, in_threads, ordered_map

BOTH = pytest.mark.parametrize("processes", [False, True])


def sent(function):
    """Workers cannot import a test module, so its functions must travel by value."""
    function.__module__ = "__main__"
    return function


@sent
def misbehave(item):
    if item == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if item in ("hang", "slow"):
        watchdog.allow(Path("absent"), 0.2)
        with watchdog.watched():
            while item == "hang":
                sum(itertools.repeat(1))  # never lets go of the GIL
        time.sleep(0.5)
    print("a library's chatter")
    return item.upper()


@BOTH
def test_outcomes_come_in_order(processes):
    def work(number):
        time.sleep(0.002 * (number % 3))
        return number**2

    assert list(ordered_map(work, range(99), 2, processes)) == [n**2 for n in range(99)]


@BOTH
def test_items_are_drawn_only_a_little_ahead(processes):
    endless = itertools.count()
    assert list(itertools.islice(ordered_map(abs, endless, 2, processes), 5)) == [0, 1, 2, 3, 4]
    assert next(endless) < 100


@BOTH
def test_an_error_keeps_its_type(processes):
    def work(_):
        raise ModelError("no weights")

    with pytest.raises(ModelError, match="no weights"):
        list(ordered_map(work, [1, 2], 2, processes))


def test_the_workers_warnings_are_given_here_and_once(caplog):
    list(
        in_processes(lambda n: logging.getLogger("ulimi.x").warning("odd: %d", n % 2), range(6), 2)
    )
    assert caplog.messages == ["odd: 0", "odd: 1"]


def test_a_crash_or_a_hang_costs_one_item_and_slow_work_outside_the_decoder_none():
    items = ["a", "crash", "b", "hang", "slow"]
    a, crash, b, hang, slow = in_processes(misbehave, items, 2, lambda _, cause: cause)
    assert (a, b, slow) == ("A", "B", "SLOW")
    assert "crashed" in crash
    assert "hung" in hang
    with pytest.raises(WorkerError, match="crashed"):
        list(in_processes(misbehave, ["crash"], 1))


def test_a_worker_that_is_killed_once_costs_nothing(tmp_path):
    def work(item):
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    assert list(in_processes(work, [1, 2], 1)) == [1, 2]


def test_work_that_no_worker_can_load_is_not_blamed_on_the_items():
    class Unloadable:
        def __reduce__(self):
            return __import__, ("no_such_module",)

    with pytest.raises(WorkerError, match=r"cannot start.*no_such_module"):
        list(in_processes(Unloadable(), [1], 1, lambda *_: "rescued"))


def test_a_kept_worker_follows_the_folder_and_the_environment(tmp_path, monkeypatch):
    def look():
        (found,) = in_processes(lambda _: (os.getpid(), Path.cwd(), os.getenv("PLACE")), [0], 1)
        return found

    worker, *_ = look()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLACE", "here")
    assert look() == (worker, tmp_path, "here")


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_busy_workers_end_with_their_parent(ending):
    script = f"""
import os, time
from ulimi.parallel import in_processes
outcomes = in_processes(lambda seconds: time.sleep(seconds) or os.getpid(), [0, 600, 600], 1)
print(next(outcomes), flush=True)
{ending}"""
    # The worker shares standard error, so this returns only when both have gone.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert done.stderr == b""
    worker = int(done.stdout)
    assert not psutil.pid_exists(worker) or psutil.Process(worker).memory_info().rss == 0


def test_blas_has_one_thread_until_the_last_of_two_overlapping_pools_ends():
    def threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    np.ones((2, 2)) @ np.ones(2)
    with threadpool_limits(2, "blas"):
        first, second = (in_threads(threads, range(3), 2) for _ in range(2))
        assert next(first) == next(second) == {1}
        first.close()
        assert threads() == {1}
        second.close()
        assert threads() == {2}
