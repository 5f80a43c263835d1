"""Reading a whole file, gzipped or not, without ever holding one that is past its limit."""

import errno
import gzip
import io
import os
from collections.abc import Callable
from pathlib import Path

MAX_EXPANSION = 200
"""Real tables and lattices compress less than 50-fold, and gzip's most is about 1,000."""

_PIECE = 1 << 16
_SMALL = 64 << 20  # what may be held, and expand as it likes, before its size is known


class CutOff(EOFError):
    def __init__(self, line: int) -> None:
        super().__init__("the gzip stream is cut off")
        self.line = line


def unpacked(file: io.BufferedReader) -> io.BufferedIOBase:
    return gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file


def read_limited(path: Path, limit_for: Callable[[bytes], int]) -> bytes:
    """`limit_for` gives the most bytes from the first few. Past it, this raises `OSError`."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe
        stream = unpacked(file)
        content = io.BytesIO()
        limit = total = lines = 0
        try:
            while piece := stream.read1(_PIECE):
                limit = limit or limit_for(piece)
                total += len(piece)
                if max(total, size) > limit:
                    cause = f"it is over the limit of {limit:,} bytes; split it into parts"
                    raise OSError(errno.EFBIG, cause)
                if size and total > _SMALL:
                    if stream is file:
                        break
                    if total > MAX_EXPANSION * file.tell():
                        cause = f"it expands more than {MAX_EXPANSION}-fold, which is the limit"
                        raise OSError(errno.EFBIG, f"{cause}; if it is genuine, unpack it first")
                else:
                    content.write(piece)
                lines += piece.count(b"\n")
        except EOFError:
            raise CutOff(lines + 1) from None
        if content.tell() == total:
            return content.getvalue()
        content.close()
        stream.seek(0)  # It was only measured, and it fits.
        return stream.read(max(total, size))
