"""`ulimi serve` under load, beside `ulimi identify` on the same clips, in one run.

    python benchmarks/serving.py SPEECH [--clients 16] [--seconds 120] [--every 3]

The server is started here, on loopback. While the clients post clips, one more sends bad uploads
and drops connections. Start-up is left out of both rates.
"""

import argparse
import itertools
import json
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import numpy as np
import psutil
from tasks import table

ULIMI = [sys.executable, "-m", "ulimi"]


def command_line(paths):
    """Clips a second, and each clip's language."""
    command = [*ULIMI, "identify", "--format", "jsonl", *paths]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        lines = [(time.perf_counter(), json.loads(line)["language"]) for line in process.stdout]
    times, languages = zip(*lines, strict=True)
    return (len(times) - 1) / (times[-1] - times[0]), languages


def post(connection, content):
    connection.request("POST", "/identify", content)
    response = connection.getresponse()
    return response.status, json.load(response)


def client(port, clips, turns, deadline):
    """For each request, its seconds and whether it got the command line's answer."""
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    outcomes = []
    while (start := time.perf_counter()) < deadline:
        content, language = clips[next(turns) % len(clips)]
        try:
            status, answer = post(connection, content)
            good = status == 200 and answer["language"] == language
        except (OSError, HTTPException):
            good = False
            connection.close()
        outcomes.append((time.perf_counter() - start, good))
    return outcomes


def nuisance(port, clips, deadline):
    chance, done = random.Random(0), Counter()
    while time.perf_counter() < deadline:
        content, _ = chance.choice(clips)
        cut = content[: len(content) // 2]
        for bad in (chance.randbytes(50_000), cut):
            status, _ = post(HTTPConnection("127.0.0.1", port, timeout=60), bad)
            done[f"bad uploads answered {status}"] += 1
        head = f"POST /identify HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}"
        for sent in (cut, content):
            with socket.create_connection(("127.0.0.1", port)) as connection:
                connection.sendall(f"{head}\r\n\r\n".encode() + sent)
                time.sleep(0.1)
            done["dropped connections"] += 1
    return done


def family(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children()]


def processor_seconds(pid):
    return sum(sum(process.cpu_times()[:2]) for process in family(pid))


def load(server, port, clips, clients, seconds):
    turns = itertools.count()
    with ThreadPoolExecutor(clients + 1) as pool:
        warm = time.perf_counter() + 2  # workers start when they are first needed
        wait([pool.submit(client, port, clips, turns, warm) for _ in range(clients)])
        start = time.perf_counter()
        work = [pool.submit(client, port, clips, turns, start + seconds) for _ in range(clients)]
        trouble = pool.submit(nuisance, port, clips, start + seconds)
        memory, before = [], processor_seconds(server.pid)
        for _ in range(120):
            time.sleep(seconds / 120)
            memory.append(sum(process.memory_info().rss for process in family(server.pid)) / 1e6)
        outcomes = [outcome for future in work for outcome in future.result()]
        elapsed = time.perf_counter() - start
    waits, good = np.array(outcomes).T
    median, high = np.quantile(waits, [0.5, 0.99])
    print(f"{len(good)} requests, {int((good == 0).sum())} failed or answered otherwise")
    print(f"latency: median {median:.2f} s, 99th percentile {high:.2f} s")
    sixths = (f"{np.median(part):.0f}" for part in np.array_split(memory, 6))
    print("median MB in each sixth of the run:", *sixths, f"(peak {max(memory):.0f})")
    # If these are not about all the cores, something else was running.
    used = processor_seconds(server.pid) - before
    print(f"the server used {used / elapsed:.2f} cores, {1000 * used / len(good):.1f} ms a request")
    print("meanwhile:", ", ".join(f"{count} {what}" for what, count in trouble.result().items()))
    return good.sum() / elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--every", type=int, default=3, help="use every nth clip")
    args = parser.parse_args()

    paths = [u.path for u in table(args.speech, "commonvoice/dev")[:: args.every]]
    baseline, languages = command_line(paths)
    clips = [(path.read_bytes(), found) for path, found in zip(paths, languages, strict=True)]
    with subprocess.Popen([*ULIMI, "serve", "--port", "0"], stderr=subprocess.PIPE) as server:
        try:
            port = int(server.stderr.readline().rpartition(b":")[2])
            rate = load(server, port, clips, args.clients, args.seconds)
        finally:
            server.terminate()
        sys.stderr.buffer.write(server.stderr.read())
    print(f"ulimi identify {baseline:.2f} clips/s, ulimi serve {rate:.2f}: {rate / baseline:.0%}")


if __name__ == "__main__":
    main()
