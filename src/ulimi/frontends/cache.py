"""Evidence on disk, found by what was heard and how."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ulimi.storage import cache_folder, write_atomically
from ulimi.units import Arrays


@dataclass(frozen=True)
class EvidenceCache:
    """One safetensors file for each key. The cache only saves time, so it never fails a run."""

    folder: Path = field(default_factory=lambda: cache_folder() / "evidence")

    def get(self, key: str) -> list[Arrays] | None:
        try:
            arrays = load(self._path(key).read_bytes())
            windows: list[Arrays] = [{} for _ in range(int(arrays.pop("windows")[0]))]
            for label, array in arrays.items():
                index, _, name = label.partition("/")
                windows[int(index)][name] = array
        except (OSError, SafetensorError, LookupError, ValueError):
            return None
        return windows

    def put(self, key: str, windows: list[Arrays]) -> None:
        arrays = {
            f"{index}/{name}": np.asarray(array, order="C")
            for index, window in enumerate(windows)
            for name, array in window.items()
        }
        with suppress(OSError):
            write_atomically(self._path(key), save(arrays | {"windows": np.array([len(windows)])}))

    def _path(self, key: str) -> Path:
        digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()
        return self.folder / digest[:2] / f"{digest[2:40]}.safetensors"
