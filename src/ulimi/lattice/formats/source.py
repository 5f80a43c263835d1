"""The bytes of a lattice file, and where in it something went wrong."""

import codecs
import gzip
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from ulimi.errors import LatticeError
from ulimi.units import Ints

MAX_FILE_BYTES = 2 << 30
"""Of one file, once it is decompressed."""

MAX_LATTICE_BYTES = 512 << 20
"""Of one lattice's text, which is some ten million arcs."""

MAX_TRANSCRIPT_BYTES = 256 << 20
"""Of a CTM, token or word table file, which is some 600 hours of words."""

MAX_ARCS = 10_000_000


@dataclass(frozen=True, eq=False)
class Source:
    """A file's contents, or the part of them that begins at `first_line`."""

    name: str
    data: bytes
    first_line: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a file, gzipped or not."""
        pieces, size = [], 0
        try:
            with path.open("rb") as file:
                stream = gzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file  # noqa: SIM115
                while size <= MAX_FILE_BYTES and (piece := stream.read1(1 << 20)):
                    pieces.append(piece)
                    size += len(piece)
        except EOFError:
            line = sum(piece.count(b"\n") for piece in pieces) + 1
            raise LatticeError(f"{path}, line {line}: the gzip stream is cut off") from None
        except (OSError, zlib.error) as error:
            raise LatticeError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
        if size > MAX_FILE_BYTES:
            raise LatticeError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes")
        return cls(str(path), b"".join(pieces).removeprefix(codecs.BOM_UTF8))

    @cached_property
    def array(self) -> Ints:
        return np.frombuffer(self.data, np.uint8)

    def error(self, line: int, cause: str) -> LatticeError:
        return LatticeError(f"{self.name}, line {line}: {cause}")

    def error_at(self, offset: int, cause: str) -> LatticeError:
        return self.error(self.first_line + self.data.count(b"\n", 0, offset), cause)

    def error_at_end(self, cause: str) -> LatticeError:
        return self.error_at(len(self.data.rstrip()), cause)

    def lines(self) -> list[tuple[int, str]]:
        """The lines that are not blank, stripped, each with its number."""
        if len(self.data) > MAX_TRANSCRIPT_BYTES:
            raise self.error(1, f"larger than the limit of {MAX_TRANSCRIPT_BYTES:,} bytes")
        if b"\0" in self.data:
            raise self.error_at(self.data.index(b"\0"), "not UTF-8 text")
        try:
            lines = [line.decode().strip() for line in self.data.splitlines()]
        except UnicodeDecodeError as error:
            raise self.error_at(self.data.find(error.object), "not UTF-8 text") from None
        return [(number, line) for number, line in enumerate(lines, self.first_line) if line]
