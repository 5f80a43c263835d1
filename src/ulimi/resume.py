"""A file of results that a stopped run can take up again.

Beside `FILE`, `FILE.progress` holds the run's settings and then a line for each input: which it
was, and the length and checksum of its results. That line is written before the results are, so
whatever a kill leaves in `FILE` can be recognised, and nothing else is ever cut off.
"""

import hashlib
import json
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from ulimi.errors import UlimiError, UsageError

Input = TypeVar("Input")

_MAGIC = b"ulimi-progress 1 "
_OPENING = 8


class _Record(NamedTuple):
    source: str
    failed: bool
    size: int
    checksum: int
    opening: str


class ResultFile:
    """`failures` counts the inputs that earlier runs recorded as errors."""

    def __init__(self, path: Path, stack: ExitStack, settings: Mapping[str, object]) -> None:
        self.path, self._stack = path, stack
        self._journal_path = path.with_name(f"{path.name}.progress")
        self._head = _MAGIC + json.dumps(settings).encode() + b"\n"
        self._done: Counter[str] = Counter()
        self._failed: set[str] = set()
        self.failures = 0
        self.size = self._journal_size = 0
        self._read()

    def remaining(self, inputs: Iterable[Input], name: Callable[[Input], str]) -> list[Input]:
        """The inputs that have no results yet. Call this once, before `append`."""
        left = []
        for one in inputs:
            if self._done and self._done[source := _digest(name(one))]:
                self._done[source] -= 1
            else:
                left.append(one)
        # A bad file may have been deleted since, but other inputs mean another piece of work.
        if gone := sum(n for source, n in self._done.items() if source not in self._failed):
            raise self._refusal(f"it has results for {gone} recordings that are not among these")
        self._done.clear()
        self._journal = self._reopen(self._journal_path, self._journal_size)
        if not self._journal_size:
            self._write(self._journal, self._head)
        self._results = self._reopen(self.path, self.size)
        return left

    def append(self, name: str, text: str, failed: bool) -> None:
        """All the lines of one input."""
        content = text.encode(errors="backslashreplace")
        record = _Record(
            _digest(name), failed, len(content), zlib.crc32(content), content[:_OPENING].hex()
        )
        self._write(self._journal, json.dumps(record, separators=(",", ":")).encode() + b"\n")
        self._write(self._results, content)
        self.size += len(content)

    def _read(self) -> None:
        """Find how much of both files is whole. Nothing is written."""
        begun = self.path.exists() and self.path.stat().st_size > 0
        if not self._journal_path.exists():
            if begun:
                raise self._refusal(f"it exists, and no {self._journal_path.name} says what it is")
            return
        with self._journal_path.open("rb") as journal:
            head = journal.readline(1 << 20)
            if not _MAGIC.startswith(head[: len(_MAGIC)]):
                raise self._refusal(f"{self._journal_path.name} is a file of another kind")
            if begun:
                if head != self._head:
                    raise self._refusal(f"it was made with {self._difference(head)}")
                self._journal_size = len(head)
                with self.path.open("rb") as results:
                    self._compare(journal, results)

    def _compare(self, journal: BinaryIO, results: BinaryIO) -> None:
        lines, opening, cut = 0, None, b""
        for line in journal:
            try:
                record = _Record(*json.loads(line))
                opening = bytes.fromhex(record.opening) or opening
                content = results.read(record.size if line.endswith(b"\n") else 0)
            except (ValueError, TypeError):
                break
            if len(content) < record.size or not line.endswith(b"\n"):
                cut = content
                break
            if zlib.crc32(content) != record.checksum:
                raise self._changed(lines)
            self._done[record.source] += 1
            if record.failed:
                self._failed.add(record.source)
                self.failures += 1
            self.size += record.size
            self._journal_size += len(line)
            lines += content.count(b"\n")
        unrecorded = results.read(1 << 20)
        if b"\n" in unrecorded or not (opening or b"\0").startswith((cut + unrecorded)[:_OPENING]):
            raise self._changed(lines)

    def _difference(self, head: bytes) -> str:
        try:
            old, new = (json.loads(text.removeprefix(_MAGIC)) for text in (head, self._head))
            return "other settings: " + ", ".join(k for k in new if new[k] != old.get(k))
        except (ValueError, AttributeError):
            return "settings that cannot be read"

    def _changed(self, lines: int) -> UsageError:
        if not lines:
            return self._refusal("it no longer begins as Ulimi wrote it")
        return UsageError(
            f"{self.path}: it has been changed after line {lines}. To go on from there, "
            "keep only those lines; or else choose another file"
        )

    def _refusal(self, cause: str) -> UsageError:
        return UsageError(f"{self.path}: {cause}. Choose another file, or delete this one")

    def _reopen(self, path: Path, size: int) -> BinaryIO:
        file = self._stack.enter_context(path.open("ab", buffering=0))
        if file.tell() != size:
            file.truncate(size)
        return file

    def _write(self, file: BinaryIO, content: bytes) -> None:
        try:
            while content:
                content = content[file.write(content) :]
        except OSError as error:
            raise UlimiError(
                f"{file.name}: {error.strerror}. The same command will go on from here"
            ) from error


@contextmanager
def open_results(path: Path, settings: Mapping[str, object]) -> Iterator[ResultFile]:
    """Refuses a file that is something else, was made with other settings, or is being written."""
    from filelock import FileLock, Timeout

    if (path.exists() and not path.is_file()) or not path.parent.is_dir():
        raise UsageError(f"{path}: not a file in a folder that exists")
    lock = path.with_name(f".{path.name}.ulimi-lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock, blocking=False))
        except Timeout:
            raise UsageError(f"{path}: another run is writing it") from None
        except OSError as error:
            raise UsageError(f"{path}: cannot be written ({error.strerror})") from error
        if os.name == "posix":  # elsewhere the lock removes its own file
            stack.callback(lock.unlink, missing_ok=True)
        yield ResultFile(path, stack, settings)


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:16]
