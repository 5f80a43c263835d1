import io
import json
import shlex
import shutil
import subprocess
import sys

import pytest
from manual import ROOT, examples
from sounds import read


def test_the_curl_commands_are_answered(server):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    lines = [code for _, code in examples("serving.md") if code.startswith("curl ")]
    commands = [shlex.split(line.replace("http://127.0.0.1:8000", server.url)) for line in lines]
    identified, segmented = (
        json.loads(subprocess.check_output([*command, "-s", "--noproxy", "*"], cwd=ROOT))
        for command in commands
    )
    assert identified["language"] == "de"
    assert {"en", "es"} <= set(segmented["shares"])


def test_the_websocket_client_prints_events(server, monkeypatch, capsys):
    (program,) = (code for kind, code in examples("serving.md") if kind == "python")
    samples = (32767 * read(ROOT / "examples/synthetic-spanish.opus")[0]).astype("<i2")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(samples.tobytes())))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    exec(program.replace("127.0.0.1:8000", server.url.removeprefix("http://")), {})
    first, *_, last = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["language"], last["event"]) == ("es", "end")
