"""Archives: bad files, lists, `--out`, kills, and every way of stopping early."""

import csv
import json
import os
import pty
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyte
import pytest
from sounds import RATE, read, write

import ulimi
from ulimi.errors import InputError
from ulimi.frontends.whisper.store import ensure_graph

IDENTIFY = ["identify", "--model", "tiny", "--jobs", "2"]
PROGRAM = [sys.executable, "-m", "ulimi", *IDENTIFY]

# No file is known that crashes FFmpeg, so opening one with this name does it instead.
FAULTS = """
import ctypes, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def hook(event, arguments):
    if event == "open" and str(arguments[0]).endswith("crash.wav"):
        ctypes.string_at(0)
    if event == "open" and str(arguments[0]).endswith("raise.wav"):
        raise MemoryError("too large")
sys.addaudithook(hook)
"""


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    ensure_graph("tiny")
    monkeypatch.chdir(tmp_path)


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def test_a_crash_or_a_hang_costs_only_its_own_line(archive, tmp_path):
    Path("sitecustomize.py").write_text(FAULTS)
    os.mkfifo("hang.wav")
    good = archive / "german/2.wav"
    done = subprocess.run(
        [*PROGRAM, "crash.wav", good, "hang.wav", "raise.wav", good, "--format=tsv", "--timeout=2"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    crash, first, hang, fault, last = csv.DictReader(done.stdout.splitlines(), delimiter="\t")
    assert (done.returncode, first["error"], first) == (1, "", last)
    assert crash["error"] == "crash.wav: it crashed the worker process (Segmentation fault)"
    assert hang["error"].startswith("hang.wav: the decoder hung")
    assert "MemoryError" in fault["error"]
    assert "Traceback" not in done.stderr


def test_a_script_needs_no_guard_and_may_stop_early(archive):
    Path("script.py").write_text(f"""
import pathlib, ulimi
print("once")
identifier = ulimi.load("tiny", jobs=2)
paths = sorted(pathlib.Path({str(archive)!r}).rglob("*.wav"))
in_workers = identifier.identify_many(paths * 1000)
in_threads = identifier.identify_many(path.read_bytes() for path in paths * 1000)
for _, one, other in zip(range(3), in_workers, in_threads):
    print(one.ranking == other.ranking != ())
""")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "once\n" + "True\n" * 3, "")


@pytest.mark.parametrize(("how", "code"), [("Ctrl-C", 130), ("a closed pipe", 1)])
def test_stopping_is_quiet(archive, how, code):
    with subprocess.Popen(
        [*PROGRAM, *[archive] * 100], stdout=-1, stderr=-1, start_new_session=True
    ) as process:
        process.stdout.readline()
        if how == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", code)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
@pytest.mark.parametrize("arguments", [[*IDENTIFY, "absent.wav"], ["cache"]])
def test_a_full_disk_gets_a_message(arguments):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*PROGRAM[:3], *arguments], stdout=full, stderr=-1, text=True)
    assert (done.returncode, done.stderr) == (1, "Error: cannot go on: No space left on device\n")


def test_on_a_terminal_the_bar_leaves_the_table_whole(archive, command):
    ours, theirs = pty.openpty()
    terminal = {"TERM": "xterm", "COLUMNS": "250", "LINES": "30"}
    with subprocess.Popen(
        [*PROGRAM, archive / "german"], stdout=theirs, stderr=theirs, env=os.environ | terminal
    ):
        os.close(theirs)
        written = b""
        with suppress(OSError):
            while more := os.read(ours, 65536):
                written += more
    os.close(ours)
    pyte.ByteStream(screen := pyte.Screen(250, 30)).feed(written)
    shown = [line.rstrip() for line in screen.display if line.strip()]
    assert shown == command(*IDENTIFY, archive / "german")[1].splitlines()
    assert b"0/8" in written
    assert b"/100" not in written


def test_a_shells_process_substitution_is_read(archive):
    script = f'"$@" <(cat {archive}/german/2.wav) {archive}/german/2.wav --format jsonl'
    piped, named = lines(subprocess.check_output(["bash", "-c", script, "-", *PROGRAM]))
    assert piped["ranking"] == named["ranking"] != []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_as_people_save_it(command, archive, encoding):
    names = ["día 1.wav", "-", " spaced.wav"]
    for name in names:
        shutil.copy(archive / "german/2.wav", name)
    Path("list").write_bytes('"día 1.wav" \r\n\r\n-\r\n spaced.wav'.encode(encoding))
    code, output, _ = command(*IDENTIFY, "--list", "list", "--format", "jsonl")
    assert (code, [line["path"] for line in lines(output)]) == (0, names)


def test_a_carriage_return_in_a_name_cannot_begin_a_formula(command):
    _, output, _ = command(*IDENTIFY, "a\r=1+1", "--format", "tsv")
    assert output.split("\n")[1].startswith('"a\r=1+1"\terror')


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a PATH"),
        (["--list", "absent"], "No such file"),
        (["--list", "call.wav"], "not text"),
        (["call.wav", "--out", "call.wav", "--format", "text"], "it exists"),
        (["call.wav", "--out", "."], "not a file"),
        (["call.wav", "--timeout", "-1"], "timeout"),
        (["/dev/stdin", "--out", "out"], "pipe"),
        (["call.wav", "--scheduler", "127.0.0.1:port"], "scheduler's address"),
    ],
)
def test_a_wrong_call_harms_nothing(command, archive, arguments, message):
    shutil.copy(original := archive / "german/2.wav", "call.wav")
    code, output, messages = command(*IDENTIFY, *arguments)
    assert (code, output, list(Path().iterdir())) == (2, "", [Path("call.wav")])
    assert message in messages
    assert Path("call.wav").read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("--model=base", "model"),
        ("--languages=en,de", "languages"),
        ("--prior=en=0.5", "prior"),
        ("--closed-set", "threshold"),
        ("--channel=0", "channel"),
        ("--track=1", "track"),
        ("--format=jsonl", "format"),
    ],
)
def test_other_settings_do_not_resume(command, option, named):
    arguments = [*IDENTIFY, "absent.wav", "--out", "out.tsv"]
    assert command(*arguments)[0] == command(*arguments, "--jobs=1")[0] == 1
    code, _, messages = command(*arguments, option)
    assert code == 2
    assert f"other settings: {named}" in messages
    assert len(Path("out.tsv").read_text().splitlines()) == 2


def test_kills_lose_and_double_nothing(command, archive):
    arguments = [archive, archive, "--channel", "each", "--format", "tsv"]
    out, chance, sizes = Path("out"), random.Random(0), []
    for _ in range(3):
        size = out.stat().st_size if sizes else 0
        with subprocess.Popen([*PROGRAM, *arguments, "--out", out], stderr=-3) as process:
            while process.poll() is None and not (out.exists() and out.stat().st_size > size):
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.03))
            process.kill()
        sizes.append(out.stat().st_size)
    assert command(*IDENTIFY, *arguments, "--out", out)[:2] == (0, "")
    assert out.read_text() == command(*IDENTIFY, *arguments)[1]
    assert sizes[0] < out.stat().st_size


def test_segment_goes_on_from_the_middle_of_a_recording(command, examples):
    speech = [read(examples / f"synthetic-{name}.opus")[0] for name in ("english", "german")]
    write("two.wav", np.concatenate([speech[0], np.zeros(3 * RATE), speech[1]]))
    inputs = [examples / "synthetic-ring-tone.opus", "two.wav", "absent.wav", "two.wav"]
    arguments, out = ["segment", *inputs, *IDENTIFY[1:], "--out", "out.jsonl"], Path("out.jsonl")
    assert command(*arguments)[0] == 1
    whole = out.read_text()
    assert [line["start"] > 6 for line in lines(whole)] == [False, True] * 2
    out.write_text(whole[: whole.rindex("{") + 20])
    code, _, messages = command(*arguments)
    assert (code, out.read_text()) == (1, whole)
    assert "3 of the 4 inputs" in messages
    assert "longest pause" in command(*arguments, "--longest-pause", "9")[2]


def test_the_entries_of_an_archive_are_not_pooled():
    Path("text").write_text("first hello there\nsecond guten tag\n")
    identifier = ulimi.load("tiny")
    with pytest.raises(InputError, match="holds 2 entries; name one, such as key='first'"):
        identifier.identify("text")
    assert [result.key for result in identifier.identify_many("text")] == ["first", "second"]


@pytest.mark.parametrize("channel", ["each", "1"])
def test_a_lattice_has_no_channels(command, channel):
    Path("words.tok").write_text("hello there\n")
    code, _, messages = command(*IDENTIFY, "words.tok", "--channel", channel)
    assert code == 1
    assert "lattices and transcripts have no channels" in messages
