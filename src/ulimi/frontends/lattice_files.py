"""A recognizer's output in the place of a recording."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np

from ulimi.audio.excerpt import Excerpt
from ulimi.errors import LatticeError
from ulimi.lattice.formats.file import LatticeFile
from ulimi.lattice.graph import Lattice
from ulimi.lattice.paths import best_path
from ulimi.lattice.scales import Scales
from ulimi.units import Seconds

_SECONDS_A_TOKEN = 0.3
"""A usual pace for words, to weigh lattices that have no times against each other."""


def open_lattices(path: Path) -> LatticeFile:
    """An archive is opened once for all the rows of a corpus that name it."""
    try:
        status = path.stat()
    except OSError as error:
        raise LatticeError(f"{path}: {error.strerror}") from error
    return _open(path, (path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=4)
def _open(path: Path, _version: tuple[object, ...]) -> LatticeFile:
    return LatticeFile(path)


def read_excerpt(excerpt: Excerpt) -> list[Lattice]:
    """The entry with the excerpt's key, or else every entry, less any that hold no words."""
    file = open_lattices(Path(excerpt.name))
    lattices = [file[key] for key in file.chosen(excerpt.key)]
    if excerpt.start or excerpt.end is not None:
        if not all(len(lattice.times) for lattice in lattices):
            raise LatticeError(f"{excerpt.name}: has no times, so it takes no start or end")
        end = math.inf if excerpt.end is None else excerpt.end
        lattices = [lattice.between(excerpt.start, end) for lattice in lattices]
    return [lattice for lattice in lattices if lattice.spoken.any()]


def speech_seconds(lattice: Lattice) -> Seconds:
    """The time under the words of the best path, so that a CTM's long pauses are not speech."""
    path = best_path(lattice, Scales())
    if not len(path.times):
        return _SECONDS_A_TOKEN * max(1, int(path.spoken.sum()))
    return max(float(np.diff(path.times)[path.spoken].sum()), _SECONDS_A_TOKEN)
