import errno
import os
import subprocess
import sys

import numpy as np
import pytest

import ulimi
from ulimi import caches
from ulimi.errors import UsageError
from ulimi.frontends.cache import EvidenceCache
from ulimi.frontends.whisper import encoder, store
from ulimi.storage import beside

WINDOWS = [{"means": np.arange(6, dtype="f2").reshape(2, 3)}, {"means": np.ones((1, 3), "f2")}]


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def full_disk(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_damage_to_any_byte_of_an_entry_is_a_miss_or_harmless(tmp_path):
    cache = EvidenceCache(tmp_path)
    cache.put("key", WINDOWS)
    (path,) = files(tmp_path)
    whole = path.read_bytes()
    for index, byte in enumerate(whole):
        for damaged in (whole[:index], whole[:index] + bytes([byte ^ 1]) + whole[index + 1 :]):
            path.write_bytes(damaged)
            assert repr(cache.get("key")) in ("None", repr(WINDOWS))
    cache.put("key", WINDOWS)
    assert repr(cache.get("key")) == repr(WINDOWS)


def test_the_limit_drops_what_was_used_longest_ago(tmp_path):
    (notes := tmp_path / "notes.safetensors").write_bytes(bytes(100_000))
    cache = EvidenceCache(tmp_path, limit=50_000)
    for index in range(100):
        cache.put(str(index), [{"values": np.zeros(1000, "f4")}])
        for entry in caches.evidence(tmp_path):
            os.utime(entry.path, (0, entry.used - 1))
        assert cache.get("0")
        assert sum(path.stat().st_size for path in files(tmp_path) - {notes}) <= 50_000
    assert [index for index in range(100) if cache.get(str(index))] == [0, *range(91, 100)]
    assert notes.exists()


@pytest.mark.parametrize(("text", "size"), [("0", 0), ("2", 2e9), ("1.5 gb", 1.5e9), ("9M", 9e6)])
def test_sizes(monkeypatch, text, size):
    monkeypatch.setenv("ULIMI_CACHE_LIMIT", text)
    assert EvidenceCache().limit == size
    monkeypatch.setenv("ULIMI_CACHE_LIMIT", f"-{text}")
    with pytest.raises(UsageError, match="ULIMI_CACHE_LIMIT"):
        EvidenceCache()


def test_evidence_that_cannot_be_kept_is_no_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("pathlib.Path.replace", full_disk)
    for folder in (tmp_path / "file/evidence", tmp_path):
        EvidenceCache(folder).put("key", WINDOWS)
        assert EvidenceCache(folder).get("key") is None
    assert files(tmp_path) == {tmp_path / "file"}


@pytest.mark.parametrize("fault", ["weights", "languages", "full", "unwritable"])
def test_a_fault_in_the_graph_cache_changes_no_answer(fault, examples, tmp_path, monkeypatch):
    def answer():
        encoder._load.cache_clear()
        return ulimi.identify(examples / "synthetic-german.opus", model="tiny", languages=codes())

    def codes():
        return encoder.token_languages("tiny")[:9]

    expected, built, builds = answer(), store.ensure_graph("tiny").read_bytes()[:-16], []
    monkeypatch.setattr("ulimi.frontends.whisper.build.build", lambda *_: builds.append(1) or built)
    monkeypatch.setenv("ULIMI_CACHE", str(tmp_path / "cache"))
    if fault == "unwritable":
        (tmp_path / "cache").touch()
    elif fault == "full":
        monkeypatch.setattr("os.fsync", full_disk)
    else:
        graph = store.ensure_graph("tiny")
        with (graph if fault == "weights" else graph.with_suffix(".json")).open("r+b") as file:
            file.seek(len(built) // 2 if fault == "weights" else 0)
            file.write(bytes(4096))
        builds.clear()
    assert answer() == answer() == expected
    assert builds == [1]


def test_compiled_code_survives_damage_and_a_full_disk(tmp_path):
    (tmp_path / "loop.py").write_text("""
from ulimi.lattice.compiled import compiled
def twice(x):
    return 2 * x
def check(hits):
    again = compiled(twice)
    assert (again(21), len(again.stats.cache_hits)) == (42, hits)
""")
    script = """
import pathlib, resource, shutil, loop
loop.check(0), loop.check(1)
for pattern in ("*.nbi", "*.nbc"):
    (path,) = pathlib.Path("__pycache__").glob(pattern)
    path.write_bytes(path.read_bytes()[:40])
    loop.check(0), loop.check(1)
shutil.rmtree("__pycache__")
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
loop.check(0), loop.check(0)
shutil.rmtree("__pycache__")
pathlib.Path("__pycache__").touch()
loop.check(0)
"""
    environment = os.environ | {"XDG_CACHE_HOME": os.devnull, "NUMBA_CACHE_DIR": ""}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, stderr=-1)
    assert (done.returncode, done.stderr) == (0, b"")


def test_clearing_deletes_only_what_ulimi_wrote(command, tmp_path, monkeypatch):
    monkeypatch.setenv("ULIMI_CACHE", str(tmp_path))
    monkeypatch.setattr("ulimi.caches.__file__", str(tmp_path / "package/caches.py"))
    theirs = "a.wav evidence/a.pdf evidence/ab/model.safetensors graphs/whisper-base.onnx"
    ours = "graphs/whisper-base-int8-1.onnx package/__pycache__/loop-1.py311.nbi"
    for name in f"{theirs} {ours}".split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(bytes(2000))
    before = files(tmp_path)
    EvidenceCache().put("key", WINDOWS)
    beside(*files(tmp_path) - before).touch()

    rows = [line.split() for line in command("cache")[1].splitlines()]
    assert [row[:2] for row in rows] == [["evidence", "2"], ["graphs", "1"], ["compiled", "1"]]
    assert rows[1][3:5] == ["2.0", "kB"]
    assert command("cache", "clear", "compiled")[0] == 0
    assert EvidenceCache().get("key")
    assert command("cache", "clear")[0] == 0
    assert files(tmp_path) == {tmp_path / name for name in theirs.split()}
