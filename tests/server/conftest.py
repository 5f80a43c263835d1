import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
import sounds
from prometheus_client.parser import text_string_to_metric_families

TOKEN = "correct/horse+battery(staple)="


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    client: httpx.Client
    folder: Path
    """Its current folder and its temporary folder."""
    token: str | None

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and s.labels == labels)

    def wait_for(self, name, value):
        for _ in range(1500):
            if self.metric(name) == value:
                return
            time.sleep(0.02)
        pytest.fail(f"{name} is {self.metric(name)}, not {value}")


@pytest.fixture(scope="session")
def start_server(tmp_path_factory):
    """Runs `ulimi serve` on a free loopback port, and checks that it logged no fault."""

    @contextmanager
    def start(*arguments, token=None):
        folder = tmp_path_factory.mktemp("server")
        command = [sys.executable, "-m", "ulimi", "serve", "--jobs", "1", "--port", "0"]
        environment = os.environ | {"TMPDIR": str(folder), "ULIMI_TOKEN": token or ""}
        with subprocess.Popen(
            [*command, *arguments], stderr=subprocess.PIPE, text=True, cwd=folder, env=environment
        ) as process:
            try:
                lines = (re.fullmatch(r"Listening on (\S+)\n", line) for line in process.stderr)
                url = next(filter(None, lines))[1]
                headers = {"Authorization": f"Bearer {token}"} if token else {}
                with httpx.Client(
                    base_url=url, headers=headers, timeout=60, trust_env=False
                ) as client:
                    yield Server(process, url, client, folder, token)
            finally:
                process.terminate()
            log = process.stderr.read()
            assert not re.search("Traceback|ERROR", log), log

    return start


@pytest.fixture(scope="session")
def server(start_server):
    limits = ["--max-megabytes", "3", "--max-minutes", "1", "--max-queue", "1"]
    with start_server(*limits, "--max-streams", "2") as running:
        yield running


@pytest.fixture(scope="session")
def private_server(start_server):
    allowed = ["--allow-host", "lid.test", "--allow-origin", "https://App.test/"]
    with start_server(*allowed, "--languages", "en,de,it", token=TOKEN) as running:
        yield running


@pytest.fixture(scope="session")
def german(examples):
    return (examples / "synthetic-german.opus").read_bytes()


@pytest.fixture(scope="session")
def two_languages(prompts, tmp_path_factory):
    """A WAV file: 4.4 s of an Italian telephone prompt, a second's pause, and the English one."""
    voices = ("it_IT_m_Carlo", "en_US_f_Allison")
    first, second = (sounds.read(prompts / voice / "vm-intro.wav")[0] for voice in voices)
    samples = np.concatenate([sounds.lasting(first, 4.4), np.zeros(sounds.RATE), second])
    return sounds.write(tmp_path_factory.mktemp("audio") / "two.wav", samples)
