"""One lattice of a file, found but not yet parsed."""

from collections.abc import Callable
from dataclasses import dataclass

from ulimi.lattice.graph import Lattice


@dataclass(frozen=True)
class Entry:
    """`place` is the line or byte at which it begins, for messages."""

    key: str
    place: str
    read: Callable[[], Lattice]
