"""The bytes of a lattice file, and where in it something went wrong."""

import codecs
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from ulimi.corpus.limited import CutOff, read_limited
from ulimi.errors import LatticeError
from ulimi.units import Ints

MAX_FILE_BYTES = 2 << 30
"""Of one file, once it is decompressed."""

MAX_LATTICE_BYTES = 512 << 20
"""Of one lattice's text, which is some ten million arcs."""

MAX_TRANSCRIPT_BYTES = 256 << 20
"""Of a CTM, token or word table file, which is some 600 hours of words."""

MAX_ARCS = 10_000_000
TOO_MANY_ARCS = f"the lattice is over the limit of {MAX_ARCS:,} arcs"

MAX_LINES = 20_000_000
"""Of one lattice's text, or of a transcript file."""


@dataclass(frozen=True, eq=False)
class Source:
    """A file's contents, or the part of them that begins at `first_line`."""

    name: str
    data: bytes
    first_line: int = 1

    @classmethod
    def read(cls, path: Path, limit_for: Callable[[bytes], int]) -> Self:
        """Read a file, gzipped or not. `limit_for` gives the most bytes from the first few."""
        try:
            data = read_limited(path, limit_for)
        except CutOff as error:
            raise LatticeError(f"{path}, line {error.line}: {error}") from None
        except (OSError, zlib.error) as error:
            raise LatticeError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
        return cls(str(path), data.removeprefix(codecs.BOM_UTF8))

    @cached_property
    def array(self) -> Ints:
        return np.frombuffer(self.data, np.uint8)

    def error(self, line: int, cause: str) -> LatticeError:
        return LatticeError(f"{self.name}, line {line}: {cause}")

    def error_at(self, offset: int, cause: str) -> LatticeError:
        return self.error(self.first_line + self.data.count(b"\n", 0, offset), cause)

    def error_at_end(self, cause: str) -> LatticeError:
        return self.error_at(len(self.data.rstrip()), cause)

    def check_size(self, most_bytes: int) -> None:
        if len(self.data) > most_bytes:
            raise self.error_at(0, f"it is over the limit of {most_bytes:,} bytes")
        if len(self.data) > MAX_LINES and max(map(self.data.count, b"\n\r")) > MAX_LINES:
            raise self.error_at(0, f"it is over the limit of {MAX_LINES:,} lines")

    def lines(self) -> list[tuple[int, str]]:
        """The lines that are not blank, stripped, each with its number."""
        self.check_size(MAX_TRANSCRIPT_BYTES)
        if b"\0" in self.data:
            raise self.error_at(self.data.index(b"\0"), "not UTF-8 text")
        try:
            lines = [line.decode().strip() for line in self.data.splitlines()]
        except UnicodeDecodeError as error:
            raise self.error_at(self.data.find(error.object), "not UTF-8 text") from None
        return [(number, line) for number, line in enumerate(lines, self.first_line) if line]
