"""A real Dask scheduler and two worker processes, all on the loopback interface."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from distributed import Client

import ulimi
from ulimi.errors import WorkerError
from ulimi.frontends.gather import gather
from ulimi.parallel import ordered_map
from ulimi.systems.hmm import HmmSystem

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
TINY = ["--model", "tiny"]


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.scheduler = self._start("scheduler", "--port", "0")
        self.workers = [
            self._start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder)
            for _ in range(2)
        ]
        with Client(scheduler_file=folder / "address.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        self.address = json.loads((folder / "address.json").read_text())["address"]

    def _start(self, role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *options]
        process = subprocess.Popen(
            [*command, "--scheduler-file", "address.json"], cwd=self.folder, stderr=-3
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The last tests here take it apart."""
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


def test_both_workers_take_part(cluster):
    def work(number):
        time.sleep(0.1)
        return number, os.getppid()

    with ulimi.on_cluster(cluster.address):
        numbers, parents = zip(*ordered_map(work, range(40), 1), strict=True)
    assert numbers == tuple(range(40))
    assert set(parents) == {worker.pid for worker in cluster.workers}
    assert list(ordered_map(lambda _: os.getpid(), [0], 1)) == [os.getpid()]


@pytest.mark.parametrize("name", ["identify", "segment"])
def test_the_answers_are_those_of_a_local_run(cluster, command, archive, monkeypatch, name):
    monkeypatch.chdir(archive)
    arguments = [name, "german", "absent.wav", *TINY, "--format", "jsonl"]
    local = command(*arguments)
    assert command(*arguments, "--scheduler", cluster.address)[:2] == local[:2]
    assert local[1].count('"probability": 0.') > 3


def test_training_and_evaluation_too(cluster, command, archive, tmp_path, monkeypatch):
    monkeypatch.setenv("ULIMI_CACHE_LIMIT", "0")
    found = []
    for index, where in enumerate([[], ["--scheduler", cluster.address]]):
        model = tmp_path / str(index)
        assert command("train", archive, *TINY, "--out", model, *where)[0] == 0
        _, figures, _ = command("evaluate", archive, "--model", model, "--format=json", *where)
        found.append(((model / "model.json").read_text(), json.loads(figures)))
    assert found[0] == found[1]


def test_hmm_statistics_too(cluster, common_voice, tmp_path, monkeypatch):
    def train(cache):
        monkeypatch.setenv("ULIMI_CACHE", str(tmp_path / cache))
        system = HmmSystem.configure({"gaussians": "1"})
        heard = gather(common_voice("train", "en pl", 4), system.frontends, jobs=1)
        _, arrays = system.fit([clip for one in heard for clip in one.clips]).save()
        return {name: array.tobytes() for name, array in arrays.items()}

    monkeypatch.setattr("ulimi.hmm.shards._FRAMES", 1500)
    local = train("local")
    monkeypatch.setattr("ulimi.hmm.baum_welch.sweep", None)  # so that it cannot be done here
    with ulimi.on_cluster(cluster.address):
        assert train("remote") == local


def test_a_hang_costs_one_line_and_no_dask_worker(cluster, archive, tmp_path):
    os.mkfifo(tmp_path / "hang.wav")
    with ulimi.on_cluster(cluster.address):
        hang, good = ulimi.load("tiny").identify_many(
            [tmp_path / "hang.wav", archive / "german/2.wav"], timeout=0.5
        )
    assert "hung" in hang.error
    assert good.ranking
    assert [worker.poll() for worker in cluster.workers] == [None, None]


def test_a_worker_is_killed_midway(cluster, archive):
    identifier, results = ulimi.load("tiny"), []
    with ulimi.on_cluster(cluster.address):
        for result in identifier.identify_many([archive] * 3):
            results.append(result)
            if len(results) == 10:
                assert psutil.Process(cluster.workers[0].pid).children()
                cluster.workers[0].kill()
    assert results == list(identifier.identify_many(archive)) * 3


def test_a_lost_scheduler_is_an_error(cluster, command, monkeypatch):
    monkeypatch.setattr("ulimi.cluster._CONNECT_SECONDS", 1)
    with ulimi.on_cluster(cluster.address):
        outcomes = ordered_map(time.sleep, [0, 600], 1)
        next(outcomes)
        cluster.scheduler.kill()
        with pytest.raises(WorkerError, match="the cluster failed"):
            next(outcomes)
    code, _, messages = command("identify", Path(), *TINY, "--scheduler", cluster.address)
    assert code == 1
    assert "no Dask scheduler answers" in messages
