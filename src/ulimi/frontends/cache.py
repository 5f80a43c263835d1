"""Evidence on disk, found by what was heard and how."""

import hashlib
import os
import random
import shutil
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ulimi.caches import size_limit, trim
from ulimi.storage import cache_folder, write_atomically
from ulimi.units import Arrays

_TRIMS = 100  # looks at the whole cache, on average, while it fills from nothing to its limit
_SPARE_BYTES = 200_000_000  # left on the disk for what matters more, such as the model


@dataclass(frozen=True)
class EvidenceCache:
    """One safetensors file for each key. The cache only saves time, so it never fails a run."""

    folder: Path = field(default_factory=lambda: cache_folder() / "evidence")
    limit: int = field(default_factory=size_limit)

    def get(self, key: str) -> list[Arrays] | None:
        path = self._path(key)
        try:
            arrays = load(path.read_bytes())
            count, *checksums = arrays.pop("windows").tolist()
            if any(checksum != _checksum(count, arrays) for checksum in checksums):
                return None
            windows: list[Arrays] = [{} for _ in range(count)]
            for label, array in arrays.items():
                index, _, name = label.partition("/")
                windows[int(index)][name] = array
        except (OSError, SafetensorError, LookupError, ValueError, TypeError):
            return None
        with suppress(OSError):
            os.utime(path)  # what was used last is dropped last
        return windows

    def put(self, key: str, windows: list[Arrays]) -> None:
        arrays = {
            f"{index}/{name}": np.asarray(array, order="C")
            for index, window in enumerate(windows)
            for name, array in window.items()
        }
        head = np.array([len(windows), _checksum(len(windows), arrays)])
        content = save(arrays | {"windows": head})
        if len(content) > self.limit:
            return
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self.folder).free > len(content) + _SPARE_BYTES:
                write_atomically(self._path(key), content)
        # By lot, so that any number of processes and machines can share a cache with no tally.
        if random.SystemRandom().random() * self.limit < _TRIMS * len(content):
            trim(self.folder, self.limit)

    def _path(self, key: str) -> Path:
        digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()
        return self.folder / digest[:2] / f"{digest[2:40]}.safetensors"


def _checksum(count: int, arrays: Arrays) -> int:
    checksum = zlib.crc32(str(count).encode())
    for label, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{label}{array.dtype}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.tobytes(), checksum)
    return checksum
