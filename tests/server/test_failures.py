"""Overload, lost clients and lost workers. A suspended worker stands in for a hung decoder."""

import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import anyio
import httpx
import psutil
import pytest

import ulimi
from ulimi.server.app import create_app
from ulimi.server.settings import Access, Limits


@contextmanager
def hung_worker(server):
    (worker,) = server.workers
    worker.suspend()
    try:
        yield worker
    finally:
        with suppress(psutil.NoSuchProcess):
            worker.resume()


def send(server, body, declared=None):
    """A connection on which a request has been written, and no answer is read."""
    connection = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port))
    head = f"POST /identify HTTP/1.1\r\nHost: localhost\r\nContent-Length: {declared or len(body)}"
    connection.sendall(f"{head}\r\n\r\n".encode() + body)
    return connection


def test_a_full_queue_refuses_and_a_client_that_leaves_frees_its_place(server, german):
    with ThreadPoolExecutor() as pool:
        with hung_worker(server):
            first = pool.submit(server.client.post, "/identify", content=german)
            server.wait_for("ulimi_jobs", 1)
            with send(server, german):
                server.wait_for("ulimi_jobs", 2)
                refused = server.client.post("/identify", content=german)
                assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
                assert server.client.get("/health").json() == {"status": "ok"}
            server.wait_for("ulimi_jobs", 1)
            second = pool.submit(server.client.post, "/identify", content=german)
            server.wait_for("ulimi_jobs", 2)
        assert [future.result().json()["language"] for future in (first, second)] == ["de", "de"]


def test_half_sent_uploads_take_no_place_in_the_queue(server, german):
    connections = [send(server, german[:1000], len(german)) for _ in range(5)]
    server.wait_for("ulimi_upload_bytes", 5000)
    assert server.client.post("/identify", content=german).json()["language"] == "de"
    for connection in connections:
        connection.close()
    server.wait_for("ulimi_upload_bytes", 0)


def test_a_crash_costs_only_its_own_request(server, german):
    with ThreadPoolExecutor() as pool, hung_worker(server) as worker:
        futures = []
        for count in (1, 2):
            futures.append(pool.submit(server.client.post, "/identify", content=german))
            server.wait_for("ulimi_jobs", count)
        worker.kill()
        # The request gets a second try, in case the worker was killed through no fault of its own.
        while not (replacements := set(server.workers) - {worker}):
            assert not futures[0].done()
            time.sleep(0.005)
        replacements.pop().kill()
        lost, answered = (future.result() for future in futures)
    assert (lost.status_code, "crashed" in lost.json()["error"]) == (500, True)
    assert answered.json()["language"] == "de"


def test_a_hang_ends_at_the_time_limit_and_ctrl_c_is_quiet(start_server, german):
    with start_server("--timeout", "1") as server, hung_worker(server) as worker:
        assert server.client.post("/identify", content=german).status_code == 504
        worker.wait(30)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait() == 0


def test_stopping_finishes_what_was_accepted(start_server, german):
    with start_server() as server, ThreadPoolExecutor() as pool:
        with hung_worker(server):
            accepted = pool.submit(server.client.post, "/identify", content=german)
            server.wait_for("ulimi_jobs", 1)
            server.process.terminate()
            with pytest.raises(httpx.TransportError):  # once it has stopped listening
                server.wait_for("ulimi_jobs", 0)
        assert accepted.result().json()["language"] == "de"


def test_uploads_that_stall_or_together_fill_memory_are_refused():
    limits = Limits(upload_bytes=10_000_000, silence_seconds=0.5)
    transport = httpx.ASGITransport(create_app(ulimi.load(), Access(), limits))
    statuses = []

    async def stalling():
        yield bytes(limits.upload_bytes)
        await anyio.sleep_forever()

    async def upload(client):
        statuses.append((await client.post("/identify", content=stalling())).status_code)

    async def main():
        client = httpx.AsyncClient(transport=transport, base_url="http://localhost")
        async with client, anyio.create_task_group() as group:
            for _ in range(11):
                group.start_soon(upload, client)

    anyio.run(main)
    assert sorted(statuses) == [408] * 10 + [429]
