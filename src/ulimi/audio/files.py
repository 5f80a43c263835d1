"""Finding recordings on disk and telling them apart by content."""

import hashlib
import logging
import os
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path

# Files with no header say nothing about themselves: suffix -> FFmpeg's demuxer and sample rate.
HEADERLESS = {
    ".gsm": ("gsm", 8000),
    ".g722": ("g722", 16000),
    ".sln": ("s16le", 8000),
    ".sln16": ("s16le", 16000),
    **dict.fromkeys((".ul", ".ulaw", ".mulaw"), ("mulaw", 8000)),
    **dict.fromkeys((".al", ".alaw"), ("alaw", 8000)),
}

_CONTAINERS = """
    3g2 3gp aac ac3 aif aifc aiff amr ape asf au avi awb caf dts eac3 flac flv m2ts m4a m4b m4v mka
    mkv mov mp2 mp3 mp4 mpeg mpg mpga mts mxf nist oga ogg ogv opus ra rf64 rm shn snd sph spx ts
    tta voc w64 wav wave weba webm wma wmv wv wv1 wv2
"""
AUDIO_SUFFIXES = frozenset({*HEADERLESS, *(f".{name}" for name in _CONTAINERS.split())})
"""What counts as a recording inside a folder. A file named directly may have any suffix."""

_log = logging.getLogger(__name__)


def find_files(folder: Path, suffixes: Collection[str] = AUDIO_SUFFIXES) -> list[Path]:
    """The files under a folder with one of these suffixes, sorted, without hidden ones."""
    return list(map(Path, walk(folder, suffixes)))


def walk(folder: Path, suffixes: Collection[str] = AUDIO_SUFFIXES) -> Iterator[str]:
    """The same one at a time, as text."""
    return _walk(folder, tuple(suffixes), set())


def _walk(folder: Path, suffixes: tuple[str, ...], seen: set[str]) -> Iterator[str]:
    # Corpora are often assembled from links, which may lead in a circle.
    seen.add(os.path.realpath(folder))
    names, folders = [], set()
    for _, inside, files in os.walk(folder, onerror=_warn):
        folders = {name for name in inside if os.path.realpath(folder / name) not in seen}
        names = [*folders, *(name for name in files if name.lower().endswith(suffixes))]
        break  # one level, so that files and folders can be sorted together
    for name in sorted(name for name in names if not name.startswith(".")):
        if name in folders:
            yield from _walk(folder / name, suffixes, seen)
        else:
            yield str(folder / name)


def _warn(error: OSError) -> None:
    _log.warning("Leaving out the folder %s: %s", error.filename, error.strerror)


def content_hash(path: Path) -> str:
    """SHA-256 of a file, which is read again only once it has changed."""
    status = path.stat()
    return _digest(path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=1 << 16)
def _digest(path: Path, _version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
