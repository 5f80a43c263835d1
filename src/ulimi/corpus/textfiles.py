"""Text files as lines or JSON records, gzipped or not, with errors that name the line."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ulimi.corpus.limited import read_limited
from ulimi.errors import CorpusError

MAX_BYTES = 2**30
"""The largest manifest, after decompression."""

MAX_LINES = 10_000_000
"""Or records, in a JSON list. Short ones take far more memory than their bytes."""


def read_text(path: Path) -> str:
    """The whole file, with every kind of line end as a line feed."""
    try:
        data = read_limited(path, lambda _: MAX_BYTES)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise CorpusError(f"{path}: cannot be read: {cause}") from error
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise _too_long(path)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CorpusError(
            f"{path}, line {line}: not UTF-8 text. Save it as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _too_long(path: Path) -> CorpusError:
    return CorpusError(f"{path}: it is over the limit of {MAX_LINES:,} lines; split it into parts")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, counted from 1."""
    # Not `splitlines`: transcripts contain the Unicode separators that it also breaks at.
    return ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())


def holds_json(text: str) -> bool:
    """Whether the text opens like JSON Lines or a JSON list of objects."""
    return "".join(text[:4096].split()).startswith(("{", "[{"))


def json_records(path: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a JSON Lines file or of a JSON list, each with its first line."""
    decoder = json.JSONDecoder()
    position, line = 0, 1
    for _ in range(MAX_LINES + 1):
        while position < len(text) and text[position] in " \t\n,[]\ufeff":
            line += text[position] == "\n"
            position += 1
        if position == len(text):
            return
        try:
            record, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "a value is too large or too deeply nested")
            raise CorpusError(f"{path}, line {line}: not valid JSON: {cause}") from error
        if not isinstance(record, dict):
            raise CorpusError(f"{path}, line {line}: expected a JSON object")
        yield line, record
        line += text.count("\n", position, end)
        position = end
    raise _too_long(path)


@contextmanager
def blame(path: Path, line: int) -> Iterator[None]:
    """Report a `ValueError` as a fault of this line."""
    try:
        yield
    except ValueError as error:
        raise CorpusError(f"{path}, line {line}: {error}") from error
