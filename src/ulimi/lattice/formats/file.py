"""Any file of lattices or transcripts, with its format told from its contents."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from ulimi.corpus.limited import unpacked
from ulimi.corpus.paths import inner_suffix
from ulimi.errors import LatticeError
from ulimi.lattice.formats import kaldi, kaldi_binary, transcripts
from ulimi.lattice.formats.entry import Entry
from ulimi.lattice.formats.slf import read_slf, slf_lines
from ulimi.lattice.formats.source import (
    MAX_FILE_BYTES,
    MAX_LATTICE_BYTES,
    MAX_TRANSCRIPT_BYTES,
    Source,
)
from ulimi.lattice.formats.sphinx import read_sphinx
from ulimi.lattice.graph import Lattice

_KEYS: dict[str, transcripts.KeyPlace] = {".tok": "none", ".text": "first", ".trn": "last"}
_COMMENTS = rb"(?:\s*+(?:#|;;)[^\n]*+)*+\s*+"
_SLF = re.compile(_COMMENTS + rb"[A-Za-z]+=")
_SLF_BODY = re.compile(
    rb"(?<!\S)(?:L|LINKS)=\d+\s.{0,4096}?^[ \t]*[IJ]=\d", re.DOTALL | re.MULTILINE
)
_SPHINX = re.compile(_COMMENTS + rb"frames[ \t]+\d+[ \t\r]*\n", re.IGNORECASE)
_KALDI = re.compile(rb"\s*(?:\S+[ \t\r]*\n\s*)+?\d+(?:(?:[ \t]+\d+[ \t]+\S)|[ \t]+\S+,)")
_CTM = re.compile(_COMMENTS + rb"\S+[ \t]+\S+(?:[ \t]+(?:\d*\.\d+|\*)){2}[ \t]+\S")


class LatticeFile(Mapping[str, Lattice]):
    """A file's lattices by key. Each is parsed when it is asked for.

    `words` is the table for a Kaldi archive. Without one, a `words.txt` beside the archive is
    used, and failing that the words are their numbers.
    """

    def __init__(self, path: Path, words: Path | None = None) -> None:
        self.path = path
        self._entries: dict[str, Entry] = {}
        for entry in _find_entries(path, words):
            if self._entries.setdefault(entry.key, entry) is not entry:
                raise LatticeError(f"{path}, {entry.place}: the key {entry.key} is used twice")
        if not self._entries:
            raise LatticeError(f"{path}, line 1: the file is empty")

    def __getitem__(self, key: str) -> Lattice:
        # Scores and times that overflow are reported with their lines, not as warnings.
        with np.errstate(over="ignore", invalid="ignore"):
            return self._entries[key].read()

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def chosen(self, key: str | None) -> list[str]:
        """This key, which must be in the file, or else all of them."""
        if key is not None and key not in self:
            raise LatticeError(
                f"{self.path}: no entry has the key {key}; the first is {next(iter(self))}"
            )
        return list(self) if key is None else [key]


def read_lattice(path: Path, words: Path | None = None, key: str | None = None) -> Lattice:
    """The one lattice of a file, or the one with this key."""
    file = LatticeFile(path, words)
    first, *others = file.chosen(key)
    if others:
        raise LatticeError(
            f"{path}: holds {len(file)} lattices; name one by its key, such as {first}"
        )
    return file[first]


def write_slf(lattice: Lattice, path: Path, name: str | None = None) -> None:
    """Write SLF, gzipped if the path ends in `.gz`."""
    text = "".join(f"{line}\n" for line in slf_lines(lattice, name or path.stem)).encode()
    try:
        path.write_bytes(gzip.compress(text, 6) if path.suffix.lower() == ".gz" else text)
    except OSError as error:
        raise LatticeError(f"{path}: {error.strerror}") from None


def is_slf(path: Path) -> bool:
    """Whether a file begins as an SLF lattice does, gzipped or not."""
    with suppress(OSError, EOFError, zlib.error), path.open("rb") as file:
        head = unpacked(file).read(1 << 16).removeprefix(codecs.BOM_UTF8)
        # Settings files have name=value lines too, but not a lattice's sizes and then a node.
        return bool(_SLF.match(head) and _SLF_BODY.search(head))
    return False


def _most_bytes(suffix: str, head: bytes) -> int:
    """The limit, as far as a file's name and first bytes tell its format."""
    if suffix in _KEYS or _CTM.match(head):
        return MAX_TRANSCRIPT_BYTES
    return MAX_LATTICE_BYTES if _SLF.match(head) or _SPHINX.match(head) else MAX_FILE_BYTES


def _find_entries(path: Path, words: Path | None) -> Iterable[Entry]:
    suffix = inner_suffix(path)
    source = Source.read(path, partial(_most_bytes, suffix))
    head, name = source.data[: 1 << 16], path.name.partition(".")[0]
    if kaldi_binary.ENTRY.match(head):
        return kaldi_binary.binary_entries(source, _word_table(path, words))
    if not head or source.data.isspace():
        return []
    if b"\0" in head:
        raise source.error_at(head.index(b"\0"), "neither UTF-8 text nor a Kaldi lattice archive")
    if suffix in _KEYS:  # Tokens can look like anything, so a suffix that means them settles it.
        return transcripts.token_entries(source, _KEYS[suffix])
    if _SLF.match(head):
        return [Entry(name, "line 1", partial(read_slf, source))]
    if _SPHINX.match(head):
        return [Entry(name, "line 1", partial(read_sphinx, source))]
    if suffix == ".ctm" or _CTM.match(head):
        return transcripts.ctm_entries(source)
    if suffix == ".ark" or _KALDI.match(head):
        return kaldi.text_entries(source, _word_table(path, words))
    if suffix == ".txt":
        return transcripts.token_entries(source, "none")
    raise source.error(
        1, "not an SLF, Sphinx, Kaldi or CTM file (a file of plain tokens ends in .txt or .tok)"
    )


def _word_table(archive: Path, words: Path | None) -> dict[str, str] | None:
    beside = archive.with_name("words.txt")
    if words is None and not beside.is_file():
        return None
    return kaldi.read_word_table(Source.read(words or beside, lambda _: MAX_TRANSCRIPT_BYTES))
