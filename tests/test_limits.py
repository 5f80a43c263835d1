"""Past a stated limit, a file is refused before it takes much memory."""

import gzip
import os
import threading
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from sounds import read, write

from ulimi.audio.decode import open_audio
from ulimi.audio.excerpt import Excerpt
from ulimi.corpus import limited, tables, textfiles
from ulimi.corpus.reading import read_corpus
from ulimi.errors import AudioError, CorpusError, LatticeError, ModelError
from ulimi.folder import read_model
from ulimi.lattice.formats.file import read_lattice

MIB = 1 << 20


@contextmanager
def refused(error, cause):
    tracemalloc.start()
    try:
        with pytest.raises(error, match=cause):
            yield
        assert tracemalloc.get_traced_memory()[1] < 100 * MIB
    finally:
        tracemalloc.stop()


def sparse(path, head, size):
    path.write_bytes(head)
    os.truncate(path, size + 1)
    return path


@pytest.mark.parametrize(
    ("name", "head", "size", "read", "error"),
    [
        ("a.lat", b"VERSION=1.0\n", 512 * MIB, read_lattice, LatticeError),
        ("a.ctm", b"u A 0.0 1.0 a\n", 256 * MIB, read_lattice, LatticeError),
        ("a.ark", b"u\n0 1 1\n", 2048 * MIB, read_lattice, LatticeError),
        ("a.csv", b"path,language\n", 1024 * MIB, read_corpus, CorpusError),
        ("model.json", b"{", 64 * MIB, lambda path: read_model(path.parent), ModelError),
    ],
)
def test_a_large_file_is_not_read(tmp_path, name, head, size, read, error):
    with refused(error, f"{name}.* over the limit of {size:,} bytes"):
        read(sparse(tmp_path / name, head, size))


@pytest.mark.parametrize(
    ("read", "error"), [(read_lattice, LatticeError), (read_corpus, CorpusError)]
)
def test_a_gzip_bomb_is_not_unpacked(tmp_path, read, error):
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(b"a" * MIB) * 10_000)
    with refused(error, "expands more than 200-fold"):
        read(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("piped", [False, True])
def test_a_file_at_its_limit_is_read_whole(tmp_path, monkeypatch, pack, piped):
    monkeypatch.setattr(limited, "_SMALL", 100_000)
    content, path = np.random.default_rng(0).bytes(300_000), tmp_path / "a"
    if piped:
        os.mkfifo(path)
        threading.Thread(target=path.write_bytes, args=[pack(content)], daemon=True).start()
    else:
        path.write_bytes(pack(content))
        with pytest.raises(OSError, match="over the limit of 299,999 bytes"):
            limited.read_limited(path, lambda _: len(content) - 1)
    assert (
        limited.read_limited(path, lambda _: len(content) + 1000 * (pack is not bytes)) == content
    )


def test_too_many_arcs_are_known_from_the_header(tmp_path):
    (path := tmp_path / "a.slf").write_text("VERSION=1.0\nN=2 L=10000001\nI=0\n")
    with refused(LatticeError, "line 2: the lattice is over the limit of 10,000,000 arcs"):
        read_lattice(path)


def test_many_short_lines_are_refused(tmp_path):
    (path := tmp_path / "a.tok").write_bytes(b"a\n" * 20_000_001)
    with refused(LatticeError, "over the limit of 20,000,000 lines"):
        read_lattice(path)
    with refused(CorpusError, "over the limit of 10,000,000 lines"):
        read_corpus(path)


def test_a_wide_header_over_short_rows_is_refused(tmp_path):
    header = ",".join(["path", "language", *map(str, range(20_000))])
    (path := tmp_path / "a.csv").write_text(header + "\na,b" * 5_000)
    with refused(CorpusError, f"over the limit of {tables.MAX_CELLS:,} cells"):
        read_corpus(path)


def test_records_on_one_line_count_as_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(textfiles, "MAX_LINES", 3)
    (path := tmp_path / "a.json").write_text('{"path": "a", "language": "en"}' * 3)
    assert len(read_corpus(path)) == 3
    path.write_text('{"path": "a", "language": "en"}' * 4)
    with pytest.raises(CorpusError, match="over the limit of 3 lines"):
        read_corpus(path)


def test_shorten_is_refused_by_its_header(tmp_path):
    head = (
        b"NIST_1A\n   1024\nsample_count -i 125000001\nchannel_count -i 2\nsample_n_bytes -i 2\n"
        b"sample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    with refused(AudioError, "a.sph: it is over the limit of 250,000,000 samples"):
        read(sparse(tmp_path / "a.sph", head, 2000))


def test_many_channels_are_not_decoded_whole(tmp_path):
    path = write(tmp_path / "a.wav", np.zeros((16, 60 * 16_000)), "pcm_u8", rate=2000)
    tracemalloc.start()
    with open_audio(Excerpt(path)) as audio:
        shape, peak = audio.read(30, 31).shape, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert shape == (16, 16_000)
    assert peak < 20 * MIB
