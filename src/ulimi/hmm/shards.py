"""Training speech on disk, in pieces that a worker takes one at a time, so memory stays flat."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np
from safetensors.numpy import load, save

from ulimi.escaping import printable
from ulimi.hmm.graph import Graph
from ulimi.lattice.tokens import pack_words, unpack_words
from ulimi.units import Arrays, Floats, Ints

_FRAMES = 20_000  # fixed, so that sums do not depend on the number of cores


@dataclass(frozen=True, eq=False)
class Item:
    """An utterance: its language's number, its frames, and its transcript's graph."""

    name: str
    language: int
    frames: Floats
    graph: Graph
    triphones: Ints


class Shard:
    """Some items, packed. Sent to another process it takes them along, and needs no shared disk."""

    def __init__(self, read: Callable[[], bytes]) -> None:
        self._read = read

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (partial(bytes, self._read()),)

    def __iter__(self) -> Iterator[Item]:
        arrays = load(self._read())
        columns = [np.split(arrays[key], arrays[f"{key}.ends"][:-1]) for key in _KEYS]
        names, languages = unpack_words(arrays["names"]), arrays["languages"].tolist()
        for name, language, frames, triphones, *graph in zip(
            names, languages, *columns, strict=True
        ):
            yield Item(name, language, frames, Graph(*graph), triphones)


_KEYS = ("frames", "triphones", *Graph._fields)


class Spool:
    """Shards in a temporary file, and a digest of all that was written to it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock, self.digest = file, threading.Lock(), hashlib.sha256()

    def write(self, items: Iterable[Item]) -> list[Shard]:
        shards = []
        for batch in _batches(items):
            arrays: Arrays = {
                "names": pack_words([printable(item.name).replace("\n", " ") for item in batch]),
                "languages": np.array([item.language for item in batch]),
            }
            rows = [(item.frames, item.triphones, *item.graph) for item in batch]
            for key, parts in zip(_KEYS, zip(*rows, strict=True), strict=True):
                arrays[key] = np.concatenate(parts)
                arrays[f"{key}.ends"] = np.cumsum([len(part) for part in parts])
            self.digest.update(content := save(arrays))
            shards.append(Shard(partial(self._read, self._file.seek(0, os.SEEK_END), len(content))))
            self._file.write(content)
        return shards

    def _read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    frames = 0
    for item in items:
        batch.append(item)
        if (frames := frames + len(item.frames)) >= _FRAMES:
            yield batch
            batch, frames = [], 0
    if batch:
        yield batch
