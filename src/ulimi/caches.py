"""What Ulimi has cached: finding it, keeping it within its limit, and clearing it.

Files are known by their exact names and places, so whatever else shares a folder is left alone.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ulimi.errors import UsageError
from ulimi.storage import cache_folder, meant_for

LIMIT = "10GB"
_UNITS = {"": 1e9, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_KEPT = 0.9  # of the limit, so that the next entries have room


class Entry(NamedTuple):
    used: float
    size: int
    path: str


def size_limit() -> int:
    """The most bytes of evidence to keep."""
    text = os.environ.get("ULIMI_CACHE_LIMIT") or LIMIT
    if not (size := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])b?)?", text.strip().lower())):
        raise UsageError(f"ULIMI_CACHE_LIMIT is a size such as 500MB or 20GB, or 0; not {text!r}")
    return int(float(size[1]) * _UNITS[size[2] or ""])


def evidence(folder: Path | None = None) -> Iterator[Entry]:
    for shard in _named(folder or cache_folder() / "evidence", r"[0-9a-f]{2}"):
        yield from _files(shard.path, r"[0-9a-f]{38}\.safetensors")


def graphs() -> Iterator[Entry]:
    name = r"whisper-[0-9a-z]+-(int8|float)-\d+\.(onnx|json|lock)"
    return _files(cache_folder() / "graphs", name)


def compiled() -> Iterator[Entry]:
    """Numba's machine code for Ulimi's loops, which it keeps beside their source."""
    for folder in Path(__file__).parent.rglob("__pycache__"):
        yield from _files(folder, r".*\.nb[ic]")


def trim(folder: Path, limit: int) -> None:
    """Drop the evidence that has gone unused for longest, if it is near the limit."""
    entries = sorted(evidence(folder))
    excess = sum(entry.size for entry in entries) - _KEPT * limit
    for entry in entries:
        if excess <= 0:
            break
        with suppress(OSError):
            Path(entry.path).unlink()
        excess -= entry.size


def _named(folder: str | Path, pattern: str) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as found:
        yield from (entry for entry in found if re.fullmatch(pattern, meant_for(entry.name)))


def _files(folder: str | Path, pattern: str) -> Iterator[Entry]:
    for found in _named(folder, pattern):
        with suppress(OSError):  # another process may be trimming too
            if found.is_file(follow_symlinks=False):
                yield Entry(found.stat().st_mtime, found.stat().st_size, found.path)
